package rowkind.nexmark;

import java.util.Locale;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;

/** Nexmark's tables, in their order within a block of events. */
enum Table {
  SIDE("side_key BIGINT, side_value STRING", null, "side_key"),
  PERSONS(
      "person_id BIGINT, name STRING, email STRING, credit_card STRING, city STRING, state STRING,"
          + " joined TIMESTAMP(3), person_extra STRING",
      "joined",
      "person_id"),
  AUCTIONS(
      "id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,"
          + " opened TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT,"
          + " auction_extra STRING",
      "opened",
      "id"),
  BIDS(
      "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,"
          + " placed TIMESTAMP(3), extra STRING",
      "placed",
      null);

  final String columns;
  /** The column of event time, or null. */
  final String time;
  final RowType type;

  private final String key;

  Table(String columns, String time, String key) {
    this.columns = columns;
    this.time = time;
    this.key = key;
    type = rowType(columns);
  }

  /** The table as {@link Connector} gives it. */
  String ddl() {
    String watermark = time == null ? "" : ", WATERMARK FOR " + time + " AS SOURCE_WATERMARK()";
    String primaryKey = key == null ? "" : ", PRIMARY KEY (" + key + ") NOT ENFORCED";
    return "CREATE TABLE %s (%s) WITH ('connector' = '%s')"
        .formatted(sqlName(), columns + watermark + primaryKey, Connector.NAME);
  }

  String sqlName() {
    return name().toLowerCase(Locale.ROOT);
  }

  private static RowType rowType(String columns) {
    return (RowType) LogicalTypeParser.parse("ROW<" + columns + ">", Table.class.getClassLoader());
  }
}
