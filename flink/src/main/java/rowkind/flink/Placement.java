package rowkind.flink;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.api.TableException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks the library which nodes of a plan run natively, and holds the job that those become. */
final class Placement {
  private static final Logger LOG = LoggerFactory.getLogger(Placement.class);

  final Names names;
  final JavaCalls calls;

  /** The library's JSON. It has no stages if all runs on Flink. */
  final ObjectNode job;

  private final FlinkPlan plan;
  private final Savepoint savepoint;

  /** For each node on Flink, why it is there. */
  private final Map<Integer, String> reasons = new HashMap<>();

  /** The nodes on Flink that are neither sources, sinks nor exchanges. */
  private final Set<Integer> avoidable = new HashSet<>();

  Placement(FlinkPlan plan, TableConfig config) {
    NativeLibrary.load();
    this.plan = plan;
    names = new Names(plan);
    savepoint = Savepoint.of(config).orElse(null);
    PlanJson written = new PlanJson(plan, names);
    calls = new JavaCalls(plan.internals, written.json);
    ObjectNode settings = PlanSettings.of(plan, names, calls, config);
    if (savepoint != null && savepoint.knowsPlacement()) {
      settings.set("placement", savepoint.placementOf(plan, names));
    } else {
      settings.putObject("placement").put("everything", !config.get(PlannerHook.FALLBACK));
    }
    job = translate(written.json, settings);
    for (JsonNode node : job.path("placement")) {
      int id = node.get("node").asInt();
      if (!node.get("native").asBoolean()) {
        reasons.put(id, written.failures.getOrDefault(id, node.path("reason").asText()));
      }
      if (node.get("avoidable").asBoolean()) {
        avoidable.add(id);
      }
    }
  }

  /** If the job as a whole is refused, all of it stays on Flink. */
  private ObjectNode translate(JsonNode written, JsonNode settings) {
    String refusal;
    try {
      byte[] translated = Native.translate(Json.write(written), Json.write(settings));
      ObjectNode json = Json.read(translated);
      refusal = String.join("; ", json.get("refusals").findValuesAsText("reason"));
      if (refusal.isEmpty()) {
        if (!json.get("stages").isEmpty()) {
          Native.check(translated, Json.write(JavaCalls.describe(calls.within(json))));
        }
        return json;
      }
    } catch (NativeException e) {
      refusal = e.getMessage();
    }
    ObjectNode none = Json.object();
    ArrayNode nodes = none.putArray("placement");
    for (FlinkPlan.Node node : plan.nodes()) {
      ObjectNode placed = nodes.addObject().put("node", node.id).put("native", false);
      placed.put("avoidable", true).put("reason", "the whole job is refused: " + refusal);
    }
    return none;
  }

  boolean hasReadSavepoint() {
    return savepoint != null;
  }

  /** The ids of the nodes with state, within a stage or the whole job. */
  static List<String> statefulNodes(JsonNode part) {
    List<String> ids = new ArrayList<>();
    for (JsonNode nodes : part.findValues("nodes")) {
      for (JsonNode node : nodes) {
        if (node.path("stateful").asBoolean()) {
          ids.add(node.get("id").asText());
        }
      }
    }
    return ids;
  }

  /** Logs the placement, or refuses to run the job with it. */
  void approve(List<Transformation<?>> translated, boolean mayFallBack) {
    if (savepoint != null) {
      savepoint.checkOrigin(translated);
    }
    if (!mayFallBack && !avoidable.isEmpty()) {
      StringBuilder text = new StringBuilder("'rowkind.fallback' is false, but these stay on Flink:");
      for (FlinkPlan.Node node : plan.nodes()) {
        if (avoidable.contains(node.id)) {
          text.append("\n  ").append(describe(node));
        }
      }
      throw new TableException(text.toString());
    }
    if (savepoint != null) {
      for (JsonNode stage : job.path("stages")) {
        if (!statefulNodes(stage).isEmpty()) {
          savepoint.checkHasState(names.uidOf(stage), statefulNodes(stage));
        }
      }
    }
    LOG.info("The job's nodes run as follows.\n{}", this);
  }

  /** What a checkpoint keeps, for {@link Savepoint} to read. */
  ObjectNode record() {
    return Savepoint.record(plan, names, reasons.keySet(), avoidable);
  }

  private String describe(FlinkPlan.Node node) {
    String reason = reasons.getOrDefault(node.id, "");
    return (node.description() + (reason.isEmpty() ? "" : "  -- " + reason)).replace('\n', ' ');
  }

  /** A line for each node. */
  @Override
  public String toString() {
    StringBuilder text = new StringBuilder();
    for (FlinkPlan.Node node : plan.nodes()) {
      text.append(reasons.containsKey(node.id) ? "flink   " : "native  ");
      text.append(describe(node)).append('\n');
    }
    return text.toString();
  }
}
