package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.shaded.guava31.com.google.common.hash.Hashing;
import org.apache.flink.streaming.runtime.tasks.StreamTask;
import org.apache.flink.table.connector.ChangelogMode;

/** What Flink 1.20 does in its own way. */
final class Series {
  static final String NAME = "1.20";

  /** The planner's class for JSON, and how the names of its methods start. */
  static final String SERDE = "JsonSerdeUtil";

  static final String CREATE = "create";

  private Series() {}

  static OperatorID operatorId(String uid) {
    return new OperatorID(Hashing.murmur3_128(0).hashString(uid, UTF_8).asBytes());
  }

  static boolean hasUnalignedCheckpoints(StreamTask<?, ?> task) {
    return task.getConfiguration().isUnalignedCheckpointsEnabled();
  }

  static boolean deletesByKey(ChangelogMode mode) {
    return false;
  }
}
