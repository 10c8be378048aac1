#include "task/plan_describer.h"

#include <folly/json.h>
#include <rowkind/plan_check.h>
#include <rowkind/velox/key_groups.h>
#include <velox/functions/FunctionRegistry.h>

#include <array>
#include <vector>

#include "errors.h"
#include "functions/flink_call.h"
#include "node_kinds.h"
#include "serde.h"
#include "task/fan_out.h"

namespace rowkind::velox::task {
namespace {

using folly::dynamic;

void describeCalls(const fv::core::ITypedExpr& expression, dynamic& formula) {
  if (auto spec = flinkSpecOf(expression)) {
    formula["flink_parts"].push_back(std::move(*spec));
  } else if (
      const auto* call =
          dynamic_cast<const fv::core::CallTypedExpr*>(&expression)) {
    dynamic described = dynamic::object("name", call->name());
    described["is_deterministic"] =
        fv::isDeterministic(call->name()).value_or(true);
    described["has_arguments"] = !call->inputs().empty();
    described["gives_time"] =
        call->type()->isDate() || call->type()->isTimestamp();
    formula["velox_calls"].push_back(std::move(described));
  } else if (
      const auto* lambda =
          dynamic_cast<const fv::core::LambdaTypedExpr*>(&expression)) {
    describeCalls(*lambda->body(), formula);
  }
  for (const auto& input : expression.inputs()) {
    describeCalls(*input, formula);
  }
}

dynamic describeFormula(const fv::core::TypedExprPtr& expression) {
  if (!expression) {
    return nullptr;
  }
  dynamic formula = dynamic::object("flink_parts", dynamic::array)(
      "velox_calls", dynamic::array);
  formula["reads"] = dynamic::array_range(columnsReadBy(*expression));
  formula["is_column"] = columnOf(*expression).has_value();
  formula["is_flink"] = flinkSpecOf(*expression).has_value();
  describeCalls(*expression, formula);
  return formula;
}

dynamic describeCalc(const FilterProjectOptions& options) {
  dynamic calc = dynamic::object("filter", describeFormula(options.filter));
  if (options.projections) {
    auto& projections = calc["projections"] = dynamic::array;
    for (const auto& [name, expression] : *options.projections) {
      projections.push_back(dynamic::array(name, describeFormula(expression)));
    }
  }
  return calc;
}

dynamic describeOperator(const ChangelogOperatorNode& node) {
  dynamic described = dynamic::object("spec", node.spec());
  described["description"] = folly::parseJson(node.description().json);
  described["condition"] = describeFormula(node.settings().joinCondition);
  auto& inputs = described["inputs"] = dynamic::array;
  for (size_t i = 0; i < node.sources().size(); ++i) {
    const auto type = withoutRowKind(node.inputTypes()[i]);
    const auto& input = node.input(i);
    inputs.push_back(
        dynamic::object("columns", dynamic::array_range(type->names()))(
            "makes_watermarks", input.watermarkColumn || input.maxDelayMillis));
  }
  return described;
}

dynamic describeLookup(const LookupJoinOptions& options) {
  std::vector expressions{options.condition, options.calc.filter};
  for (const auto& projection :
       options.calc.projections.value_or(FilterProjectOptions::Projections{})) {
    expressions.push_back(projection.second);
  }
  dynamic formulas = dynamic::array;
  for (const auto& expression : expressions) {
    if (expression) {
      formulas.push_back(describeFormula(expression));
    }
  }
  return dynamic::object("formulas", std::move(formulas));
}

dynamic describeExpand(const fv::core::ExpandNode& node) {
  dynamic columns = dynamic::array;
  for (const auto& column : expandedColumnsOf(node)) {
    dynamic copies = dynamic::array;
    for (const auto& value : column.values) {
      const auto name = columnOf(*value);
      copies.push_back(name ? dynamic(*name) : nullptr);
    }
    columns.push_back(std::move(copies));
  }
  return dynamic::object("columns", std::move(columns));
}

dynamic describePartitioning(const fv::core::LocalPartitionNode& node) {
  if (node.type() == fv::core::LocalPartitionNode::Type::kGather) {
    return "single";
  }
  // Partition functions show their keys only in their serialized form.
  const auto spec = node.partitionFunctionSpec().serialize();
  const auto function = spec["name"].asString();
  const auto* channels = spec.get_ptr("keyChannels");
  if (channels == nullptr) {
    return function == "RoundRobinPartitionFunctionSpec" ? "round_robin"
                                                         : "unknown";
  }
  dynamic columns = dynamic::array;
  for (const auto& channel : *channels) {
    // Any other channel stands for a constant.
    if (static_cast<size_t>(channel.asInt()) < node.outputType()->size()) {
      columns.push_back(node.outputType()->nameOf(channel.asInt()));
    }
  }
  const auto groups = spec.getDefault("maxParallelism", "").asString();
  return dynamic::object(
      "by_key",
      dynamic::object("columns", columns)("function", function + groups));
}

dynamic describeDeclaration(const StreamInputNode& node) {
  return dynamic::object(
      "changelog", OperatorDescription::changelogName(node.changelog()))(
      "unique_key", dynamic::array_range(node.uniqueKey()));
}

dynamic describeValues(const fv::core::ValuesNode& node, bool readsKinds) {
  dynamic kinds = dynamic::array;
  for (size_t i = 0; readsKinds && i < node.values().size(); ++i) {
    const auto rows = withNodeErrors(node.id(), [&] {
      return ChangelogRowVector::fromMergedRowVector(node.values()[i]);
    });
    for (fv::vector_size_t row = 0; row < rows->size(); ++row) {
      if (const auto kind = rows->kindAt(row); kind != RowKind::INSERT) {
        kinds.push_back(static_cast<int>(kind));
      }
    }
  }
  return dynamic::object("kinds", std::move(kinds))(
      "is_parallelizable", isParallelizable(node));
}

/// The columns for which a node states a timestamp precision.
dynamic describePrecisions(const fv::core::PlanNode& node) {
  TimestampPrecisions precision;
  const fv::core::PartitionFunctionSpec* partition = nullptr;
  if (const auto* op = as<ChangelogOperatorNode>(node)) {
    precision = op->settings().timestampPrecision;
  } else if (const auto* decoder = as<MessageDecoderNode>(node)) {
    precision = decoder->precision();
  } else if (const auto* local = as<fv::core::LocalPartitionNode>(node)) {
    partition = &local->partitionFunctionSpec();
  } else if (const auto* out = as<fv::core::PartitionedOutputNode>(node)) {
    partition = out->partitionFunctionSpecPtr().get();
  }
  if (dynamic_cast<const KeyGroupPartitionFunctionSpec*>(partition)) {
    precision = readPrecision(partition->serialize());
  }
  dynamic columns = dynamic::array;
  for (const auto& entry : precision.byColumn) {
    columns.push_back(entry.first);
  }
  return columns;
}

} // namespace

PlanDescriber::PlanDescriber(Runtime runtime, StreamTaskSettings settings)
    : runtime_(runtime), settings_(std::move(settings)) {}

size_t PlanDescriber::add(const fv::core::PlanNode& node, bool isSingle) {
  // A node that two others read comes back from JSON as two equal ones.
  const auto known = added_.find(node.id());
  if (known != added_.end() &&
      (known->second.first == &node ||
       known->second.first->serialize() == node.serialize())) {
    return known->second.second;
  }
  dynamic described = dynamic::object("id", node.id())("is_single", isSingle);
  auto& inputs = described["inputs"] = dynamic::array;
  for (const auto& source : node.sources()) {
    inputs.push_back(add(*source, isSingle));
  }
  described["columns"] = dynamic::array_range(node.outputType()->names());
  described["precisions"] = describePrecisions(node);
  described["kind"] = kindOf(node);
  added_[node.id()] = {&node, nodes_.size()};
  nodes_.push_back(std::move(described));
  return nodes_.size() - 1;
}

dynamic& PlanDescriber::node(const std::string& id) {
  return nodes_[added_.at(id).second];
}

void PlanDescriber::addSink(dynamic sink) {
  sinks_.push_back(std::move(sink));
}

dynamic PlanDescriber::check() const {
  static constexpr std::array kNames{"velox_task", "stream_task", "job"};
  dynamic graph = dynamic::object("nodes", nodes_)("sinks", sinks_);
  graph["runtime"] = kNames.at(static_cast<size_t>(runtime_));
  graph["is_parallel"] = settings_.parallelism > 1;
  graph["is_in_checked_job"] = settings_.isInCheckedJob;
  auto& functions = graph["functions"] = dynamic::object;
  for (const auto& [name, function] : settings_.functions) {
    functions[name] = function.deterministic;
  }
  return folly::parseJson(withVeloxErrors(
      [&] { return rowkind::detail::checkPlan(folly::toJson(graph)); }));
}

dynamic PlanDescriber::kindOf(const fv::core::PlanNode& node) const {
  if (node.sources().empty()) {
    const auto channels = settings_.numChannels.find(node.id());
    return dynamic::object(
        "leaf",
        dynamic::object("source", sourceOf(node))(
            "has_channels",
            channels != settings_.numChannels.end() && channels->second > 1));
  }
  if (const auto* op = as<ChangelogOperatorNode>(node)) {
    return dynamic::object("operator", describeOperator(*op));
  }
  if (const auto options = filterProjectOf(node)) {
    return dynamic::object("calc", describeCalc(*options));
  }
  if (as<AppendOnlyGuardNode>(node)) {
    return "guard";
  }
  const bool inVeloxTask = runtime_ == Runtime::kVeloxTask;
  if (isUnion(node)) {
    const auto* local = as<fv::core::LocalPartitionNode>(node);
    const bool partitions = local && inVeloxTask && settings_.parallelism > 1;
    return dynamic::object(
        "union",
        dynamic::object(
            "partitioning",
            partitions ? describePartitioning(*local) : nullptr));
  }
  if (!inVeloxTask) {
    if (const auto* expand = as<fv::core::ExpandNode>(node)) {
      return dynamic::object("expand", describeExpand(*expand));
    }
    if (const auto unnesting = unnestingOf(node)) {
      return dynamic::object(
          "unnest",
          dynamic::object("kept", dynamic::array_range(unnesting->kept))(
              "column", unnesting->column));
    }
    if (const auto* lookup = as<StreamLookupJoinNode>(node)) {
      return dynamic::object("lookup", describeLookup(lookup->options()));
    }
  }
  return dynamic::object(
      "other",
      dynamic::object("name", std::string(node.name()))(
          "writes", as<fv::core::TableWriteNode>(node) != nullptr));
}

dynamic PlanDescriber::sourceOf(const fv::core::PlanNode& leaf) const {
  if (const auto* input = as<StreamInputNode>(leaf)) {
    return dynamic::object("input", describeDeclaration(*input));
  }
  if (const auto* decoder = as<MessageDecoderNode>(leaf)) {
    dynamic options = dynamic::object;
    for (const auto& [name, value] : decoder->options().options) {
      options[name] = value;
    }
    return dynamic::object(
        "decoder",
        dynamic::object("format", decoder->options().format)(
            "options", std::move(options)));
  }
  if (as<fv::core::TableScanNode>(leaf)) {
    dynamic scan = dynamic::object;
    const auto declared = settings_.scanChangelogs.find(leaf.id());
    if (declared != settings_.scanChangelogs.end()) {
      // It is checked as the same declaration of an input is.
      const auto& [changelog, uniqueKey] = declared->second;
      scan["declared"] = describeDeclaration(
          StreamInputNode(leaf.id(), leaf.outputType(), changelog, uniqueKey));
    }
    return dynamic::object("scan", std::move(scan));
  }
  if (const auto* values = as<fv::core::ValuesNode>(leaf)) {
    return dynamic::object(
        "values", describeValues(*values, runtime_ != Runtime::kVeloxTask));
  }
  const bool hasPages = as<fv::core::ExchangeNode>(leaf) &&
      !as<fv::core::MergeExchangeNode>(leaf);
  return hasPages ? "pages" : "other";
}

} // namespace rowkind::velox::task
