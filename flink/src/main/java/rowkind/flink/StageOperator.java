package rowkind.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.core.memory.ManagedMemoryUseCase;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.AbstractStreamOperatorV2;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.Input;
import org.apache.flink.streaming.api.operators.MultipleInputStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.api.operators.StreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.StreamTask;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.table.data.RowData;

/**
 * Runs one subtask of a native stage. It gathers its inputs' rows, and runs the task on them when
 * there are enough, at each tick, and before anything that must not overtake them.
 */
abstract class StageOperator extends AbstractStreamOperatorV2<RowData> {
  private static final long serialVersionUID = 1L;

  /** How long a row may wait, and how exact timers on processing time are. */
  private static final long TICK_MILLIS = 50;

  private static final int TICKS_FOR_METRICS = 20;

  final transient List<StageInput> inputs = new ArrayList<>();

  private final StageSpec spec;
  private final transient StreamTask<?, ?> flinkTask;
  private final transient StageHost host;
  private final transient BatchSize batchSize;

  private long task;
  private transient StageCheckpoints checkpoints;
  private transient NodeMetrics nodeMetrics;
  private int gatheredRows;
  private long time;
  private long ticks;
  private boolean isFinished;

  private StageOperator(StageSpec spec, StreamOperatorParameters<RowData> parameters) {
    super(parameters, spec.inputs.size());
    this.spec = spec;
    flinkTask = parameters.getContainingTask();
    host = new StageHost(spec, parameters);
    batchSize = new BatchSize(Series.hasUnalignedCheckpoints(flinkTask));
    spec.inputs.forEach(input -> inputs.add(new StageInput(inputs.size(), input)));
  }

