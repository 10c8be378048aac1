package rowkind.flink;

import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import rowkind.flink.Session.Mode;

/** Each way to submit a query, and jobs that run partly on Flink, give stock Flink's tables. */
@ExtendWith(Cluster.class)
class StatementsTest {
  private static final Map<String, List<Recording.Event>> EVENTS = Shop.events(600);
  private static final Map<String, String> MINI_BATCHES =
      Map.of(
          "table.exec.mini-batch.enabled", "true",
          "table.exec.mini-batch.allow-latency", "20 ms",
          "table.exec.mini-batch.size", "50");

  private static final String REVENUE =
      """
      SELECT region, COUNT(*) AS orders, SUM(amount) AS revenue
      FROM orders JOIN users ON orders.user_id = users.user_id GROUP BY region
      """;

  /** A join, an aggregate in Java, and an aggregate of its results. */
  private static final String SQUARES =
      """
      SELECT MOD(total, 3) AS rest, COUNT(*) AS regions, MAX(total) AS largest FROM (
        SELECT region, squares(order_id) AS total
        FROM orders JOIN users ON orders.user_id = users.user_id GROUP BY region)
      GROUP BY MOD(total, 3)
      """;

  /** A moving sum, a pattern in it, and an aggregate of the matches. */
  private static final String PATTERN =
      """
      SELECT page, COUNT(*) AS rises, MAX(gain) AS largest FROM (
        SELECT page, ts, SUM(dwell) OVER (
          PARTITION BY user_id ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS dwell
        FROM clicks)
      MATCH_RECOGNIZE (
        PARTITION BY page ORDER BY ts MEASURES B.dwell - A.dwell AS gain
        PATTERN (A B) DEFINE B AS B.dwell > A.dwell)
      GROUP BY page
      """;

  /** Event time passes through the node on Flink, from one native window to another. */
  private static final String OVER =
      """
      WITH totals AS (
        SELECT window_time AS ts, squares(n) OVER (PARTITION BY page ORDER BY window_time) AS total
        FROM (
          SELECT page, window_time, COUNT(*) AS n
          FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' SECOND))
          GROUP BY page, window_start, window_end, window_time))
      SELECT window_end, MAX(total) AS largest
      FROM TABLE(TUMBLE(TABLE totals, DESCRIPTOR(ts), INTERVAL '20' SECOND))
      GROUP BY window_start, window_end
      """;

  /** Flink's window shares the managed memory with the native one. */
  private static final String WINDOWS =
      """
      WITH totals AS (
        SELECT page, window_time AS ts, squares(click_id) AS total
        FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' SECOND))
        GROUP BY page, window_start, window_end, window_time)
      SELECT window_end, MAX(total) AS largest
      FROM TABLE(TUMBLE(TABLE totals, DESCRIPTOR(ts), INTERVAL '20' SECOND))
      GROUP BY window_start, window_end
      """;

  /** It has more branches than one of Flink's operators may have inputs. */
  private static final String WIDE_UNION =
      IntStream.range(0, 70)
          .mapToObj(dwell -> "SELECT page FROM clicks WHERE dwell = " + dwell)
          .collect(joining(" UNION ALL ", "SELECT page, COUNT(*) AS n FROM (", ") GROUP BY page"));

  @Test
  void aUnionOfManyBranchesRuns() throws Exception {
    Session.assertAsStock(Mode.FALLBACK, EVENTS, Map.of(), Shop.queries(WIDE_UNION));
  }

