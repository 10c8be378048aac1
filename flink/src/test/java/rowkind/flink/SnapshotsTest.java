package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.checkpoint.CompletedCheckpointStats;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import rowkind.flink.Recording.Event;
import rowkind.flink.Session.Mode;

/** Checkpoints and savepoints restore at any parallelism, or are refused with the reason. */
@ExtendWith(Cluster.class)
class SnapshotsTest {
  private static final String INTERVAL = "execution.checkpointing.interval";
  static final String RESTORE = "execution.state-recovery.path";
  private static final String IGNORE_UNCLAIMED = "execution.state-recovery.ignore-unclaimed-state";
  private static final Map<String, List<Event>> EVENTS = Shop.events(900);

  private static final String JOINED = "FROM clicks JOIN users ON clicks.user_id = users.user_id";
  private static final String PAGES =
      "SELECT region, COUNT(DISTINCT page) AS pages, SUM(dwell) AS dwell "
          + JOINED
          + " GROUP BY region";
  private static final String ON_FLINK =
      "SELECT page, squares(click_id) AS total " + JOINED + " GROUP BY page";
  private static final String WINDOWS =
      """
      SELECT page, window_end, COUNT(*) AS n, MAX(dwell) AS longest
      FROM TABLE(HOP(TABLE clicks, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND))
      GROUP BY page, window_start, window_end
      """;
  private static final String MOVING_SUMS =
      """
      SELECT page, COUNT(*) AS n, SUM(dwell) AS dwell FROM (
        SELECT page, SUM(dwell) OVER (
          PARTITION BY user_id ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS dwell
        FROM clicks)
      GROUP BY page
      """;
  private static final String RETRACTIONS =
      """
      SELECT n, COUNT(*) AS users, MAX(largest) AS largest FROM (
        SELECT user_id, COUNT(*) AS n, MAX(amount) AS largest FROM orders GROUP BY user_id)
      GROUP BY n
      """;

  private static final Session.Work ALL = Shop.queries(PAGES, ON_FLINK, WINDOWS, RETRACTIONS);

  /**
   * Flink keeps no order among the rows in flight when it rescales, so these shuffle no updates.
   * Flink 1.20.3 cannot rescale a join of which only one input has rows in flight.
   */
  private static final Session.Work IN_FLIGHT =
      Cluster.FLINK_1
          ? Shop.queries(MOVING_SUMS, WINDOWS)
          : Shop.queries(MOVING_SUMS, WINDOWS, PAGES, ON_FLINK);

  private static final Session.Work STATELESS =
      Shop.queries("SELECT click_id + 1 AS next_id FROM clicks WHERE dwell > 50");

  /**
   * The job of the sample savepoint, which must not change. Its pattern and its Java aggregate ran
   * on Flink, and so must stay there even in a release that can run them.
   */
  private static final Session.Work SAMPLE =
      Shop.queries(
          """
          SELECT page, COUNT(*) AS rises, MAX(gain) AS largest FROM (
            SELECT page, window_time AS ts, COUNT(*) AS n
            FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '7' SECOND))
            GROUP BY page, window_start, window_end, window_time)
          MATCH_RECOGNIZE (
            PARTITION BY page ORDER BY ts MEASURES B.n - A.n AS gain
            PATTERN (A B) DEFINE B AS B.n > A.n)
          GROUP BY page
          """,
          """
          SELECT region, squares(order_id) AS total FROM orders JOIN users
          ON orders.user_id = users.user_id WHERE amount > 900 GROUP BY region
          """);

  private static final Map<Session.Work, Map<String, List<List<String>>>> STOCK = new HashMap<>();

  enum Snapshot {
    ALIGNED,
    UNALIGNED,
    CANONICAL,
    NATIVE
  }

  @TempDir Path directory;

