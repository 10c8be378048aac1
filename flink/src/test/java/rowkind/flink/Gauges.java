package rowkind.flink;

import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.common.JobID;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** A metric reporter that lets a test read the metrics of a running job's native operators. */
public final class Gauges implements MetricReporter, MetricReporterFactory {
  private record Key(String name, Map<String, String> variables) {}

  private static final Map<Key, Metric> ALL = new ConcurrentHashMap<>();

  /** The value of a metric in one subtask. {@code node} is null for a metric of the operator. */
  record Reading(String node, long value) {}

  static List<Reading> read(JobID job, String name) {
    return ALL.entrySet().stream()
        .filter(entry -> entry.getKey().name().equals(name))
        .filter(entry -> job.toString().equals(entry.getKey().variables().get("<job_id>")))
        .map(
            entry -> new Reading(entry.getKey().variables().get("<node>"), value(entry.getValue())))
        .toList();
  }

  static long sum(JobID job, String name) {
    return read(job, name).stream().mapToLong(Reading::value).sum();
  }

  private static long value(Metric metric) {
    return metric instanceof Counter counter
        ? counter.getCount()
        : ((Number) ((Gauge<?>) metric).getValue()).longValue();
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    if (group.getAllVariables().getOrDefault("<operator_name>", "").startsWith("rowkind")) {
      ALL.put(new Key(name, group.getAllVariables()), metric);
    }
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {
    ALL.remove(new Key(name, group.getAllVariables()));
  }

  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    return this;
  }

  @Override
  public void open(MetricConfig config) {}

  @Override
  public void close() {}
}
