package rowkind.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.DateDayVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.TimeMilliVector;
import org.apache.arrow.vector.TimeStampMicroTZVector;
import org.apache.arrow.vector.TimeStampMilliTZVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.MapVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Reads an Arrow IPC stream as Flink's rows. A last column {@code $row_kind} gives their kinds. */
final class Arrows {
  private Arrows() {}

  static List<Row> read(Path file) throws IOException {
    List<Row> rows = new ArrayList<>();
    try (BufferAllocator allocator = new RootAllocator();
        ArrowStreamReader reader = new ArrowStreamReader(Files.newInputStream(file), allocator)) {
      VectorSchemaRoot batch = reader.getVectorSchemaRoot();
      FieldVector kinds = batch.getVector("$row_kind");
      List<FieldVector> columns = batch.getFieldVectors().stream().filter(v -> v != kinds).toList();
      while (reader.loadNextBatch()) {
        for (int i = 0; i < batch.getRowCount(); i++) {
          Row row = row(columns, i);
          if (kinds != null) {
            row.setKind(RowKind.fromByteValue((Byte) kinds.getObject(i)));
          }
          rows.add(row);
        }
      }
    }
    return rows;
  }

  private static Row row(List<FieldVector> columns, int index) {
    return Row.of(columns.stream().map(column -> value(column, index)).toArray());
  }

  private static Object value(FieldVector column, int index) {
    if (column.isNull(index)) {
      return null;
    } else if (column instanceof VarCharVector texts) {
      return texts.getObject(index).toString();
    } else if (column instanceof DateDayVector days) {
      return LocalDate.ofEpochDay(days.get(index));
    } else if (column instanceof TimeMilliVector times) {
      return LocalTime.MIDNIGHT.plus(times.get(index), ChronoUnit.MILLIS);
    } else if (column instanceof TimeStampMilliTZVector instants) {
      return Instant.ofEpochMilli(instants.get(index));
    } else if (column instanceof TimeStampMicroTZVector instants) {
      return Instant.EPOCH.plus(instants.get(index), ChronoUnit.MICROS);
    } else if (column instanceof StructVector struct) {
      return row(struct.getChildrenFromFields(), index);
    } else if (column instanceof MapVector maps) {
      Map<Object, Object> map = new LinkedHashMap<>();
      for (Object entry : elements(maps, index)) {
        map.put(((Row) entry).getField(0), ((Row) entry).getField(1));
      }
      return map;
    } else if (column instanceof ListVector lists) {
      return elements(lists, index);
    }
    return column.getObject(index);
  }

  private static Object[] elements(ListVector lists, int index) {
    return IntStream.range(lists.getElementStartIndex(index), lists.getElementEndIndex(index))
        .mapToObj(element -> value(lists.getDataVector(), element))
        .toArray();
  }
}
