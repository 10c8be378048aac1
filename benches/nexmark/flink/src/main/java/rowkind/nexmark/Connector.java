package rowkind.nexmark;

import java.io.IOException;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsSourceWatermark;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.logical.RowType;

/** Gives SQL the source and the sink of the current {@link Run}, in Flink's internal rows. */
public final class Connector implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  static final String NAME = "nexmark";

  @Override
  public String factoryIdentifier() {
    return NAME;
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    String name = context.getObjectIdentifier().getObjectName();
    Table table = Table.valueOf(name.toUpperCase(Locale.ROOT));
    return table == Table.SIDE ? new SideTable() : new Scan(table);
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    return new Result((RowType) context.getPhysicalRowDataType().getLogicalType());
  }

  private record Scan(Table table)
      implements ScanTableSource, SupportsSourceWatermark, DataStreamScanProvider {
    @Override
    public ChangelogMode getChangelogMode() {
      return ChangelogMode.insertOnly();
    }

    @Override
    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
      return this;
    }

    @Override
    public DataStream<RowData> produceDataStream(
        ProviderContext context, StreamExecutionEnvironment environment) {
      return Run.current.stream(table);
    }

    @Override
    public boolean isBounded() {
      return false;
    }

    @Override
    public void applySourceWatermark() {}

    @Override
    public DynamicTableSource copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return table.sqlName();
    }
  }

  private record SideTable() implements LookupTableSource {
    @Override
    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
      return LookupFunctionProvider.of(new InMemory());
    }

    @Override
    public DynamicTableSource copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return Table.SIDE.sqlName();
    }
  }

  /** Looks up the rows of the side table in a hash map. */
  public static final class InMemory extends LookupFunction {
    private static final long serialVersionUID = 1L;

    private transient Map<Long, List<RowData>> rows;

    @Override
    public void open(FunctionContext context) throws IOException {
      rows = new HashMap<>();
      try (Events events = new Events(Main.events, Set.of(Table.SIDE))) {
        events.next().rows().forEach(row -> rows.put(row.getLong(0), List.of(row)));
      }
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return rows.get(key.getLong(0));
    }
  }

  private record Result(RowType type) implements DynamicTableSink, DataStreamSinkProvider {
    /** Like Nexmark's own sink, it needs no -U for a result that has a key. */
    @Override
    public ChangelogMode getChangelogMode(ChangelogMode offered) {
      return Run.current.takesUpserts() ? ChangelogMode.upsert() : offered;
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
      return this;
    }

    @Override
    public DataStreamSink<?> consumeDataStream(ProviderContext context, DataStream<RowData> rows) {
      return rows.addSink(new Sink(type));
    }

    @Override
    public DynamicTableSink copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "result";
    }
  }
}
