package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URI;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.flink.api.common.JobID;
import org.apache.flink.core.execution.CheckpointType;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.checkpoint.CompletedCheckpointStats;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.executiongraph.AccessExecutionJobVertex;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.SerializedThrowable;

/** A job on the {@link Cluster}. */
record Job(JobID id) {
  private static final Set<ExecutionState> STARTED =
      Set.of(ExecutionState.RUNNING, ExecutionState.FINISHED);

  static Job of(TableResult submitted) {
    return new Job(submitted.getJobClient().orElseThrow().getJobID());
  }

  /** Waits for the end, and throws what the job failed with. */
  Job finish() throws Exception {
    JobResult result = Cluster.get(Cluster.flink().requestJobResult(id));
    SerializedThrowable failure = result.getSerializedThrowable().orElse(null);
    if (failure != null) {
      throw new Exception("The job failed: " + failure.getFullStringifiedStackTrace());
    }
    return this;
  }

  void cancel() throws Exception {
    Cluster.get(Cluster.flink().cancelJob(id));
    finish();
  }

  /** Waits for something that must happen while the job runs. */
  void await(String what, Callable<Boolean> happened) throws Exception {
    Cluster.await(
        what,
        () -> {
          boolean ended = Cluster.get(Cluster.flink().getJobStatus(id)).isGloballyTerminalState();
          if (ended) {
            finish();
          }
          assertFalse(ended, () -> "The job ended before " + what);
          return happened.call();
        });
  }

  /** Takes a checkpoint, and gives its stats. */
  CompletedCheckpointStats checkpoint() throws Exception {
    awaitRunning();
    AtomicLong number = new AtomicLong();
    await(
        "a checkpoint completes",
        () -> {
          try {
            number.set(
                Cluster.get(Cluster.flink().triggerCheckpoint(id, CheckpointType.CONFIGURED)));
            return true;
          } catch (ExecutionException e) {
            // A task declines while it still reads the rows that were in flight before a rescaling.
            if (ExceptionUtils.stringifyException(e).contains("tasks not ready")) {
              return false;
            }
            throw e;
          }
        });
    await("it has stats", () -> latest() != null && latest().getCheckpointId() == number.get());
    return latest();
  }

  Path stopWithSavepoint(Path directory, SavepointFormatType format) throws Exception {
    awaitRunning();
    String target = directory.toUri().toString();
    String savepoint = Cluster.get(Cluster.flink().stopWithSavepoint(id, target, false, format));
    finish();
    return path(savepoint);
  }

  static Path path(String uri) {
    return Path.of(URI.create(uri).getPath());
  }

  /** The names of all operators. */
  String operators() throws Exception {
    return graph().getAllVertices().values().stream()
        .map(AccessExecutionJobVertex::getName)
        .sorted()
        .collect(Collectors.joining("\n"));
  }

  Job assertNative() throws Exception {
    String operators = operators();
    assertTrue(operators.contains("rowkind"), () -> "Nothing ran natively:\n" + operators);
    return this;
  }

  void awaitEndOf(String operator) throws Exception {
    await(
        operator + " ends",
        () ->
            graph().getAllVertices().values().stream()
                .filter(vertex -> vertex.getName().contains(operator))
                .anyMatch(vertex -> vertex.getAggregateState() == ExecutionState.FINISHED));
  }

  private void awaitRunning() throws Exception {
    await(
        "all tasks run",
        () -> {
          var vertices = graph().getAllVertices().values();
          return !vertices.isEmpty()
              && vertices.stream()
                  .flatMap(vertex -> Arrays.stream(vertex.getTaskVertices()))
                  .allMatch(task -> STARTED.contains(task.getExecutionState()));
        });
  }

  private CompletedCheckpointStats latest() throws Exception {
    return graph().getCheckpointStatsSnapshot().getHistory().getLatestCompletedCheckpoint();
  }

  private AccessExecutionGraph graph() throws Exception {
    return Cluster.get(Cluster.flink().getExecutionGraph(id));
  }
}
