package rowkind.flink;

import java.io.File;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.graph.NonChainedOutput;
import org.apache.flink.streaming.api.graph.StreamConfig;
import org.apache.flink.streaming.runtime.tasks.StreamTask;

/** The settings of a native task, of which the cluster decides much only as the job starts. */
final class TaskSettings {
  private TaskSettings() {}

  static ObjectNode of(StageSpec spec, StreamTask<?, ?> task, StreamConfig config, long managedBytes) {
    Environment environment = task.getEnvironment();
    TaskInfo info = environment.getTaskInfo();
    File[] directories = environment.getIOManager().getSpillingDirectories();
    ObjectNode settings =
        Json.object()
            .put("subtask", info.getIndexOfThisSubtask())
            .put("parallelism", info.getNumberOfParallelSubtasks())
            .put("keyGroups", info.getMaxNumberOfParallelSubtasks())
            .put("managedBytes", managedBytes)
            .put("allowsChanges", spec.allowsChanges)
            .put(
                "spillDirectory",
                directories[info.getIndexOfThisSubtask() % directories.length].getPath());
    ArrayNode outlets = settings.putArray("outlets");
    spec.outlets.forEach(leaf -> outlets.add(outlet(leaf, task, config)));
    return settings;
  }

  /**
   * An unaligned checkpoint stores batches, and after rescaling each goes to one subtask as a
   * whole. So it must have only one key group.
   */
  private static ObjectNode outlet(String leaf, StreamTask<?, ?> task, StreamConfig config) {
    boolean isUnaligned = Series.hasUnalignedCheckpoints(task);
    int keyGroups = 1;
    int receivers = 1;
    ClassLoader loader = task.getUserCodeClassLoader();
    for (NonChainedOutput output : config.getOperatorNonChainedOutputs(loader)) {
      if (StageSpec.tagOf(leaf).equals(output.getOutputTag())) {
        ResultPartitionWriter writer = writerOf(output, task.getEnvironment());
        keyGroups = writer.getNumTargetKeyGroups();
        receivers = writer.getNumberOfSubpartitions();
      }
    }
    return Json.object()
        .put("keyGroups", keyGroups)
        .put("partitions", isUnaligned ? keyGroups : receivers)
        .put("maxBatchRows", isUnaligned ? BatchSize.UNALIGNED_RECORD_ROWS : BatchSize.MAX_ROWS);
  }

  private static ResultPartitionWriter writerOf(NonChainedOutput output, Environment environment) {
    for (ResultPartitionWriter writer : environment.getAllWriters()) {
      if (writer.getPartitionId().getPartitionId().getIntermediateDataSetID()
          .equals(output.getDataSetId())) {
        return writer;
      }
    }
    throw new IllegalStateException("The task has no writer for " + output.getDataSetId());
  }
}
