package rowkind.flink;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectReader;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectWriter;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.StreamOperatorFactory;
import org.apache.flink.streaming.api.transformations.MultipleInputTransformation;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.delegation.InternalPlan;
import org.apache.flink.table.delegation.Planner;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * The steps of Flink's planner, one at a time. Its public way in, a compiled plan, would lose the
 * hints of temporary tables, and has no form for a SELECT or a DataStream.
 */
final class PlannerInternals {
  private static final String EXEC = "org.apache.flink.table.planner.plan.nodes.exec.";

  private final Planner planner;

  PlannerInternals(Planner planner) {
    this.planner = planner;
  }

  /** Optimizes statements as {@link Planner#translate} does. */
  FlinkPlan plan(List<ModifyOperation> statements) {
    return new FlinkPlan(
        this,
        asTranslation(
            () -> {
              List<Object> trees = new ArrayList<>();
              for (ModifyOperation statement : statements) {
                trees.add(Reflect.call(planner, "translateToRel", statement));
              }
              Object sequence =
                  Reflect.call(type("scala.collection.JavaConverters"), "asScalaBuffer", trees);
              Object optimized = Reflect.call(planner, "optimize", sequence);
              return Reflect.call(planner, "translateToExecNodeGraph", optimized, false);
            }));
  }

  FlinkPlan plan(InternalPlan compiled) {
    return new FlinkPlan(this, Reflect.call(compiled, "getExecNodeGraph"));
  }

  List<Transformation<?>> translateGraph(Object graph) {
    return asTranslation(() -> Reflect.call(planner, "translateToPlan", graph));
  }

  /** What a DataStream program has already added to the job. */
  List<Transformation<?>> earlierTransformations() {
    return Reflect.<StreamExecutionEnvironment>call(planner, "getExecEnv").getTransformations();
  }

  <T> Transformation<T> translateNode(Object node) {
    return Reflect.call(node, "translateToPlan", planner);
  }

  ChangelogMode changelogOf(Object sourceSpec) {
    Object context = Reflect.call(planner, "getFlinkContext");
    Object types = Reflect.call(planner, "getTypeFactory");
    ScanTableSource source = Reflect.call(sourceSpec, "getScanTableSource", context, types);
    return source.getChangelogMode();
  }

  /** An edge to a node from one that has this type, and is translated to what is supplied. */
  Object edge(LogicalType rows, Supplier<Transformation<?>> source, Object target) {
    InvocationHandler standIn =
        (self, method, arguments) -> {
          switch (method.getName()) {
            case "translateToPlan":
              return source.get();
            case "getOutputType":
              return rows;
            case "getDescription":
            case "toString":
              return "rowkind";
            default:
              throw new TableException("A native stage cannot answer " + method.getName());
          }
        };
    Class<?> node = type(EXEC + "ExecNode");
    Object edge = Reflect.call(type(EXEC + "ExecEdge"), "builder");
    Reflect.call(
        edge,
        "source",
        Proxy.newProxyInstance(node.getClassLoader(), new Class<?>[] {node}, standIn));
    Reflect.call(edge, "target", target);
    return Reflect.call(edge, "build");
  }

  /** The operator that Flink generates for one expression on rows of the given type. */
  StreamOperatorFactory<RowData> operatorFor(JsonNode expression, RowType input, RowType output) {
    Object calc =
        Reflect.make(
            type(EXEC + "stream.StreamExecCalc"),
            new Configuration(),
            List.of(expressionOf(expression)),
            null,
            Reflect.get(type(EXEC + "InputProperty"), "DEFAULT"),
            output,
            "Function");
    Transformation<RowData> unused =
        new MultipleInputTransformation<>("Arguments", null, InternalTypeInfo.of(input), 1);
    Reflect.call(calc, "setInputEdges", List.of(edge(input, () -> unused, calc)));
    Transformation<RowData> translated = translateNode(calc);
    return ((OneInputTransformation<?, RowData>) translated).getOperatorFactory();
  }

  FunctionDefinition functionOf(JsonNode call) {
    Object operator = Reflect.call(expressionOf(call), "getOperator");
    return Reflect.call(operator, "getDefinition");
  }

  LogicalType typeOf(JsonNode json) {
    return read(json, LogicalType.class);
  }

  JsonNode jsonOf(LogicalType type) {
    try {
      return Json.read(jsonWriter().writeValueAsBytes(Map.of("type", type))).get("type");
    } catch (IOException e) {
      throw new TableException("Flink cannot write the type " + type, e);
    }
  }

  ObjectWriter jsonWriter() {
    return serde("ObjectWriter");
  }

  private Object expressionOf(JsonNode json) {
    return read(json, type("org.apache.calcite.rex.RexNode"));
  }

  private <T> T read(JsonNode json, Class<T> type) {
    try {
      return this.<ObjectReader>serde("ObjectReader").readValue(json, type);
    } catch (IOException e) {
      throw new TableException("Flink cannot read a part of its own plan: " + json, e);
    }
  }

  private <T> T serde(String what) {
    Object context = Reflect.call(planner, "createSerdeContext");
    return Reflect.call(type(EXEC + "serde." + Series.SERDE), Series.CREATE + what, context);
  }

  private <T> T asTranslation(Supplier<T> step) {
    Reflect.call(planner, "beforeTranslation");
    T result = step.get();
    Reflect.call(planner, "afterTranslation");
    return result;
  }

  private Class<?> type(String name) {
    return (Class<?>) Reflect.invoke(() -> planner.getClass().getClassLoader().loadClass(name));
  }
}
