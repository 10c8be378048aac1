package rowkind.flink;

import java.io.DataInputStream;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.filesystem.AbstractFsCheckpointStorageAccess;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.api.TableException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What the client learns from the savepoint, or the checkpoint, that a job is to start from. State
 * cannot move between Flink and a native stage, so each node must run where it ran before.
 */
final class Savepoint {
  private static final String ON_FLINK = "on_flink";
  private static final String MATERIALIZERS_ON_FLINK = "materializers_on_flink";

  private static final Logger LOG = LoggerFactory.getLogger(Savepoint.class);
  private static final String IGNORE = "execution.state-recovery.ignore-unclaimed-state";

  private final SavepointRestoreSettings settings;
  private final Set<OperatorID> operators = new HashSet<>();
  private final Set<OperatorID> stages = new HashSet<>();

  /** These have no state any more. */
  private final Set<OperatorID> finished = new HashSet<>();

  private final Set<String> keysOnFlink = new HashSet<>();
  private final Set<String> keysOfMaterializers = new HashSet<>();

  private Savepoint(SavepointRestoreSettings settings) throws IOException {
    this.settings = settings;
    String path = settings.getRestorePath();
    StreamStateHandle metadata =
        AbstractFsCheckpointStorageAccess.resolveCheckpointPointer(path).getMetadataHandle();
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    try (DataInputStream in = new DataInputStream(metadata.openInputStream())) {
      for (OperatorState operator :
          Checkpoints.loadCheckpointMetadata(in, loader, path).getOperatorStates()) {
        add(operator);
      }
    }
  }

  /**
   * None if the job starts empty, or if the savepoint cannot be read here. Only the cluster may be
   * able to reach it, or the job may be recovering from a checkpoint that has replaced it.
   */
  static Optional<Savepoint> of(ReadableConfig config) {
    SavepointRestoreSettings settings = SavepointRestoreSettings.fromConfiguration(config);
    if (!settings.restoreSavepoint()) {
      return Optional.empty();
    }
    try {
      return Optional.of(new Savepoint(settings));
    } catch (IOException e) {
      LOG.warn(
          "rowkind cannot read the savepoint {}, and places the nodes as for a new job.",
          settings.getRestorePath(),
          e);
      return Optional.empty();
    }
  }

  private void add(OperatorState operator) throws IOException {
    operators.add(operator.getOperatorID());
    if (operator.isFullyFinished()) {
      finished.add(operator.getOperatorID());
    }
    for (OperatorSubtaskState subtask : operator.getStates()) {
      for (KeyedStateHandle handle : subtask.getManagedKeyedState()) {
        if (StateFiles.isOurs(handle)) {
          stages.add(operator.getOperatorID());
          add((IncrementalRemoteKeyedStateHandle) handle);
          return;
        }
      }
    }
  }

  private void add(IncrementalRemoteKeyedStateHandle handle) throws IOException {
    JsonNode placement = StateFiles.placementOf(handle);
    placement.get(ON_FLINK).forEach(key -> keysOnFlink.add(key.asText()));
    placement.get(MATERIALIZERS_ON_FLINK).forEach(key -> keysOfMaterializers.add(key.asText()));
  }

  /** A job in which nothing ran natively is known by the uids that its operators get from us. */
  void checkOrigin(List<Transformation<?>> job) {
    if (stages.isEmpty()
        && Names.uidsOf(job).stream().map(Series::operatorId).noneMatch(operators::contains)) {
      throw new TableException(
          "The savepoint "
              + settings.getRestorePath()
              + " was taken by stock Flink, or of another job. rowkind keeps state in a format of"
              + " its own, and cannot take over Flink's. Set 'rowkind.enabled' to false to go on"
              + " from it, or start the job without it.");
    }
  }

  /** It is lost if all stages that recorded it have finished. */
  boolean knowsPlacement() {
    return !stages.isEmpty() || finished.isEmpty();
  }

  /** What a checkpoint keeps of a placement. A sink is avoidable if its materializer is on Flink. */
  static ObjectNode record(
      FlinkPlan plan, Names names, Set<Integer> idsOnFlink, Set<Integer> avoidable) {
    ObjectNode record = Json.object();
    ArrayNode onFlink = record.putArray(ON_FLINK);
    ArrayNode materializers = record.putArray(MATERIALIZERS_ON_FLINK);
    for (FlinkPlan.Node node : plan.nodes()) {
      if (node == node.root && avoidable.contains(node.id)) {
        materializers.add(names.keyOf(node));
      } else if (idsOnFlink.contains(node.id)) {
        onFlink.add(names.keyOf(node));
      }
    }
    return record;
  }

  /** The library's setting. What ran natively does so again, whatever this release thinks it gains. */
  ObjectNode placementOf(FlinkPlan plan, Names names) {
    // Only a plan with native stages leaves a record, and that has at least its sources.
    boolean wasOnFlink = plan.nodes().stream().map(names::keyOf).noneMatch(keysOnFlink::contains);
    ObjectNode placement = Json.object().put("everything", true);
    ArrayNode onFlink = placement.putArray(ON_FLINK);
    ArrayNode materializers = placement.putArray(MATERIALIZERS_ON_FLINK);
    for (FlinkPlan.Node node : plan.nodes()) {
      String key = names.keyOf(node);
      if (wasOnFlink || keysOnFlink.contains(key)) {
        onFlink.add(node.id);
      }
      if (node == node.root && (wasOnFlink || keysOfMaterializers.contains(key))) {
        materializers.add(node.id);
      }
    }
    return placement;
  }

  /** Flink would let a new operator start empty without a word. */
  void checkHasState(String uid, List<String> nodeIds) {
    OperatorID stage = Series.operatorId(uid);
    if (!stages.contains(stage) && !finished.contains(stage) && !settings.allowNonRestoredState()) {
      throw new TableException(
          "The savepoint "
              + settings.getRestorePath()
              + " has no state of "
              + String.join(" and ", nodeIds)
              + ", so the query has changed. To start there with no state, set '"
              + IGNORE
              + "' to true.");
    }
  }
}
