package rowkind.flink;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.memory.ManagedMemoryUseCase;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.transformations.MultipleInputTransformation;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.SideOutputTransformation;
import org.apache.flink.streaming.runtime.partitioner.RescalePartitioner;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeUtils;

/** Makes a Flink operator of each native stage, and joins them to the nodes that stay on Flink. */
final class StageGraph {
  /** As much managed memory as Flink gives to one of its window aggregates. */
  private static final int MEMORY_WEIGHT = 1;

  private final FlinkPlan plan;
  private final Placement placement;
  private final ReadableConfig config;
  private final JsonNode job;
  private final Map<String, Transformation<RowData>> stages = new HashMap<>();

  StageGraph(FlinkPlan plan, Placement placement, ReadableConfig config) {
    this.plan = plan;
    this.placement = placement;
    this.config = config;
    job = placement.job;
  }

  /** Flink translates from its sinks backwards, and so asks for each stage when it reaches it. */
  List<Transformation<?>> translate() {
    plan.nodes().forEach(node -> node.setUidPrefix(placement.names.uidPrefix(node)));
    for (JsonNode exit : job.path("sinks")) {
      FlinkPlan.Node reader = flinkNode(exit);
      reader.replaceInput(exit.get("flink_input").asInt(), () -> stage(text(exit, "from")));
      if (exit.path("materialized").asBoolean()) {
        reader.dropMaterializer();
      }
    }
    return plan.translate();
  }

  private Transformation<RowData> stage(String id) {
    if (!stages.containsKey(id)) {
      stages.put(id, build(where(job, "stages", "id", id).get(0)));
    }
    return stages.get(id);
  }

  private Transformation<RowData> build(JsonNode stage) {
    String id = text(stage, "id");
    List<Feed> feeds = new ArrayList<>();
    where(job, "sources", "stage", id).forEach(entry -> feeds.add(fromFlink(entry)));
    where(job, "edges", "to", id).forEach(edge -> feeds.add(fromStage(edge)));
    boolean isSingle = stage.get("single").asBoolean();
    int parallelism = isSingle ? 1 : parallelismOf(feeds);

    StageSpec spec = specOf(stage, feeds);
    Transformation<RowData> made = operator("rowkind[" + id + "]", spec, feeds, parallelism);
    if (isSingle) {
      made.setMaxParallelism(1);
    }
    made.setDescription(describe(stage));
    made.setUid(placement.names.uidOf(stage));
    if (!spec.statefulNodes.isEmpty()) {
      made.declareManagedMemoryUseCaseAtOperatorScope(ManagedMemoryUseCase.OPERATOR, MEMORY_WEIGHT);
    }
    return made;
  }

  private StageSpec specOf(JsonNode stage, List<Feed> feeds) {
    String id = text(stage, "id");
    StageSpec spec = new StageSpec();
    feeds.forEach(feed -> spec.inputs.add(feed.input));
    where(job, "edges", "from", id).forEach(edge -> spec.outlets.add(text(edge, "input")));
    for (JsonNode exit : where(job, "sinks", "from", id)) {
      spec.exit = rowsOf(flinkNode(exit).inputs.get(exit.get("flink_input").asInt()));
    }
    List<JavaCalls.Call> calls = placement.calls.within(stage);
    calls.forEach(call -> spec.functions.add(call.generate()));
    spec.json = Json.write(jsonOf(stage, spec).set("functions", JavaCalls.describe(calls)));
    spec.statefulNodes.addAll(Placement.statefulNodes(stage));
    // A stage that stores nothing is free to change, so it stores the placement only if it must.
    if (!spec.statefulNodes.isEmpty() || Placement.statefulNodes(job).isEmpty()) {
      spec.placement = Json.write(placement.record());
    }
    SavepointRestoreSettings restore = SavepointRestoreSettings.fromConfiguration(config);
    spec.allowsChanges = restore.allowNonRestoredState();
    spec.needsState =
        restore.restoreSavepoint() && !placement.hasReadSavepoint() && !spec.statefulNodes.isEmpty();
    return spec;
  }

  private ObjectNode jsonOf(JsonNode stage, StageSpec spec) {
    String id = text(stage, "id");
    ObjectNode json = Json.object().put("id", id);
    json.putArray("stages");
    json.putArray("edges");
    addWithSenders(id, json, new HashSet<>());
    ArrayNode inputs = json.putArray("inputs");
    for (StageSpec.Input input : spec.inputs) {
      ObjectNode leaf = inputs.addObject().put("id", input.leaf);
      leaf.set("columns", where(stage, "nodes", "id", input.leaf).get(0).get("columns"));
      if (input.takesRows()) {
        leaf.put("marks", input.marks());
      }
    }
    json.putArray("outlets").addAll(where(job, "edges", "from", id));
    if (spec.exit != null) {
      json.put("exitMarks", BinaryRows.marksOf(spec.exit));
    }
    return json;
  }

