package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.catalog.ObjectIdentifier;

/**
 * Names for the tables, nodes and operators of one plan, which are the same each time that the job
 * is submitted. Flink's own come from counters. Savepoints hold these names, so no release may
 * change how they are made.
 */
final class Names {
  private static final String START = "rowkind";

  private final Map<ObjectIdentifier, String> anonymous = new HashMap<>();
  private final Map<Integer, String> keys = new HashMap<>();

  /** Tells the plans of a DataStream job apart. */
  private final String scope;

  Names(FlinkPlan plan) {
    Set<String> earlier = uidsOf(plan.internals.earlierTransformations());
    Set<String> scopes = new HashSet<>();
    earlier.forEach(uid -> scopes.add(uid.substring(0, uid.indexOf('-') + 1)));
    String free = START + "-";
    for (int number = 2; scopes.contains(free); number++) {
      free = START + number + "-";
    }
    scope = free;
    Set<String> taken = new HashSet<>();
    for (FlinkPlan.Node node : plan.nodes()) {
      String key = digest(describe(node));
      while (!taken.add(key)) {
        key = digest(key);
      }
      keys.put(node.id, key);
    }
  }

  /** The uids that the plug-in has given to these operators, and to those that feed them. */
  static Set<String> uidsOf(List<Transformation<?>> operators) {
    return operators.stream()
        .flatMap(operator -> operator.getTransitivePredecessors().stream())
        .map(Transformation::getUid)
        .filter(uid -> uid != null && uid.startsWith(START))
        .collect(Collectors.toSet());
  }

  static String digest(String text) {
    String hex = UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).toString();
    return hex.substring(hex.lastIndexOf('-') + 1);
  }

  String of(ContextResolvedTable table) {
    if (!table.isAnonymous()) {
      return table.getIdentifier().asSerializableString();
    }
    return anonymous.computeIfAbsent(
        table.getIdentifier(), id -> "`*`.`*`.`anonymous_" + (anonymous.size() + 1) + "`");
  }

  /** By what the node is and what it reads. */
  String keyOf(FlinkPlan.Node node) {
    return keys.get(node.id);
  }

  /** How the uids of a node's operators start, if it runs on Flink. */
  String uidPrefix(FlinkPlan.Node node) {
    return scope + keyOf(node) + "_";
  }

  /**
   * A stage goes by one of its nodes. A release that cuts stages otherwise must keep together the
   * nodes whose files a savepoint has under one operator.
   */
  String uidOf(JsonNode stage) {
    List<String> stateful = Placement.statefulNodes(stage);
    return scope + (stateful.isEmpty() ? stage.get("output").asText() : stateful.get(0));
  }

  private String describe(FlinkPlan.Node node) {
    // The state of a source or a sink outlives a change of the query.
    String origin =
        node.table()
            .map(this::of)
            .orElse(node.inputs.stream().map(this::keyOf).collect(Collectors.joining()));
    return String.join("\n", scope, node.root.table().map(this::of).orElse(""), node.kind(), origin);
  }
}
