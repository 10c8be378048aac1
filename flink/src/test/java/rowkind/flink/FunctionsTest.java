package rowkind.flink;

import static org.apache.flink.table.api.Expressions.$;
import static org.apache.flink.table.api.Expressions.call;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import rowkind.flink.Session.Mode;

/** Native operators call scalar functions in Java, with stock Flink's results. */
@ExtendWith(Cluster.class)
class FunctionsTest {
  private static final Map<String, List<Recording.Event>> EVENTS = Shop.events(300);

  private static Session.Work withFunctions(String... queries) {
    return session -> {
      session.tables.getConfig().addJobParameter("greeting", "hello");
      session.tables.createFunction("shown", Shown.class);
      session.tables.createTemporaryFunction("inverse", Inverse.class);
      session.tables.createTemporarySystemFunction("greet", new Greet("!"));
      session.tables.createTemporarySystemFunction("ask", new Greet("?"));
      session.tables.createTemporarySystemFunction("parts", Parts.class);
      return Shop.queries(queries).start(session);
    };
  }

  @Test
  @Tag("each-version")
  void callsGiveFlinksResults() throws Exception {
    Session.assertAsStock(
        Mode.STRICT,
        EVENTS,
        Map.of(),
        withFunctions(
            // Overloads, literals, nulls, and a call within a call.
            """
            SELECT shown(dwell) AS a, shown(page) AS b, shown(ts) AS c, shown(page, 1, dwell, 3) AS d,
              shown(CAST(NULL AS INT)) AS e, shown(shown(dwell + 1) || 'x') AS f
            FROM clicks
            """,
            "SELECT shown(amount) AS a, shown(1.5) AS b FROM orders",
            // Two instances of one class, which read a parameter of the job.
            "SELECT greet(page) AS a, COUNT(DISTINCT ask(page)) AS b FROM clicks GROUP BY greet(page)",
            // No call may get the zero that would fail it.
            """
            SELECT CASE WHEN dwell > 0 THEN inverse(dwell) ELSE -1 END AS a FROM clicks
            WHERE dwell = 0 OR dwell > 0 AND inverse(dwell) < 50
            """,
            "SELECT parts(ARRAY[page, 'a']) AS a, parts(ARRAY[page]).size AS b FROM clicks"));
  }

  /** A join's condition, and a function that has state but no name, may stay on Flink. */
  @Test
  void otherCallsGiveFlinksResultsWithFallback() throws Exception {
    String join =
        """
        SELECT region, COUNT(*) AS n FROM clicks LEFT JOIN users
        ON clicks.user_id = users.user_id AND shown(region, dwell) LIKE '%1%' GROUP BY region
        """;
    Session.assertAsStock(
        Mode.FALLBACK,
        EVENTS,
        Map.of(),
        session -> {
          session.execute(Shop.TABLES);
          session.tables.createFunction("shown", Shown.class);
          Table clicks = session.tables.from("clicks");
          session.tables.createTemporaryView(
              "greetings", clicks.select(call(new Greet("."), $("page")).as("text")));
          session.tables.createTemporaryView(
              "pages", clicks.select(call(Shown.class, $("page")).as("text")));
          String plan = session.tables.explainSql("SELECT DISTINCT * FROM greetings");
          assertEquals(
              session.tables.getConfig().get(PlannerHook.ENABLED),
              plan.contains("native  GroupAggregate"),
              plan);
          return session.start(
              session.insertAll(
                  List.of(
                      join, "SELECT DISTINCT * FROM greetings", "SELECT DISTINCT * FROM pages")));
        });
  }

  @Test
  @Tag("each-version")
  void anExceptionFailsTheJobAsItsCause() throws Exception {
    try (Session session = new Session(Mode.STRICT, EVENTS, Map.of())) {
      session.recording.resume(2);
      Job job =
          withFunctions("SELECT inverse(dwell) AS a FROM clicks WHERE dwell < 9").start(session);
      Session.assertFails(
          job::finish,
          "IllegalArgumentException: zero has no inverse",
          "FunctionsTest$Inverse.eval");
    }
  }

  /** Says which overload was called. */
  public static final class Shown extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public String eval(Integer value) {
      return value == null ? null : "integer " + value;
    }

    public String eval(String first, Integer... more) {
      return "text " + first + Arrays.toString(more);
    }

    public String eval(@DataTypeHint("DECIMAL(12, 2)") BigDecimal value) {
      return "decimal " + value;
    }

    public String eval(@DataTypeHint("TIMESTAMP(3)") LocalDateTime value) {
      return "time " + value;
    }
  }

  public static final class Inverse extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public Integer eval(Integer value) {
      if (value == null) {
        return null;
      } else if (value == 0) {
        throw new IllegalArgumentException("zero has no inverse");
      }
      return 1000 / value;
    }
  }

  public static final class Greet extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    private final String end;
    private transient String greeting;

    Greet(String end) {
      this.end = end;
    }

    @Override
    public void open(FunctionContext context) {
      greeting = context.getJobParameter("greeting", "hi");
      context.getMetricGroup().addGroup("greet" + end).counter("calls");
    }

    public String eval(String name) {
      return greeting + " " + name + end;
    }
  }

  public static final class Parts extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public @DataTypeHint("ROW<size INT, lengths MAP<STRING, INT>>") Row eval(List<String> texts) {
      return Row.of(texts.size(), Map.of(texts.get(0), texts.get(0).length()));
    }
  }
}
