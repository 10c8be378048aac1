package rowkind.flink;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.catalog.ObjectIdentifier;

/** Names that are the same each time a program runs, for the tables of one TableEnvironment. */
final class TableNames {
  private final Map<ObjectIdentifier, String> anonymous = new HashMap<>();

  /** For an EXPLAIN, which must not change the names that a later job gets. */
  TableNames copy() {
    TableNames copy = new TableNames();
    copy.anonymous.putAll(anonymous);
    return copy;
  }

  /** Flink numbers anonymous tables throughout the process. */
  String of(ContextResolvedTable table) {
    if (!table.isAnonymous()) {
      return table.getIdentifier().asSerializableString();
    }
    return anonymous.computeIfAbsent(
        table.getIdentifier(), id -> "`*`.`*`.`anonymous_" + (anonymous.size() + 1) + "`");
  }
}
