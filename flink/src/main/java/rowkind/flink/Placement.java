package rowkind.flink;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.config.TableConfigOptions;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.RowKind;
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
    Set<Integer> timing = watermarkAssigners(written.json);
    job = translate(written.json, settings(config, timing));
    for (JsonNode node : job.path("placement")) {
      int id = node.get("node").asInt();
      if (timing.contains(id)) {
        reasons.put(id, "its timing decides which of its source's rows are late");
        continue;
      }
      if (!node.get("native").asBoolean()) {
        reasons.put(id, written.failures.getOrDefault(id, node.path("reason").asText()));
      }
      if (node.get("avoidable").asBoolean()) {
        avoidable.add(id);
      }
    }
  }

  /**
   * They count as part of their sources. Only Flink's own emit a watermark after the very rows that
   * they do in a stock job, and can tell back pressure from a source that is idle.
   */
  private static Set<Integer> watermarkAssigners(JsonNode plan) {
    Set<Integer> ids = new HashSet<>();
    for (JsonNode node : plan.get("nodes")) {
      if (node.has("watermarkExpr") || node.at("/miniBatchInterval/mode").asText().equals("RowTime")) {
        ids.add(node.get("id").asInt());
      }
    }
    return ids;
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

  private ObjectNode settings(TableConfig config, Set<Integer> timing) {
    ObjectNode settings = Json.object().put("time_zone", config.getLocalTimeZone().getId());
    Map<String, String> all = new HashMap<>(config.getRootConfiguration().toMap());
    all.putAll(config.getConfiguration().toMap());
    all.keySet().removeIf(name -> !name.startsWith("table."));
    all.remove(TableConfigOptions.LOCAL_TIME_ZONE.key());
    all.forEach(settings.putObject("options")::put);

    ObjectNode sources = settings.putObject("sources");
    changelogs()
        .forEach((table, kinds) -> kinds.ifPresent(it -> sources.putObject(table).put("changelog", it)));

    ArrayNode functions = settings.putArray("functions");
    ArrayNode nondeterministic = settings.putArray("nondeterministic_functions");
    for (JavaCalls.Call call : calls.all()) {
      functions.add(call.name);
      if (!call.isDeterministic) {
        nondeterministic.add(call.name);
      }
    }

    // What ran natively before must do so again, whatever this release thinks it gains.
    boolean isPinned = savepoint != null && savepoint.knowsPlacement();
    boolean everything = isPinned || !config.get(PlannerHook.FALLBACK);
    // Only a plan with native stages leaves a record, and that has at least its sources.
    boolean wasOnFlink =
        isPinned && plan.nodes().stream().map(names::keyOf).noneMatch(savepoint::ranOnFlink);
    ObjectNode placement = settings.putObject("placement").put("everything", everything);
    ArrayNode onFlink = placement.putArray(Savepoint.ON_FLINK);
    ArrayNode materializers = placement.putArray(Savepoint.MATERIALIZERS_ON_FLINK);
    for (FlinkPlan.Node node : plan.nodes()) {
      String key = names.keyOf(node);
      if (timing.contains(node.id) || wasOnFlink || isPinned && savepoint.ranOnFlink(key)) {
        onFlink.add(node.id);
      }
      if (node == node.root && (wasOnFlink || isPinned && savepoint.materializedOnFlink(key))) {
        materializers.add(node.id);
      }
    }
    return settings;
  }

  /** By table. It has none if hints give its scans different ones. */
  private Map<String, Optional<String>> changelogs() {
    Map<String, Optional<String>> changelogs = new HashMap<>();
    for (FlinkPlan.Node node : plan.nodes()) {
      if (node.isScan()) {
        changelogs.merge(
            names.of(node.table().orElseThrow()),
            Optional.of(nameOf(node.changelog())),
            (one, other) -> one.equals(other) ? one : Optional.empty());
      }
    }
    return changelogs;
  }

  private static String nameOf(ChangelogMode mode) {
    if (mode.containsOnly(RowKind.INSERT)) {
      return "append";
    }
    boolean replaces = mode.contains(RowKind.UPDATE_AFTER) && !mode.contains(RowKind.UPDATE_BEFORE);
    return replaces || Series.deletesByKey(mode) ? "upsert" : "retract";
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
    ObjectNode record = Json.object();
    ArrayNode onFlink = record.putArray(Savepoint.ON_FLINK);
    ArrayNode materializers = record.putArray(Savepoint.MATERIALIZERS_ON_FLINK);
    for (FlinkPlan.Node node : plan.nodes()) {
      if (avoidable.contains(node.id)) {
        (node == node.root ? materializers : onFlink).add(names.keyOf(node));
      } else if (reasons.containsKey(node.id)) {
        onFlink.add(names.keyOf(node));
      }
    }
    return record;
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