  /** The options of a job that takes checkpoints only when a test asks. */
  static Map<String, String> checkpointsIn(Path directory) {
    return Map.of(
        INTERVAL, "10000 d",
        "execution.checkpointing.dir", directory.toUri().toString(),
        "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
  }

  private static Map<String, List<List<String>>> stockResults(Session.Work work) throws Exception {
    if (!STOCK.containsKey(work)) {
      STOCK.put(work, Session.stockResults(EVENTS, Map.of(), work));
    }
    return STOCK.get(work);
  }

  @ParameterizedTest(name = "{0} on {1}, {2}, at {3}")
  @CsvSource({
    "ALIGNED, hashmap, NO_CLAIM, 2 3 1",
    "ALIGNED, rocksdb, CLAIM, 2 2 3",
    "CANONICAL, hashmap, NO_CLAIM, 1 3 2",
    "NATIVE, rocksdb, NO_CLAIM, 3 1 2"
  })
  void aJobGoesOnFromItsSnapshots(Snapshot kind, String backend, String claim, String parallelisms)
      throws Exception {
    Session.Work work = kind == Snapshot.UNALIGNED ? IN_FLIGHT : ALL;
    Path snapshot = null;
    int run = 0;
    for (String parallelism : parallelisms.split(" ")) {
      run++;
      Map<String, String> options = new HashMap<>(checkpointsIn(directory.resolve("run" + run)));
      options.put("parallelism.default", parallelism);
      options.put("state.backend.type", backend);
      options.put("execution.state-recovery.claim-mode", claim);
      options.put("execution.checkpointing.unaligned.enabled", "" + (kind == Snapshot.UNALIGNED));
      // So that state lies in files of its own, and not within the metadata.
      options.put("execution.checkpointing.data-inline-threshold", "0");
      if (snapshot != null) {
        options.put(RESTORE, snapshot.toUri().toString());
      }
      if (run == 3) {
        // A job ends with a checkpoint, and a task that still recovers may decline the first.
        options.put(INTERVAL, "300 ms");
      }
      if (run == 3 && claim.equals("NO_CLAIM")) {
        // The second snapshot must not need a file of the first, which is the user's to delete.
        FileUtils.deleteDirectory(directory.resolve("run1").toFile());
      }
      try (Session session = new Session(Mode.FALLBACK, EVENTS, options)) {
        session.recording.resume(run - 1);
        if (run < 3) {
          snapshot = runToSnapshot(session, work, kind, run);
        } else {
          work.start(session).finish().assertNative();
          session.assertResults(stockResults(work));
        }
      }
    }
  }

  @Test
  @Tag("each-version")
  void aJobGoesOnFromRowsInFlight() throws Exception {
    aJobGoesOnFromItsSnapshots(Snapshot.UNALIGNED, "hashmap", "NO_CLAIM", "2 3 2");
  }

  private Path runToSnapshot(Session session, Session.Work work, Snapshot kind, int run)
      throws Exception {
    Received sink = session.recording.sink("query_0");
    sink.slow = kind == Snapshot.UNALIGNED;
    Job job = work.start(session);
    if (kind == Snapshot.UNALIGNED) {
      job.await("the sink is busy", () -> sink.count.get() > 0);
    } else {
      session.awaitPause(job, run, 3);
    }
    if (kind == Snapshot.CANONICAL || kind == Snapshot.NATIVE) {
      Path taken = job.stopWithSavepoint(directory, SavepointFormatType.valueOf(kind.name()));
      Path files = directory.resolve("run" + run);
      FileUtils.deleteDirectory(files.toFile());
      return Files.move(taken, files);
    }
    // The second checkpoint builds on the first.
    job.checkpoint();
    CompletedCheckpointStats checkpoint = job.checkpoint();
    sink.slow = false;
    job.cancel();
    assumeTrue(
        kind != Snapshot.UNALIGNED || checkpoint.getPersistedData() > 0,
        "The sink had all rows before the checkpoint began");
    return Job.path(checkpoint.getExternalPath());
  }

  private Path savepointOf(Mode mode, Session.Work work, int sources, Map<String, String> options)
      throws Exception {
    try (Session session = new Session(mode, EVENTS, options)) {
      Job job = work.start(session);
      session.awaitPause(job, 1, sources);
      return job.stopWithSavepoint(directory, SavepointFormatType.CANONICAL);
    }
  }

  private static void assertRestores(Path savepoint, Session.Work work) throws Exception {
    Map<String, String> options =
        Map.of(RESTORE, savepoint.toUri().toString(), "parallelism.default", "3");
    try (Session session = new Session(Mode.FALLBACK, EVENTS, options)) {
      session.recording.resume(2);
      work.start(session).finish();
      assertFalse(session.recording.sink("query_0").restored.isEmpty(), "it began anew");
      assertFalse(session.recording.restoredEnumerators.isEmpty(), "its sources began anew");
      session.assertResults(stockResults(work));
    }
  }

  /** By default, a query with no state has no native operator. */
  @ParameterizedTest
  @EnumSource(names = {"FALLBACK", "STRICT"})
  void aJobWithNoNativeStateRestores(Mode mode) throws Exception {
    assertRestores(savepointOf(mode, STATELESS, 1, Map.of()), STATELESS);
  }

  @Test
  void aJobOfWhichOneBranchHasEndedRestores() throws Exception {
    Map<String, List<Event>> events = new HashMap<>(EVENTS);
    events.put("users", List.of(new Recording.Emit(Row.of(1L, "north"))));
    Session.Work work =
        Shop.queries(RETRACTIONS, "SELECT region, COUNT(*) AS n FROM users GROUP BY region");
    Map<String, String> options = new HashMap<>(checkpointsIn(directory));
    options.put(INTERVAL, "300 ms");
    try (Session session = new Session(Mode.FALLBACK, events, options)) {
      Job job = work.start(session);
      session.awaitPause(job, 1, 1);
      job.awaitEndOf("users");
      job.awaitEndOf("query_1");
      Path savepoint = job.stopWithSavepoint(directory, SavepointFormatType.CANONICAL);
      options.put(RESTORE, savepoint.toUri().toString());
    }
    try (Session session = new Session(Mode.FALLBACK, events, options)) {
      session.recording.resume(2);
      work.start(session).finish();
      Map<String, List<List<String>>> ours = session.results();
      Received.assertSameRows("query_0", stockResults(work).get("query_0"), ours.get("query_0"));
      assertEquals(List.of(), ours.get("query_1"), "the rows of the branch that had ended");
    }
  }

  /** Each conversion to a DataStream is planned by itself, and the two plans are equal. */
  @Test
  void aJobOfSeveralPlansRestores() throws Exception {
    Session.Work work =
        session -> {
          session.execute(Shop.TABLES);
          StreamTableEnvironment tables = session.tables;
          for (String sink : List.of("query_0", "query_1")) {
            DataStream<Row> changes = tables.toChangelogStream(tables.sqlQuery(RETRACTIONS));
            tables.createTemporaryView("for_" + sink, tables.fromChangelogStream(changes));
            String insert = session.insert(sink, "SELECT * FROM for_" + sink);
            tables.createStatementSet().addInsertSql(insert).attachAsDataStream();
          }
          return new Job(session.streams.executeAsync().getJobID());
        };
    assertRestores(savepointOf(Mode.FALLBACK, work, 2, Map.of()), work);
  }

  /** Every release must restore these. {@code -DnewSample=FOLDER} writes such a savepoint. */
  @Test
  @Tag("each-version")
  void theSampleSavepointRestores() throws Exception {
    if (System.getProperty("newSample") != null) {
      Map<String, String> oneFile = Map.of("execution.checkpointing.data-inline-threshold", "1 mb");
      Files.move(
          savepointOf(Mode.FALLBACK, SAMPLE, 3, oneFile), Path.of(System.getProperty("newSample")));
    }
    assertRestores(sample("1.20"), SAMPLE);
    if (!Cluster.FLINK_1) {
      assertRestores(sample(Series.NAME), SAMPLE);
    }
  }

  private static Path sample(String series) throws Exception {
    return Path.of(SnapshotsTest.class.getResource("savepoint-" + series).toURI());
  }

  /** With SUM in the place of the Java aggregate, the node could run natively. */
  @Test
  void aNodeStaysWhereTheSavepointHasItsState() throws Exception {
    Path savepoint = savepointOf(Mode.FALLBACK, Shop.queries(ON_FLINK), 2, Map.of());
    try (Session session =
        new Session(Mode.FALLBACK, EVENTS, Map.of(RESTORE, savepoint.toUri().toString()))) {
      session.execute(Shop.TABLES);
      String plan =
          session.tables.explainSql(session.insert("query_0", ON_FLINK.replace("squares", "SUM")));
      assertTrue(plan.contains("native  Join"), plan);
      assertTrue(plan.lines().anyMatch(it -> it.matches("flink +GroupAgg.*the restore")), plan);
    }
  }

  @Test
  @Tag("each-version")
  void aSavepointOfStockFlinkIsRefused() throws Exception {
    Session.Work work = Shop.queries(RETRACTIONS);
    Path savepoint = savepointOf(Mode.STOCK, work, 1, Map.of());
    for (Mode mode : List.of(Mode.FALLBACK, Mode.STRICT)) {
      for (String ignore : List.of("false", "true")) {
        Map<String, String> options =
            Map.of(RESTORE, savepoint.toUri().toString(), IGNORE_UNCLAIMED, ignore);
        try (Session session = new Session(mode, EVENTS, options)) {
          Session.assertFails(() -> work.start(session), "taken by stock Flink", "rowkind.enabled");
        }
      }
    }
  }

  /** The savepoint comes to its path only after the job has been planned. */
  @Test
  void aStockSavepointThatOnlyTheClusterCanReadIsRefused() throws Exception {
    Path savepoint = savepointOf(Mode.STOCK, Shop.queries(RETRACTIONS), 1, Map.of());
    Path later = directory.resolve("later");
    Map<String, String> options =
        Map.of(RESTORE, later.toUri().toString(), IGNORE_UNCLAIMED, "true");
    try (Session session = new Session(Mode.FALLBACK, EVENTS, options)) {
      session.recording.resume(2);
      session.execute(Shop.TABLES);
      StreamStatementSet statements = session.tables.createStatementSet();
      statements.addInsertSql(session.insert("results", RETRACTIONS)).attachAsDataStream();
      Files.move(savepoint, later);
      Job job = new Job(session.streams.executeAsync().getJobID());
      Session.assertFails(job::finish, "has no state", "stock Flink");
    }
  }

  @Test
  void aChangedQueryDoesNotStartEmptyInSilence() throws Exception {
    Path savepoint = savepointOf(Mode.FALLBACK, Shop.queries(RETRACTIONS), 1, Map.of());
    try (Session session =
        new Session(Mode.FALLBACK, EVENTS, Map.of(RESTORE, savepoint.toUri().toString()))) {
      Session.assertFails(
          () -> Shop.queries(RETRACTIONS, WINDOWS).start(session), "no state", IGNORE_UNCLAIMED);
    }
  }
}
