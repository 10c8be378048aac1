package rowkind.flink;

import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.RuntimeConverter;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsSourceWatermark;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.DataType;

/** A recorded table that is scanned or looked up. {@code splitBy} is a column, or -1 for none. */
record RecordedSource(int recording, String table, DataType type, ChangelogMode mode, int splitBy)
    implements ScanTableSource, LookupTableSource, SupportsSourceWatermark {

  @Override
  public ChangelogMode getChangelogMode() {
    return mode;
  }

  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    Player player =
        new Player(recording, table, splitBy, context.createDataStructureConverter(type));
    TypeInformation<RowData> rows = context.createTypeInformation(type);
    // As Kafka's connector does, it gives its operator a uid of its own.
    return new DataStreamScanProvider() {
      @Override
      public DataStream<RowData> produceDataStream(
          ProviderContext names, StreamExecutionEnvironment streams) {
        DataStreamSource<RowData> source =
            streams.fromSource(player, WatermarkStrategy.noWatermarks(), table, rows);
        names.generateUid("recorded").ifPresent(source::uid);
        return source;
      }

      @Override
      public boolean isBounded() {
        return false;
      }
    };
  }

  @Override
  public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
    int[] keys = Arrays.stream(context.getKeys()).mapToInt(path -> path[0]).toArray();
    return LookupFunctionProvider.of(
        new Lookup(recording, table, type, keys, context.createDataStructureConverter(type)));
  }

  @Override
  public void applySourceWatermark() {}

  @Override
  public DynamicTableSource copy() {
    return this;
  }

  @Override
  public String asSummaryString() {
    return "recorded";
  }

  /** Finds rows by a scan, since the tables are small. */
  public static final class Lookup extends LookupFunction {
    private static final long serialVersionUID = 1L;

    private final int recording;
    private final String table;
    private final DataType type;
    private final int[] keys;
    private final DataStructureConverter converter;
    private transient List<GenericRowData> rows;

    Lookup(
        int recording, String table, DataType type, int[] keys, DataStructureConverter converter) {
      this.recording = recording;
      this.table = table;
      this.type = type;
      this.keys = keys;
      this.converter = converter;
    }

    @Override
    public void open(FunctionContext context) {
      converter.open(RuntimeConverter.Context.create(getClass().getClassLoader()));
      rows =
          Recording.of(recording).sources.get(table).stream()
              .filter(Recording.Emit.class::isInstance)
              .map(event -> (GenericRowData) converter.toInternal(((Recording.Emit) event).row()))
              .toList();
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return rows.stream()
          .filter(row -> IntStream.range(0, keys.length).allMatch(i -> matches(row, key, i)))
          .map(RowData.class::cast)
          .toList();
    }

    private boolean matches(GenericRowData row, RowData key, int place) {
      DataType keyType = type.getChildren().get(keys[place]);
      Object wanted =
          RowData.createFieldGetter(keyType.getLogicalType(), place).getFieldOrNull(key);
      return wanted != null && wanted.equals(row.getField(keys[place]));
    }
  }
}
