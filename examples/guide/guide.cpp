// The code of docs/velox.md, with a check of what each part gives.
#include <rowkind/key_groups.h>
#include <rowkind/velox/key_groups.h>
#include <rowkind/velox/plan_nodes.h>
#include <rowkind/velox/stateful.h>
#include <velox/exec/Task.h>
#include <velox/functions/prestosql/registration/RegistrationFunctions.h>
#include <velox/parse/Expressions.h>
#include <velox/parse/ExpressionsParser.h>
#include <velox/parse/TypeResolver.h>
#include <velox/vector/FlatVector.h>

#include <iostream>
#include <sstream>

#include "fork.h"

using namespace facebook::velox;
using namespace facebook::velox::stateful;

namespace {

/// A batch of BIGINT columns. Each row starts with its kind, from 0 to 3.
fv::RowVectorPtr changes(
    std::vector<std::string> names,
    const std::vector<std::vector<int64_t>>& rows,
    fv::memory::MemoryPool* pool) {
  const auto width = names.size();
  auto batch = fv::BaseVector::create<fv::RowVector>(
      withRowKind(
          fv::ROW(
              std::move(names), std::vector<fv::TypePtr>(width, fv::BIGINT()))),
      rows.size(),
      pool);
  for (fv::vector_size_t row = 0; row < batch->size(); ++row) {
    batch->childAt(width)->asFlatVector<int8_t>()->set(row, rows[row][0]);
    for (size_t i = 0; i < width; ++i) {
      batch->childAt(i)->asFlatVector<int64_t>()->set(row, rows[row][i + 1]);
    }
  }
  return batch;
}

core::PlanNodePtr values(const std::string& id, const fv::RowVectorPtr& batch) {
  return std::make_shared<core::ValuesNode>(id, std::vector{batch});
}

core::TypedExprPtr sql(
    const std::string& text,
    const fv::RowTypePtr& type,
    fv::memory::MemoryPool* pool) {
  return core::Expressions::inferTypes(
      fv::parse::parseExpr(text, {}), type, pool);
}

rowkind::GroupAggregateSpec totalByCustomer() {
  rowkind::GroupAggregateSpec spec;
  spec.keyColumns = {"customer"};
  spec.aggregates = {{rowkind::AggregateFunction::kSum, "amount", "total"}};
  return spec;
}

std::string run(const core::PlanNodePtr& plan) {
  std::ostringstream out;
  const auto task = exec::Task::create(
      "guide",
      core::PlanFragment(plan),
      0,
      core::QueryCtx::create(),
      exec::Task::ExecutionMode::kSerial);
  PrintSink print("print", out);
  while (auto merged = task->next()) {
    print.addInput(StreamRecord::create(plan->id(), std::move(merged)));
  }
  return out.str();
}

core::PlanNodePtr totals(const core::PlanNodePtr& source) {
  registerChangelogOperators();
  return std::make_shared<ChangelogOperatorNode>(
      "sum", totalByCustomer(), source);
}

core::PlanNodePtr keepKinds(
    const std::shared_ptr<const core::FilterNode>& filter,
    const std::shared_ptr<const core::ProjectNode>& project,
    const core::PlanNodePtr& source) {
  auto options = FilterProjectOptions::of(filter, project);
  options.mendUpdates = true;
  return std::make_shared<ChangelogFilterProjectNode>("calc", options, source);
}

core::PlanNodePtr keyByFirstColumn(const core::PlanNodePtr& source) {
  return std::make_shared<core::LocalPartitionNode>(
      "keyBy",
      core::LocalPartitionNode::Type::kRepartition,
      /*scaleWriter=*/false,
      std::make_shared<KeyGroupPartitionFunctionSpec>(
          source->outputType(), std::vector<fv::column_index_t>{0}),
      std::vector{source});
}

core::PlanNodePtr joinCurrentPrices(
    const core::PlanNodePtr& orders,
    const core::PlanNodePtr& prices,
    const core::TypedExprPtr& condition) {
  rowkind::JoinSpec spec;
  spec.joinType = rowkind::JoinType::kLeft;
  spec.leftKeyColumns = {"item"};
  spec.rightKeyColumns = {"id"};
  return std::make_shared<ChangelogOperatorNode>(
      "join", spec, orders, prices, condition);
}

core::PlanNodePtr joinPrices(
    const core::PlanNodePtr& orders,
    const core::PlanNodePtr& prices,
    const core::TypedExprPtr& condition) {
  rowkind::TemporalJoinSpec spec;
  spec.leftKeyColumns = {"item"};
  spec.rightKeyColumns = {"id"};
  spec.leftTime = "ordered_at";
  spec.rightTime = "valid_from";

  NodeInput left{orders};
  left.maxDelayMillis = 5'000;
  NodeInput right{prices};
  right.maxDelayMillis = 0;
  ChangelogOperatorSettings settings;
  settings.joinCondition = condition;
  settings.timestampPrecision = TimestampPrecisions(3);
  return std::make_shared<ChangelogOperatorNode>(
      "join", toJson(spec), std::vector{left, right}, settings);
}

/// An operator of the user's own, which keeps every other row.
class EveryOtherRow : public StatefulOperator {
 public:
  using StatefulOperator::StatefulOperator;

