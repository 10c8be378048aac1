package rowkind.flink;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.types.Row;

/**
 * What the {@code recorded} tables of one session play and receive. The cluster shares the tests'
 * process, so its tasks find a recording by its id.
 */
final class Recording implements AutoCloseable {
  /** The key of the id in the session's options. */
  static final String OPTION = "recorded.id";

  private static final Map<Integer, Recording> ALL = new ConcurrentHashMap<>();
  private static final AtomicInteger IDS = new AtomicInteger();

  /** One step of a source. A row goes to one subtask, and any other event to all. */
  sealed interface Event {}

  /** A row, and the timestamp of its record, which may be null. */
  record Emit(Row row, Long timestamp) implements Event {
    Emit(Row row) {
      this(row, null);
    }
  }

  record Watermark(long millis) implements Event {}

  record Idle() implements Event {}

  /** The source waits here until the test calls {@link #resume} with this number. */
  record Pause(int number) implements Event {}

  final int id = IDS.incrementAndGet();
  final Map<String, List<Event>> sources;
  final Map<String, Received> sinks = new ConcurrentHashMap<>();

  /** The tables whose enumerators have got their state back. */
  final Set<String> restoredEnumerators = ConcurrentHashMap.newKeySet();

  /** Runs whenever a subtask of a source takes its snapshot. */
  volatile Runnable onSourceSnapshot = () -> {};

  private final Map<Pause, CompletableFuture<Void>> resumed = new ConcurrentHashMap<>();
  private final Map<Pause, AtomicInteger> arrivals = new ConcurrentHashMap<>();

  Recording(Map<String, List<Event>> sources) {
    this.sources = sources;
    ALL.put(id, this);
  }

  static Recording of(int id) {
    return ALL.get(id);
  }

  Received sink(String name) {
    return sinks.computeIfAbsent(name, unused -> new Received());
  }

  /** Ends the pauses from 1 to {@code last}. */
  void resume(int last) {
    for (int number = 1; number <= last; number++) {
      resumed(new Pause(number)).complete(null);
    }
  }

  CompletableFuture<Void> resumed(Pause pause) {
    return resumed.computeIfAbsent(pause, unused -> new CompletableFuture<>());
  }

  /** Counts the subtasks that have come to a pause. */
  AtomicInteger arrivals(Pause pause) {
    return arrivals.computeIfAbsent(pause, unused -> new AtomicInteger());
  }

  @Override
  public void close() {
    ALL.remove(id);
  }
}
