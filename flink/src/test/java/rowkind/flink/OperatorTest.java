package rowkind.flink;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.summingLong;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import rowkind.flink.Recording.Emit;
import rowkind.flink.Recording.Event;
import rowkind.flink.Session.Mode;

/** A native operator gathers rows, and yet behaves towards its neighbours as Flink's own do. */
@ExtendWith(Cluster.class)
class OperatorTest {
  private static final String COUNTS = "SELECT user_id, COUNT(*) AS n FROM clicks GROUP BY user_id";
  private static final String REGIONS =
      "SELECT click_id, region FROM clicks JOIN users ON clicks.user_id = users.user_id";

  private static Emit click(long id, long user, String page) {
    return new Emit(Row.of(id, user, page, 1, Shop.time(id)));
  }

  private static List<Event> clicks(int size, int users) {
    List<Event> events = new ArrayList<>();
    for (int id = 0; id < size; id++) {
      events.add(click(id, id % users, "/"));
    }
    return events;
  }

  /** With no watermark, barrier or end of input, only time is left to send the rows on. */
  @Test
  @Tag("each-version")
  void aFewRowsCrossInTimeAndTheMetricsCountThem() throws Exception {
    List<Event> clicks = clicks(25, 10);
    clicks.add(new Recording.Pause(1));
    try (Session session = new Session(Mode.FALLBACK, Map.of("clicks", clicks), Map.of())) {
      Job job = Shop.queries(COUNTS).start(session);
      Received sink = session.recording.sink("query_0");
      job.await("all rows arrive", () -> sink.count.get() == 10 + 2 * 15);

      job.await(
          "they are counted",
          () ->
              Gauges.read(job.id(), "rows_out_update_before").stream()
                  .collect(groupingBy(Gauges.Reading::node, summingLong(Gauges.Reading::value)))
                  .containsValue(15L));
      for (String name : List.of("memory_bytes", "cpu_nanos", "native_bytes")) {
        job.await(name + " is positive", () -> Gauges.sum(job.id(), name) > 0);
      }
      for (String name : List.of("rows_out_insert", "watermark", "checkpoint_bytes")) {
        List<Gauges.Reading> readings = Gauges.read(job.id(), name);
        assertFalse(readings.isEmpty(), name);
        assertTrue(readings.stream().allMatch(reading -> reading.node() != null), name);
      }
      assertTrue(Native.heldBytes() > 0);
    }
  }