  static Stream<Arguments> mixedJobs() {
    return Stream.of(
        Arguments.of("Java aggregate", SQUARES, Map.of(), "Join", "squares"),
        Arguments.of("Java aggregate, mini-batches", SQUARES, MINI_BATCHES, "Join", "squares"),
        Arguments.of("MATCH_RECOGNIZE", PATTERN, Map.of(), "OverAggregate", "Match"),
        Arguments.of(
            "MATCH_RECOGNIZE, mini-batches", PATTERN, MINI_BATCHES, "OverAggregate", "Match"),
        Arguments.of("Java aggregate in a window", WINDOWS, Map.of(), "largest", "squares"),
        Arguments.of("Java aggregate in OVER", OVER, Map.of(), "AS n,", "squares"));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("mixedJobs")
  @Tag("each-version")
  void aNodeOnFlinkRunsBetweenNativeOnes(
      String name, String query, Map<String, String> options, String before, String onFlink)
      throws Exception {
    try (Session session = new Session(Mode.FALLBACK, EVENTS, options)) {
      session.execute(Shop.TABLES);
      List<String> lines = section(session.tables.explainSql(session.insert("results", query)));
      assertLine(lines, "native  .*" + before + ".*");
      assertLine(lines, "flink   .*" + onFlink + ".*  -- .+");
      assertLine(lines, "native  .*Aggregate.*largest.*");
    }
    Session.assertAsStock(Mode.FALLBACK, EVENTS, options, Shop.queries(query));
  }

  @Test
  @Tag("each-version")
  void explainSaysWhatRunsWhereAndWhy() throws Exception {
    String stateless = "SELECT click_id + 1 AS next_id FROM clicks";
    try (Session session = new Session(Mode.FALLBACK, EVENTS, Map.of())) {
      session.execute(Shop.TABLES);
      Row explained = session.execute("EXPLAIN " + REVENUE).collect().next();
      List<String> lines = section((String) explained.getField(0));
      assertLine(lines, "flink   TableSourceScan.*orders.*  -- .+");
      assertLine(lines, "native  Join.*");
      assertLine(lines, "native  GroupAggregate.*");
      assertLine(section(session.tables.explainSql(stateless)), "flink   Calc.*  -- .+");
    }
    try (Session session = new Session(Mode.STRICT, EVENTS, Map.of())) {
      session.execute(Shop.TABLES);
      assertLine(section(session.tables.explainSql(stateless)), "native  Calc.*");
      Session.assertFails(
          () -> session.start(session.insert("results", SQUARES)), "TableException", "squares");
    }
  }

  @Test
  @Tag("each-version")
  void aSelectGivesItsRowsToTheClient() throws Exception {
    try (Session session = new Session(Mode.STRICT, EVENTS, Map.of())) {
      session.recording.resume(2);
      TableResult result = session.execute(Shop.TABLES + REVENUE);
      Received collected = session.recording.sink("query_0");
      collected.changelog = "retract";
      Cluster.get(
          CompletableFuture.runAsync(
              () -> result.collect().forEachRemaining(row -> collected.add(row, null))));
      Job.of(result).finish().assertNative();
      session.assertResults(Session.stockResults(EVENTS, Map.of(), Shop.queries(REVENUE)));
    }
  }

  @Test
  @Tag("each-version")
  void aPlanThatStockFlinkCompiledRunsNatively(@TempDir Path directory) throws Exception {
    Path plan = directory.resolve("plan.json");
    try (Session stock = new Session(Mode.STOCK, EVENTS, Map.of())) {
      stock.execute(Shop.TABLES);
      stock.execute("COMPILE PLAN '" + plan + "' FOR " + stock.insert("results", REVENUE));
    }
    Session.assertAsStock(
        Mode.STRICT, EVENTS, Map.of(), session -> session.start("EXECUTE PLAN '" + plan + "'"));
  }

  /**
   * A compiled plan has only the name of a temporary table, and not the key that its sink needs.
   */
  @Test
  @Tag("each-version")
  void temporaryTablesRunNatively() throws Exception {
    String job =
        """
        CREATE TEMPORARY TABLE results (
          order_id BIGINT, region STRING, PRIMARY KEY (order_id) NOT ENFORCED
        ) WITH ('connector' = 'recorded', 'changelog' = 'upsert');

        INSERT INTO results
        SELECT order_id, region FROM orders JOIN users ON orders.user_id = users.user_id
        """;
    String script = Shop.TABLES.replace("CREATE TABLE", "CREATE TEMPORARY TABLE") + job;
    Session.assertAsStock(Mode.STRICT, EVENTS, Map.of(), session -> session.start(script));
  }

  /** Each table has a native reader and one on Flink. */
  @Test
  void aStatementSetMixesBoth() throws Exception {
    Map<String, String> options = new HashMap<>();
    options.put("table.optimizer.reuse-optimize-block-with-digest-enabled", "true");
    options.put("pipeline.object-reuse", "true");
    options.put("parallelism.default", "3");
    Session.assertAsStock(
        Mode.FALLBACK,
        EVENTS,
        options,
        Shop.queries(REVENUE, SQUARES, PATTERN, "SELECT * FROM orders", "SELECT page FROM clicks"));
  }

  @Test
  @Tag("each-version")
  void aQueryBetweenDataStreamsRunsNatively() throws Exception {
    Session.assertAsStock(
        Mode.FALLBACK,
        EVENTS,
        Map.of(),
        session -> {
          session.execute(Shop.TABLES);
          StreamTableEnvironment tables = session.tables;
          DataStream<Row> revenue = tables.toChangelogStream(tables.sqlQuery(REVENUE));
          tables.createTemporaryView("revenue", tables.fromChangelogStream(revenue));
          String query = "SELECT MAX(revenue) AS largest, COUNT(*) AS regions FROM revenue";
          tables
              .createStatementSet()
              .addInsertSql(session.insert("results", query))
              .attachAsDataStream();
          return new Job(session.streams.executeAsync().getJobID());
        });
  }

  @Test
  void aBatchJobStaysOnFlink() throws Exception {
    String sum = "SELECT k, SUM(v) FROM (VALUES (1, 2), (1, 3)) AS t(k, v) GROUP BY k";
    try (Session session =
        new Session(Mode.FALLBACK, EVENTS, Map.of("execution.runtime-mode", "batch"))) {
      TableResult result = session.execute(sum);
      assertEquals(
          Row.of(1, 5), Cluster.get(CompletableFuture.supplyAsync(result.collect()::next)));
      assertFalse(Job.of(result).operators().contains("rowkind"));
    }
  }

  /** The lines of the plug-in's section, which is the last. */
  private static List<String> section(String explained) {
    List<String> lines = explained.lines().toList();
    int title = lines.indexOf("== rowkind ==");
    assertTrue(title > 0, explained);
    return lines.subList(title + 1, lines.size());
  }

  private static void assertLine(List<String> lines, String pattern) {
    assertTrue(
        lines.stream().anyMatch(line -> line.matches(pattern)),
        () -> "No line matches `" + pattern + "`:\n" + String.join("\n", lines));
  }
}
