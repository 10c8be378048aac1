#include "expression_digest.h"

#include <folly/hash/SpookyHashV2.h>
#include <velox/vector/ComplexVector.h>

#include <vector>

#include "expression_columns.h"
#include "functions/flink_call.h"

namespace rowkind::velox {

std::string digestOfParts(const std::vector<std::string>& parts) {
  std::string text;
  for (const auto& part : parts) {
    text += std::to_string(part.size()) + ':' + part;
  }
  return fmt::format(
      "{:016x}",
      folly::hash::SpookyHashV2::Hash64(text.data(), text.size(), /*seed=*/0));
}

namespace {

std::string digestOfValue(const fv::BaseVector& vector, fv::vector_size_t row) {
  if (vector.isNullAt(row)) {
    return digestOfParts({"null"});
  }
  const auto& base = *vector.wrappedVector();
  const auto index = vector.wrappedIndex(row);
  std::vector<std::string> parts{"value"};
  if (const auto* array = base.as<fv::ArrayVector>()) {
    for (fv::vector_size_t i = 0; i < array->sizeAt(index); ++i) {
      parts.push_back(
          digestOfValue(*array->elements(), array->offsetAt(index) + i));
    }
  } else if (const auto* map = base.as<fv::MapVector>()) {
    for (fv::vector_size_t i = 0; i < map->sizeAt(index); ++i) {
      const auto entry = map->offsetAt(index) + i;
      parts.push_back(digestOfValue(*map->mapKeys(), entry));
      parts.push_back(digestOfValue(*map->mapValues(), entry));
    }
  } else if (const auto* fields = base.as<fv::RowVector>()) {
    for (const auto& field : fields->children()) {
      parts.push_back(digestOfValue(*field, index));
    }
  } else {
    parts.push_back(base.toString(index));
  }
  return digestOfParts(parts);
}

/// What an expression does with its inputs.
std::vector<std::string> operationOf(const fv::core::ITypedExpr& expression) {
  using namespace fv::core; // NOLINT(google-build-using-namespace)
  if (const auto* call = dynamic_cast<const CallTypedExpr*>(&expression)) {
    return {"call", call->name()};
  }
  if (const auto* field =
          dynamic_cast<const FieldAccessTypedExpr*>(&expression)) {
    return {"field", field->name()};
  }
  if (const auto* field =
          dynamic_cast<const DereferenceTypedExpr*>(&expression)) {
    const auto& name = field->name();
    return {"field", name.empty() ? std::to_string(field->index()) : name};
  }
  if (dynamic_cast<const CastTypedExpr*>(&expression)) {
    // The accessor for this has another name in newer versions of Velox.
    const bool tries = expression.toString().rfind("try", 0) == 0;
    return {tries ? "try_cast" : "cast", expression.type()->toString()};
  }
  return {"row"};
}

} // namespace

std::string digestOfColumn(const std::string& name) {
  return '=' + name;
}

std::string digestOf(
    const fv::core::ITypedExpr& expression,
    const ColumnDigests& columns,
    fv::memory::MemoryPool* pool) {
  if (const auto column = columnOf(expression)) {
    const auto found = columns.find(*column);
    return found == columns.end() ? digestOfColumn(*column) : found->second;
  }
  if (const auto* constant =
          dynamic_cast<const fv::core::ConstantTypedExpr*>(&expression)) {
    return digestOfParts(
        {expression.type()->toString(),
         digestOfValue(*constant->toConstantVector(pool), 0)});
  }
  if (const auto* lambda =
          dynamic_cast<const fv::core::LambdaTypedExpr*>(&expression)) {
    auto parts = lambda->signature()->names();
    auto inScope = columns;
    for (const auto& name : parts) {
      inScope[name] = digestOfParts({"parameter", name});
    }
    parts.push_back(digestOf(*lambda->body(), inScope, pool));
    return digestOfParts({"lambda", digestOfParts(parts)});
  }
  auto parts = operationOf(expression);
  for (const auto& input : expression.inputs()) {
    parts.push_back(digestOf(*input, columns, pool));
  }
  if (flinkSpecOf(expression)) {
    // The second argument has the columns' names, which may change.
    parts.erase(parts.end() - (expression.inputs().size() - 1));
  }
  return digestOfParts(parts);
}

} // namespace rowkind::velox
