package rowkind.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.OutputTag;

/** Hands a native task's output to Flink, and calls its Java functions. */
final class StageHost implements Native.Host {
  private final StageSpec spec;
  private final Output<StreamRecord<RowData>> output;
  private final List<OutputTag<byte[]>> tags = new ArrayList<>();
  private final StreamRecord<RowData> record = new StreamRecord<>(null);
  private final List<JavaFunction.Instance> functions = new ArrayList<>();

  private long emittedBytes;

  StageHost(StageSpec spec, StreamOperatorParameters<RowData> parameters) {
    this.spec = spec;
    output = parameters.getOutput();
    spec.outlets.forEach(leaf -> tags.add(StageSpec.tagOf(leaf)));
    spec.functions.forEach(function -> functions.add(function.new Instance(parameters)));
  }

  void open() throws Exception {
    for (JavaFunction.Instance function : functions) {
      function.open();
    }
  }

  void close() throws Exception {
    List<AutoCloseable> all = new ArrayList<>();
    functions.forEach(function -> all.add(function::close));
    IOUtils.closeAll(all);
  }

  long emittedBytes() {
    return emittedBytes;
  }

  /** As behind Flink's own operators, it is the sink that gives a record its row's event time. */
  @Override
  public void emitRows(byte[] rows) throws Exception {
    emittedBytes += rows.length;
    BinaryRows.forEach(
        rows,
        spec.exit.getFieldCount(),
        row -> {
          record.eraseTimestamp();
          output.collect(record.replace(row));
        });
  }

  @Override
  public void emitBatch(int outlet, byte[] batch) {
    emittedBytes += batch.length;
    output.collect(tags.get(outlet), new StreamRecord<>(batch));
  }

  @Override
  public void emitWatermark(long epochMillis) {
    output.emitWatermark(new Watermark(epochMillis));
  }

  @Override
  public void emitStatus(boolean isIdle) {
    output.emitWatermarkStatus(isIdle ? WatermarkStatus.IDLE : WatermarkStatus.ACTIVE);
  }

  @Override
  public byte[] call(int function, byte[] arguments) throws Exception {
    return functions.get(function).call(arguments);
  }
}
