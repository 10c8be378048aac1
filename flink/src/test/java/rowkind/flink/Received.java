package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.types.Row;

/** What all subtasks of one sink have received, and the table that this leaves. */
final class Received {
  /** Stands for the timestamp of a record that has none. */
  static final long NO_TIMESTAMP = Long.MIN_VALUE;

  private static final AtomicLong ARRIVALS = new AtomicLong();

  /** A row of a kind such as {@code +I}. {@code order} grows with each arrival in the process. */
  record Change(long order, String kind, long timestamp, List<String> cells) {
    boolean adds() {
      return kind.startsWith("+");
    }
  }

  /** What earlier runs received before the snapshot that this run has restored. */
  final Queue<Change> restored = new ConcurrentLinkedQueue<>();

  final Queue<Change> changes = new ConcurrentLinkedQueue<>();
  final AtomicInteger count = new AtomicInteger();
  final AtomicInteger idleSubtasks = new AtomicInteger();
  final AtomicInteger rowsAfterIdle = new AtomicInteger();

  /** The count when a subtask last took its snapshot. */
  volatile int countAtSnapshot;

  /** Whether each row takes a millisecond, which puts the job under back pressure. */
  volatile boolean slow;

  volatile boolean failsCheckpoints;

  /** The last checkpoint of whose completion a subtask has been told. */
  volatile long completeCheckpoint;

  volatile String changelog;

  /** The columns of the primary key. */
  volatile int[] key;

  /** {@code timestamp} is null if the record has none. */
  Change add(Row row, Long timestamp) {
    long time = timestamp == null ? NO_TIMESTAMP : timestamp;
    String kind = row.getKind().shortString();
    Change change = new Change(ARRIVALS.incrementAndGet(), kind, time, cells(row));
    changes.add(change);
    count.incrementAndGet();
    return change;
  }

  /** The rows that the changelog leaves, sorted. */
  List<List<String>> table() {
    Comparator<Change> arrival = Comparator.comparingLong(Change::order);
    List<Change> all =
        Stream.concat(restored.stream().sorted(arrival), changes.stream().sorted(arrival)).toList();
    return sorted(changelog.equals("upsert") ? upserted(all) : counted(all));
  }

  private List<List<String>> upserted(List<Change> all) {
    Map<List<String>, List<String>> rows = new HashMap<>();
    for (Change change : all) {
      List<String> cells = change.cells();
      rows.compute(
          Arrays.stream(key).mapToObj(cells::get).toList(),
          (unused, old) -> change.adds() ? cells : null);
    }
    return List.copyOf(rows.values());
  }

  private List<List<String>> counted(List<Change> all) {
    Map<List<String>, Integer> counts = new HashMap<>();
    for (Change change : all) {
      if (changelog.equals("append")) {
        assertEquals("+I", change.kind(), "the kind of a row in an append sink");
      }
      counts.merge(change.cells(), change.adds() ? 1 : -1, Integer::sum);
    }
    List<List<String>> rows = new ArrayList<>();
    counts.forEach(
        (row, times) -> {
          assertTrue(times >= 0, () -> "A row is retracted that never came: " + row);
          rows.addAll(Collections.nCopies(times, row));
        });
    return rows;
  }

  static List<List<String>> sorted(List<List<String>> rows) {
    return rows.stream()
        .map(row -> Map.entry(row.toString(), row))
        .sorted(Map.Entry.comparingByKey())
        .map(Map.Entry::getValue)
        .toList();
  }

  static List<String> cells(Row row) {
    return IntStream.range(0, row.getArity()).mapToObj(i -> text(row.getField(i))).toList();
  }

  /** Two values have the same text if they have the same bits, or are both NaN. */
  private static String text(Object value) {
    if (value instanceof String string) {
      return '"' + string + '"';
    }
    if (value instanceof Row row) {
      return cells(row).toString();
    }
    if (value instanceof Map<?, ?> map) {
      Stream<String> entries =
          map.entrySet().stream().map(entry -> text(entry.getKey()) + "=" + text(entry.getValue()));
      return entries.sorted().toList().toString();
    }
    if (value != null && value.getClass().isArray()) {
      IntStream places = IntStream.range(0, Array.getLength(value));
      return places.mapToObj(i -> text(Array.get(value, i))).toList().toString();
    }
    return String.valueOf(value);
  }

  /** Names the first row that differs, where comparing the lists would print them whole. */
  static void assertSameRows(String table, List<List<String>> flinks, List<List<String>> ours) {
    assertTrue(flinks.size() > 0, () -> "Flink's table " + table + " is empty");
    for (int row = 0; row < Math.min(flinks.size(), ours.size()); row++) {
      String place = "%s, sorted row %d of %d (Flink has %d)";
      assertEquals(
          flinks.get(row), ours.get(row), place.formatted(table, row, ours.size(), flinks.size()));
    }
    assertEquals(flinks.size(), ours.size(), "the rows of " + table);
  }
}
