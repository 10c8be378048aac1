package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeutils.base.StringSerializer;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import rowkind.flink.Session.Mode;

/** Values of every SQL type cross to the native side, through its shuffles and state, and back. */
@ExtendWith(Cluster.class)
class TypesTest {
  private record Column(String type, List<Object> values) {
    Column(String type, Object first, Object... more) {
      this(type, new ArrayList<>(List.of(more)));
      values.add(first);
    }

    boolean isKey() {
      return !type.contains("MAP") && !type.contains("MULTISET");
    }
  }

  private static final LocalDateTime LEAP_DAY = LocalDateTime.parse("2024-02-29T12:00:00.123");
  private static final List<Column> COLUMNS =
      List.of(
          new Column("BOOLEAN", true, false),
          new Column("TINYINT", Byte.MIN_VALUE, Byte.MAX_VALUE),
          new Column("SMALLINT", Short.MIN_VALUE, (short) 300),
          new Column("INT", Integer.MIN_VALUE, 70_000),
          new Column("BIGINT", Long.MIN_VALUE, Long.MAX_VALUE),
          new Column("FLOAT", 1.5f, -0.0f, Float.NaN),
          new Column("DOUBLE", -2.5e100, Double.NEGATIVE_INFINITY, Double.MIN_VALUE),
          new Column("CHAR(2)", "ab", "é "),
          // Flink keeps up to 7 bytes within a row's field, and Velox up to 12.
          new Column("STRING", "", "7 bytes", "8 bytes.", "thirteen byte", "東京\0😀".repeat(3_000)),
          new Column("BINARY(2)", new byte[] {0, -1}, new byte[2]),
          new Column("BYTES", new byte[0], new byte[] {-1, -2, 0, 0, 0, 0, 0, 0, -128}),
          new Column("DECIMAL(5, 2)", new BigDecimal("-1.25"), new BigDecimal("999.99")),
          new Column("DECIMAL(18, 0)", new BigDecimal("-" + "9".repeat(18)), BigDecimal.ZERO),
          new Column("DECIMAL(19, 1)", new BigDecimal("-0.1"), new BigDecimal("12.8")),
          new Column("DECIMAL(38, 4)", decimal("9"), decimal("9").negate(), decimal("0")),
          new Column("DATE", LocalDate.of(1, 1, 1), LocalDate.of(9999, 12, 31)),
          new Column("TIME(3)", LocalTime.MIDNIGHT, LocalTime.parse("23:59:58.123")),
          new Column("TIMESTAMP(0)", LEAP_DAY.withNano(0), LocalDateTime.of(1, 1, 1, 0, 0)),
          new Column("TIMESTAMP(3)", LEAP_DAY.withYear(9996), LEAP_DAY.withYear(1960)),
          new Column("TIMESTAMP(6)", LEAP_DAY.plusNanos(1_000), LEAP_DAY.withYear(1960)),
          new Column("TIMESTAMP(9)", LEAP_DAY.plusNanos(1), LEAP_DAY.withYear(1960).minusNanos(1)),
          new Column("TIMESTAMP_LTZ(3)", Instant.ofEpochMilli(-1), Instant.EPOCH),
          new Column("TIMESTAMP_LTZ(9)", Instant.EPOCH.minusNanos(1), Instant.EPOCH.plusNanos(1)),
          new Column("ARRAY<STRING>", new String[] {"a", null, "", "not a short one"}, array()),
          new Column("ARRAY<BOOLEAN>", array(true, null, false), array()),
          new Column("ARRAY<SMALLINT>", Collections.nCopies(70, (short) -1).toArray(), array()),
          new Column("ARRAY<DECIMAL(38, 4)>", array(null, decimal("1")), array()),
          new Column("ARRAY<TIMESTAMP(9)>", array(LEAP_DAY.plusNanos(1), null), array()),
          new Column("ARRAY<ARRAY<INT>>", array(array(1, null), null, array()), array()),
          new Column(
              "ROW<a INT, b ARRAY<TIMESTAMP(3)>, c ROW<d STRING, e DECIMAL(38, 4)>>",
              Row.of(null, null, null),
              Row.of(1, array(LEAP_DAY, null), Row.of("not a short one", null))),
          new Column("MAP<STRING, DOUBLE>", Map.of("x", 1.0, "y", 2.0), Map.of()),
          new Column(
              "MAP<INT, ARRAY<ROW<a STRING>>>",
              Map.of(1, array(Row.of("a"), null)),
              Collections.singletonMap(2, null)),
          new Column("MULTISET<BIGINT>", Map.of(7L, 2), Map.of()));

  private static BigDecimal decimal(String digit) {
    return new BigDecimal(digit.repeat(34) + "." + digit.repeat(4));
  }

  private static Object array(Object... elements) {
    return elements;
  }