  /** A restore refuses state whose rows were filtered or computed otherwise on their way. */
  private void addWithSenders(String id, ObjectNode json, Set<String> added) {
    if (added.add(id)) {
      for (JsonNode edge : where(job, "edges", "to", id)) {
        json.withArray("edges").add(edge);
        addWithSenders(text(edge, "from"), json, added);
      }
      json.withArray("stages").addAll(where(job, "stages", "id", id));
    }
  }

  private Transformation<RowData> operator(
      String name, StageSpec spec, List<Feed> feeds, int parallelism) {
    StageOperator.Factory factory = new StageOperator.Factory(spec);
    TypeInformation<RowData> rows = InternalTypeInfo.of(spec.exit == null ? RowType.of() : spec.exit);
    if (feeds.size() == 1) {
      Transformation<?> input = connect(feeds.get(0), parallelism);
      return new OneInputTransformation<>(input, name, factory, rows, parallelism, false);
    }
    MultipleInputTransformation<RowData> made =
        new MultipleInputTransformation<>(name, factory, rows, parallelism, false);
    feeds.forEach(feed -> made.addInput(connect(feed, parallelism)));
    return made;
  }

  private Feed fromFlink(JsonNode entry) {
    FlinkPlan.Node node = flinkNode(entry);
    int[] fields = items(entry.get("fields")).stream().mapToInt(JsonNode::asInt).toArray();
    StageSpec.Input input = new StageSpec.Input(text(entry, "id"), rowsOf(node), fields);
    return new Feed(input, node.translate(), entry, false);
  }

  private Feed fromStage(JsonNode edge) {
    String leaf = text(edge, "input");
    Transformation<byte[]> batches =
        new SideOutputTransformation<>(stage(text(edge, "from")), StageSpec.tagOf(leaf));
    boolean isShuffle = !text(edge.get("partitioning"), "type").equals("forward");
    return new Feed(
        new StageSpec.Input(leaf, null, null),
        isShuffle ? new PartitionTransformation<>(batches, new BatchPartitioner()) : batches,
        edge,
        isShuffle);
  }

  /**
   * With no shuffle, a stage has as many subtasks as what feeds it. Where that differs, as under a
   * UNION ALL, no sender of updates may get more than one receiver, or they would lose their order.
   */
  private int parallelismOf(List<Feed> feeds) {
    if (feeds.stream().anyMatch(feed -> feed.isShuffle)) {
      return ExecutionConfig.PARALLELISM_DEFAULT;
    }
    Comparator<Integer> order = Comparator.comparing(this::resolve);
    int most = feeds.stream().map(Feed::parallelism).max(order).orElseThrow();
    return feeds.stream().filter(feed -> feed.updates).map(Feed::parallelism).min(order).orElse(most);
  }

  private Transformation<?> connect(Feed feed, int parallelism) {
    if (feed.isShuffle || resolve(feed.parallelism()) == resolve(parallelism)) {
      return feed.stream;
    }
    return new PartitionTransformation<>(feed.stream, new RescalePartitioner<>());
  }

  private int resolve(int parallelism) {
    return parallelism == ExecutionConfig.PARALLELISM_DEFAULT
        ? config.get(CoreOptions.DEFAULT_PARALLELISM)
        : parallelism;
  }

  /** Flink's own words for the stage's nodes, as its web interface shows them. */
  private String describe(JsonNode stage) {
    return items(stage.get("nodes")).stream()
        .filter(node -> !text(node, "kind").equals("input"))
        .map(node -> flinkNode(node).description())
        .distinct()
        .collect(Collectors.joining(" -> ", "rowkind[", "]"));
  }

  private FlinkPlan.Node flinkNode(JsonNode part) {
    return plan.node(part.get("flink_node").asInt());
  }

  private static List<JsonNode> where(JsonNode object, String list, String field, String value) {
    List<JsonNode> found = items(object.get(list));
    found.removeIf(item -> !text(item, field).equals(value));
    return found;
  }

  private static List<JsonNode> items(JsonNode array) {
    return StreamSupport.stream(array.spliterator(), false).collect(Collectors.toList());
  }

  private static String text(JsonNode object, String field) {
    return object.get(field).asText();
  }

  private static RowType rowsOf(FlinkPlan.Node node) {
    return LogicalTypeUtils.toRowType(node.outputType());
  }

  /** What feeds one input of a stage. */
  private static final class Feed {
    final StageSpec.Input input;
    final Transformation<?> stream;
    final boolean updates;
    final boolean isShuffle;

    Feed(StageSpec.Input input, Transformation<?> stream, JsonNode json, boolean isShuffle) {
      this.input = input;
      this.stream = stream;
      this.isShuffle = isShuffle;
      updates = !text(json, "changelog").equals("append");
    }

    int parallelism() {
      return stream.getParallelism();
    }
  }
}
