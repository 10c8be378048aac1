package org.apache.flink.table.factories;

import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.catalog.CatalogManager;
import org.apache.flink.table.catalog.FunctionCatalog;
import org.apache.flink.table.delegation.Executor;
import org.apache.flink.table.delegation.Planner;
import org.apache.flink.table.delegation.PlannerFactory;
import org.apache.flink.table.module.ModuleManager;
import rowkind.flink.PlannerHook;

/**
 * Every TableEnvironment gets its planner from Flink's class of this name. Flink has no other way
 * to add to its planner, so this class hides that one, by coming first on the class path.
 */
public final class PlannerFactoryUtil {
  private PlannerFactoryUtil() {}

  public static Planner createPlanner(
      Executor executor,
      TableConfig config,
      ClassLoader userCode,
      ModuleManager modules,
      CatalogManager catalogs,
      FunctionCatalog functions) {
    PlannerFactory.Context context =
        new PlannerFactory.DefaultPlannerContext(
            executor, config, userCode, modules, catalogs, functions);
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    PlannerFactory stock =
        FactoryUtil.discoverFactory(loader, PlannerFactory.class, PlannerFactory.DEFAULT_IDENTIFIER);
    return new PlannerHook(stock.create(context), config);
  }
}
