package rowkind.flink;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Shows each native node's stats as gauges. Reporters read copies, since they have own threads. */
final class NodeMetrics {
  private final MetricGroup operator;
  private final Map<List<String>, AtomicLong> gauges = new HashMap<>();

  NodeMetrics(MetricGroup operator) {
    this.operator = operator;
    // Flink's web interface tells gauges apart by identity, and all method references would be one.
    operator.gauge(
        "native_bytes",
        new Gauge<Long>() {
          @Override
          public Long getValue() {
            return Native.heldBytes();
          }
        });
  }

  void update(long task) {
    JsonNode nodes = Json.read(Native.stats(task));
    for (String node : (Iterable<String>) nodes::fieldNames) {
      JsonNode figures = nodes.get(node);
      figures.fieldNames().forEachRemaining(it -> gauge(node, it).set(figures.get(it).asLong()));
    }
  }

  private AtomicLong gauge(String node, String name) {
    return gauges.computeIfAbsent(
        List.of(node, name),
        key -> {
          AtomicLong value = new AtomicLong();
          operator.addGroup("node", node).gauge(name, value::get);
          return value;
        });
  }
}
