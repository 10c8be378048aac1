#include "arrow/schema.h"

#include <rowkind/velox/changelog_row_vector.h>

#include <array>
#include <string_view>

#include "arrow/schema_node.h"
#include "errors.h"
#include "time_types.h"

namespace rowkind::velox {
namespace {

/// Arrow's letters for seconds, milli-, micro- and nanoseconds.
constexpr std::string_view kUnits = "smun";

/// The formats that take no parameter. Export takes the first that fits a type.
const std::vector<std::pair<std::string_view, ArrowField>>& plainFormats() {
  static const std::vector<std::pair<std::string_view, ArrowField>> kFormats{
      {"n", {ArrowLayout::kNull, 0, fv::UNKNOWN()}},
      {"b", {ArrowLayout::kBoolean, 0, fv::BOOLEAN()}},
      {"c", {ArrowLayout::kNumber, 1, fv::TINYINT()}},
      {"s", {ArrowLayout::kNumber, 2, fv::SMALLINT()}},
      {"i", {ArrowLayout::kNumber, 4, fv::INTEGER()}},
      {"l", {ArrowLayout::kNumber, 8, fv::BIGINT()}},
      {"f", {ArrowLayout::kNumber, 4, fv::REAL()}},
      {"g", {ArrowLayout::kNumber, 8, fv::DOUBLE()}},
      {"u", {ArrowLayout::kBytes, 4, fv::VARCHAR()}},
      {"z", {ArrowLayout::kBytes, 4, fv::VARBINARY()}},
      {"tdD", {ArrowLayout::kNumber, 4, fv::DATE()}},
      {"tiM", {ArrowLayout::kNumber, 4, fv::INTERVAL_YEAR_MONTH()}},
      {"tDm", {ArrowLayout::kNumber, 8, fv::INTERVAL_DAY_TIME()}},
      {"C", {ArrowLayout::kUnsigned, 1, fv::SMALLINT()}},
      {"S", {ArrowLayout::kUnsigned, 2, fv::INTEGER()}},
      {"I", {ArrowLayout::kUnsigned, 4, fv::BIGINT()}},
      {"L", {ArrowLayout::kUnsigned, 8, fv::DECIMAL(20, 0)}},
      {"U", {ArrowLayout::kBytes, 8, fv::VARCHAR()}},
      {"Z", {ArrowLayout::kBytes, 8, fv::VARBINARY()}},
      {"vu", {ArrowLayout::kByteViews, 0, fv::VARCHAR()}},
      {"vz", {ArrowLayout::kByteViews, 0, fv::VARBINARY()}},
      {"tdm", {ArrowLayout::kDate64, 8, fv::DATE()}},
      {"tts", {ArrowLayout::kNumber, 4, fv::INTEGER()}},
      {"ttm", {ArrowLayout::kNumber, 4, fv::INTEGER()}},
      {"ttu", {ArrowLayout::kNumber, 8, fv::BIGINT()}},
      {"ttn", {ArrowLayout::kNumber, 8, fv::BIGINT()}},
      {"tDs", {ArrowLayout::kNumber, 8, fv::BIGINT()}},
      {"tDu", {ArrowLayout::kNumber, 8, fv::BIGINT()}},
      {"tDn", {ArrowLayout::kNumber, 8, fv::BIGINT()}},
  };
  return kFormats;
}

std::string
scalarFormat(const fv::Type& type, int precision, const std::string& column) {
  if (type.isDecimal()) {
    const auto [digits, scale] = fv::getDecimalPrecisionScale(type);
    return fmt::format("d:{},{}", int{digits}, int{scale});
  }
  if (type.kind() == fv::TypeKind::HUGEINT) {
    return "d:38,0";
  }
  if (type.kind() == fv::TypeKind::TIMESTAMP) {
    return fmt::format("ts{}:", kUnits.at((precision + 2) / 3));
  }
  if (isMillisTime(type)) {
    return "ttm";
  }
  if (isMicrosTime(type)) {
    return "ttu";
  }
  // A custom type, such as JSON, crosses as the type that it is stored in.
  for (const bool exact : {true, false}) {
    for (const auto& [format, field] : plainFormats()) {
      if (exact ? type == *field.type : type.kind() == field.type->kind()) {
        return std::string(format);
      }
    }
  }
  VELOX_UNSUPPORTED(
      "Column {} holds {}, which cannot cross to Arrow",
      column,
      type.toString());
}

Owned<ArrowSchema> makeField(
    const fv::Type& type,
    const std::string& name,
    bool nullable,
    int precision,
    const std::string& column) {
  SchemaNode node{"", name};
  const auto child = [&](uint32_t i, const std::string& name, bool nullable) {
    return makeField(*type.childAt(i), name, nullable, precision, column);
  };
  if (type.kind() == fv::TypeKind::ROW) {
    node.format = "+s";
    for (uint32_t i = 0; i < type.size(); ++i) {
      node.children.push_back(child(i, type.asRow().nameOf(i), true));
    }
  } else if (type.kind() == fv::TypeKind::ARRAY) {
    node.format = "+l";
    node.children.push_back(child(0, "item", true));
  } else if (type.kind() == fv::TypeKind::MAP) {
    SchemaNode entries{"+s", "entries"};
    entries.children.push_back(child(0, "key", false));
    entries.children.push_back(child(1, "value", true));
    node.format = "+m";
    node.children.push_back(std::move(entries).finish(false));
  } else {
    node.format = scalarFormat(type, precision, column);
  }
  return std::move(node).finish(nullable);
}

/// The integers in a format such as `d:10,2,64` or `+w:3`.
std::vector<int> parameters(std::string_view format) {
  std::vector<int> numbers;
  for (auto at = format.find(':'); at != std::string_view::npos;
       at = format.find(',', at + 1)) {
    numbers.push_back(std::stoi(std::string(format.substr(at + 1))));
  }
  return numbers;
}

std::optional<ArrowField> parseScalar(std::string_view format) {
  for (const auto& [plain, field] : plainFormats()) {
    if (format == plain) {
      return field;
    }
  }
  const auto prefix = format.substr(0, 2);
  if (prefix == "ts") {
    const auto precision = static_cast<int>(3 * kUnits.find(format[2]));
    return ArrowField{
        ArrowLayout::kTimestamp, unitsPerSecond(precision), fv::TIMESTAMP()};
  }
  if (prefix == "w:") {
    return ArrowField{
        ArrowLayout::kFixedBytes, parameters(format)[0], fv::VARBINARY()};
  }
  if (prefix == "d:") {
    const auto numbers = parameters(format);
    const int bits = numbers.size() > 2 ? numbers[2] : 128;
    if (bits <= 128 && numbers[1] >= 0 && numbers[1] <= numbers[0]) {
      return ArrowField{
          ArrowLayout::kNumber, bits / 8, fv::DECIMAL(numbers[0], numbers[1])};
    }
  }
  return std::nullopt;
}

std::vector<std::string> childNames(const ArrowSchema& schema) {
  std::vector<std::string> names;
  for (int64_t i = 0; i < schema.n_children; ++i) {
    const char* name = schema.children[i]->name;
    names.emplace_back(name != nullptr ? name : "");
  }
  return names;
}

ArrowField makeStruct(
    const ArrowSchema& schema,
    std::vector<ArrowField> fields) {
  std::vector<fv::TypePtr> types;
  types.reserve(fields.size());
  for (const auto& field : fields) {
    types.push_back(field.type);
  }
  return {
      ArrowLayout::kStruct,
      0,
      fv::ROW(childNames(schema), std::move(types)),
      std::move(fields)};
}

ArrowField parseField(const ArrowSchema& schema, const std::string& column) {
  const std::string_view format = schema.format;
  std::vector<ArrowField> children;
  children.reserve(schema.n_children);
  for (int64_t i = 0; i < schema.n_children; ++i) {
    children.push_back(parseField(*schema.children[i], column));
  }
  if (auto scalar = parseScalar(format)) {
    if (schema.dictionary == nullptr) {
      return *scalar;
    }
    const auto values = parseField(*schema.dictionary, column);
    return {ArrowLayout::kDictionary, 0, values.type, {*scalar, values}};
  }
  if (format == "+s") {
    return makeStruct(schema, std::move(children));
  }
  if (format == "+r") {
    return {ArrowLayout::kRuns, 0, children[1].type, children};
  }
  if (format == "+m") {
    const auto& entry = *children[0].type;
    return {
        ArrowLayout::kList,
        4,
        fv::MAP(entry.childAt(0), entry.childAt(1)),
        children};
  }
  const auto list = [&](ArrowLayout layout, int64_t width) {
    return ArrowField{layout, width, fv::ARRAY(children[0].type), children};
  };
  if (format == "+l" || format == "+L") {
    return list(ArrowLayout::kList, format == "+l" ? 4 : 8);
  }
  if (format == "+vl" || format == "+vL") {
    return list(ArrowLayout::kListView, format == "+vl" ? 4 : 8);
  }
  if (format.substr(0, 3) == "+w:") {
    return list(ArrowLayout::kFixedList, parameters(format)[0]);
  }
  VELOX_UNSUPPORTED(
      "Column {} has the Arrow format '{}', for which Velox has no type",
      column,
      format);
}

/// Whether a field whose usual type is `usual` can be read as `wanted`.
bool canRetype(const fv::Type& usual, const fv::Type& wanted) {
  if (isMillisTime(wanted) && usual.kind() == fv::TypeKind::INTEGER) {
    return true;
  }
  if (usual.kind() != wanted.kind() || usual.size() != wanted.size()) {
    return false;
  }
  for (uint32_t i = 0; i < usual.size(); ++i) {
    if (!canRetype(*usual.childAt(i), *wanted.childAt(i))) {
      return false;
    }
  }
  return true;
}

/// Gives a field and its children another type that canRetype() allows.
void retype(ArrowField& field, const fv::TypePtr& type) {
  field.type = type;
  if (field.layout == ArrowLayout::kDictionary ||
      field.layout == ArrowLayout::kRuns) {
    retype(field.children[1], type);
  } else if (type->kind() == fv::TypeKind::MAP) {
    retype(
        field.children[0],
        fv::ROW({"key", "value"}, {type->childAt(0), type->childAt(1)}));
  } else {
    for (uint32_t i = 0; i < field.children.size(); ++i) {
      retype(field.children[i], type->childAt(i));
    }
  }
}

} // namespace

int64_t unitsPerSecond(int precision) {
  static constexpr std::array<int64_t, 4> kPerSecond{
      1, 1'000, 1'000'000, 1'000'000'000};
  return kPerSecond.at((precision + 2) / 3);
}

ArrowField parseSchema(
    const ArrowSchema& schema,
    const std::vector<fv::TypePtr>& types) {
  const auto names = childNames(schema);
  std::vector<ArrowField> fields;
  for (size_t i = 0; i < names.size(); ++i) {
    auto& field =
        fields.emplace_back(parseField(*schema.children[i], names[i]));
    if (i < types.size() && types[i]) {
      VELOX_USER_CHECK(
          canRetype(*field.type, *types[i]),
          "Column {} is {} in Arrow, and cannot be read as {}",
          names[i],
          field.type->toString(),
          types[i]->toString());
      retype(field, types[i]);
    }
  }
  return makeStruct(schema, std::move(fields));
}

std::vector<int> precisionsOf(
    const fv::RowType& type,
    const TimestampPrecisions& precision) {
  std::vector<int> precisions;
  for (const auto& name : type.names()) {
    precisions.push_back(precision.of(name));
  }
  return precisions;
}

Owned<ArrowSchema> makeSchema(
    const fv::RowType& type,
    const std::vector<int>& precisions,
    StringLayout strings) {
  SchemaNode root{"+s", ""};
  for (uint32_t i = 0; i < type.size(); ++i) {
    const auto& name = type.nameOf(i);
    VELOX_USER_CHECK(
        precisions[i] >= 0 && precisions[i] <= 9,
        "The timestamp precision of column {} is {}, not 0 to 9",
        name,
        precisions[i]);
    const auto& column = *type.childAt(i);
    if (strings == StringLayout::kViews && isString(column)) {
      const auto* format = column.kind() == fv::TypeKind::VARCHAR ? "vu" : "vz";
      root.children.push_back(SchemaNode{format, name}.finish(true));
    } else {
      root.children.push_back(
          makeField(column, name, true, precisions[i], name));
    }
  }
  return std::move(root).finish(false);
}

Schema importSchema(const ArrowSchema* schema, bool withRowKind) {
  if (!withRowKind) {
    return withVeloxErrors([&] { return Schema(schema); });
  }
  auto kinds = SchemaNode{"c", kRowKindColumnName}.finish(false);
  std::vector<ArrowSchema*> children(
      schema->children, schema->children + schema->n_children);
  children.push_back(kinds.get());
  // A schema is only borrowed, so a shallow copy serves.
  ArrowSchema merged = *schema;
  merged.n_children = static_cast<int64_t>(children.size());
  merged.children = children.data();
  return withVeloxErrors([&] { return Schema(&merged); });
}

} // namespace rowkind::velox
