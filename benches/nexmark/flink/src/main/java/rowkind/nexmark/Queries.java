package rowkind.nexmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.EnumSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.functions.ScalarFunction;

/** The queries of queries.sql, and what they need around them. */
public final class Queries {
  private static final String VIEW = "banded_bids";

  private Queries() {}

  /** The function of q14, on Flink's internal strings so that nothing is converted. */
  public static final class CountLetter extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public long eval(
        @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData text,
        @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData letter) {
      byte wanted = ((BinaryStringData) letter).byteAt(0);
      long count = 0;
      for (byte each : text.toBytes()) {
        count += each == wanted ? 1 : 0;
      }
      return count;
    }
  }

  /** A query's result, in an environment that has Nexmark's tables. */
  static org.apache.flink.table.api.Table select(String query, TableEnvironment tables) {
    String sql = sql(query);
    if (sql.contains(VIEW)) {
      tables.createTemporaryView(VIEW, tables.sqlQuery(sql(VIEW)));
    }
    tables.createTemporaryFunction("count_letter", CountLetter.class);
    return tables.sqlQuery(sql);
  }

  /** The tables whose events a query reads. */
  static Set<Table> streamsOf(String query) {
    String sql = sql(query);
    Set<Table> streams = EnumSet.of(Table.PERSONS, Table.AUCTIONS, Table.BIDS);
    streams.removeIf(table -> !sql.contains(table.sqlName()));
    return streams;
  }

  private static String sql(String name) {
    try (InputStream file = Queries.class.getResourceAsStream("queries.sql")) {
      String text = new String(file.readAllBytes(), UTF_8);
      Matcher statement = Pattern.compile("-- " + name + ":.*\n([^;]*);").matcher(text);
      if (!statement.find()) {
        throw new IllegalArgumentException("there is no query " + name);
      }
      return statement.group(1);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
