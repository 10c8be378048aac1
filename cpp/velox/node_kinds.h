/// Questions about the nodes of a plan, whichever class a node has.
#pragma once

#include <rowkind/velox/task_nodes.h>

#include <optional>

#include "expression_columns.h"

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
