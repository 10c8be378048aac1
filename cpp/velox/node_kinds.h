/// Questions about the nodes of a plan, whichever class a node has.
#pragma once

#include <rowkind/velox/task_nodes.h>
#include <velox/core/Expressions.h>

#include <optional>
#include <set>
#include <string>

namespace rowkind::velox {

template <typename Node>
const Node* as(const fv::core::PlanNode& node) {
  return dynamic_cast<const Node*>(&node);
}

/// Velox's own union is a LocalPartition with several sources.
inline bool isUnion(const fv::core::PlanNode& node) {
  return as<StreamUnionNode>(node) || as<fv::core::LocalPartitionNode>(node);
}

/// Newer versions of Velox ask the opposite question.
template <typename Values>
auto isParallelizable(const Values& values)
    -> decltype(values.isParallelizable()) {
  return values.isParallelizable();
}

template <typename Values>
auto isParallelizable(const Values& values)
    -> decltype(values.requiresSingleThread()) {
  return !values.requiresSingleThread();
}

/// Velox runs the whole pipeline of an operator without keys on one driver.
inline bool needsOneDriver(const fv::core::PlanNode& node) {
  const auto* op = as<ChangelogOperatorNode>(node);
  if (op == nullptr) {
    return false;
  }
  const auto& keys = op->description().inputs.at(0).partitionKeys;
  return keys && keys->empty();
}

/// The side of a temporal join on which a `-U` would erase a version.
inline bool isVersionedSide(const OperatorDescription::Input& input) {
  return !input.takesUpdateBefore && input.timeColumn;
}

/// The input column that an expression is, if it is nothing more.
inline std::optional<std::string> columnOf(const fv::core::ITypedExpr& expr) {
  const auto* field =
      dynamic_cast<const fv::core::FieldAccessTypedExpr*>(&expr);
  return field && field->isInputColumn() ? std::optional(field->name())
                                         : std::nullopt;
}

/// The input columns that an expression reads. A lambda's parameters are none.
inline std::set<std::string> columnsReadBy(const fv::core::ITypedExpr& expr) {
  std::set<std::string> names;
  if (const auto column = columnOf(expr)) {
    names.insert(*column);
  }
  if (const auto* lambda =
          dynamic_cast<const fv::core::LambdaTypedExpr*>(&expr)) {
    names = columnsReadBy(*lambda->body());
    for (const auto& parameter : lambda->signature()->names()) {
      names.erase(parameter);
    }
  }
  for (const auto& argument : expr.inputs()) {
    names.merge(columnsReadBy(*argument));
  }
  return names;
}

/// What a node that filters or projects does to the data columns. A projection
/// that only passes `$row_kind` on is left out.
inline std::optional<FilterProjectOptions> filterProjectOf(
    const fv::core::PlanNode& node) {
  if (const auto* both = as<ChangelogFilterProjectNode>(node)) {
    return both->options();
  }
  FilterProjectOptions options;
  if (const auto* filter = as<fv::core::FilterNode>(node)) {
    options.filter = filter->filter();
    return options;
  }
  const auto* project = as<fv::core::ProjectNode>(node);
  if (project == nullptr) {
    return std::nullopt;
  }
  auto& projections = options.projections.emplace();
  for (size_t i = 0; i < project->names().size(); ++i) {
    const auto& name = project->names()[i];
    const auto& expression = project->projections()[i];
    if (name != kRowKindColumnName || columnOf(*expression) != name) {
      projections.emplace_back(name, expression);
    }
  }
  return options;
}

} // namespace rowkind::velox