  @Test
  @Tag("each-version")
  void everyTypeCrosses() throws Exception {
    // Each column is null in one row. The next row has only nulls, and the last is deleted again.
    List<Row> rows = new ArrayList<>();
    for (int id = 0; id < COLUMNS.size() + 2; id++) {
      Row row = new Row(1 + COLUMNS.size());
      row.setField(0, id);
      for (int column = 0; column < COLUMNS.size(); column++) {
        List<Object> values = COLUMNS.get(column).values();
        boolean isNull = id == column || id == COLUMNS.size();
        row.setField(1 + column, isNull ? null : values.get(id % values.size()));
      }
      rows.add(row);
    }
    List<Recording.Event> events = new ArrayList<>(rows.stream().map(Recording.Emit::new).toList());
    Row deleted = new Row(RowKind.DELETE, 1 + COLUMNS.size());
    deleted.setField(0, rows.remove(rows.size() - 1).getField(0));
    events.add(new Recording.Emit(deleted));

    String table =
        """
        CREATE TABLE samples (id INT, %s, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('connector' = 'recorded', 'changelog' = 'upsert', 'split-by' = 'id')
        """
            .formatted(columns(column -> true, "c%d %s"));
    String keys = columns(Column::isKey, "c%d");
    List<String> queries =
        List.of(
            "SELECT a.* FROM samples a JOIN samples b ON a.id + 1 = b.id + 1",
            "SELECT %s, COUNT(*) AS n FROM samples GROUP BY %s".formatted(keys, keys));
    try (Session session = new Session(Mode.STRICT, Map.of("samples", events), Map.of())) {
      Session.Work work =
          each -> {
            each.execute(table);
            return each.start(each.insertAll(queries));
          };
      work.start(session).finish().assertNative();
      assertEquals(
          Received.sorted(rows.stream().map(Received::cells).toList()),
          session.results().get("query_0"));
      session.assertResults(Session.stockResults(Map.of("samples", events), Map.of(), work));
    }
  }

  /** Whichever side runs the nodes that have them, the aggregate behind those is native. */
  @Test
  void rawValuesAndIntervalsKeepTheirResults() throws Exception {
    String raw =
        DataTypes.RAW(String.class, StringSerializer.INSTANCE)
            .getLogicalType()
            .asSerializableString();
    String table =
        """
        CREATE TABLE samples (id INT, opaque %s, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('connector' = 'recorded', 'changelog' = 'upsert', 'split-by' = 'id')
        """
            .formatted(raw);
    List<Recording.Event> events =
        IntStream.range(0, 20)
            .<Recording.Event>mapToObj(
                i -> new Recording.Emit(Row.of(i % 15, i % 4 == 0 ? null : "value " + i)))
            .toList();
    List<String> queries =
        List.of(
            "SELECT a.opaque, b.id FROM samples a JOIN samples b ON a.id = b.id + 1",
            """
            SELECT DATE '2024-01-31' + months AS later, TIME '00:00:00' + seconds AS soon, n FROM (
              SELECT id * INTERVAL '1' MONTH AS months, id * INTERVAL '1' SECOND AS seconds,
                COUNT(*) AS n
              FROM samples GROUP BY id * INTERVAL '1' MONTH, id * INTERVAL '1' SECOND)
            """,
            "SELECT MOD(id, 2) AS odd, COUNT(*) AS n FROM samples GROUP BY MOD(id, 2)");
    Session.assertAsStock(
        Mode.FALLBACK,
        Map.of("samples", events),
        Map.of(),
        session -> {
          session.execute(table);
          return session.start(session.insertAll(queries));
        });
  }

  /** Flink allows such a key, and Arrow does not. */
  @Test
  void aNullKeyInAMapFailsTheJobWithTheCause() throws Exception {
    Row row = Row.of(1, Collections.singletonMap(null, 2));
    try (Session session =
        new Session(Mode.STRICT, Map.of("samples", List.of(new Recording.Emit(row))), Map.of())) {
      session.execute(
          """
          CREATE TABLE samples (id INT, pairs MAP<INT, INT>, PRIMARY KEY (id) NOT ENFORCED)
          WITH ('connector' = 'recorded', 'changelog' = 'upsert')
          """);
      Job job = session.start(session.insert("results", "SELECT * FROM samples"));
      Session.assertFails(job::finish, "pairs", "a map has a null key");
    }
  }

  /** The chosen columns as a list, each by a format that takes its number and its type. */
  private static String columns(Predicate<Column> chosen, String format) {
    return IntStream.range(0, COLUMNS.size())
        .filter(i -> chosen.test(COLUMNS.get(i)))
        .mapToObj(i -> format.formatted(i, COLUMNS.get(i).type()))
        .collect(Collectors.joining(", "));
  }
}
