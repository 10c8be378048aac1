package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.types.DataType;
import org.apache.flink.util.ExceptionUtils;
import org.junit.jupiter.api.function.Executable;

/** A user's table environment, whose jobs run on the {@link Cluster} and play one recording. */
final class Session implements AutoCloseable {
  enum Mode {
    STOCK(Map.of()),
    /** The plug-in as a user gets it by default. */
    FALLBACK(Map.of("rowkind.enabled", "true")),
    STRICT(Map.of("rowkind.enabled", "true", "rowkind.fallback", "false"));

    private final Map<String, String> options;

    Mode(Map<String, String> options) {
      this.options = options;
    }
  }

  /** Does something in a session, and gives the job that it started. */
  interface Work {
    Job start(Session session) throws Exception;
  }

  final Recording recording;
  final StreamExecutionEnvironment streams;
  final StreamTableEnvironment tables;

  Session(Mode mode, Map<String, List<Recording.Event>> sources, Map<String, String> options)
      throws Exception {
    recording = new Recording(sources);
    Map<String, String> all = new HashMap<>(Cluster.address());
    all.put(Recording.OPTION, String.valueOf(recording.id));
    all.put("parallelism.default", "2");
    all.put("restart-strategy.type", "none");
    all.put("table.local-time-zone", "UTC");
    all.put("table.exec.sink.require-on-conflict", "false");
    all.putAll(mode.options);
    all.putAll(options);
    Configuration settings = Configuration.fromMap(all);
    streams = new StreamExecutionEnvironment(settings);
    tables =
        StreamTableEnvironment.create(
            streams, EnvironmentSettings.newInstance().withConfiguration(settings).build());
  }

  /** Runs statements, each of which ends in a semicolon and an empty line. */
  TableResult execute(String script) {
    TableResult last = null;
    for (String statement : script.strip().split("(?<=;)\n\n")) {
      last = tables.executeSql(statement);
    }
    return last;
  }

  /** Runs statements, of which the last starts a job. */
  Job start(String script) {
    return Job.of(execute(script));
  }

  /** Creates a retract sink with the query's columns, and gives the statement that fills it. */
  String insert(String sink, String query) {
    DataType columns = tables.sqlQuery(query).getResolvedSchema().toPhysicalRowDataType();
    tables.createTable(
        sink,
        TableDescriptor.forConnector("recorded")
            .schema(Schema.newBuilder().fromRowDataType(columns).build())
            .option("changelog", "retract")
            .build());
    return "INSERT INTO " + sink + " " + query;
  }

  /** The statement set that writes each query to a sink of its own. */
  String insertAll(List<String> queries) {
    StringBuilder set = new StringBuilder("EXECUTE STATEMENT SET BEGIN\n");
    for (int i = 0; i < queries.size(); i++) {
      set.append(insert("query_" + i, queries.get(i))).append(";\n");
    }
    return set.append("END").toString();
  }

  /** Waits until all subtasks of so many sources have come to a pause. */
  void awaitPause(Job job, int number, int sources) throws Exception {
    int subtasks = sources * tables.getConfig().get(CoreOptions.DEFAULT_PARALLELISM);
    AtomicInteger arrivals = recording.arrivals(new Recording.Pause(number));
    job.await("the sources pause", () -> arrivals.get() >= subtasks);
  }

  /** The final table of each sink. */
  Map<String, List<List<String>>> results() {
    Map<String, List<List<String>>> results = new TreeMap<>();
    recording.sinks.forEach((name, sink) -> results.put(name, sink.table()));
    return results;
  }

  void assertResults(Map<String, List<List<String>>> flinks) {
    Map<String, List<List<String>>> ours = results();
    assertEquals(flinks.keySet(), ours.keySet());
    flinks.forEach((sink, rows) -> Received.assertSameRows(sink, rows, ours.get(sink)));
  }

  /** The tables that stock Flink gives, with no pause. */
  static Map<String, List<List<String>>> stockResults(
      Map<String, List<Recording.Event>> sources, Map<String, String> options, Work work)
      throws Exception {
    try (Session stock = new Session(Mode.STOCK, sources, options)) {
      stock.recording.resume(9);
      work.start(stock).finish();
      return stock.results();
    }
  }

  /** Checks that the work runs natively, at least in part, and gives stock Flink's tables. */
  static void assertAsStock(
      Mode mode, Map<String, List<Recording.Event>> sources, Map<String, String> options, Work work)
      throws Exception {
    try (Session session = new Session(mode, sources, options)) {
      session.recording.resume(9);
      work.start(session).finish().assertNative();
      session.assertResults(stockResults(sources, options, work));
    }
  }

  /** Checks that the call fails, and that the error or its causes have each of the parts. */
  static void assertFails(Executable call, String... parts) {
    String trace = ExceptionUtils.stringifyException(assertThrows(Exception.class, call));
    for (String part : parts) {
      assertTrue(trace.contains(part), () -> "The error lacks `" + part + "`:\n" + trace);
    }
  }

  @Override
  public void close() {
    recording.close();
  }
}
