package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Turns Flink's rows into the columns of one batch. */
final class RowGatherer implements Gatherer {
  private final Bytes kinds = new Bytes();
  private final Column[] plain;

  /** Null if all columns are plain. */
  private final BinaryRows packed;

  /** In the order that they have in a batch. */
  private final List<Bytes> pieces = new ArrayList<>(List.of(kinds));

  private int numBytes;

  /** Of each row, it keeps the fields with these indices. */
  RowGatherer(RowType type, int[] fields) {
    plain =
        Arrays.stream(fields)
            .filter(field -> formOf(type.getTypeAt(field)) != Form.PACKED)
            .mapToObj(field -> new Column(field, type.getTypeAt(field)))
            .toArray(Column[]::new);
    for (Column column : plain) {
      pieces.addAll(List.of(column.nulls, column.values, column.texts));
    }
    int[] others =
        Arrays.stream(fields).filter(it -> formOf(type.getTypeAt(it)) == Form.PACKED).toArray();
    packed = others.length == 0 ? null : new BinaryRows(type, others);
    if (packed != null) {
      pieces.add(packed.bytes);
    }
  }

  @Override
  public int add(Object element) {
    RowData row = (RowData) element;
    kinds.addByte(row.getRowKind().toByteValue());
    int bytes = BatchHeader.BYTES + kinds.length();
    for (Column column : plain) {
      column.add(row);
      bytes += column.nulls.length() + column.values.length() + column.texts.length();
    }
    if (packed != null) {
      packed.add(row);
      bytes += packed.bytes.length();
    }
    numBytes = bytes;
    return 1;
  }

  @Override
  public int numBytes() {
    return numBytes;
  }

  @Override
  public void handOver(long task, int input) {
    byte[][] arrays = new byte[pieces.size() + 1][];
    int[] lengths = new int[arrays.length];
    arrays[0] = BatchHeader.of(kinds.length(), numBytes);
    lengths[0] = BatchHeader.BYTES;
    for (int i = 1; i < arrays.length; i++) {
      arrays[i] = pieces.get(i - 1).array();
      lengths[i] = pieces.get(i - 1).length();
    }
    Native.addBatches(task, input, arrays, lengths);
    pieces.forEach(Bytes::clear);
    numBytes = 0;
  }

  private enum Form {
    BOOLEAN,
    BYTE,
    SHORT,
    INT,
    LONG,
    FLOAT,
    DOUBLE,
    DECIMAL,
    TIMESTAMP,
    STRING,
    BINARY,
    PACKED
  }

  private static Form formOf(LogicalType type) {
    switch (type.getTypeRoot()) {
      case BOOLEAN:
        return Form.BOOLEAN;
      case TINYINT:
        return Form.BYTE;
      case SMALLINT:
        return Form.SHORT;
      case INTEGER:
      case DATE:
      case TIME_WITHOUT_TIME_ZONE:
      case INTERVAL_YEAR_MONTH:
        return Form.INT;
      case BIGINT:
      case INTERVAL_DAY_TIME:
        return Form.LONG;
      case FLOAT:
        return Form.FLOAT;
      case DOUBLE:
        return Form.DOUBLE;
      case DECIMAL:
        return DecimalData.isCompact(precisionOf(type)) ? Form.DECIMAL : Form.PACKED;
      case TIMESTAMP_WITHOUT_TIME_ZONE:
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
        return TimestampData.isCompact(precisionOf(type)) ? Form.TIMESTAMP : Form.PACKED;
      case CHAR:
      case VARCHAR:
        return Form.STRING;
      case BINARY:
      case VARBINARY:
        return Form.BINARY;
      default:
        return Form.PACKED;
    }
  }

  private static int precisionOf(LogicalType type) {
    return LogicalTypeChecks.getPrecision(type);
  }

  private static final class Column {
    private static final byte[] EMPTY = {};

    final Bytes nulls = new Bytes();
    final Bytes values = new Bytes();
    final Bytes texts = new Bytes();

    private final int field;
    private final Form form;
    private final int precision;
    private final int scale;

    Column(int field, LogicalType type) {
      this.field = field;
      form = formOf(type);
      precision = form == Form.DECIMAL || form == Form.TIMESTAMP ? precisionOf(type) : 0;
      scale = form == Form.DECIMAL ? LogicalTypeChecks.getScale(type) : 0;
    }

    void add(RowData row) {
      // Even a NOT NULL field is null if it is PROCTIME(), or in a delete that has only its key.
      boolean isNull = row.isNullAt(field);
      nulls.addByte((byte) (isNull ? 1 : 0));
      switch (form) {
        case BOOLEAN:
          values.addByte((byte) (!isNull && row.getBoolean(field) ? 1 : 0));
          break;
        case BYTE:
          values.addByte(isNull ? 0 : row.getByte(field));
          break;
        case SHORT:
          values.addShort(isNull ? 0 : row.getShort(field));
          break;
        case INT:
          values.addInt(isNull ? 0 : row.getInt(field));
          break;
        case LONG:
          values.addLong(isNull ? 0 : row.getLong(field));
          break;
        case FLOAT:
          values.addInt(isNull ? 0 : Float.floatToRawIntBits(row.getFloat(field)));
          break;
        case DOUBLE:
          values.addLong(isNull ? 0 : Double.doubleToRawLongBits(row.getDouble(field)));
          break;
        case DECIMAL:
          values.addLong(isNull ? 0 : row.getDecimal(field, precision, scale).toUnscaledLong());
          break;
        case TIMESTAMP:
          values.addLong(isNull ? 0 : row.getTimestamp(field, precision).getMillisecond());
          break;
        case STRING:
          addString(isNull ? BinaryStringData.EMPTY_UTF8 : (BinaryStringData) row.getString(field));
          break;
        default:
          addText(isNull ? EMPTY : row.getBinary(field));
      }
    }

    private void addString(BinaryStringData string) {
      if (string.getBinarySection() == null) {
        addText(string.getJavaObject().getBytes(UTF_8));
      } else {
        values.addInt(string.getSizeInBytes());
        texts.add(string.getSegments(), string.getOffset(), string.getSizeInBytes());
      }
    }

    private void addText(byte[] text) {
      values.addInt(text.length);
      texts.add(text);
    }
  }
}
