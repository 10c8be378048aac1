package rowkind.bench;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.contrib.streaming.state.EmbeddedRocksDBStateBackend;
import org.apache.flink.runtime.operators.testutils.MockEnvironment;
import org.apache.flink.runtime.state.StateBackend;
import org.apache.flink.runtime.state.hashmap.HashMapStateBackend;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.api.operators.TwoInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.streaming.runtime.streamrecord.RecordAttributes;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.streaming.util.AbstractStreamOperatorTestHarness;
import org.apache.flink.streaming.util.KeyedOneInputStreamOperatorTestHarness;
import org.apache.flink.streaming.util.KeyedTwoInputStreamOperatorTestHarness;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.keyselector.RowDataKeySelector;
import org.apache.flink.util.OutputTag;

/** A planned operator. Flink's harness opens it, and has no part in a row's way. */
final class KeyedOperator implements Subject {
  private static final int MAX_PARALLELISM = 128;

  /** Windows buffer their rows in managed memory, of which a task manager has 128 MB or more. */
  private static final long MANAGED_BYTES = 128 << 20;

  private final AbstractStreamOperator<RowData> operator;
  private final OneInputStreamOperator<RowData, RowData> oneInput;
  private final TwoInputStreamOperator<RowData, RowData, RowData> twoInputs;
  private final StreamRecord<RowData> record = new StreamRecord<>(null);

  // Flink 1.20 has no other way than the deprecated setup to give an operator its output.
  @SuppressWarnings({"unchecked", "deprecation"})
  KeyedOperator(Plan plan, int megabytes, Answer answer) throws Exception {
    operator = (AbstractStreamOperator<RowData>) plan.operator();
    RowDataKeySelector[] keys = plan.keys();
    AbstractStreamOperatorTestHarness<RowData> harness;
    if (keys.length == 1) {
      oneInput = (OneInputStreamOperator<RowData, RowData>) operator;
      twoInputs = null;
      MockEnvironment task =
          MockEnvironment.builder()
              .setManagedMemorySize(MANAGED_BYTES)
              .setMaxParallelism(MAX_PARALLELISM)
              .build();
      harness =
          new KeyedOneInputStreamOperatorTestHarness<>(
              oneInput, keys[0], keys[0].getProducedType(), task);
    } else {
      oneInput = null;
      twoInputs = (TwoInputStreamOperator<RowData, RowData, RowData>) operator;
      harness =
          new KeyedTwoInputStreamOperatorTestHarness<>(
              twoInputs, keys[0], keys[1], keys[0].getProducedType(), MAX_PARALLELISM, 1, 0);
    }
    harness.getExecutionConfig().enableObjectReuse();
    harness.setStateBackend(megabytes == 0 ? new HashMapStateBackend() : rocksDb(megabytes));
    harness.setup();
    // The harness's own output would copy every row into a queue.
    operator.setup(operator.getContainingTask(), operator.getOperatorConfig(), new Sink(answer));
    harness.open();
  }

  /** Tuned for little memory: by default, it would flush at once and thrash its block cache. */
  private static StateBackend rocksDb(int megabytes) {
    long bytes = megabytes * 1_000_000L;
    Configuration settings = new Configuration();
    settings.setString("state.backend.rocksdb.memory.fixed-per-slot", Long.toString(bytes));
    settings.setString("state.backend.rocksdb.writebuffer.size", Long.toString(bytes / 4));
    settings.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
    settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
    return new EmbeddedRocksDBStateBackend().configure(settings, Subject.class.getClassLoader());
  }

  @Override
  public void take(int input, RowData row) throws Exception {
    record.replace(row);
    if (oneInput != null) {
      oneInput.setKeyContextElement(record);
      oneInput.processElement(record);
    } else if (input == 0) {
      twoInputs.setKeyContextElement1(record);
      twoInputs.processElement1(record);
    } else {
      twoInputs.setKeyContextElement2(record);
      twoInputs.processElement2(record);
    }
  }

  @Override
  public void watermark(long time) throws Exception {
    if (oneInput != null) {
      oneInput.processWatermark(new Watermark(time));
    } else {
      twoInputs.processWatermark1(new Watermark(time));
      twoInputs.processWatermark2(new Watermark(time));
    }
  }

  @Override
  public void flush() throws Exception {
    operator.prepareSnapshotPreBarrier(0);
  }

  private record Sink(Answer answer) implements Output<StreamRecord<RowData>> {
    @Override
    public void collect(StreamRecord<RowData> record) {
      answer.collect(record.getValue());
    }

    @Override
    public <X> void collect(OutputTag<X> tag, StreamRecord<X> record) {
      throw new UnsupportedOperationException("These operators have no side output");
    }

    @Override
    public void emitWatermark(Watermark watermark) {}

    @Override
    public void emitWatermarkStatus(WatermarkStatus status) {}

    @Override
    public void emitLatencyMarker(LatencyMarker marker) {}

    @Override
    public void emitRecordAttributes(RecordAttributes attributes) {}

    @Override
    public void close() {}
  }
}
