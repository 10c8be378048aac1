package rowkind.bench;

import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.types.Row;

/** The SQL of a workload, planned over sources that are never run. */
final class Query {
  private static final String SLICE = "INTERVAL '4' MINUTE";
  private static final String FOUR_SLICES = "INTERVAL '16' MINUTE";
  private static final String GAP = "INTERVAL '2' MINUTE";
  private static final String JOIN_INTERVAL = "INTERVAL '2' MINUTE";

  private final Workload workload;
  private final StreamExecutionEnvironment environment;
  private final StreamTableEnvironment tables;

  private Query(Workload workload) {
    this.workload = workload;
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("pipeline.object-reuse", "true");
    environment = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    tables = StreamTableEnvironment.create(environment);
    // A local phase would only add work where there is no shuffle to save.
    tables.getConfig().set("table.optimizer.agg-phase-strategy", "ONE_PHASE");
    if (workload.miniBatch()) {
      tables
          .getConfig()
          .set("table.exec.mini-batch.enabled", "true")
          .set("table.exec.mini-batch.size", "1024")
          .set("table.exec.mini-batch.allow-latency", "1 h");
    }
  }

  static StreamExecutionEnvironment plan(Workload workload) {
    Query query = new Query(workload);
    switch (workload.work()) {
      case "normalize" -> query.select("SELECT * FROM l", ChangelogMode.upsert());
      case "aggregate" -> query.group("COUNT(*), ", "SUM(v#)", ChangelogMode.all());
      case "append" -> query.group("COUNT(*), ", "SUM(v#)", ChangelogMode.insertOnly());
      case "minmax" -> query.group("", "MIN(v#), MAX(v#), COUNT(DISTINCT v#)", ChangelogMode.all());
      case "materialize" -> query.materialize();
      case "temporal" -> query.temporalJoin();
      case "join" -> query.join();
      case "deduplicate" -> query.rank("t DESC", "= 1", "", ChangelogMode.insertOnly());
      case "top3" -> query.rank("v0", "<= 3", ", place", ChangelogMode.all());
      case "top3append" -> query.rank("v0", "<= 3", "", ChangelogMode.insertOnly());
      case "tumble" -> query.window("TUMBLE(TABLE l", SLICE);
      case "hop" -> query.window("HOP(TABLE l", SLICE + ", " + FOUR_SLICES);
      case "cumulate" -> query.window("CUMULATE(TABLE l", SLICE + ", " + FOUR_SLICES);
      case "session" -> query.window("SESSION(TABLE l PARTITION BY k", GAP);
      case "intervaljoin" -> query.intervalJoin();
      case "windowjoin" -> query.windowJoin();
      case "windowtop3" -> query.windowRank();
      case "over" -> query.over();
      default -> throw new IllegalArgumentException("Flink has no " + workload.work());
    }
    return query.environment;
  }

  private void group(String count, String calls, ChangelogMode input) {
    select("SELECT k, " + count + forEachNumber(calls) + " FROM l GROUP BY k", input);
  }

  private String forEachNumber(String calls) {
    return IntStream.range(0, workload.numbers())
        .mapToObj(column -> calls.replace("#", Integer.toString(column)))
        .collect(Collectors.joining(", "));
  }

  private void window(String opening, String lengths) {
    String sql =
        """
        SELECT k, COUNT(*), %s, window_start, window_end
        FROM TABLE(%s, DESCRIPTOR(t), %s))
        GROUP BY k, window_start, window_end
        """;
    select(sql.formatted(forEachNumber("SUM(v#)"), opening, lengths), ChangelogMode.insertOnly());
  }

  private void rank(String order, String places, String rowNumber, ChangelogMode input) {
    String sql =
        """
        SELECT %s%s
        FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY %s) AS place FROM l)
        WHERE place %s
        """;
    String columns =
        workload.fields("").stream()
            .map(DataTypes.Field::getName)
            .collect(Collectors.joining(", "));
    select(sql.formatted(columns, rowNumber, order, places), input);
  }

  private void join() {
    source("r", "r", ChangelogMode.all());
    select("SELECT * FROM l JOIN r ON k = rk", ChangelogMode.all());
  }

