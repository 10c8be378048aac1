/// Which columns of its input an expression reads.
#pragma once

#include <rowkind/velox/fwd.h>
#include <velox/core/Expressions.h>

#include <optional>
#include <set>
#include <string>

namespace rowkind::velox {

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

} // namespace rowkind::velox
