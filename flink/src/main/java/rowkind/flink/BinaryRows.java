package rowkind.flink;

import java.util.stream.Collectors;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.utils.ProjectedRowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.util.function.ThrowingConsumer;

/** Rows as they cross JNI: each is its length, and then Flink's binary form of it. */
final class BinaryRows {
  final Bytes bytes = new Bytes();

  private final ProjectedRowData kept;
  private final RowDataSerializer serializer;

  /** For rows of this type, of which it keeps the fields with these indices. */
  BinaryRows(RowType type, int... fields) {
    kept = ProjectedRowData.from(fields);
    LogicalType[] types = new LogicalType[fields.length];
    for (int i = 0; i < fields.length; i++) {
      // Even a NOT NULL field is null in a delete that has only its key.
      types[i] = type.getTypeAt(fields[i]).copy(true);
    }
    serializer = new RowDataSerializer(types);
  }

  /** What the native side cannot tell from its own types: which timestamps are wide. */
  static String marksOf(LogicalType type) {
    if (type.is(LogicalTypeFamily.TIMESTAMP)) {
      return TimestampData.isCompact(LogicalTypeChecks.getPrecision(type)) ? "-" : "w";
    }
    return type.getChildren().stream().map(BinaryRows::marksOf).collect(Collectors.joining());
  }

  /** Each row points into the array, which must not change. */
  static void forEach(byte[] rows, int numFields, ThrowingConsumer<RowData, Exception> consumer)
      throws Exception {
    MemorySegment[] segments = {MemorySegmentFactory.wrap(rows)};
    for (int offset = 0; offset < rows.length; ) {
      int size = segments[0].getInt(offset);
      BinaryRowData row = new BinaryRowData(numFields);
      row.pointTo(segments, offset + Integer.BYTES, size);
      offset += Integer.BYTES + size;
      consumer.accept(row);
    }
  }

  void add(RowData row) {
    BinaryRowData binary = serializer.toBinaryRow(kept.replaceRow(row));
    bytes.addInt(binary.getSizeInBytes());
    bytes.add(binary.getSegments(), binary.getOffset(), binary.getSizeInBytes());
  }
}
