package rowkind.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.types.DataType;

/**
 * A workload's name, WORK/KEYS/SPREAD/KEY/ROW/BATCH, read as in workload.rs. State lies in RocksDB
 * with so many megabytes of memory, or on the heap if that is 0.
 */
record Workload(
    String work, boolean miniBatch, int megabytes, boolean stringKey, int numbers, int strings) {
  private static final Pattern WORK = Pattern.compile("(.+?)(-mini)?(?:-(\\d+)mb)?");
  private static final Set<String> AGGREGATES = Set.of("aggregate", "append", "minmax", "over");
  private static final Set<String> WINDOWS = Set.of("tumble", "hop", "cumulate", "session");
  private static final Set<String> TWO_SIDED = Set.of("join", "intervaljoin", "windowjoin");
  private static final Set<String> CARRY_WINDOWS = Set.of("windowjoin", "windowtop3");
  private static final Set<String> OTHER_TIMED =
      Set.of("temporal", "deduplicate", "intervaljoin", "over");

  static Workload parse(String name) {
    String[] parts = name.split("/");
    Matcher words = WORK.matcher(parts[0]);
    if (!words.matches()) {
      throw new IllegalArgumentException(name + " names no work");
    }
    String work = words.group(1);
    int megabytes = words.group(3) == null ? 0 : Integer.parseInt(words.group(3));
    boolean sums = AGGREGATES.contains(work) || WINDOWS.contains(work);
    int numbers =
        switch (parts[4]) {
          case "narrow" -> 1;
          case "pair" -> 2;
          default -> sums ? 8 : 7;
        };
    int strings = parts[4].equals("wide") && !sums ? 3 : 0;
    return new Workload(
        work, words.group(2) != null, megabytes, parts[3].equals("string"), numbers, strings);
  }

  /** The same for all workloads that have one plan. */
  String planName() {
    return "%s-%b-%b-%d-%d".formatted(work, miniBatch, stringKey, numbers, strings);
  }

  boolean windows() {
    return WINDOWS.contains(work);
  }

  /** Whether the operator gets the start and the end of each row's window in place of its time. */
  boolean carriesWindow() {
    return CARRY_WINDOWS.contains(work);
  }

  /** Whether the source's rows end with their event time. */
  boolean timed() {
    return windows() || carriesWindow() || OTHER_TIMED.contains(work);
  }

  /** Whether the input is messages for a deserializer. */
  boolean decodes() {
    return work.startsWith("debezium");
  }

  /** Whether the order of the output's rows is defined. */
  boolean ordered() {
    return !miniBatch && !joins() && !windows() && !carriesWindow() && !work.equals("over");
  }

  /** The rows that each key starts with. */
  int loadedRowsPerKey() {
    return TWO_SIDED.contains(work) ? 2 : 1;
  }

  int inputArity() {
    return decodes() ? 1 : width();
  }

  private boolean joins() {
    return TWO_SIDED.contains(work) || work.equals("temporal");
  }

  private int width() {
    return 1 + numbers + strings + (carriesWindow() ? 2 : timed() ? 1 : 0);
  }

  boolean isStringOutput(int field) {
    int column = joins() ? field % width() : field;
    if (column == 0) {
      return stringKey;
    }
    return column > numbers && column <= numbers + strings;
  }

  /** A window's start and end follow the key, the count and the sums. */
  boolean isWindowBound(int field) {
    return windows() && field > 1 + numbers;
  }

  List<DataTypes.Field> fields(String prefix) {
    List<DataTypes.Field> fields = new ArrayList<>();
    DataType key = stringKey ? DataTypes.STRING() : DataTypes.BIGINT();
    fields.add(DataTypes.FIELD(prefix + "k", key.notNull()));
    for (int i = 0; i < numbers; i++) {
      fields.add(DataTypes.FIELD(prefix + "v" + i, DataTypes.BIGINT()));
    }
    for (int i = 0; i < strings; i++) {
      fields.add(DataTypes.FIELD(prefix + "s" + i, DataTypes.STRING()));
    }
    if (timed()) {
      fields.add(DataTypes.FIELD(prefix + "t", DataTypes.TIMESTAMP(3)));
    }
    return fields;
  }
}
