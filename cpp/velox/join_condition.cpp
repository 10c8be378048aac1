#include "join_condition.h"

#include <velox/core/Expressions.h>
#include <velox/core/QueryCtx.h>
#include <velox/expression/Expr.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "expression_columns.h"

namespace rowkind::velox {
namespace {

/// Reads rows that have the condition's columns of all inputs.
ArrowImporter candidateImporter(
    const fv::core::ITypedExpr& condition,
    const std::vector<ArrowExporter>& inputs) {
  std::vector<ArrowSchema*> columns;
  std::vector<fv::TypePtr> types;
  for (const auto& input : inputs) {
    for (const auto& name : conditionColumns(condition, *input.type())) {
      const auto channel = input.type()->getChildIdx(name);
      columns.push_back(input.schema()->children[channel]);
      types.push_back(input.type()->childAt(channel));
    }
  }
  // A schema is only borrowed, so a shallow copy serves.
  ArrowSchema all = *inputs.at(0).schema();
  all.n_children = static_cast<int64_t>(columns.size());
  all.children = columns.data();
  return ArrowImporter(&all, types);
}

class ConditionEvaluator {
 public:
  ConditionEvaluator(
      const ChangelogOperatorSettings& settings,
      const std::vector<ArrowExporter>& inputs,
      fv::memory::MemoryPool* pool)
      : importer_(candidateImporter(*settings.joinCondition, inputs)),
        queryCtx_(
            settings.queryCtx ? settings.queryCtx
                              : fv::core::QueryCtx::create()),
        execCtx_(pool, queryCtx_.get()),
        expressions_({settings.joinCondition}, &execCtx_) {}

  void evaluate(Owned<ArrowArray> candidates, uint64_t* bits) {
    const auto input =
        importer_.fromArrow(std::move(candidates), execCtx_.pool());
    const fv::SelectivityVector rows(input->size());
    fv::exec::EvalCtx context(&execCtx_, &expressions_, input.get());
    std::vector<fv::VectorPtr> results(1);
    expressions_.eval(rows, context, results);

    writeBits(*results[0], rows, bits);
  }

 private:
  /// Null counts as false.
  static void writeBits(
      const fv::BaseVector& answers,
      const fv::SelectivityVector& rows,
      uint64_t* bits) {
    const auto size = rows.size();
    if (answers.isFlatEncoding() && answers.values()) {
      std::memcpy(bits, answers.valuesAsVoid(), fv::bits::nbytes(size));
      if (const auto* nulls = answers.rawNulls()) {
        fv::bits::andBits(bits, nulls, 0, size);
      }
      return;
    }
    const fv::DecodedVector decoded(answers, rows);
    for (fv::vector_size_t row = 0; row < size; ++row) {
      fv::bits::setBit(
          bits, row, !decoded.isNullAt(row) && decoded.valueAt<bool>(row));
    }
  }

  ArrowImporter importer_;
  std::shared_ptr<fv::core::QueryCtx> queryCtx_;
  fv::core::ExecCtx execCtx_;
  fv::exec::ExprSet expressions_;
};

} // namespace

void checkJoinCondition(
    const fv::core::TypedExprPtr& condition,
    const std::vector<ArrowExporter>& inputs) {
  VELOX_USER_CHECK(
      inputs.size() == 2,
      "There is a join condition, but the operator is not a join");
  VELOX_USER_CHECK(
      condition->type()->kind() == fv::TypeKind::BOOLEAN,
      "The join condition {} is not BOOLEAN",
      condition->toString());
  for (const auto& name : columnsReadBy(*condition)) {
    std::ptrdiff_t count = 0;
    for (const auto& input : inputs) {
      const auto& names = input.type()->names();
      count += std::count(names.begin(), names.end(), name);
    }
    VELOX_USER_CHECK(
        count == 1,
        "The join condition reads column {}, of which the inputs have {}",
        name,
        count);
  }
}

ColumnNames conditionColumns(
    const fv::core::ITypedExpr& condition,
    const fv::RowType& input) {
  const auto read = columnsReadBy(condition);
  ColumnNames columns;
  std::copy_if(
      input.names().begin(),
      input.names().end(),
      std::back_inserter(columns),
      [&](const auto& name) { return read.count(name) > 0; });
  return columns;
}

JoinConditionBits makeJoinCondition(
    const ChangelogOperatorSettings& settings,
    const std::vector<ArrowExporter>& inputs,
    fv::memory::MemoryPool* pool) {
  return [evaluator =
              std::make_shared<ConditionEvaluator>(settings, inputs, pool)](
             Owned<ArrowArray> candidates, uint64_t* bits) {
    evaluator->evaluate(std::move(candidates), bits);
  };
}

} // namespace rowkind::velox