  /** To Flink the operator has no key, so no state backend touches its keyed state handles. */
  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    NativeLibrary.load();
    long share = reserveMemory();
    task = Native.create(spec.json, Json.write(TaskSettings.of(spec, flinkTask, config, share)));
    Environment environment = flinkTask.getEnvironment();
    TaskInfo info = environment.getTaskInfo();
    KeyGroupRange keyGroups =
        KeyGroupRangeAssignment.computeKeyGroupRangeForOperatorIndex(
            info.getMaxNumberOfParallelSubtasks(),
            info.getNumberOfParallelSubtasks(),
            info.getIndexOfThisSubtask());
    checkpoints = new StageCheckpoints(task, spec, keyGroups, flinkTask.getCancelables());
    checkpoints.restore(
        environment
            .getTaskStateManager()
            .prioritizedOperatorState(getOperatorID())
            .getJobManagerManagedKeyedState());
  }

  private long reserveMemory() throws Exception {
    if (spec.statefulNodes.isEmpty()) {
      return 0;
    }
    Environment environment = flinkTask.getEnvironment();
    double fraction =
        config.getManagedMemoryFractionOperatorUseCaseOfSlot(
            ManagedMemoryUseCase.OPERATOR,
            environment.getJobConfiguration(),
            environment.getTaskManagerInfo().getConfiguration(),
            getUserCodeClassloader());
    long bytes = environment.getMemoryManager().computeMemorySize(fraction);
    environment.getMemoryManager().reserveMemory(this, bytes);
    return bytes;
  }

  @Override
  public void open() throws Exception {
    super.open();
    host.open();
    nodeMetrics = new NodeMetrics(getMetricGroup());
    nodeMetrics.update(task);
    // Flink runs the timer on the task's own thread, between elements.
    processingTimeService.scheduleWithFixedDelay(now -> tick(), TICK_MILLIS, TICK_MILLIS);
  }

  private void tick() throws Exception {
    checkpoints.confirm();
    run();
    if (++ticks % TICKS_FOR_METRICS == 0) {
      nodeMetrics.update(task);
    }
  }

  /**
   * Gives the task the time and all that waits, and emits what comes of it. The lock keeps the task
   * alive for a legacy source whose own threads still emit when the job is cancelled.
   */
  private synchronized void run() throws Exception {
    long start = System.nanoTime();
    // The clock may be set back. And a checkpoint may follow the end, when no timer must fire.
    long now = processingTimeService.getCurrentProcessingTime();
    if (now > time && !isFinished) {
      time = now;
      Native.setTime(task, time);
    }
    inputs.forEach(StageInput::handOver);
    int rows = gatheredRows;
    gatheredRows = 0;
    long emitted = host.emittedBytes();
    Native.run(task, host);
    batchSize.learn(rows, host.emittedBytes() - emitted, System.nanoTime() - start);
  }

  /** Gathered rows are in no checkpoint, so their results must leave ahead of the barrier. */
  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
    run();
  }

  @Override
  public OperatorSnapshotFutures snapshotState(
      long id, long timestamp, CheckpointOptions options, CheckpointStreamFactory storage)
      throws Exception {
    OperatorSnapshotFutures futures = new OperatorSnapshotFutures();
    if (spec.placement != null) {
      futures.setKeyedStateManagedFuture(checkpoints.begin(id, options, storage));
    }
    return futures;
  }

  @Override
  public void notifyCheckpointComplete(long checkpointId) {
    checkpoints.complete(checkpointId);
  }

  @Override
  public void notifyCheckpointAborted(long checkpointId) {
    checkpoints.abort(checkpointId);
  }

  /** The sources' last watermark has fired the windows. */
  @Override
  public void finish() throws Exception {
    run();
    isFinished = true;
    nodeMetrics.update(task);
  }

  @Override
  public synchronized void close() throws Exception {
    if (task != 0) {
      Native.destroy(task);
      task = 0;
    }
    flinkTask.getEnvironment().getMemoryManager().releaseAllMemory(this);
    try {
      host.close();
    } finally {
      super.close();
    }
  }

  final class StageInput implements Input<Object> {
    private final int index;
    private final Gatherer gatherer;
    private final int[] eventTimes;

    /** These wait behind the gathered rows. */
    private Watermark watermark;

    private WatermarkStatus status;

    private StageInput(int index, StageSpec.Input input) {
      this.index = index;
      gatherer = input.newGatherer();
      eventTimes = input.eventTimes();
    }

    @Override
    public void processElement(StreamRecord<Object> element) throws Exception {
      if (watermark != null && !mayOvertakeWatermark((RowData) element.getValue())) {
        run();
      }
      gatheredRows += gatherer.add(element.getValue());
      if (batchSize.isReached(gatheredRows, gatherer.numBytes())) {
        run();
      }
    }

    @Override
    public void processWatermark(Watermark next) throws Exception {
      watermark = next;
      // Flink may send one after each row, so it waits where the rows show whether that matters.
      if (inputs.size() > 1 || eventTimes.length == 0) {
        run();
      }
    }

    /** A row just behind the watermark would still join a session that the watermark ends. */
    private boolean mayOvertakeWatermark(RowData row) {
      for (int field : eventTimes) {
        if (row.isNullAt(field)
            || row.getTimestamp(field, 3).getMillisecond() - 1 <= watermark.getTimestamp()) {
          return false;
        }
      }
      return true;
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus next) throws Exception {
      status = next;
      run();
    }

    private void handOver() {
      if (gatherer.numBytes() > 0) {
        gatherer.handOver(task, index);
      }
      if (watermark != null) {
        Native.addWatermark(task, index, watermark.getTimestamp());
        watermark = null;
      }
      if (status != null) {
        Native.addStatus(task, index, status.isIdle());
        status = null;
      }
    }

    @Override
    public void processLatencyMarker(LatencyMarker marker) {
      reportOrForwardLatencyMarker(marker);
    }

    @Override
    public void setKeyContextElement(StreamRecord<Object> record) {}
  }

  /** Flink chains only an operator of this kind to the one before it. */
  private static final class OneInput extends StageOperator
      implements OneInputStreamOperator<Object, RowData> {
    private static final long serialVersionUID = 1L;

    private final transient StageInput input = inputs.get(0);

    OneInput(StageSpec spec, StreamOperatorParameters<RowData> parameters) {
      super(spec, parameters);
    }

    @Override
    public void processElement(StreamRecord<Object> element) throws Exception {
      input.processElement(element);
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
      input.processWatermark(watermark);
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
      input.processWatermarkStatus(status);
    }

    @Override
    public void processLatencyMarker(LatencyMarker marker) {
      input.processLatencyMarker(marker);
    }

    @Override
    public void setKeyContextElement(StreamRecord<Object> record) {}
  }

  private static final class ManyInputs extends StageOperator
      implements MultipleInputStreamOperator<RowData> {
    private static final long serialVersionUID = 1L;

    ManyInputs(StageSpec spec, StreamOperatorParameters<RowData> parameters) {
      super(spec, parameters);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public List<Input> getInputs() {
      return new ArrayList<>(inputs);
    }
  }

  static final class Factory extends AbstractStreamOperatorFactory<RowData> {
    private static final long serialVersionUID = 1L;

    private final StageSpec spec;

    Factory(StageSpec spec) {
      this.spec = spec;
      setChainingStrategy(hasOneInput() ? ChainingStrategy.ALWAYS : ChainingStrategy.HEAD);
    }

    private boolean hasOneInput() {
      return spec.inputs.size() == 1;
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T extends StreamOperator<RowData>> T createStreamOperator(
        StreamOperatorParameters<RowData> parameters) {
      return (T) (hasOneInput() ? new OneInput(spec, parameters) : new ManyInputs(spec, parameters));
    }

    @Override
    public Class<? extends StreamOperator<RowData>> getStreamOperatorClass(ClassLoader loader) {
      return hasOneInput() ? OneInput.class : ManyInputs.class;
    }
  }
}
