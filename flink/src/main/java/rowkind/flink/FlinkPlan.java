package rowkind.flink;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.SourceTransformationWrapper;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;

/** The nodes that Flink's planner has made. Changes to them last for one translation. */
final class FlinkPlan {
  final PlannerInternals internals;

  private final Object graph;
  private final Map<Integer, Node> nodes = new LinkedHashMap<>();
  private final Deque<Runnable> undos = new ArrayDeque<>();

  FlinkPlan(PlannerInternals internals, Object graph) {
    this.internals = internals;
    this.graph = graph;
    for (Object root : Reflect.<List<?>>call(graph, "getRootNodes")) {
      add(root, null);
    }
  }

  /** Each comes after its inputs. */
  Collection<Node> nodes() {
    return nodes.values();
  }

  Node node(int id) {
    return nodes.get(id);
  }

  List<Transformation<?>> translate() {
    // A compiled plan may be explained and run many times, and a node keeps what it became.
    nodes().forEach(node -> node.change("transformation", null));
    try {
      List<Transformation<?>> translated = internals.translateGraph(graph);
      nodes().stream().filter(Node::isScan).forEach(Node::setSourceUid);
      return translated;
    } finally {
      while (!undos.isEmpty()) {
        undos.pop().run();
      }
    }
  }

  private Node add(Object execNode, Node root) {
    int id = Reflect.call(execNode, "getId");
    if (!nodes.containsKey(id)) {
      Node node = new Node(id, execNode, root);
      for (Object edge : node.edges()) {
        node.inputs.add(add(Reflect.call(edge, "getSource"), node.root));
      }
      nodes.put(id, node);
    }
    return nodes.get(id);
  }

  /** One of Flink's ExecNodes. */
  final class Node {
    final int id;
    final Object execNode;
    final List<Node> inputs = new ArrayList<>();

    /** The sink of the first statement that reads it. */
    final Node root;

    private String uidPrefix;

    private Node(int id, Object execNode, Node root) {
      this.id = id;
      this.execNode = execNode;
      this.root = root == null ? this : root;
    }

    /** The name of its class, such as StreamExecCalc. */
    String kind() {
      return execNode.getClass().getSimpleName();
    }

    String description() {
      return Reflect.call(execNode, "getDescription");
    }

    LogicalType outputType() {
      return Reflect.call(execNode, "getOutputType");
    }

    boolean isScan() {
      return kind().equals("StreamExecTableSourceScan");
    }

    /** That of a scan or a sink. */
    Optional<ContextResolvedTable> table() {
      if (!isScan() && !kind().equals("StreamExecSink")) {
        return Optional.empty();
      }
      Object spec = Reflect.call(execNode, isScan() ? "getTableSourceSpec" : "getTableSinkSpec");
      return Optional.of(Reflect.call(spec, "getContextResolvedTable"));
    }

    /** What the connector of a scan gives. */
    ChangelogMode changelog() {
      return internals.changelogOf(Reflect.call(execNode, "getTableSourceSpec"));
    }

    Transformation<RowData> translate() {
      return internals.translateNode(execNode);
    }

    void replaceInput(int input, Supplier<Transformation<?>> source) {
      List<Object> edges = new ArrayList<>(edges());
      edges.set(input, internals.edge(inputs.get(input).outputType(), source, execNode));
      change("inputEdges", edges);
    }

    void dropMaterializer() {
      change("upsertMaterialize", false);
    }

    /** Makes the uid of each of its operators the prefix and that operator's role. */
    void setUidPrefix(String prefix) {
      ReadableConfig own = (ReadableConfig) Reflect.get(execNode, "persistedConfig");
      Configuration config = Configuration.fromMap(own.toMap());
      config.set(
          ExecutionConfigOptions.TABLE_EXEC_UID_GENERATION,
          ExecutionConfigOptions.UidGeneration.ALWAYS);
      config.set(ExecutionConfigOptions.TABLE_EXEC_UID_FORMAT, prefix + "<transformation>");
      change("persistedConfig", config);
      uidPrefix = prefix;
    }

    /** Flink 1.20 gives a scan's operator this uid, but later ones would keep the connector's. */
    private void setSourceUid() {
      Transformation<?> source = translate();
      // These follow a source that has a parallelism of its own.
      while (source instanceof PartitionTransformation
          || source instanceof SourceTransformationWrapper) {
        source = source.getInputs().get(0);
      }
      source.setUid(uidPrefix + "source");
    }

    private List<?> edges() {
      return Reflect.call(execNode, "getInputEdges");
    }

    private void change(String field, Object value) {
      Object before = Reflect.get(execNode, field);
      undos.push(() -> Reflect.set(execNode, field, before));
      Reflect.set(execNode, field, value);
    }
  }
}
