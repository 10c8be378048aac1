package rowkind.flink;

import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.flink.table.functions.AggregateFunction;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import rowkind.flink.Recording.Emit;
import rowkind.flink.Recording.Event;

/**
 * The tables of a web shop, with the same events in every run. Each source has the pauses 1 and 2,
 * after a third and two thirds of its input. The sample savepoint was taken over these events, so
 * they must not change.
 */
final class Shop {
  static final String TABLES =
      """
      CREATE TABLE clicks (
        click_id BIGINT, user_id BIGINT, page STRING, dwell INT, ts TIMESTAMP(3),
        WATERMARK FOR ts AS SOURCE_WATERMARK()
      ) WITH ('connector' = 'recorded', 'changelog' = 'append', 'split-by' = 'user_id');

      CREATE TABLE users (user_id BIGINT, region STRING)
      WITH ('connector' = 'recorded', 'changelog' = 'append', 'split-by' = 'user_id');

      CREATE TABLE orders (
        order_id BIGINT, user_id BIGINT, amount DECIMAL(12, 2), PRIMARY KEY (order_id) NOT ENFORCED
      ) WITH ('connector' = 'recorded', 'changelog' = 'retract', 'split-by' = 'order_id');

      CREATE FUNCTION squares AS 'rowkind.flink.Shop$Squares';

      """;

  private static final long START = 1_767_225_600_000L;
  private static final int USERS = 30;

  private Shop() {}

  /** Starts one job that writes each query to a sink of its own. */
  static Session.Work queries(String... queries) {
    return session -> {
      session.execute(TABLES);
      return session.start(
          queries.length == 1
              ? session.insert("query_0", queries[0])
              : session.insertAll(List.of(queries)));
    };
  }

  /** {@code size} clicks, and as many changes of orders. */
  static Map<String, List<Event>> events(int size) {
    return Map.of(
        "clicks", paused(clicks(size)), "users", paused(users()), "orders", paused(orders(size)));
  }

  static LocalDateTime time(long millis) {
    return LocalDateTime.ofEpochSecond(
        millis / 1000, (int) (millis % 1000) * 1_000_000, ZoneOffset.UTC);
  }

  /** No two have the same time. They are out of order within each ten, and none is late. */
  private static List<Event> clicks(int size) {
    Random random = new Random(1);
    List<Event> events = new ArrayList<>();
    for (long id = 0; id < size; id++) {
      long millis = START + 100 * (id - id % 10 + id * 7 % 10);
      // Flink and Velox each store short texts and long ones in different ways.
      String page = (id % 3 == 0 ? "/Zoë's workshop/" : "/") + random.nextInt(4);
      Integer dwell = random.nextInt(20) == 0 ? null : random.nextInt(100);
      events.add(new Emit(Row.of(id, (long) random.nextInt(USERS), page, dwell, time(millis))));
      if (id % 10 == 9) {
        events.add(new Recording.Watermark(START + 100 * id));
      }
    }
    return events;
  }

  private static List<Event> users() {
    List<Event> events = new ArrayList<>();
    for (long id = 0; id < USERS; id++) {
      events.add(new Emit(Row.of(id, id == 7 ? null : "region " + id % 4)));
    }
    return events;
  }

  private static List<Event> orders(int size) {
    Random random = new Random(2);
    List<Event> events = new ArrayList<>();
    List<Row> open = new ArrayList<>();
    for (long id = 0; id < size; id++) {
      int choice = open.isEmpty() ? 0 : random.nextInt(5);
      Row old = choice < 2 ? null : open.remove(random.nextInt(open.size()));
      if (old != null) {
        events.add(change(choice == 2 ? RowKind.DELETE : RowKind.UPDATE_BEFORE, old));
      }
      if (choice != 2) {
        BigDecimal amount = BigDecimal.valueOf(random.nextInt(100_000), 2);
        Row row = Row.of(old == null ? id : old.getField(0), (long) random.nextInt(USERS), amount);
        open.add(row);
        events.add(change(old == null ? RowKind.INSERT : RowKind.UPDATE_AFTER, row));
      }
    }
    return events;
  }

  private static Event change(RowKind kind, Row row) {
    Row copy = Row.copy(row);
    copy.setKind(kind);
    return new Emit(copy);
  }

  private static List<Event> paused(List<Event> events) {
    int third = events.size() / 3;
    events.add(2 * third, new Recording.Pause(2));
    events.add(third, new Recording.Pause(1));
    return events;
  }

  /** The sum of squares. An aggregate function in Java keeps its node on Flink. */
  public static final class Squares extends AggregateFunction<Long, long[]> {
    private static final long serialVersionUID = 1L;

    @Override
    public long[] createAccumulator() {
      return new long[1];
    }

    public void accumulate(long[] sum, Long value) {
      sum[0] += value == null ? 0 : value * value;
    }

    public void retract(long[] sum, Long value) {
      sum[0] -= value == null ? 0 : value * value;
    }

    public void merge(long[] sum, Iterable<long[]> others) {
      others.forEach(other -> sum[0] += other[0]);
    }

    @Override
    public Long getValue(long[] sum) {
      return sum[0];
    }
  }
}