  @Test
  void aWindowOnTheClockClosesWhileNoRowComes() throws Exception {
    List<Event> clicks = clicks(25, 10);
    clicks.add(new Recording.Pause(1));
    String query =
        """
        WITH timed AS (SELECT user_id, PROCTIME() AS now FROM clicks)
        SELECT COUNT(*) AS n FROM TABLE(TUMBLE(TABLE timed, DESCRIPTOR(now), INTERVAL '1' SECOND))
        GROUP BY user_id, window_start, window_end
        """;
    try (Session session = new Session(Mode.STRICT, Map.of("clicks", clicks), Map.of())) {
      Job job = Shop.queries(query).start(session);
      Received sink = session.recording.sink("query_0");
      job.await(
          "each row is counted",
          () -> sink.table().stream().mapToInt(row -> Integer.parseInt(row.get(0))).sum() == 25);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {COUNTS, REGIONS})
  void anIdleStatusDoesNotOvertakeRows(String query) throws Exception {
    List<Event> clicks = clicks(25, 10);
    List<Event> users = new ArrayList<>(List.of(new Emit(Row.of(1L, "north"))));
    for (List<Event> events : List.of(clicks, users)) {
      events.addAll(List.of(new Recording.Idle(), new Recording.Pause(1)));
    }
    Map<String, List<Event>> events = Map.of("clicks", clicks, "users", users);
    try (Session session = new Session(Mode.STRICT, events, Map.of())) {
      Job job = Shop.queries(query).start(session);
      Received sink = session.recording.sink("query_0");
      job.await("the sink is idle", () -> sink.idleSubtasks.get() == 2);
      session.recording.resume(1);
      job.finish();
      assertEquals(0, sink.rowsAfterIdle.get());
      session.assertResults(Session.stockResults(events, Map.of(), Shop.queries(query)));
    }
  }

  /** The source's records have timestamps, as Kafka's do. */
  @Test
  @Tag("each-version")
  void recordsHaveFlinksTimestampsAtTheSink() throws Exception {
    Map<String, List<Event>> events = new HashMap<>(Shop.events(200));
    events.put("clicks", events.get("clicks").stream().map(OperatorTest::stamped).toList());
    Session.Work work =
        Shop.queries(
            "SELECT click_id, ts FROM clicks WHERE dwell > 5",
            "SELECT click_id FROM clicks WHERE dwell > 5",
            """
            SELECT page, window_time, COUNT(*) AS n
            FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' SECOND))
            GROUP BY page, window_start, window_end, window_time
            """,
            "SELECT ts, SUM(dwell) OVER (PARTITION BY page ORDER BY ts) AS total FROM clicks",
            """
            SELECT a.click_id, b.ts FROM clicks a JOIN clicks b
            ON a.user_id = b.user_id AND a.ts BETWEEN b.ts AND b.ts + INTERVAL '1' SECOND
            """,
            REGIONS,
            COUNTS);
    Map<Mode, Map<String, List<List<String>>>> seen = new HashMap<>();
    for (Mode mode : List.of(Mode.STOCK, Mode.STRICT)) {
      try (Session session = new Session(mode, events, Map.of())) {
        session.recording.resume(2);
        work.start(session).finish();
        Map<String, List<List<String>>> sinks = seen.computeIfAbsent(mode, m -> new HashMap<>());
        session.recording.sinks.forEach((name, sink) -> sinks.put(name, timestamps(sink)));
      }
    }
    seen.get(Mode.STOCK)
        .forEach(
            (sink, rows) -> Received.assertSameRows(sink, rows, seen.get(Mode.STRICT).get(sink)));
  }

  private static Event stamped(Event event) {
    if (event instanceof Emit emit) {
      LocalDateTime time = emit.row().getFieldAs(4);
      return new Emit(emit.row(), time.toInstant(ZoneOffset.UTC).toEpochMilli() + 3);
    }
    return event;
  }

  private static List<List<String>> timestamps(Received sink) {
    return Received.sorted(
        sink.changes.stream()
            .map(change -> List.of(change.kind() + change.cells(), "at " + change.timestamp()))
            .toList());
  }

  /**
   * Each click finds 20 partners, and the sink takes a millisecond for each. So an operator that
   * emitted all of a full batch would hold the barrier for 80,000 rows.
   */
  @ParameterizedTest
  @ValueSource(
      strings = {
        REGIONS,
        "SELECT region, COUNT(*) AS n FROM (" + REGIONS + ") GROUP BY region",
        "SELECT region, squares(click_id) AS n FROM (" + REGIONS + ") GROUP BY region"
      })
  void backPressureDoesNotHoldAnUnalignedBarrierLong(String query, @TempDir Path directory)
      throws Exception {
    List<Event> users = new ArrayList<>();
    for (int i = 0; i < 20; i++) {
      users.add(new Emit(Row.of(0L, "region " + i)));
    }
    users.add(new Recording.Pause(2));
    // One click shows when the join has all users.
    List<Event> clicks = clicks(20_000, 1);
    clicks.add(1, new Recording.Pause(1));
    clicks.add(new Recording.Pause(2));
    Map<String, String> options = new HashMap<>(SnapshotsTest.checkpointsIn(directory));
    options.put("execution.checkpointing.unaligned.enabled", "true");
    try (Session session =
        new Session(Mode.FALLBACK, Map.of("clicks", clicks, "users", users), options)) {
      Job job = Shop.queries(query).start(session).assertNative();
      Received sink = session.recording.sink("query_0");
      job.await("the first click is joined", () -> sink.count.get() == 20);
      sink.slow = true;
      session.recording.resume(1);
      job.await("the sink is busy", () -> sink.count.get() > 500);

      AtomicInteger atTrigger = new AtomicInteger(Integer.MAX_VALUE);
      session.recording.onSourceSnapshot =
          () -> atTrigger.accumulateAndGet(sink.count.get(), Math::min);
      try {
        job.checkpoint();
      } finally {
        sink.slow = false;
      }
      int between = sink.countAtSnapshot - atTrigger.get();
      assertTrue(between < 15_000, between + " rows came between the trigger and the snapshot");
    }
  }

  @Test
  void aLateRowIsDroppedAsOnFlink() throws Exception {
    List<Event> times =
        Stream.of(1, 2, 20, 3, 21).<Event>map(s -> new Emit(Row.of(Shop.time(s * 1000L)))).toList();
    String job =
        """
        CREATE TABLE times (ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
        WITH ('connector' = 'recorded', 'changelog' = 'append');

        CREATE TABLE counts (n BIGINT) WITH ('connector' = 'recorded', 'changelog' = 'append');

        INSERT INTO counts
        SELECT COUNT(*) FROM TABLE(TUMBLE(TABLE times, DESCRIPTOR(ts), INTERVAL '5' SECOND))
        GROUP BY window_start, window_end
        """;
    for (Mode mode : List.of(Mode.STOCK, Mode.STRICT)) {
      try (Session session =
          new Session(mode, Map.of("times", times), Map.of("parallelism.default", "1"))) {
        session.start(job).finish();
        session.assertResults(Map.of("counts", List.of(List.of("2"), List.of("2"))));
      }
    }
  }

  /** The output is larger than the slot's managed memory. */
  @Test
  void aLargeValueIsRepeatedForEachElement() throws Exception {
    Object[] tags = IntStream.range(0, 200).boxed().toArray();
    Session.assertAsStock(
        Mode.STRICT,
        Map.of("posts", List.of(new Emit(Row.of("x".repeat(300_000), tags)))),
        Map.of(),
        session -> {
          session.execute(
              """
              CREATE TABLE posts (body STRING, tags ARRAY<INT>)
              WITH ('connector' = 'recorded', 'changelog' = 'append')
              """);
          String query = "SELECT tag, body FROM posts CROSS JOIN UNNEST(tags) AS t(tag)";
          return session.start(session.insert("results", query));
        });
  }

  @Test
  void stateBeyondTheManagedMemorySpillsAndRestores(@TempDir Path directory) throws Exception {
    int keys = 12_000;
    int keyBytes = (int) (2 * Cluster.MANAGED_BYTES_PER_SLOT / keys);
    List<Event> clicks = new ArrayList<>();
    for (int id = 0; id < keys + keys / 10; id++) {
      clicks.add(click(id, id % keys, "%05d".formatted(id % keys).repeat(keyBytes / 5)));
    }
    clicks.add(keys, new Recording.Pause(1));
    Map<String, List<Event>> events = Map.of("clicks", clicks);
    Map<String, String> options =
        Map.of(
            "parallelism.default", "1", "execution.checkpointing.dir", directory.toUri().toString());
    Session.Work work =
        Shop.queries("SELECT SUM(click_id) AS total, COUNT(*) AS n FROM clicks GROUP BY page");
    Path savepoint;
    try (Session session = new Session(Mode.FALLBACK, events, options)) {
      Job job = work.start(session);
      job.await("all keys are stored", () -> session.recording.sink("query_0").count.get() == keys);
      assertTrue(
          Native.heldBytes() <= Cluster.MANAGED_BYTES_PER_SLOT, Native.heldBytes() + " bytes");
      job.await("keys are on disk", () -> Gauges.sum(job.id(), "spilled_keys") > 0);
      savepoint = job.stopWithSavepoint(directory, SavepointFormatType.CANONICAL);
    }
    Map<String, String> restoring = new HashMap<>(options);
    restoring.put(SnapshotsTest.RESTORE, savepoint.toUri().toString());
    try (Session session = new Session(Mode.FALLBACK, events, restoring)) {
      session.recording.resume(1);
      work.start(session).finish();
      session.assertResults(Session.stockResults(events, options, work));
    }
  }
}
