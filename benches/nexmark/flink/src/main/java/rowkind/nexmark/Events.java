package rowkind.nexmark;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.LogicalType;

/** Reads the file that the generator writes, as Flink's internal rows. */
final class Events implements AutoCloseable {
  record Block(List<RowData> rows, long watermark, boolean endsRound) {}

  private final FileChannel file;
  private final Set<Table> tables;

  /** Skips the rows of all but {@code tables}. */
  Events(Path path, Set<Table> tables) throws IOException {
    this.file = FileChannel.open(path);
    this.tables = tables;
  }

  boolean atEnd() throws IOException {
    return file.position() == file.size();
  }

  Block next() throws IOException {
    MemorySegment header = read((2 + Table.values().length) * Long.BYTES);
    List<RowData> rows = new ArrayList<>();
    for (Table table : Table.values()) {
      int size = (int) header.getLongLittleEndian((2 + table.ordinal()) * Long.BYTES);
      if (tables.contains(table)) {
        decode(read(size), table.type.getChildren(), rows);
      } else {
        file.position(file.position() + size);
      }
    }
    return new Block(rows, header.getLongLittleEndian(0), header.getLong(Long.BYTES) != 0);
  }

  private MemorySegment read(int size) throws IOException {
    byte[] bytes = new byte[size];
    if (file.read(ByteBuffer.wrap(bytes)) < size) {
      throw new EOFException("the file of events is cut short");
    }
    return MemorySegmentFactory.wrap(bytes);
  }

  private static void decode(MemorySegment bytes, List<LogicalType> types, List<RowData> rows) {
    MemorySegment[] segments = {bytes};
    int at = 0;
    while (at < bytes.size()) {
      GenericRowData row = new GenericRowData(types.size());
      for (int field = 0; field < types.size(); field++) {
        long number = bytes.getLongLittleEndian(at);
        at += Long.BYTES;
        switch (types.get(field).getTypeRoot()) {
          case VARCHAR -> {
            row.setField(field, BinaryStringData.fromAddress(segments, at, (int) number));
            at += (int) number;
          }
          case BIGINT -> row.setField(field, number);
          default -> row.setField(field, TimestampData.fromEpochMillis(number));
        }
      }
      rows.add(row);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
