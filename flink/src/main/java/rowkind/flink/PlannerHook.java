package rowkind.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.apache.flink.FlinkVersion;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.table.api.ExplainDetail;
import org.apache.flink.table.api.ExplainFormat;
import org.apache.flink.table.api.PlanReference;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.delegation.InternalPlan;
import org.apache.flink.table.delegation.Parser;
import org.apache.flink.table.delegation.Planner;
import org.apache.flink.table.operations.CollectModifyOperation;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;

/**
 * Stands in front of Flink's planner. With {@code rowkind.enabled}, it lets the planner make its
 * plan as ever, and then puts native stages in the place of the nodes that they can run.
 */
public final class PlannerHook implements Planner {
  static final ConfigOption<Boolean> ENABLED =
      ConfigOptions.key("rowkind.enabled").booleanType().defaultValue(false);
  static final ConfigOption<Boolean> FALLBACK =
      ConfigOptions.key("rowkind.fallback").booleanType().defaultValue(true);

  private static final String HEADING = "\n== rowkind ==\n";
  private static final String BATCH = "A job in batch mode runs on Flink.";

  private final Planner planner;
  private final TableConfig config;

  public PlannerHook(Planner planner, TableConfig config) {
    this.planner = planner;
    this.config = config;
  }

  @Override
  public List<Transformation<?>> translate(List<ModifyOperation> operations) {
    if (operations.isEmpty() || !takesJob()) {
      return planner.translate(operations);
    }
    return translate(internals().plan(operations));
  }

  @Override
  public List<Transformation<?>> translatePlan(InternalPlan plan) {
    return takesJob() ? translate(internals().plan(plan)) : planner.translatePlan(plan);
  }

  @Override
  public String explain(List<Operation> operations, ExplainFormat format, ExplainDetail... details) {
    String stock = planner.explain(operations, format, details);
    return explain(stock, () -> internals().plan(asStatements(operations)));
  }

  @Override
  public String explainPlan(InternalPlan plan, ExplainDetail... details) {
    return explain(planner.explainPlan(plan, details), () -> internals().plan(plan));
  }

  @Override
  public Parser getParser() {
    return planner.getParser();
  }

  @Override
  public InternalPlan loadPlan(PlanReference reference) throws IOException {
    return planner.loadPlan(reference);
  }

  @Override
  public InternalPlan compilePlan(List<ModifyOperation> operations) {
    return planner.compilePlan(operations);
  }

  private boolean isBatch() {
    return config.get(ExecutionOptions.RUNTIME_MODE) == RuntimeExecutionMode.BATCH;
  }

  private boolean takesJob() {
    if (config.get(ENABLED) && isBatch() && !config.get(FALLBACK)) {
      throw new TableException(BATCH + " That needs '" + FALLBACK.key() + "' to be true.");
    }
    return config.get(ENABLED) && !isBatch();
  }

  private PlannerInternals internals() {
    String running = FlinkVersion.current().toString();
    if (!running.equals(Series.NAME)) {
      throw new TableException(
          "This jar of rowkind is for Flink " + Series.NAME + ", but this is Flink " + running);
    }
    return new PlannerInternals(planner);
  }

  private List<Transformation<?>> translate(FlinkPlan plan) {
    Placement placement = new Placement(plan, config);
    List<Transformation<?>> translated = new StageGraph(plan, placement, config).translate();
    placement.approve(translated, config.get(FALLBACK));
    return translated;
  }

  private String explain(String stock, Supplier<FlinkPlan> plan) {
    if (!config.get(ENABLED)) {
      return stock;
    }
    return stock + HEADING + (isBatch() ? BATCH : new Placement(plan.get(), config));
  }

  private static List<ModifyOperation> asStatements(List<Operation> operations) {
    List<ModifyOperation> statements = new ArrayList<>();
    for (Operation operation : operations) {
      statements.add(
          operation instanceof QueryOperation
              ? new CollectModifyOperation((QueryOperation) operation)
              : (ModifyOperation) operation);
    }
    return statements;
  }
}
