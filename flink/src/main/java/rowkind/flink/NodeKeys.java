package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/**
 * Names each of Flink's nodes by what it is and what it reads, since Flink's own ids come from a
 * counter. Savepoints hold these keys, so no release may change how they are made.
 */
final class NodeKeys {
  static final String UID_START = "rowkind-";

  private final Map<Integer, String> keys = new HashMap<>();

  NodeKeys(FlinkPlan plan, TableNames tables) {
    Set<String> taken = new HashSet<>();
    for (FlinkPlan.Node node : plan.nodes()) {
      StringBuilder text = new StringBuilder(node.root.table().map(tables::of).orElse(""));
      text.append('\n').append(node.kind()).append('\n');
      // The state of a source or a sink outlives a change of the query.
      if (node.table().isPresent()) {
        text.append(tables.of(node.table().get()));
      } else {
        node.inputs.forEach(input -> text.append(of(input)));
      }
      String key = digest(text.toString());
      while (!taken.add(key)) {
        key = digest(key);
      }
      keys.put(node.id, key);
    }
  }

  String of(FlinkPlan.Node node) {
    return keys.get(node.id);
  }

  /** How the uids of a node's operators start, if it runs on Flink. */
  String uidPrefix(FlinkPlan.Node node) {
    return UID_START + of(node) + "_";
  }

  static String digest(String text) {
    String hex = UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).toString();
    return hex.substring(hex.lastIndexOf('-') + 1);
  }
}
