package rowkind.nexmark;

import static java.util.stream.Collectors.joining;

import java.util.Arrays;
import java.util.List;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.catalog.Column;

/** One job that reads JSON from Kafka, and writes JSON to Kafka exactly once. It is one round. */
final class KafkaRun {
  private KafkaRun() {}

  /** Returns the answer. */
  static String execute(Command command) throws Exception {
    Topics topics = new Topics(command.valueOf("--broker"));
    topics.fill(Queries.streamsOf(command.query()));
    String output = topics.createOutput();
    JobGraph job = plan(command, topics, output);
    Main.announce(job);
    Main.INPUT.readLine();
    Main.cluster.executeJobBlocking(job);
    System.out.println();
    return topics.takeAnswer(output);
  }

  private static JobGraph plan(Command command, Topics topics, String output) {
    StreamExecutionEnvironment environment = new StreamExecutionEnvironment(command.settings());
    StreamTableEnvironment tables = StreamTableEnvironment.create(environment);
    for (Table table : Table.values()) {
      tables.executeSql(table == Table.SIDE ? table.ddl() : sourceDdl(table, topics));
    }
    var result = Queries.select(command.query(), tables);
    List<Column> columns = result.getResolvedSchema().getColumns();
    tables.executeSql(sinkDdl(columns, Answer.keyOf(command.check()), topics, output));
    tables.createStatementSet().addInsert("results", result).attachAsDataStream();
    return environment.getStreamGraph().getJobGraph();
  }

  private static String sourceDdl(Table table, Topics topics) {
    return """
        CREATE TABLE %1$s (%2$s, WATERMARK FOR %3$s AS %3$s - INTERVAL '4' SECOND) WITH (
          'connector' = 'kafka', 'topic' = '%1$s', 'properties.bootstrap.servers' = '%4$s',
          'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
          'format' = 'json')"""
        .formatted(table.sqlName(), table.columns, table.time, topics.broker);
  }

  private static String sinkDdl(List<Column> columns, int[] key, Topics topics, String topic) {
    String schema =
        columns.stream()
            .map(c -> nameOf(c) + " " + c.getDataType().getLogicalType().asSerializableString())
            .collect(joining(", "));
    String connector = "'connector' = 'kafka'";
    if (key.length > 0) {
      schema +=
          Arrays.stream(key)
              .mapToObj(index -> nameOf(columns.get(index)))
              .collect(joining(", ", ", PRIMARY KEY (", ") NOT ENFORCED"));
      connector = "'connector' = 'upsert-kafka', 'key.format' = 'json'";
    }
    return """
        CREATE TABLE results (%1$s) WITH (
          %2$s, 'topic' = '%3$s', 'properties.bootstrap.servers' = '%4$s', 'value.format' = 'json',
          'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%3$s',
          'properties.transaction.timeout.ms' = '900000')"""
        .formatted(schema, connector, topic, topics.broker);
  }

  private static String nameOf(Column column) {
    return "`" + column.getName() + "`";
  }
}
