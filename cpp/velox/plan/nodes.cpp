#include <folly/json.h>
#include <rowkind/velox/plan_nodes.h>

#include <cctype>

#include "errors.h"
#include "serde.h"

namespace rowkind::velox {
namespace {

using fv::core::PlanNodePtr;
using fv::core::TypedExprPtr;

const fv::RowTypePtr& typeOf(const PlanNodePtr& source) {
  VELOX_USER_CHECK_NOT_NULL(source, "The source node is a null pointer");
  return source->outputType();
}

std::string sortedJson(const folly::dynamic& value) {
  folly::json::serialization_opts options;
  options.sort_keys = true;
  return folly::json::serialize(value, options);
}

/// Turns `group_aggregate` into `ChangelogGroupAggregate`.
std::string nodeName(const std::string& operatorName) {
  std::string name = "Changelog";
  bool startsWord = true;
  for (const unsigned char letter : operatorName) {
    if (letter != '_') {
      name += static_cast<char>(startsWord ? std::toupper(letter) : letter);
    }
    startsWord = letter == '_';
  }
  return name;
}

ChangelogOperatorSettings makeSettings(
    const TimestampPrecisions& precision,
    TypedExprPtr condition = nullptr) {
  ChangelogOperatorSettings settings;
  settings.timestampPrecision = precision;
  settings.joinCondition = std::move(condition);
  return settings;
}

/// The columns of an input, without `$row_kind` and the watermark column.
fv::RowTypePtr dataTypeOf(const NodeInput& input) {
  auto type = withoutRowKind(typeOf(input.source));
  VELOX_USER_CHECK_GE(
      input.maxDelayMillis.value_or(0), 0, "maxDelayMillis is negative");
  if (!input.watermarkColumn) {
    return type;
  }
  const auto channel = type->getChildIdxIfExists(*input.watermarkColumn);
  VELOX_USER_CHECK(
      channel && type->childAt(*channel)->equivalent(*fv::BIGINT()),
      "The watermark column {} is not a BIGINT column of {}",
      *input.watermarkColumn,
      type->toString());
  auto names = type->names();
  auto types = type->children();
  names.erase(names.begin() + *channel);
  types.erase(types.begin() + *channel);
  return fv::ROW(std::move(names), std::move(types));
}

std::vector<PlanNodePtr> sourcesOf(const std::vector<NodeInput>& inputs) {
  std::vector<PlanNodePtr> sources;
  sources.reserve(inputs.size());
  for (const auto& input : inputs) {
    sources.push_back(input.source);
  }
  return sources;
}

std::vector<NodeInput> inputsOf(const folly::dynamic& obj, void* context) {
  std::vector<NodeInput> inputs;
  const auto* all = obj.get_ptr("inputs");
  VELOX_USER_CHECK_NOT_NULL(
      all,
      "Node {} has no \"inputs\". Serialize the plan with this release.",
      obj["id"].asString());
  for (auto& source : readSources(obj, context)) {
    NodeInput input{std::move(source)};
    const auto& watermarks = all->at(inputs.size());
    if (const auto* delay = watermarks.get_ptr("maxDelayMillis")) {
      input.maxDelayMillis = delay->asInt();
    }
    if (const auto* column = watermarks.get_ptr("watermarkColumn")) {
      input.watermarkColumn = column->asString();
    }
    inputs.push_back(std::move(input));
  }
  return inputs;
}

} // namespace

ChangelogNode::ChangelogNode(
    const fv::core::PlanNodeId& id,
    std::vector<PlanNodePtr> sources)
    : PlanNode(id), sources_(std::move(sources)) {}

ChangelogFilterProjectNode::ChangelogFilterProjectNode(
    const fv::core::PlanNodeId& id,
    FilterProjectOptions options,
    PlanNodePtr source)
    : ChangelogNode(id, {std::move(source)}), options_(std::move(options)) {
  const auto& inputType = typeOf(sources()[0]);
  outputType_ = options_.outputType(inputType);
  if (inputType->containsChild(kRowKindColumnName)) {
    outputType_ = withRowKind(outputType_);
  }
}

void ChangelogFilterProjectNode::addDetails(std::stringstream& stream) const {
  std::vector<std::string> parts;
  if (options_.filter) {
    parts.push_back("filter: " + options_.filter->toString());
  }
  for (const auto& [name, expression] :
       options_.projections.value_or(FilterProjectOptions::Projections{})) {
    parts.push_back(
        fmt::format(
            "({}:{}, {})",
            name,
            expression->type()->toString(),
            expression->toString()));
  }
  if (options_.mendUpdates) {
    parts.emplace_back("mend updates");
  }
  stream << folly::join(", ", parts);
}

folly::dynamic ChangelogFilterProjectNode::serialize() const {
  auto obj = PlanNode::serialize();
  writeFilterProject(options_, obj);
  return obj;
}

PlanNodePtr ChangelogFilterProjectNode::create(
    const folly::dynamic& obj,
    void* context) {
  return std::make_shared<ChangelogFilterProjectNode>(
      obj["id"].asString(),
      readFilterProject(obj, context),
      readSources(obj, context).at(0));
}

AppendOnlyGuardNode::AppendOnlyGuardNode(
    const fv::core::PlanNodeId& id,
    PlanNodePtr source,
    std::string consumer)
    : ChangelogNode(id, {std::move(source)}), consumer_(std::move(consumer)) {
  outputType_ = withoutRowKind(typeOf(sources()[0]));
}

void AppendOnlyGuardNode::addDetails(std::stringstream& stream) const {
  stream << "for " << consumer_;
}

folly::dynamic AppendOnlyGuardNode::serialize() const {
  auto obj = PlanNode::serialize();
  obj["consumer"] = consumer_;
  return obj;
}

PlanNodePtr AppendOnlyGuardNode::create(
    const folly::dynamic& obj,
    void* context) {
  return std::make_shared<AppendOnlyGuardNode>(
      obj["id"].asString(),
      readSources(obj, context).at(0),
      obj["consumer"].asString());
}

ChangelogOperatorNode::ChangelogOperatorNode(
    const fv::core::PlanNodeId& id,
    const OperatorSpec& spec,
    const PlanNodePtr& source,
    const TimestampPrecisions& precision)
    : ChangelogOperatorNode(id, toJson(spec), source, precision) {}

ChangelogOperatorNode::ChangelogOperatorNode(
    const fv::core::PlanNodeId& id,
    const OperatorSpec& spec,
    const PlanNodePtr& left,
    const PlanNodePtr& right,
    TypedExprPtr condition,
    const TimestampPrecisions& precision)
    : ChangelogOperatorNode(
          id,
          toJson(spec),
          std::vector{NodeInput{left}, NodeInput{right}},
          makeSettings(precision, std::move(condition))) {}

ChangelogOperatorNode::ChangelogOperatorNode(
    const fv::core::PlanNodeId& id,
    const std::string& specJson,
    const PlanNodePtr& source,
    const TimestampPrecisions& precision)
    : ChangelogOperatorNode(
          id,
          specJson,
          std::vector{NodeInput{source}},
          makeSettings(precision)) {}

ChangelogOperatorNode::ChangelogOperatorNode(
    const fv::core::PlanNodeId& id,
    const std::string& specJson,
    std::vector<NodeInput> inputs,
    ChangelogOperatorSettings settings)
    : ChangelogNode(id, sourcesOf(inputs)),
      inputs_(std::move(inputs)),
      settings_(std::move(settings)) {
  withNodeErrors(id, [&] {
    for (const auto& input : inputs_) {
      inputTypes_.push_back(dataTypeOf(input));
    }
    bind(specJson);
  });
}

void ChangelogOperatorNode::bind(const std::string& specJson) {
  auto signature =
      OperatorRunner::signatureOf(specJson, inputTypes_, settings_);
  outputType_ = withRowKind(signature.outputType);
  description_ = std::move(signature.description);
  spec_ = folly::parseJson(specJson);
  name_ = nodeName(description_.name);
  VELOX_USER_CHECK(
      !description_.partitions,
      "To partition in a plan, give a KeyGroupPartitionFunctionSpec to "
      "LocalPartition or PartitionedOutput");
  for (size_t i = 0; i < inputs_.size(); ++i) {
    VELOX_USER_CHECK(
        !inputs_[i].maxDelayMillis || description_.inputs.at(i).timeColumn,
        "Input {} has a maxDelayMillis, but {} reads no event time there",
        i,
        description_.name);
  }
}

void ChangelogOperatorNode::addDetails(std::stringstream& stream) const {
  std::vector<std::string> parts;
  for (const auto& [field, value] : spec_.items()) {
    if (field != "operator") {
      parts.push_back(field.asString() + ": " + sortedJson(value));
    }
  }
  std::sort(parts.begin(), parts.end());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto* side = i == 0 ? "left " : "right ";
    const auto* name = inputs_.size() == 1 ? "" : side;
    if (const auto& delay = inputs_[i].maxDelayMillis) {
      parts.push_back(fmt::format("{}delay: {} ms", name, *delay));
    }
    if (const auto& column = inputs_[i].watermarkColumn) {
      parts.push_back(fmt::format("{}watermarks: {}", name, *column));
    }
  }
  if (settings_.joinCondition) {
    parts.push_back("condition: " + settings_.joinCondition->toString());
  }
  stream << folly::join(", ", parts);
}

folly::dynamic ChangelogOperatorNode::serialize() const {
  auto obj = PlanNode::serialize();
  obj["name"] = "ChangelogOperatorNode";
  obj["spec"] = spec_;
  writePrecision(settings_.timestampPrecision, obj);
  obj["condition"] = serializeOrNull(settings_.joinCondition);
  obj["inputs"] = folly::dynamic::array;
  for (const auto& input : inputs_) {
    folly::dynamic watermarks = folly::dynamic::object;
    if (input.maxDelayMillis) {
      watermarks["maxDelayMillis"] = *input.maxDelayMillis;
    }
    if (input.watermarkColumn) {
      watermarks["watermarkColumn"] = *input.watermarkColumn;
    }
    obj["inputs"].push_back(std::move(watermarks));
  }
  return obj;
}

PlanNodePtr ChangelogOperatorNode::create(
    const folly::dynamic& obj,
    void* context) {
  auto inputs = inputsOf(obj, context);
  return std::make_shared<ChangelogOperatorNode>(
      obj["id"].asString(),
      folly::toJson(obj["spec"]),
      std::move(inputs),
      makeSettings(
          readPrecision(obj), expressionOf(obj["condition"], context)));
}

} // namespace rowkind::velox
