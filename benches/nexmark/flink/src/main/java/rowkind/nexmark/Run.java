package rowkind.nexmark;

import java.util.concurrent.CountDownLatch;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.StreamFilter;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;

/** One job that reads the file of events, and whose sink drops or digests its rows. */
final class Run {
  /** The tasks run in this JVM, and find their run here. */
  static Run current;

  final Command command;
  /** Null in a timed run. */
  final Answer answer;
  /** Opens when the last watermark has reached the sink. */
  final CountDownLatch drained = new CountDownLatch(1);

  private final StreamExecutionEnvironment environment;
  private final DataStream<RowData> source;
  private JobID jobId;

  @SuppressWarnings("deprecation") // Source says why.
  Run(Command command) {
    this.command = command;
    answer = command.has("--check") ? new Answer(command.check()) : null;
    environment = new StreamExecutionEnvironment(command.settings());
    // The type is not used, since a chain that reuses objects serializes nothing.
    source = environment.addSource(new Source(), InternalTypeInfo.of(Table.BIDS.type));
  }

  boolean takesUpserts() {
    return Answer.keyOf(command.check()).length > 0;
  }

  /** One source emits the rows of all tables in their order. No two tables are equally wide. */
  DataStream<RowData> stream(Table table) {
    int arity = table.type.getFieldCount();
    StreamFilter<RowData> filter = new StreamFilter<>(row -> row.getArity() == arity);
    return source.transform(table.sqlName(), InternalTypeInfo.of(table.type), filter);
  }

  /** Returns the command's last line. */
  String execute() throws Exception {
    current = this;
    switch (command.program()) {
      case "plan" -> {
        return insert().compilePlan().asJsonString().replace('\n', ' ');
      }
      case "sql" -> insert().attachAsDataStream();
      case "source" ->
          Queries.streamsOf(command.query())
              .forEach(table -> stream(table).addSink(new Sink(table.type)));
      default -> throw new IllegalArgumentException("there is no program " + command.program());
    }
    JobGraph job = environment.getStreamGraph().getJobGraph();
    jobId = job.getJobID();
    if (answer == null) {
      // The state of the last job.
      System.gc();
    }
    Main.announce(job);
    Main.cluster.executeJobBlocking(job);
    return answer == null ? "" : answer.toString();
  }

  /** Returns once the checkpoint is complete, so every operator has seen all rows before it. */
  void checkpoint() throws Exception {
    while (!allTasksRun()) {
      Thread.sleep(100);
    }
    Main.cluster.triggerCheckpoint(jobId).get();
  }

  private boolean allTasksRun() throws Exception {
    var graph = Main.cluster.getExecutionGraph(jobId).get();
    for (AccessExecutionVertex task : graph.getAllExecutionVertices()) {
      if (task.getExecutionState() != ExecutionState.RUNNING) {
        return false;
      }
    }
    return true;
  }

  private StreamStatementSet insert() {
    StreamTableEnvironment tables = StreamTableEnvironment.create(environment);
    for (Table table : Table.values()) {
      tables.executeSql(table.ddl());
    }
    TableDescriptor sink = TableDescriptor.forConnector(Connector.NAME).build();
    return tables.createStatementSet().addInsert(sink, Queries.select(command.query(), tables));
  }
}
