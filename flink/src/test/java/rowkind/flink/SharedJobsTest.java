package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import rowkind.flink.Session.Mode;

/**
 * The jobs of ../shared/flink/sql give, through the plug-in, the tables that were recorded on stock
 * Flink. {@code -Djobs=REGEX} chooses among them.
 */
@ExtendWith(Cluster.class)
@Tag("each-version")
class SharedJobsTest {
  private static final Path JOBS = Path.of(System.getProperty("shared.directory"), "flink", "sql");
  private static final Pattern CHOSEN = Pattern.compile(System.getProperty("jobs", ""));
  private static final String NOT_NATIVE = "pattern_price_dips";

  /** Flink 2.3 has other results for these than were recorded, so it is asked itself. */
  private static final Set<String> CHANGED_IN_FLINK_2 =
      Set.of("expr_json", "expr_cast_between_times", "expr_cast_text_to_times", "expr_time_zones");

  /** In Flink 2.3, the last bits of a variance depend on the order of arrival. */
  private static final Map<String, Long> ULPS_IN_FLINK_2 =
      Map.of("deviation", 1_000L, "variance_of", 1_000L);

  static List<String> jobs() throws IOException {
    if (!Files.isDirectory(JOBS)) {
      return List.of("every job");
    }
    try (Stream<Path> folders = Files.list(JOBS)) {
      return folders
          .filter(Files::isDirectory)
          .map(folder -> folder.getFileName().toString())
          .filter(name -> !name.equals(NOT_NATIVE))
          .sorted()
          .toList();
    }
  }

  @BeforeEach
  void needsTheRecordings() {
    assumeTrue(Files.isDirectory(JOBS), JOBS + " is absent");
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("jobs")
  void runsNatively(String name) throws Exception {
    new Case(name).check(Mode.STRICT);
  }

  @ParameterizedTest(name = "{0}")
  @ValueSource(
      strings = {
        NOT_NATIVE,
        "cdc_revenue_by_region",
        "minibatch_two_phase_retract",
        "statements_shared_join",
        "temporal_lookup_countries",
        "upsert_materialized_cast_key",
        "window_cascade"
      })
  void runsWithFallback(String name) throws Exception {
    new Case(name).check(Mode.FALLBACK);
  }

  @Test
  void withoutFallbackAPatternIsAnErrorWithItsReason() throws Exception {
    Case job = new Case(NOT_NATIVE);
    try (Session session = new Session(Mode.STRICT, job.sources, job.options)) {
      Session.assertFails(() -> session.start(job.sql), "TableException", "MATCH_RECOGNIZE");
    }
  }

  @ParameterizedTest(name = "{0} {1}")
  @CsvSource({
    "expr_cast_strict, 0, 2147483648",
    "expr_cast_strict, 3, maybe",
    "expr_decimal_arithmetic, 0, zero",
    "expr_integer_division, 1, zero",
    "expr_rounding, 0, NaN"
  })
  void aRowThatFailsFlinksJobFailsOurs(String name, int row, String cause) throws Exception {
    Case job = new Case(name);
    Row failing = Arrows.read(job.folder.resolve("failing.arrows")).get(row);
    assertEquals(1, job.sources.size());
    job.sources.values().forEach(events -> events.add(new Recording.Emit(failing)));
    try (Session session = new Session(Mode.STRICT, job.sources, job.options)) {
      Session.assertFails(session.start(job.sql)::finish, cause);
    }
  }

  /** One folder of the recordings. */
  private static final class Case {
    final String name;
    final Path folder;
    final String sql;
    final JsonNode settings;
    final Map<String, String> options = new HashMap<>();
    final Map<String, List<Recording.Event>> sources = new HashMap<>();

    Case(String name) throws IOException {
      assumeTrue(CHOSEN.matcher(name).find(), "not chosen");
      this.name = name;
      folder = JOBS.resolve(name);
      sql = Files.readString(folder.resolve("job.sql"));
      settings = json("case.json");
      JsonNode given = settings.get("options");
      given.fieldNames().forEachRemaining(key -> options.put(key, given.get(key).asText()));
      options.put("parallelism.default", settings.get("parallelism").asText());

      Map<String, Iterator<Row>> rows = new HashMap<>();
      for (String source : names(settings.get("sources"))) {
        rows.put(source, Arrows.read(folder.resolve("source." + source + ".arrows")).iterator());
        sources.put(source, new ArrayList<>());
      }
      for (JsonNode event : json("events.json")) {
        String side = event.get("side").asText();
        if (event.has("watermark")) {
          sources.get(side).add(new Recording.Watermark(event.get("watermark").asLong()));
        }
        for (int i = 0; i < event.path("rows").asInt(); i++) {
          sources.get(side).add(new Recording.Emit(rows.get(side).next()));
        }
      }
    }

    void check(Mode mode) throws Exception {
      try (Session session = new Session(mode, sources, options)) {
        session.start(sql).finish().assertNative();
        Map<String, List<List<String>>> ours = session.results();
        Map<String, List<List<String>>> flinks = flinksTables();
        assertEquals(flinks.keySet(), ours.keySet());
        for (String sink : ours.keySet()) {
          DataType type = session.tables.from(sink).getResolvedSchema().toPhysicalRowDataType();
          List<List<String>> rounded =
              roundedTo(flinks.get(sink), ours.get(sink), sink, DataType.getFieldNames(type));
          Received.assertSameRows(sink, flinks.get(sink), rounded);
        }
      }
    }

    private Map<String, List<List<String>>> flinksTables() throws Exception {
      if (!Cluster.FLINK_1 && CHANGED_IN_FLINK_2.contains(name)) {
        return Session.stockResults(sources, options, stock -> stock.start(sql));
      }
      Map<String, List<List<String>>> tables = new HashMap<>();
      for (String sink : names(settings.get("sinks"))) {
        List<Row> rows = Arrows.read(folder.resolve("sink." + sink + ".arrows"));
        tables.put(sink, Received.sorted(rows.stream().map(Received::cells).toList()));
      }
      return tables;
    }

    /** Our rows, with Flink's value for each double that is as close to it as the case asks. */
    private List<List<String>> roundedTo(
        List<List<String>> flinks, List<List<String>> ours, String sink, List<String> columns) {
      JsonNode given = settings.get("sinks").get(sink).path("ulps");
      Map<String, Long> ulps = new HashMap<>();
      names(given).forEach(column -> ulps.put(column, given.get(column).asLong()));
      if (!Cluster.FLINK_1 && name.equals("cdc_statistics")) {
        ulps.putAll(ULPS_IN_FLINK_2);
      }
      List<List<String>> rounded = ours.stream().<List<String>>map(ArrayList::new).toList();
      for (String column : ulps.keySet()) {
        int place = columns.indexOf(column);
        for (int row = 0; row < Math.min(flinks.size(), ours.size()); row++) {
          String expected = flinks.get(row).get(place);
          if (close(expected, ours.get(row).get(place), ulps.get(column))) {
            rounded.get(row).set(place, expected);
          }
        }
      }
      return rounded;
    }

    private static boolean close(String first, String second, long ulps) {
      if (first.equals("null") || second.equals("null")) {
        return false;
      }
      double value = Double.parseDouble(first);
      return Double.isFinite(value)
          && Math.abs(value - Double.parseDouble(second)) <= ulps * Math.ulp(value);
    }

    private static List<String> names(JsonNode object) {
      List<String> names = new ArrayList<>();
      object.fieldNames().forEachRemaining(names::add);
      return names;
    }

    private JsonNode json(String file) throws IOException {
      return new ObjectMapper().readTree(folder.resolve(file).toFile());
    }
  }
}
