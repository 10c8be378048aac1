package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.CompletedCheckpointStats;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.memory.MemCheckpointStreamFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import rowkind.flink.Recording.Event;
import rowkind.flink.Session.Mode;

/** Checkpoints build on each other, and only on those that have completed. */
@ExtendWith(Cluster.class)
class CheckpointsTest {
  private static final int KEYS = 20_000;
  private static final String QUERY =
      "SELECT region, SUM(user_id) AS total FROM users GROUP BY region HAVING COUNT(*) > 1";
  private static final Session.Work WORK = Shop.queries(QUERY);
  private static final Map<String, List<Event>> EVENTS = Map.of("users", users());

  @TempDir Path directory;

  /**
   * All keys come before the first pause, and ten change before each of three. What follows changes
   * those again, and keys that only the first checkpoint wrote.
   */
  private static List<Event> users() {
    List<Event> users = new ArrayList<>();
    for (long id = 0; id < KEYS + 30; id++) {
      users.add(new Recording.Emit(Row.of(id, "region " + id % KEYS)));
      if (id >= KEYS && id % 10 == 9) {
        users.add(new Recording.Pause((int) (id - KEYS) / 10 + 1));
      }
    }
    for (long id = 0; id < KEYS; id += id < 100 ? 1 : 100) {
      users.add(new Recording.Emit(Row.of(id, "region " + id)));
    }
    return users;
  }

  private Session sessionWith(String option, String value) throws Exception {
    Map<String, String> options = new HashMap<>(SnapshotsTest.checkpointsIn(directory));
    options.put(option, value);
    return new Session(Mode.FALLBACK, EVENTS, options);
  }

  /** Waits until the task knows that it is complete, since only then can the next build on it. */
  private static CompletedCheckpointStats checkpointAt(int pause, Session session, Job job)
      throws Exception {
    session.recording.resume(pause - 1);
    session.awaitPause(job, pause, 1);
    CompletedCheckpointStats checkpoint = job.checkpoint();
    Received sink = session.recording.sink("query_0");
    Cluster.await("the task is told", () -> sink.completeCheckpoint == checkpoint.getCheckpointId());
    return checkpoint;
  }

  private static void assertRestores(CompletedCheckpointStats checkpoint) throws Exception {
    Map<String, String> options = Map.of(SnapshotsTest.RESTORE, checkpoint.getExternalPath());
    try (Session session = new Session(Mode.FALLBACK, EVENTS, options)) {
      session.recording.resume(3);
      WORK.start(session).finish();
      session.assertResults(Session.stockResults(EVENTS, Map.of(), WORK));
    }
  }

  /** Flink's own setting for incremental checkpoints is left off. */
  @ParameterizedTest
  @ValueSource(strings = {"hashmap", "rocksdb"})
  void aLaterCheckpointWritesOnlyWhatChanged(String backend) throws Exception {
    try (Session session = sessionWith("state.backend.type", backend)) {
      Job job = WORK.start(session);
      List<Long> written = new ArrayList<>();
      Map<Path, Long> files = new HashMap<>();
      CompletedCheckpointStats last = null;
      for (int pause = 1; pause <= 3; pause++) {
        last = checkpointAt(pause, session, job);
        written.add(addNewFiles(files));
      }
      assertTrue(written.get(2) < written.get(0) / 10, "the checkpoints' new bytes: " + written);
      job.cancel();
      assertRestores(last);
    }
  }

  /** Gives the bytes of the files that were not known. Flink may be deleting old ones. */
  private long addNewFiles(Map<Path, Long> known) {
    long bytes = 0;
    List<File> folders = new ArrayList<>(List.of(directory.toFile()));
    while (!folders.isEmpty()) {
      File file = folders.remove(0);
      File[] children = file.listFiles();
      if (children != null) {
        folders.addAll(List.of(children));
      } else if (known.putIfAbsent(file.toPath(), file.length()) == null) {
        bytes += file.length();
      }
    }
    return bytes;
  }

  @Test
  void theChangesOfAFailedCheckpointAreInTheNext() throws Exception {
    try (Session session = sessionWith("execution.checkpointing.tolerable-failed-checkpoints", "1")) {
      Job job = WORK.start(session);
      checkpointAt(1, session, job);
      Received sink = session.recording.sink("query_0");
      sink.failsCheckpoints = true;
      Session.assertFails(() -> checkpointAt(2, session, job), "The sink's upload has failed");
      sink.failsCheckpoints = false;
      CompletedCheckpointStats last = checkpointAt(3, session, job);
      job.cancel();
      assertRestores(last);
    }
  }

  @Test
  void aChainOfManyFilesIsWrittenWholeAgain() throws Exception {
    try (Session session = sessionWith("parallelism.default", "1")) {
      Job job = WORK.start(session);
      long whole = checkpointAt(1, session, job).getCheckpointedSize();
      int deltas = 0;
      while (deltas <= 200 && checkpointAt(2, session, job).getCheckpointedSize() < whole / 2) {
        deltas++;
      }
      assertEquals(200, 1 + deltas, "the files of the longest chain");
      CompletedCheckpointStats last = checkpointAt(3, session, job);
      job.cancel();
      assertRestores(last);
    }
  }

  /** Flink itself frees such a checkpoint, and to free it twice would end the process. */
  @Test
  void aCheckpointThatBeginsInACancelledTaskFails() throws Exception {
    ObjectNode settings =
        Json.object()
            .put("subtask", 0)
            .put("parallelism", 1)
            .put("keyGroups", 128)
            .put("managedBytes", Cluster.MANAGED_BYTES_PER_SLOT)
            .put("allowsChanges", false)
            .put("spillDirectory", directory.toString());
    settings.putArray("outlets");
    StageSpec spec = statefulStage();
    CloseableRegistry cancelled = new CloseableRegistry();
    cancelled.close();
    long task = Native.create(spec.json, Json.write(settings));
    try {
      StageCheckpoints checkpoints =
          new StageCheckpoints(task, spec, KeyGroupRange.of(0, 127), cancelled);
      CheckpointOptions options = CheckpointOptions.forCheckpointWithDefaultLocation();
      assertThrows(
          IOException.class,
          () -> checkpoints.begin(1, options, new MemCheckpointStreamFactory(1 << 20)));
    } finally {
      Native.destroy(task);
    }
  }

  private static StageSpec statefulStage() throws Exception {
    try (Session session = new Session(Mode.FALLBACK, EVENTS, Map.of())) {
      session.execute(Shop.TABLES);
      String insert = session.insert("results", QUERY);
      session.tables.createStatementSet().addInsertSql(insert).attachAsDataStream();
      return session.streams.getStreamGraph().getStreamNodes().stream()
          .map(StreamNode::getOperatorFactory)
          .filter(StageOperator.Factory.class::isInstance)
          .map(factory -> (StageSpec) Reflect.get(factory, "spec"))
          .filter(spec -> !spec.statefulNodes.isEmpty())
          .findFirst()
          .orElseThrow();
    }
  }
}