  private void temporalJoin() {
    source("r", "r", ChangelogMode.upsert());
    select(
        "SELECT " + joinedColumns() + " FROM l JOIN r FOR SYSTEM_TIME AS OF l.t ON k = rk",
        ChangelogMode.insertOnly());
  }

  private void intervalJoin() {
    source("r", "r", ChangelogMode.insertOnly());
    String sql = "SELECT %1$s FROM l JOIN r ON k = rk AND t BETWEEN rt - %2$s AND rt + %2$s";
    select(sql.formatted(joinedColumns(), JOIN_INTERVAL), ChangelogMode.insertOnly());
  }

  /** Every column, so that none is pruned. A result may have only one time attribute. */
  private String joinedColumns() {
    return Stream.concat(workload.fields("").stream(), workload.fields("r").stream())
        .map(field -> field.getName().replace("rt", "CAST(rt AS TIMESTAMP(3)) AS rt"))
        .collect(Collectors.joining(", "));
  }

  private void windowJoin() {
    source("r", "r", ChangelogMode.insertOnly());
    String sql = "SELECT * FROM (%s) JOIN (%s) ON k = rk AND ws = rws AND we = rwe";
    select(sql.formatted(inWindows("l", ""), inWindows("r", "r")), ChangelogMode.insertOnly());
  }

  private void windowRank() {
    String sql =
        """
        SELECT *
        FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, ws, we ORDER BY v0) AS place FROM (%s))
        WHERE place <= 3
        """;
    select(sql.formatted(inWindows("l", "")), ChangelogMode.insertOnly());
  }

  /** A source's rows as the feed has them, with their tumbling window in place of their time. */
  private String inWindows(String source, String prefix) {
    String sql =
        """
        SELECT %1$s, window_start AS %2$sws, window_end AS %2$swe
        FROM TABLE(TUMBLE(TABLE %3$s, DESCRIPTOR(%2$st), %4$s))
        """;
    String columns =
        workload.fields(prefix).stream()
            .map(DataTypes.Field::getName)
            .filter(name -> !name.equals(prefix + "t"))
            .collect(Collectors.joining(", "));
    return sql.formatted(columns, prefix, source, SLICE);
  }

  private void over() {
    String sql =
        """
        SELECT *, %s FROM l
        WINDOW w AS (PARTITION BY k ORDER BY t ROWS BETWEEN 4 PRECEDING AND CURRENT ROW)
        """;
    String calls = forEachNumber("COUNT(v#) OVER w, SUM(v#) OVER w");
    select(sql.formatted(calls), ChangelogMode.insertOnly());
  }

  private void materialize() {
    source("l", "", ChangelogMode.all());
    tables.getConfig().set("table.exec.sink.upsert-materialize", "FORCE");
    Schema keyed = schema("").primaryKey("k").build();
    TableDescriptor sink = TableDescriptor.forConnector("blackhole").schema(keyed).build();
    tables.createStatementSet().addInsert(sink, tables.from("l")).attachAsDataStream();
  }

  /** The sink asks for every kind, so that the operator emits -U. */
  private void select(String sql, ChangelogMode input) {
    source("l", "", input);
    tables
        .toChangelogStream(tables.sqlQuery(sql), Schema.derived(), ChangelogMode.all())
        .sinkTo(new DiscardingSink<>());
  }

  private Schema.Builder schema(String prefix) {
    return Schema.newBuilder().fromRowDataType(DataTypes.ROW(workload.fields(prefix)));
  }

  private void source(String name, String prefix, ChangelogMode mode) {
    Schema.Builder schema = schema(prefix);
    if (mode.equals(ChangelogMode.upsert())) {
      schema.primaryKey(prefix + "k");
    }
    if (workload.timed()) {
      schema.watermark(prefix + "t", prefix + "t");
    }
    DataStream<Row> rows =
        environment
            .fromSequence(0, 0)
            .map(number -> Row.of(), ExternalTypeInfo.of(DataTypes.ROW(workload.fields(prefix))));
    tables.createTemporaryView(name, tables.fromChangelogStream(rows, schema.build(), mode));
  }
}
