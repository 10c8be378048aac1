package rowkind.flink;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.api.config.TableConfigOptions;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.RowKind;

/** What the library must know of a job beside its plan. */
final class PlanSettings {
  private PlanSettings() {}

  static ObjectNode of(FlinkPlan plan, Names names, JavaCalls calls, TableConfig config) {
    ObjectNode settings = Json.object().put("time_zone", config.getLocalTimeZone().getId());
    Map<String, String> all = new HashMap<>(config.getRootConfiguration().toMap());
    all.putAll(config.getConfiguration().toMap());
    all.keySet().removeIf(name -> !name.startsWith("table."));
    all.remove(TableConfigOptions.LOCAL_TIME_ZONE.key());
    all.forEach(settings.putObject("options")::put);

    ObjectNode sources = settings.putObject("sources");
    changelogs(plan, names)
        .forEach((table, kinds) -> kinds.ifPresent(it -> sources.putObject(table).put("changelog", it)));

    ArrayNode functions = settings.putArray("functions");
    ArrayNode nondeterministic = settings.putArray("nondeterministic_functions");
    for (JavaCalls.Call call : calls.all()) {
      functions.add(call.name);
      if (!call.isDeterministic) {
        nondeterministic.add(call.name);
      }
    }
    return settings;
  }

  /** By table. It has none if hints give its scans different ones. */
  private static Map<String, Optional<String>> changelogs(FlinkPlan plan, Names names) {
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
}
