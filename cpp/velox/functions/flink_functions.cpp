#include <folly/json.h>
#include <rowkind/expression.h>
#include <rowkind/velox/flink_functions.h>

#include "arrow/schema.h"
#include "errors.h"
#include "functions/flink_call.h"

namespace rowkind::velox {
namespace {

fv::core::TypedExprPtr textConstant(std::string text) {
  return std::make_shared<fv::core::ConstantTypedExpr>(
      fv::VARCHAR(), fv::variant(std::move(text)));
}

/// The Flink type that has all values of a Velox type.
std::string sqlTypeOf(const fv::Type& type, int precision) {
  const auto child = [&](uint32_t i) {
    return sqlTypeOf(*type.childAt(i), precision);
  };
  switch (type.kind()) {
    case fv::TypeKind::VARCHAR:
      return "STRING";
    case fv::TypeKind::VARBINARY:
      return "BYTES";
    case fv::TypeKind::REAL:
      return "FLOAT";
    case fv::TypeKind::TIMESTAMP:
      return fmt::format("TIMESTAMP({})", precision);
    case fv::TypeKind::ARRAY:
      return fmt::format("ARRAY<{}>", child(0));
    case fv::TypeKind::MAP:
      return fmt::format("MAP<{}, {}>", child(0), child(1));
    case fv::TypeKind::ROW: {
      std::string fields;
      for (uint32_t i = 0; i < type.size(); ++i) {
        fields += i == 0 ? "`" : ", `";
        for (const char letter : type.asRow().nameOf(i)) {
          fields.append(letter == '`' ? 2 : 1, letter);
        }
        fields += "` " + child(i);
      }
      return "ROW<" + fields + ">";
    }
    default:
      return type.toString();
  }
}

/// Gives each column its number and, if it has none, its type.
void resolveColumns(
    folly::dynamic& json,
    const fv::RowType& input,
    const TimestampPrecisions& precision) {
  if (json["kind"] == "INPUT_REF") {
    const auto name = json["name"].asString();
    const auto index = input.getChildIdx(name);
    json.erase("name");
    json["inputIndex"] = index;
    if (json["type"].empty()) {
      json["type"] = sqlTypeOf(*input.childAt(index), precision.of(name));
    }
  } else if (auto* operands = json.get_ptr("operands")) {
    for (auto& operand : *operands) {
      resolveColumns(operand, input, precision);
    }
  }
}

} // namespace

fv::core::TypedExprPtr flinkExpression(
    std::string_view json,
    const fv::RowType& input,
    const FlinkSettings& settings) {
  registerFlinkCall();
  const auto settingsJson = fmt::format(
      R"("settings":{{"legacy_cast":{},"time_zone":{}}})",
      settings.legacyCast,
      folly::toJson(settings.timeZone));
  const auto description = folly::parseJson(withVeloxErrors([&] {
    const auto names = folly::dynamic::array_range(input.names());
    return describeExpression(
        fmt::format(
            R"({{"columns":{},{},"expression":{}}})",
            folly::toJson(names),
            settingsJson,
            json));
  }));

  std::vector<fv::core::TypedExprPtr> arguments;
  std::vector<fv::TypePtr> types;
  auto names = folly::dynamic::array();
  for (const auto& column : description["columns"]) {
    const auto& name = input.nameOf(column.asInt());
    names.push_back(name);
    arguments.push_back(
        std::make_shared<fv::core::FieldAccessTypedExpr>(
            types.emplace_back(input.childAt(column.asInt())), name));
  }
  flinkFieldsOf(description, types);
  if (description["is_field"].asBool() &&
      description["fields"][0]["path"].empty()) {
    return arguments[0];
  }
  arguments.insert(
      arguments.begin(),
      {textConstant(
           fmt::format(
               R"({{{},"expression":{}}})",
               settingsJson,
               description["expression"].asString())),
       textConstant(folly::toJson(names))});
  return std::make_shared<fv::core::CallTypedExpr>(
      flinkType(description["type"].asString()),
      std::move(arguments),
      kFlinkCall);
}

fv::TypePtr flinkType(std::string_view type) {
  const auto schema = withVeloxErrors([&] { return exportSqlType(type); });
  return parseSchema(*schema, {}).type->childAt(0);
}

FlinkExpr FlinkExpr::column(const std::string& name, const std::string& type) {
  return FlinkExpr(
      folly::dynamic::object("kind", "INPUT_REF")("name", name)("type", type));
}

FlinkExpr FlinkExpr::literal(folly::dynamic value, const std::string& type) {
  auto ownType = type;
  if (type.empty() && value.isInt()) {
    const bool fits = value.asInt() == static_cast<int32_t>(value.asInt());
    ownType = fits ? "INT" : "BIGINT";
  } else if (type.empty()) {
    VELOX_USER_CHECK(!value.isNull(), "Give the null literal a type");
    ownType = value.isBool() ? "BOOLEAN"
        : value.isDouble()   ? "DOUBLE"
                             : "STRING";
  }
  if (value.isDouble()) {
    value = value.asString();
  }
  return FlinkExpr(
      folly::dynamic::object("kind", "LITERAL")("value", std::move(value))(
          "type", ownType));
}

FlinkExpr FlinkExpr::timeUnit(const std::string& name) {
  folly::dynamic json = folly::dynamic::object("kind", "LITERAL");
  json["symbol"] = "TIME_UNIT_RANGE";
  json["value"] = name;
  json["type"] = folly::dynamic::object("type", "SYMBOL")("nullable", false);
  return FlinkExpr(std::move(json));
}

FlinkExpr FlinkExpr::call(
    const std::string& name,
    const std::string& type,
    const std::vector<FlinkExpr>& operands) {
  auto call = hostCall(name, type, operands);
  call.json_.erase("systemName");
  call.json_["internalName"] = "$" + name + "$1";
  return call;
}

FlinkExpr FlinkExpr::hostCall(
    const std::string& name,
    const std::string& type,
    const std::vector<FlinkExpr>& operands) {
  folly::dynamic json = folly::dynamic::object("kind", "CALL");
  json["systemName"] = name;
  json["type"] = type;
  json["operands"] = folly::dynamic::array;
  for (const auto& operand : operands) {
    json["operands"].push_back(operand.json_);
  }
  return FlinkExpr(std::move(json));
}

fv::core::TypedExprPtr FlinkExpr::bind(
    const fv::RowType& input,
    const FlinkSettings& settings,
    const TimestampPrecisions& precision) const {
  auto json = json_;
  resolveColumns(json, input, precision);
  return flinkExpression(folly::toJson(json), input, settings);
}

} // namespace rowkind::velox