 protected:
  void processRecord(const StreamRecordPtr& input, size_t /*side*/) override {
    const fv::vector_size_t size = (input->size() + 1) / 2;
    auto indices = fv::allocateIndices(size, input->record()->pool());
    for (fv::vector_size_t i = 0; i < size; ++i) {
      indices->asMutable<fv::vector_size_t>()[i] = 2 * i;
    }
    // Wrapping input->record() in these indices would drop the kinds.
    emit(input->select(nodeId(), input->key(), indices, size));
  }
};

std::string chainWithRestart(
    const fv::RowVectorPtr& first,
    const fv::RowVectorPtr& second,
    fv::memory::MemoryPool* pool) {
  std::ostringstream out;
  const auto type = fv::asRowType(first->type());

  ChangelogOperatorSettings settings;
  const auto owned = rowkind::keyGroupRange(/*subtask=*/0, /*parallelism=*/1);
  settings.keyGroups = owned;
  ChangelogOperator sum("sum", totalByCustomer(), {type}, pool, settings);
  sum.then<PrintSink>("print", out);
  sum.addInput(StreamRecord::create("source", first));
  sum.addInput(std::make_shared<Watermark>("source", 1'000));
  auto checkpoint = sum.checkpoint(1);

  ChangelogOperator restarted("sum", totalByCustomer(), {type}, pool, settings);
  while (const auto chunk = checkpoint.next()) {
    restarted.restore(owned, chunk->bytes);
  }
  VELOX_CHECK(restarted.restoredCheckpoint() == 1, "A delta is missing");
  restarted.finishRestore();
  restarted.then<PrintSink>("print", out);
  restarted.addInput(StreamRecord::create("source", second));
  restarted.finish();
  return out.str();
}

std::string forkWithRestart(
    const fv::RowVectorPtr& first,
    const fv::RowVectorPtr& second) {
  std::ostringstream out;
  PrintSink print("print", out);
  const auto emit = [&](const StreamElementPtr& element) {
    if (const auto mark = std::dynamic_pointer_cast<Watermark>(element)) {
      out << "watermark " << mark->timestamp() << '\n';
    }
    out << (element->isWatermarkStatus() ? "idle\n" : "");
    print.addInput(element);
  };
  const auto plan = totals(
      std::make_shared<StreamInputNode>(
          "in",
          fv::asRowType(first->type()),
          StreamInputNode::Changelog::kRetract));

  ForkBridge bridge{"totals", StreamTask(plan), emit};
  bridge.setTime(0);
  bridge.feed("in", *StreamRecord::create("source", first));
  bridge.feedWatermark("in", 5);
  bridge.feedStatus("in", /*idle=*/true);
  const std::vector<std::string> checkpoint{
      R"({"connector":"kafka"})", bridge.snapshotState(1)};

  ForkBridge restarted{"totals", StreamTask(plan), emit};
  restarted.setTime(10);
  restarted.restoreState(checkpoint);
  struct MergedRecord : StreamRecord {
    explicit MergedRecord(const fv::RowVectorPtr& merged)
        : StreamRecord(*create("source", merged)) {}

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
    fv::RowVectorPtr record() const {
      return toMergedRowVector();
    }
  };
  restarted.feedMerged("in", MergedRecord(second));
  restarted.finish("in");
  VELOX_CHECK(restarted.task.isFinished());
  return out.str();
}

void expect(const std::string& actual, const std::string& expected) {
  std::cout << actual << '\n';
  VELOX_CHECK_EQ(actual, expected);
}

void runGuide(fv::memory::MemoryPool* pool) {
  const auto orders = changes(
      {"customer", "amount"},
      {{0, 7, 30}, {0, 7, 50}, {1, 7, 50}, {2, 7, 5}},
      pool);
  const auto source = values("orders", orders);
  const std::string sums =
      "+I[7, 30]\n-U[7, 30]\n+U[7, 80]\n-U[7, 80]\n+U[7, 30]\n-U[7, 30]\n+U[7, "
      "35]\n";
  expect(run(totals(source)), sums);
  expect(run(totals(keyByFirstColumn(source))), sums);

  const auto& type = source->outputType();
  const auto filter = std::make_shared<core::FilterNode>(
      "filter", sql("amount > 10", type, pool), source);
  const auto project = std::make_shared<core::ProjectNode>(
      "project",
      std::vector<std::string>{"cents"},
      std::vector{sql("amount * 100", type, pool)},
      filter);
  expect(run(project), "+I[3000]\n+I[5000]\n+I[5000]\n");
  expect(
      run(keepKinds(filter, project, source)),
      "+I[3000]\n+I[5000]\n-D[5000]\n");

  const auto prices = values(
      "prices",
      changes(
          {"id", "price", "valid_from"},
          {{0, 1, 10, 0}, {2, 1, 12, 50}},
          pool));
  const auto sales = values(
      "sales", changes({"item", "ordered_at"}, {{0, 1, 40}, {0, 1, 60}}, pool));
  expect(
      run(joinPrices(
          sales, prices, sql("price > 10", prices->outputType(), pool))),
      "+I[1, 60, 1, 12, 50]\n");
  expect(
      run(joinCurrentPrices(
          sales, prices, sql("price > 99", prices->outputType(), pool))),
      "+I[1, 40, null, null, null]\n+I[1, 60, null, null, null]\n");

  const auto inserted = changes({"customer", "amount"}, {{0, 7, 30}}, pool);
  const auto deleted = changes({"customer", "amount"}, {{3, 7, 30}}, pool);
  expect(chainWithRestart(inserted, deleted, pool), "+I[7, 30]\n-D[7, 30]\n");

  std::ostringstream out;
  EveryOtherRow sample("sample");
  sample.then<PrintSink>("print", out);
  sample.addInput(StreamRecord::create("source", orders));
  expect(out.str(), "+I[7, 30]\n-U[7, 50]\n");

  expect(
      forkWithRestart(inserted, deleted),
      "+I[7, 30]\nwatermark 5\nidle\n-D[7, 30]\nwatermark " +
          std::to_string(INT64_MAX) + "\n");
}

} // namespace

int main() {
  try {
    fv::memory::MemoryManager::initialize({});
    fv::functions::prestosql::registerAllScalarFunctions();
    fv::parse::registerTypeResolver();
    runGuide(fv::memory::memoryManager()->addLeafPool().get());
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
