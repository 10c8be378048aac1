package rowkind.flink;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonSerializer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectWriter;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.SerializerProvider;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.module.SimpleModule;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.util.ExceptionUtils;

/**
 * Writes a plan as COMPILE PLAN does, but node by node, so that one which Flink cannot write only
 * keeps itself on Flink.
 */
final class PlanJson {
  final ObjectNode json = Json.object();

  /** Why Flink could not write a node, by its id. */
  final Map<Integer, String> failures = new HashMap<>();

  private final ObjectWriter writer;

  PlanJson(FlinkPlan plan, Names names) {
    ObjectWriter stock = plan.internals.jsonWriter();
    SimpleModule tables = new SimpleModule("rowkind");
    tables.addSerializer(ContextResolvedTable.class, new TableWriter(names));
    ObjectMapper mapper = ((ObjectMapper) stock.getFactory().getCodec()).copy();
    writer = mapper.registerModule(tables).writer(stock.getAttributes());

    json.put("flinkVersion", Series.NAME);
    ArrayNode nodes = json.putArray("nodes");
    ArrayNode edges = json.putArray("edges");
    for (FlinkPlan.Node node : plan.nodes()) {
      nodes.add(write(node));
      for (FlinkPlan.Node input : node.inputs) {
        ObjectNode edge = edges.addObject().put("source", input.id).put("target", node.id);
        edge.put("shuffleMode", "PIPELINED").putObject("shuffle").put("type", "FORWARD");
      }
    }
  }

  private ObjectNode write(FlinkPlan.Node node) {
    try {
      return Json.read(writer.writeValueAsBytes(node.execNode));
    } catch (IOException | RuntimeException e) {
      Throwable cause = ExceptionUtils.findThrowable(e, it -> it.getCause() == null).orElse(e);
      failures.put(node.id, "Flink cannot describe it: " + cause.getMessage());
    }
    ObjectNode stub;
    try {
      stub = Json.read(writer.writeValueAsBytes(Map.of("outputType", node.outputType())));
    } catch (IOException | RuntimeException e) {
      stub = Json.object();
    }
    // A calc keeps its rows' kinds, so the nodes behind it may still run natively.
    String type = node.kind().equals("StreamExecCalc") ? "calc" : "unwritable";
    return stub.put("id", node.id).put("type", "stream-exec-" + type + "_1");
  }

  /** Flink leaves out the schema of a temporary table. We leave out all options, as secret. */
  private static final class TableWriter extends JsonSerializer<ContextResolvedTable> {
    private final Names names;

    TableWriter(Names names) {
      this.names = names;
    }

    @Override
    public void serialize(ContextResolvedTable table, JsonGenerator out, SerializerProvider others)
        throws IOException {
      ResolvedSchema schema = table.getResolvedSchema();
      out.writeStartObject();
      out.writeStringField("identifier", names.of(table));
      out.writeObjectFieldStart("resolvedTable");
      out.writeObjectFieldStart("schema");
      out.writeArrayFieldStart("columns");
      for (Column column : schema.getColumns()) {
        writeColumn(column, out, others);
      }
      out.writeEndArray();
      if (schema.getPrimaryKey().isPresent()) {
        others.defaultSerializeField("primaryKey", schema.getPrimaryKey().get(), out);
      }
      out.writeEndObject();
      out.writeEndObject();
      out.writeEndObject();
    }

    private static void writeColumn(Column column, JsonGenerator out, SerializerProvider others)
        throws IOException {
      if (column instanceof Column.MetadataColumn) {
        others.defaultSerializeValue(column, out);
        return;
      }
      // A computed column's expression need not be one that Flink can write.
      out.writeStartObject();
      out.writeStringField("name", column.getName());
      if (!column.isPhysical()) {
        out.writeStringField("kind", "COMPUTED");
      }
      others.defaultSerializeField("dataType", column.getDataType().getLogicalType(), out);
      out.writeEndObject();
    }
  }
}
