/// The parts that the serialized forms of several classes share.
#pragma once

#include <rowkind/velox/wrapped_operators.h>
#include <velox/core/PlanNode.h>

#include <vector>

namespace rowkind::velox {

inline void writePrecision(
    const TimestampPrecisions& precision,
    folly::dynamic& obj) {
  obj["timestampPrecision"] = precision.digits;
  auto& byColumn = obj["timestampPrecisionByColumn"] = folly::dynamic::object;
  for (const auto& [column, digits] : precision.byColumn) {
    byColumn[column] = digits;
  }
}

inline TimestampPrecisions readPrecision(const folly::dynamic& obj) {
  TimestampPrecisions precision(
      folly::to<int>(obj["timestampPrecision"].asInt()));
  for (const auto& [column, digits] :
       obj["timestampPrecisionByColumn"].items()) {
    precision.byColumn[column.asString()] = folly::to<int>(digits.asInt());
  }
  return precision;
}

inline folly::dynamic serializeOrNull(
    const fv::core::TypedExprPtr& expression) {
  return expression ? expression->serialize() : nullptr;
}

inline fv::core::TypedExprPtr expressionOf(
    const folly::dynamic& obj,
    void* context) {
  return obj.isNull()
      ? nullptr
      : fv::ISerializable::deserialize<fv::core::ITypedExpr>(obj, context);
}

inline void writeFilterProject(
    const FilterProjectOptions& options,
    folly::dynamic& obj) {
  obj["filter"] = serializeOrNull(options.filter);
  obj["mendUpdates"] = options.mendUpdates;
  if (options.projections) {
    obj["projections"] = folly::dynamic::array;
    for (const auto& [name, expression] : *options.projections) {
      obj["projections"].push_back(
          folly::dynamic::array(name, expression->serialize()));
    }
  }
}

inline FilterProjectOptions readFilterProject(
    const folly::dynamic& obj,
    void* context) {
  FilterProjectOptions options;
  options.filter = expressionOf(obj["filter"], context);
  options.mendUpdates = obj["mendUpdates"].asBool();
  if (const auto* serialized = obj.get_ptr("projections")) {
    auto& projections = options.projections.emplace();
    for (const auto& projection : *serialized) {
      projections.emplace_back(
          projection[0].asString(), expressionOf(projection[1], context));
    }
  }
  return options;
}

inline std::vector<fv::core::PlanNodePtr> readSources(
    const folly::dynamic& obj,
    void* context) {
  return fv::ISerializable::deserialize<std::vector<fv::core::PlanNode>>(
      obj["sources"], context);
}

} // namespace rowkind::velox
