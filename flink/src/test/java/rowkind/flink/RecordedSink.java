package rowkind.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.base.array.StringArraySerializer;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.RuntimeConverter;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import rowkind.flink.Received.Change;

/** A recorded table that is written. Its changelog is in its state, so it sees each row once. */
record RecordedSink(int recording, String table, DataType type, ChangelogMode mode)
    implements DynamicTableSink {

  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    return mode;
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
    DataStructureConverter converter = context.createDataStructureConverter(type);
    return new DataStreamSinkProvider() {
      @Override
      public DataStreamSink<?> consumeDataStream(ProviderContext names, DataStream<RowData> rows) {
        SingleOutputStreamOperator<Void> written =
            rows.transform(table, Types.VOID, new Writer(recording, table, converter))
                .setParallelism(rows.getParallelism());
        ((PhysicalTransformation<?>) written.getTransformation())
            .setChainingStrategy(ChainingStrategy.ALWAYS);
        names.generateUid("recorded").ifPresent(written::uid);
        DataStreamSink<Void> end =
            written.sinkTo(new DiscardingSink<>()).setParallelism(rows.getParallelism());
        names.generateUid("end").ifPresent(end::uid);
        return end;
      }
    };
  }

  @Override
  public DynamicTableSink copy() {
    return this;
  }

  @Override
  public String asSummaryString() {
    return "recorded";
  }

  /** An operator, because a sink's writer is not told of an idle status. */
  private static final class Writer extends AbstractStreamOperator<Void>
      implements OneInputStreamOperator<RowData, Void> {
    private static final long serialVersionUID = 1L;

    private final int recording;
    private final String table;
    private final DataStructureConverter converter;
    private transient Received received;
    private transient List<Change> changes;
    private transient ListState<String[]> state;
    private transient boolean wasIdle;

    Writer(int recording, String table, DataStructureConverter converter) {
      this.recording = recording;
      this.table = table;
      this.converter = converter;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
      converter.open(RuntimeConverter.Context.create(getClass().getClassLoader()));
      received = Recording.of(recording).sink(table);
      state =
          context
              .getOperatorStateStore()
              .getListState(new ListStateDescriptor<>("changes", StringArraySerializer.INSTANCE));
      changes = new ArrayList<>();
      for (String[] stored : state.get()) {
        List<String> cells = List.of(stored).subList(2, stored.length);
        changes.add(new Change(Long.parseLong(stored[0]), stored[1], Received.NO_TIMESTAMP, cells));
      }
      received.restored.addAll(changes);
    }

    @Override
    public OperatorSnapshotFutures snapshotState(
        long id, long time, CheckpointOptions options, CheckpointStreamFactory storage)
        throws Exception {
      OperatorSnapshotFutures futures = super.snapshotState(id, time, options, storage);
      if (received.failsCheckpoints) {
        futures.setKeyedStateRawFuture(
            new FutureTask<>(
                () -> {
                  throw new IOException("The sink's upload has failed");
                }));
      }
      return futures;
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
      received.countAtSnapshot = received.count.get();
      state.clear();
      for (Change change : changes) {
        Stream<String> head = Stream.of(String.valueOf(change.order()), change.kind());
        state.add(Stream.concat(head, change.cells().stream()).toArray(String[]::new));
      }
    }

    @Override
    public void notifyCheckpointComplete(long id) throws Exception {
      super.notifyCheckpointComplete(id);
      received.completeCheckpoint = id;
    }

    @Override
    public void processElement(StreamRecord<RowData> record) throws InterruptedException {
      Row row = (Row) converter.toExternal(record.getValue());
      changes.add(received.add(row, record.hasTimestamp() ? record.getTimestamp() : null));
      if (wasIdle) {
        received.rowsAfterIdle.incrementAndGet();
      }
      if (received.slow) {
        Thread.sleep(1);
      }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) {
      if (status.isIdle() && !wasIdle) {
        wasIdle = true;
        received.idleSubtasks.incrementAndGet();
      }
    }
  }
}
