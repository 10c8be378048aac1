#include <rowkind/velox/message_decoder.h>
#include <rowkind/velox/task_nodes.h>

#include "errors.h"
#include "serde.h"
#include "task/fan_out.h"

namespace rowkind::velox {
namespace {

fv::RowTypePtr serializedOutputType(const folly::dynamic& obj) {
  return fv::ISerializable::deserialize<fv::RowType>(obj["outputType"]);
}

} // namespace

StreamInputNode::StreamInputNode(
    const fv::core::PlanNodeId& id,
    const fv::RowTypePtr& type,
    std::optional<Changelog> changelog,
    ColumnNames uniqueKey)
    : ChangelogNode(id, {}), uniqueKey_(std::move(uniqueKey)) {
  withNodeErrors(id, [&] {
    VELOX_USER_CHECK_NOT_NULL(type, "The type is a null pointer");
    const auto data = withoutRowKind(type);
    VELOX_USER_CHECK(
        changelog || data->size() == type->size(),
        "The type ends with {}, so declare its changelog: kRetract if each "
        "update has its -U, kUpsert if not, or kAppend. For the output of "
        "another task, that is its outputChangelog().",
        kRowKindColumnName);
    changelog_ = changelog.value_or(Changelog::kAppend);
    VELOX_USER_CHECK(
        changelog_ != Changelog::kInput,
        "The changelog must be kAppend, kUpsert or kRetract");
    for (const auto& column : uniqueKey_) {
      VELOX_USER_CHECK(
          data->containsChild(column),
          "The key column {} is not in {}",
          column,
          data->toString());
    }
    outputType_ = changelog_ == Changelog::kAppend ? data : withRowKind(data);
  });
}

void StreamInputNode::addDetails(std::stringstream& stream) const {
  stream << OperatorDescription::changelogName(changelog_);
  if (!uniqueKey_.empty()) {
    stream << " by " << folly::join(", ", uniqueKey_);
  }
}

folly::dynamic StreamInputNode::serialize() const {
  auto obj = PlanNode::serialize();
  obj["outputType"] = outputType_->serialize();
  obj["changelog"] = OperatorDescription::changelogName(changelog_);
  obj["uniqueKey"] = fv::ISerializable::serialize(uniqueKey_);
  return obj;
}

fv::core::PlanNodePtr StreamInputNode::create(
    const folly::dynamic& obj,
    void* /*context*/) {
  return std::make_shared<StreamInputNode>(
      obj["id"].asString(),
      serializedOutputType(obj),
      OperatorDescription::parseChangelog(obj["changelog"].asString()),
      fv::ISerializable::deserialize<ColumnNames>(obj["uniqueKey"]));
}

MessageDecoderNode::MessageDecoderNode(
    const fv::core::PlanNodeId& id,
    DecoderOptions options,
    const fv::RowTypePtr& type,
    TimestampPrecisions precision)
    : ChangelogNode(id, {}),
      options_(std::move(options)),
      precision_(std::move(precision)) {
  withNodeErrors(id, [&] {
    VELOX_USER_CHECK_NOT_NULL(type, "The type is a null pointer");
    outputType_ =
        withRowKind(MessageDecoder(options_, type, precision_).type());
  });
}

void MessageDecoderNode::addDetails(std::stringstream& stream) const {
  stream << options_.format;
  for (const auto& [option, value] : options_.options) {
    stream << ", " << option << ": " << value;
  }
}

folly::dynamic MessageDecoderNode::serialize() const {
  auto obj = PlanNode::serialize();
  obj["outputType"] = outputType_->serialize();
  obj["format"] = options_.format;
  auto& options = obj["options"] = folly::dynamic::object;
  for (const auto& [option, value] : options_.options) {
    options[option] = value;
  }
  writePrecision(precision_, obj);
  return obj;
}

fv::core::PlanNodePtr MessageDecoderNode::create(
    const folly::dynamic& obj,
    void* /*context*/) {
  DecoderOptions options{obj["format"].asString(), {}};
  for (const auto& [option, value] : obj["options"].items()) {
    options.options[option.asString()] = value.asString();
  }
  return std::make_shared<MessageDecoderNode>(
      obj["id"].asString(),
      options,
      serializedOutputType(obj),
      readPrecision(obj));
}

StreamUnionNode::StreamUnionNode(
    const fv::core::PlanNodeId& id,
    std::vector<fv::core::PlanNodePtr> inputs)
    : ChangelogNode(id, std::move(inputs)) {
  withNodeErrors(id, [&] {
    VELOX_USER_CHECK(!sources().empty(), "A union needs a source");
    for (const auto& source : sources()) {
      VELOX_USER_CHECK_NOT_NULL(source, "A source is a null pointer");
      const auto& type = source->outputType();
      const auto first = withoutRowKind(sources()[0]->outputType());
      VELOX_USER_CHECK(
          *withoutRowKind(type) == *first,
          "Node {} has the columns {}, but node {} has {}",
          source->id(),
          withoutRowKind(type)->toString(),
          sources()[0]->id(),
          first->toString());
      if (!outputType_ || type->size() > outputType_->size()) {
        outputType_ = type;
      }
    }
  });
}

fv::core::PlanNodePtr StreamUnionNode::create(
    const folly::dynamic& obj,
    void* context) {
  return std::make_shared<StreamUnionNode>(
      obj["id"].asString(), readSources(obj, context));
}

StreamUnnestNode::StreamUnnestNode(
    const fv::core::PlanNodeId& id,
    std::string column,
    ColumnNames names,
    fv::core::PlanNodePtr source,
    JoinType joinType)
    : ChangelogNode(id, {std::move(source)}),
      column_(std::move(column)),
      names_(std::move(names)),
      joinType_(joinType) {
  withNodeErrors(id, [&] {
    VELOX_USER_CHECK_NOT_NULL(sources()[0], "The source is a null pointer");
    VELOX_USER_CHECK(
        joinType_ == JoinType::kInner || joinType_ == JoinType::kLeft,
        "The join type of an UNNEST must be kInner or kLeft");
    const auto& inputType = sources()[0]->outputType();
    const auto data = withoutRowKind(inputType);
    VELOX_USER_CHECK(
        data->containsChild(column_),
        "The column {} is not in {}",
        column_,
        data->toString());
    const auto& type = *data->findChild(column_);
    const auto form = task::Unnesting::formOf(column_, type, names_.size());
    const auto& parts =
        form == task::Unnesting::Form::kFields ? *type.childAt(0) : type;
    std::vector<fv::TypePtr> types;
    types.reserve(names_.size());
    for (uint32_t i = 0; i < names_.size(); ++i) {
      types.push_back(parts.childAt(i));
    }
    outputType_ =
        data->unionWith(fv::ROW(ColumnNames(names_), std::move(types)));
    if (inputType->size() > data->size()) {
      outputType_ = withRowKind(outputType_);
    }
  });
}

void StreamUnnestNode::addDetails(std::stringstream& stream) const {
  stream << (joinType_ == JoinType::kLeft ? "left, " : "") << column_ << " as "
         << folly::join(", ", names_);
}

folly::dynamic StreamUnnestNode::serialize() const {
  auto obj = PlanNode::serialize();
  obj["column"] = column_;
  obj["names"] = fv::ISerializable::serialize(names_);
  obj["outer"] = joinType_ == JoinType::kLeft;
  return obj;
}

fv::core::PlanNodePtr StreamUnnestNode::create(
    const folly::dynamic& obj,
    void* context) {
  return std::make_shared<StreamUnnestNode>(
      obj["id"].asString(),
      obj["column"].asString(),
      fv::ISerializable::deserialize<ColumnNames>(obj["names"]),
      readSources(obj, context).at(0),
      obj["outer"].asBool() ? JoinType::kLeft : JoinType::kInner);
}

} // namespace rowkind::velox
