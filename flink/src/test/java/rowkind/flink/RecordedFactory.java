package rowkind.flink;

import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.types.DataType;

/** The connector {@code recorded}, whose tables play and fill a {@link Recording}. */
public final class RecordedFactory implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  private static final ConfigOption<Integer> RECORDING =
      ConfigOptions.key(Recording.OPTION).intType().noDefaultValue();
  private static final ConfigOption<String> CHANGELOG =
      ConfigOptions.key("changelog").stringType().noDefaultValue();
  private static final ConfigOption<String> SPLIT_BY =
      ConfigOptions.key("split-by").stringType().noDefaultValue();

  @Override
  public String factoryIdentifier() {
    return "recorded";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of(CHANGELOG);
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of(SPLIT_BY);
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    DataType type = context.getPhysicalRowDataType();
    return new RecordedSource(
        context.getConfiguration().get(RECORDING),
        context.getObjectIdentifier().getObjectName(),
        type,
        mode(context),
        DataType.getFieldNames(type).indexOf(option(context, SPLIT_BY)));
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    int recording = context.getConfiguration().get(RECORDING);
    String table = context.getObjectIdentifier().getObjectName();
    Received received = Recording.of(recording).sink(table);
    received.changelog = option(context, CHANGELOG);
    received.key = context.getPrimaryKeyIndexes();
    return new RecordedSink(recording, table, context.getPhysicalRowDataType(), mode(context));
  }

  private static String option(Context context, ConfigOption<String> option) {
    return context.getCatalogTable().getOptions().get(option.key());
  }

  private static ChangelogMode mode(Context context) {
    return switch (option(context, CHANGELOG)) {
      case "append" -> ChangelogMode.insertOnly();
      case "retract" -> ChangelogMode.all();
      case "upsert" -> ChangelogMode.upsert();
      default -> throw new IllegalArgumentException("'changelog' is append, retract or upsert");
    };
  }
}
