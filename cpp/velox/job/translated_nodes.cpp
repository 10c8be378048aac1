#include "job/translated_nodes.h"

#include <folly/json.h>
#include <rowkind/velox/flink_functions.h>
#include <rowkind/velox/lookup_join.h>

#include <algorithm>

#include "arrow/schema.h"
#include "arrow/schema_node.h"

namespace rowkind::velox::translated {
namespace {

using fv::core::PlanNodePtr;
using fv::core::TypedExprPtr;

Owned<ArrowSchema> arrowField(std::string name, const folly::dynamic& type) {
  SchemaNode field{type["format"].asString(), std::move(name)};
  if (const auto* children = type.get_ptr("children")) {
    for (const auto& child : *children) {
      field.children.push_back(arrowField(child["name"].asString(), child));
    }
  }
  return std::move(field).finish(true);
}

TypedExprPtr fieldOf(const fv::RowType& type, const std::string& name) {
  return std::make_shared<fv::core::FieldAccessTypedExpr>(
      type.findChild(name), name);
}

/// Null for no formula.
TypedExprPtr formulaOf(const folly::dynamic* formula, const fv::RowType& row) {
  if (formula == nullptr) {
    return nullptr;
  }
  auto names = namesOf((*formula)["inputs"]);
  std::vector<fv::TypePtr> types;
  types.reserve(names.size());
  for (const auto& name : names) {
    types.push_back(row.findChild(name));
  }
  const auto& settings = (*formula)["settings"];
  return flinkExpression(
      folly::toJson((*formula)["expression"]),
      *fv::ROW(std::move(names), std::move(types)),
      {settings["time_zone"].asString(), settings["legacy_cast"].asBool()});
}

JoinType joinTypeOf(const folly::dynamic& node) {
  return node["join_type"] == "LEFT" ? JoinType::kLeft : JoinType::kInner;
}

PlanNodePtr buildInput(const folly::dynamic& node) {
  const auto& keys = node["upsert_keys"];
  return std::make_shared<StreamInputNode>(
      node["id"].asString(),
      typeOf(node["columns"]),
      OperatorDescription::parseChangelog(node["changelog"].asString()),
      keys.empty() ? ColumnNames{} : namesOf(keys[0]));
}

/// The projections give the last of `columns`.
FilterProjectOptions calcOf(
    const folly::dynamic& calc,
    const folly::dynamic& columns,
    const fv::RowType& input) {
  FilterProjectOptions options;
  options.filter = formulaOf(calc.get_ptr("condition"), input);
  auto& outputs = options.projections.emplace();
  auto channel = columns.size() - calc["projections"].size();
  for (const auto& projection : calc["projections"]) {
    const auto* column = projection.get_ptr("column");
    outputs.emplace_back(
        columns[channel++]["name"].asString(),
        column ? fieldOf(input, column->asString())
               : formulaOf(&projection["formula"], input));
  }
  return options;
}

PlanNodePtr buildExpand(const folly::dynamic& node, const PlanNodePtr& source) {
  const auto type = typeOf(node["columns"]);
  std::vector<std::vector<TypedExprPtr>> copies;
  for (const auto& columns : node["copies"]) {
    auto& copy = copies.emplace_back();
    for (const auto& column : columns) {
      const auto& own = type->childAt(copy.size());
      copy.push_back(
          column.isNull() ? std::make_shared<fv::core::ConstantTypedExpr>(
                                own, fv::variant::null(own->kind()))
                          : fieldOf(*source->outputType(), column.asString()));
    }
  }
  return std::make_shared<fv::core::ExpandNode>(
      node["id"].asString(), std::move(copies), type->names(), source);
}

PlanNodePtr buildValues(const folly::dynamic& node) {
  // Records may outlive the job, and this pool outlives all.
  auto* pool = &fv::memory::deprecatedSharedLeafPool();
  const auto size = folly::to<fv::vector_size_t>(node["rows"].asInt());
  const auto rows = std::make_shared<fv::RowVector>(
      pool,
      typeOf(node["columns"]),
      nullptr,
      size,
      std::vector{fv::BaseVector::createConstant(
          fv::BOOLEAN(), fv::variant(true), size, pool)});
  return std::make_shared<fv::core::ValuesNode>(
      node["id"].asString(), std::vector{rows});
}

std::string describeCalc(const folly::dynamic& node) {
  std::vector<std::string> parts;
  for (const auto& projection : node["projections"]) {
    const auto name = node["columns"][parts.size()]["name"].asString();
    const auto* column = projection.get_ptr("column");
    const auto text =
        (column ? *column : projection["formula"]["text"]).asString();
    parts.push_back(text == name ? text : fmt::format("{} AS {}", text, name));
  }
  const auto* condition = node.get_ptr("condition");
  return "select " + folly::join(", ", parts) +
      (condition ? " where " + (*condition)["text"].asString() : "");
}

std::string describeOperator(const folly::dynamic& spec) {
  auto text = spec["operator"].asString();
  for (const auto& [field, word] :
       {std::pair{"key_columns", " by "},
        std::pair{"left_key_columns", " on "},
        std::pair{"right_key_columns", " = "}}) {
    if (const auto* keys = spec.get_ptr(field); keys && !keys->empty()) {
      text += word + folly::join(", ", namesOf(*keys));
    }
  }
  return text;
}

} // namespace

folly::dynamic parse(std::string_view json) {
  // The library has bounded the depth, and each level of an expression is two.
  folly::json::serialization_opts options;
  options.recursion_limit = 1'000;
  return folly::parseJson(json, options);
}

fv::RowTypePtr typeOf(const folly::dynamic& columns) {
  SchemaNode row{"+s", ""};
  for (const auto& column : columns) {
    row.children.push_back(
        arrowField(column["name"].asString(), column["arrow"]));
  }
  const auto schema = std::move(row).finish(false);
  return fv::asRowType(parseSchema(*schema, {}).type);
}

TimestampPrecisions precisionOf(const folly::dynamic& columns) {
  TimestampPrecisions precision;
  for (const auto& column : columns) {
    if (const auto* digits = column.get_ptr("precision")) {
      precision.byColumn[column["name"].asString()] =
          folly::to<int>(digits->asInt());
    }
  }
  return precision;
}

ColumnNames namesOf(const folly::dynamic& names) {
  ColumnNames result;
  for (const auto& name : names) {
    result.push_back(name.asString());
  }
  return result;
}

PlanNodePtr NodeBuilder::add(const folly::dynamic& node) {
  auto built = build(node);
  const auto actual = withoutRowKind(built->outputType());
  const auto expected = typeOf(node["columns"]);
  VELOX_CHECK(
      actual->names() == expected->names() && actual->equivalent(*expected),
      "Node {} gives {} in Velox, but was translated to give {}",
      built->id(),
      actual->toString(),
      expected->toString());
  built_[built->id()] = {built, precisionOf(node["columns"])};
  return built;
}

PlanNodePtr NodeBuilder::build(const folly::dynamic& node) const {
  const auto id = node["id"].asString();
  const auto& kind = node["kind"];
  std::vector<PlanNodePtr> sources;
  for (const auto& input : node["inputs"]) {
    sources.push_back(built_.at(input.asString()).node);
  }
  if (kind == "input") {
    return buildInput(node);
  }
  if (kind == "calc") {
    return std::make_shared<ChangelogFilterProjectNode>(
        id,
        calcOf(node, node["columns"], *sources.at(0)->outputType()),
        sources.at(0));
  }
  if (kind == "operator") {
    return buildOperator(node);
  }
  if (kind == "union") {
    return std::make_shared<StreamUnionNode>(id, std::move(sources));
  }
  if (kind == "unnest") {
    return std::make_shared<StreamUnnestNode>(
        id,
        node["column"].asString(),
        namesOf(node["names"]),
        sources.at(0),
        joinTypeOf(node));
  }
  if (kind == "expand") {
    return buildExpand(node, sources.at(0));
  }
  if (kind == "lookup") {
    return buildLookup(node, sources.at(0));
  }
  VELOX_CHECK(kind == "values", "Node {} is of no known kind", id);
  return buildValues(node);
}

PlanNodePtr NodeBuilder::buildOperator(const folly::dynamic& node) const {
  ChangelogOperatorSettings settings;
  settings.timestampPrecision = precisionOf(node["columns"]);
  std::vector<NodeInput> inputs;
  for (const auto& input : node["inputs"]) {
    const auto& [source, precision] = built_.at(input.asString());
    inputs.push_back({source});
    settings.timestampPrecision.byColumn.insert(
        precision.byColumn.begin(), precision.byColumn.end());
  }
  return std::make_shared<ChangelogOperatorNode>(
      node["id"].asString(),
      folly::toJson(node["spec"]),
      std::move(inputs),
      std::move(settings));
}

PlanNodePtr NodeBuilder::buildLookup(
    const folly::dynamic& node,
    const PlanNodePtr& source) const {
  LookupJoinOptions options;
  options.table = node["table"].asString();
  const auto lookup =
      std::find_if(lookups_.begin(), lookups_.end(), [&](const auto& each) {
        return each.id == options.table;
      });
  VELOX_CHECK(lookup != lookups_.end(), "No lookup {}", options.table);
  options.tableType = lookup->type;
  for (const auto& key : node["keys"]) {
    options.keys.push_back(key["column"].asString());
    options.tableKeys.push_back(key["table_column"].asString());
  }
  options.joinType = joinTypeOf(node);
  options.calc = calcOf(node["table_calc"], node["columns"], *lookup->type);
  options.condition =
      formulaOf(node.get_ptr("condition"), *typeOf(node["columns"]));
  return std::make_shared<StreamLookupJoinNode>(
      node["id"].asString(), std::move(options), source);
}

std::string describe(const folly::dynamic& node) {
  const auto& kind = node["kind"];
  if (kind == "calc") {
    return describeCalc(node);
  }
  return kind == "operator" ? describeOperator(node["spec"]) : kind.asString();
}

} // namespace rowkind::velox::translated
