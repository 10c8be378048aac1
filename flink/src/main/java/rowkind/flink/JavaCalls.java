package rowkind.flink;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.functions.FunctionKind;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds a plan's calls of Java scalar functions, and makes each a function of the host. The types
 * and the literals of a call choose its Java method, so each such signature gets a name of its own.
 */
final class JavaCalls {
  private static final Logger LOG = LoggerFactory.getLogger(JavaCalls.class);
  private static final List<String> NAME_FIELDS = List.of("catalogName", "systemName", "class");

  private final PlannerInternals internals;
  private final Map<String, Call> calls = new LinkedHashMap<>();

  /** Renames the calls within the plan. */
  JavaCalls(PlannerInternals internals, JsonNode plan) {
    this.internals = internals;
    visit(plan);
  }

  Iterable<Call> all() {
    return calls.values();
  }

  /** The calls within a part of the translated job. */
  List<Call> within(JsonNode part) {
    Set<String> names = new HashSet<>(part.findValuesAsText("systemName"));
    return calls.values().stream().filter(it -> names.contains(it.name)).collect(Collectors.toList());
  }

  /** For a native task, which calls each by its place in this list. */
  static ArrayNode describe(List<Call> calls) {
    ArrayNode functions = Json.object().arrayNode();
    for (Call call : calls) {
      functions
          .addObject()
          .put("name", call.name)
          .put("deterministic", call.isDeterministic)
          .put("arguments", BinaryRows.marksOf(call.arguments))
          .put("result", BinaryRows.marksOf(call.result));
    }
    return functions;
  }

  private void visit(JsonNode json) {
    json.forEach(this::visit);
    if (json.path("kind").asText().equals("CALL") && NAME_FIELDS.stream().anyMatch(json::has)) {
      try {
        rename((ObjectNode) json);
      } catch (RuntimeException e) {
        // The library does not know the name, and leaves the node on Flink.
        LOG.debug("This call is none of a scalar function that can be run alone: {}", json, e);
      }
    }
  }

  private void rename(ObjectNode call) {
    ObjectNode alone = call.deepCopy();
    ArrayNode inputs = alone.putArray("operands");
    ArrayNode operands = call.arrayNode();
    List<LogicalType> types = new ArrayList<>();
    for (JsonNode operand : call.path("operands")) {
      if (operand.path("kind").asText().equals("LITERAL")) {
        inputs.add(operand);
        continue;
      }
      LogicalType type = typeOf(operand);
      ObjectNode input = inputs.addObject().put("kind", "INPUT_REF");
      input.put("inputIndex", types.size()).set("type", internals.jsonOf(type));
      types.add(type);
      operands.add(operand);
    }
    FunctionDefinition function = internals.functionOf(alone);
    if (function.getKind() != FunctionKind.SCALAR) {
      return;
    }
    String field = NAME_FIELDS.stream().filter(call::has).findFirst().orElseThrow();
    String own = call.get(field).asText().replace("`", "").replaceFirst(".*\\.", "");
    String name = own.toLowerCase(Locale.ROOT) + "_" + Names.digest(alone.toString());
    RowType arguments = RowType.of(types.toArray(new LogicalType[0]));
    calls.putIfAbsent(name, new Call(name, alone, arguments, function.isDeterministic()));
    call.remove(NAME_FIELDS);
    call.put("systemName", name).set("operands", operands);
  }

  private LogicalType typeOf(JsonNode expression) {
    if (expression.has("type")) {
      return internals.typeOf(expression.get("type"));
    }
    // A field of a row that may be null may be null itself.
    LogicalType row = typeOf(expression.get("expr"));
    int field = LogicalTypeChecks.getFieldNames(row).indexOf(expression.get("name").asText());
    LogicalType type = LogicalTypeChecks.getFieldTypes(row).get(field);
    return type.copy(type.isNullable() || row.isNullable());
  }

  /** A function with the types and the literals of its arguments. */
  final class Call {
    final String name;
    final boolean isDeterministic;
    final RowType arguments;
    final RowType result;

    private final JsonNode expression;

    private Call(String name, JsonNode expression, RowType arguments, boolean isDeterministic) {
      this.name = name;
      this.expression = expression;
      this.arguments = arguments;
      this.isDeterministic = isDeterministic;
      result = RowType.of(typeOf(expression));
    }

    JavaFunction generate() {
      return new JavaFunction(
          internals.operatorFor(expression, arguments, result), arguments, result);
    }
  }
}
