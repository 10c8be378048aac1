package rowkind.flink;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.table.connector.RuntimeConverter;
import org.apache.flink.table.connector.source.DynamicTableSource.DataStructureConverter;
import org.apache.flink.table.data.RowData;

/**
 * Plays the events of a recorded table. The value of one column puts each row into a lane, and the
 * lanes are the splits, so that a snapshot restores at any parallelism up to their number.
 */
record Player(int recording, String table, int splitBy, DataStructureConverter converter)
    implements Source<RowData, Player.Lane, Player.Lane> {
  private static final int LANES = 6;

  /** {@code next} is the index of the first event that the lane has not seen. */
  record Lane(int number, int next) implements SourceSplit {
    @Override
    public String splitId() {
      return String.valueOf(number);
    }
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<RowData, Lane> createReader(SourceReaderContext context) {
    converter.open(RuntimeConverter.Context.create(getClass().getClassLoader()));
    return new Reader(context);
  }

  @Override
  public SplitEnumerator<Lane, Lane> createEnumerator(SplitEnumeratorContext<Lane> context) {
    return new NoEnumerator();
  }

  @Override
  public SplitEnumerator<Lane, Lane> restoreEnumerator(
      SplitEnumeratorContext<Lane> context, Lane unused) {
    Recording.of(recording).restoredEnumerators.add(table);
    return new NoEnumerator();
  }

  @Override
  public SimpleVersionedSerializer<Lane> getSplitSerializer() {
    return new LaneSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Lane> getEnumeratorCheckpointSerializer() {
    return new LaneSerializer();
  }

  private final class Reader implements SourceReader<RowData, Lane> {
    private final SourceReaderContext context;
    private final Recording played = Recording.of(recording);
    private final List<Recording.Event> events = played.sources.get(table);
    private final Map<Integer, Integer> firstOfLane = new TreeMap<>();
    private CompletableFuture<Void> available = CompletableFuture.completedFuture(null);
    private int next;

    Reader(SourceReaderContext context) {
      this.context = context;
    }

    /** Only a restore calls this, and before {@link #start}. */
    @Override
    public void addSplits(List<Lane> lanes) {
      lanes.forEach(lane -> firstOfLane.put(lane.number(), lane.next()));
    }

    @Override
    public void start() {
      if (firstOfLane.isEmpty()) {
        int step = context.currentParallelism();
        for (int lane = context.getIndexOfSubtask(); lane < LANES; lane += step) {
          firstOfLane.put(lane, 0);
        }
      }
      next = firstOfLane.values().stream().min(Integer::compare).orElseThrow();
    }

    @Override
    public InputStatus pollNext(ReaderOutput<RowData> output) {
      if (!available.isDone()) {
        return InputStatus.NOTHING_AVAILABLE;
      }
      if (next == events.size()) {
        return InputStatus.END_OF_INPUT;
      }
      Recording.Event event = events.get(next);
      if (event instanceof Recording.Emit emit) {
        emit(emit, output);
      } else if (event instanceof Recording.Watermark watermark) {
        output.emitWatermark(new Watermark(watermark.millis()));
      } else if (event instanceof Recording.Pause pause) {
        available = played.resumed(pause);
        played.arrivals(pause).incrementAndGet();
      } else {
        output.markIdle();
      }
      next++;
      return InputStatus.MORE_AVAILABLE;
    }

    private void emit(Recording.Emit emit, ReaderOutput<RowData> output) {
      int hash = splitBy < 0 ? 0 : Objects.hashCode(emit.row().getField(splitBy));
      if (next < firstOfLane.getOrDefault(Math.floorMod(hash, LANES), Integer.MAX_VALUE)) {
        return;
      }
      RowData row = (RowData) converter.toInternal(emit.row());
      if (emit.timestamp() == null) {
        output.collect(row);
      } else {
        output.collect(row, emit.timestamp());
      }
    }

    @Override
    public List<Lane> snapshotState(long checkpoint) {
      played.onSourceSnapshot.run();
      return firstOfLane.entrySet().stream()
          .map(lane -> new Lane(lane.getKey(), Math.max(lane.getValue(), next)))
          .toList();
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
      return available;
    }

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {}
  }

  /** Each reader knows its own lanes. */
  private static final class NoEnumerator implements SplitEnumerator<Lane, Lane> {
    @Override
    public void start() {}

    @Override
    public void handleSplitRequest(int subtask, String host) {}

    @Override
    public void addSplitsBack(List<Lane> lanes, int subtask) {}

    @Override
    public void addReader(int subtask) {}

    @Override
    public Lane snapshotState(long checkpoint) {
      return new Lane(0, 0);
    }

    @Override
    public void close() {}
  }

  private static final class LaneSerializer implements SimpleVersionedSerializer<Lane> {
    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(Lane lane) {
      return ByteBuffer.allocate(8).putInt(lane.number()).putInt(lane.next()).array();
    }

    @Override
    public Lane deserialize(int version, byte[] bytes) {
      ByteBuffer buffer = ByteBuffer.wrap(bytes);
      return new Lane(buffer.getInt(), buffer.getInt());
    }
  }
}
