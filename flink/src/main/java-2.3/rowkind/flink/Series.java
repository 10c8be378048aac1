package rowkind.flink;

import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.graph.StreamGraphHasherV2;
import org.apache.flink.streaming.runtime.tasks.StreamTask;
import org.apache.flink.table.connector.ChangelogMode;

/** What Flink 2.3 does in its own way. */
final class Series {
  static final String NAME = "2.3";

  /** The planner's class for JSON, and how the names of its methods start. */
  static final String SERDE = "CompiledPlanSerdeUtil";

  static final String CREATE = "createJson";

  private Series() {}

  static OperatorID operatorId(String uid) {
    return new OperatorID(StreamGraphHasherV2.generateUserSpecifiedHash(uid));
  }

  static boolean hasUnalignedCheckpoints(StreamTask<?, ?> task) {
    return CheckpointingOptions.isUnalignedCheckpointEnabled(task.getJobConfiguration());
  }

  static boolean deletesByKey(ChangelogMode mode) {
    return mode.keyOnlyDeletes();
  }
}
