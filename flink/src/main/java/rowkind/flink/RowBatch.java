package rowkind.flink;

import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.writer.BinaryRowWriter;
import org.apache.flink.table.data.writer.BinaryWriter;
import org.apache.flink.table.runtime.typeutils.InternalSerializers;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.util.function.ThrowingConsumer;

/** Gathers rows as they cross JNI: each is its length and then Flink's binary form of it. */
final class RowBatch {
  private static final int FIRST_CAPACITY = 1 << 12;

  private final Field[] fields;
  private final BinaryRowData binary;
  private final BinaryRowWriter writer;

  private MemorySegment buffer = MemorySegmentFactory.wrap(new byte[FIRST_CAPACITY]);
  private int length;

  /** For rows of this type, of which it keeps the fields with these indices. */
  RowBatch(RowType type, int[] indices) {
    fields = Arrays.stream(indices).mapToObj(i -> new Field(type, i)).toArray(Field[]::new);
    binary = new BinaryRowData(fields.length);
    writer = new BinaryRowWriter(binary);
  }

  RowBatch(RowType type) {
    this(type, IntStream.range(0, type.getFieldCount()).toArray());
  }

  /** For rows that come as bytes. */
  RowBatch() {
    this(RowType.of());
  }

  /** What the native side cannot tell from its own types: which timestamps are wide. */
  static String marksOf(LogicalType type) {
    if (type.is(LogicalTypeFamily.TIMESTAMP)) {
      return TimestampData.isCompact(LogicalTypeChecks.getPrecision(type)) ? "-" : "w";
    }
    return type.getChildren().stream().map(RowBatch::marksOf).collect(Collectors.joining());
  }

  /** Each row points into the batch, which must not change. */
  static void forEach(byte[] batch, int numFields, ThrowingConsumer<RowData, Exception> consumer)
      throws Exception {
    MemorySegment[] segments = {MemorySegmentFactory.wrap(batch)};
    for (int offset = 0; offset < batch.length; ) {
      int size = segments[0].getInt(offset);
      BinaryRowData row = new BinaryRowData(numFields);
      row.pointTo(segments, offset + Integer.BYTES, size);
      offset += Integer.BYTES + size;
      consumer.accept(row);
    }
  }

  void add(RowData row) {
    writer.reset();
    writer.writeRowKind(row.getRowKind());
    for (int i = 0; i < fields.length; i++) {
      fields[i].copy(row, writer, i);
    }
    writer.complete();
    int size = binary.getSizeInBytes();
    reserve(Integer.BYTES + size);
    buffer.putInt(length, size);
    binary.getSegments()[0].get(0, buffer.getArray(), length + Integer.BYTES, size);
    length += Integer.BYTES + size;
  }

  /** Adds the rows that lie behind the offset. */
  void addAll(byte[] rows, int offset) {
    int size = rows.length - offset;
    reserve(size);
    System.arraycopy(rows, offset, buffer.getArray(), length, size);
    length += size;
  }

  /** Only the first {@link #length} count. */
  byte[] bytes() {
    return buffer.getArray();
  }

  int length() {
    return length;
  }

  void clear() {
    length = 0;
  }

  private void reserve(int size) {
    int needed = Math.addExact(length, size);
    if (needed > buffer.size()) {
      int capacity = Math.max(needed, needed + needed / 2);
      buffer = MemorySegmentFactory.wrap(Arrays.copyOf(buffer.getArray(), capacity));
    }
  }

  private static final class Field {
    private final int index;
    private final LogicalType type;
    private final LogicalTypeRoot root;
    private final RowData.FieldGetter getter;
    private final TypeSerializer<?> serializer;

    Field(RowType row, int index) {
      this.index = index;
      type = row.getTypeAt(index);
      root = type.getTypeRoot();
      getter = RowData.createFieldGetter(type, index);
      serializer = InternalSerializers.create(type);
    }

    @SuppressWarnings("deprecation") // The successor of write() serves only arrays.
    void copy(RowData row, BinaryRowWriter writer, int place) {
      // Even a NOT NULL field is null if it is PROCTIME(), or in a delete that has only its key.
      if (row.isNullAt(index)) {
        writer.setNullAt(place);
      } else if (root == LogicalTypeRoot.BIGINT) {
        writer.writeLong(place, row.getLong(index));
      } else if (root == LogicalTypeRoot.VARCHAR) {
        writer.writeString(place, row.getString(index));
      } else if (root == LogicalTypeRoot.INTEGER) {
        writer.writeInt(place, row.getInt(index));
      } else {
        BinaryWriter.write(writer, place, getter.getFieldOrNull(row), type, serializer);
      }
    }
  }
}
