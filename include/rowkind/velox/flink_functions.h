/// Flink's expressions as Velox's. They give Flink's value and type on every
/// input, and need no registration.
#pragma once

#include <rowkind/velox/fwd.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace facebook::velox {
class BaseVector;
class RowVector;
namespace core {
class ITypedExpr;
} // namespace core
namespace memory {
class MemoryPool;
} // namespace memory
} // namespace facebook::velox

namespace rowkind::velox {

struct FlinkSettings {
  /// Flink's `table.local-time-zone`.
  std::string timeZone{"UTC"};
  /// Flink's `table.exec.legacy-cast-behaviour`.
  bool legacyCast{false};
};

/// The expression that a compiled plan has as `json`. Its input number i is
/// column i of `input`, which for a join is the left columns and then the
/// right. Throws a VeloxUserError that lists all that cannot run exactly.
std::shared_ptr<const fv::core::ITypedExpr> flinkExpression(
    std::string_view json,
    const fv::RowType& input,
    const FlinkSettings& settings = {});

/// The Velox type of a Flink type, which is SQL text or a compiled plan's JSON.
/// A TIME is an INTEGER of milliseconds, and a MULTISET a map to its counts.
fv::TypePtr flinkType(std::string_view type);

/// A scalar function of your own. A plan holds only its name, and a StreamTask
/// finds it in its settings.
struct HostFunction {
  /// Gets a row for each call, with nulls too, and returns a value for each.
  using Callback = std::function<std::shared_ptr<fv::BaseVector>(
      const std::shared_ptr<fv::RowVector>& arguments,
      const fv::TypePtr& resultType,
      fv::memory::MemoryPool* pool)>;

  /// A callback, or the name under which Velox has the function.
  std::variant<std::string, Callback> implementation;
  /// If false, the plan check keeps it away from rows that may be retracted.
  bool deterministic{true};
};

/// By the name that the plan uses, in any case.
using HostFunctions = std::map<std::string, HostFunction>;

/// An expression of Flink's, written by hand. Types are Flink's, as SQL text.
class FlinkExpr {
 public:
  /// Without `type`, the column has the Flink type that matches Velox's.
  static FlinkExpr column(
      const std::string& name,
      const std::string& type = "");

  /// A number or a boolean is JSON's own. Decimals, floats and times are text,
  /// as in literal("2.50", "DECIMAL(3, 2)").
  static FlinkExpr literal(folly::dynamic value, const std::string& type = "");

  /// A unit of time, such as YEAR in EXTRACT.
  static FlinkExpr timeUnit(const std::string& name);

  /// One of Flink's functions or operators, such as DATE_FORMAT, CAST or `/`.
  /// Nothing is inferred: `type` is the type that Flink gives the call.
  static FlinkExpr call(
      const std::string& name,
      const std::string& type,
      const std::vector<FlinkExpr>& operands = {});

  /// The same for a HostFunction.
  static FlinkExpr hostCall(
      const std::string& name,
      const std::string& type,
      const std::vector<FlinkExpr>& operands = {});

  /// `precision` is that of the timestamp columns that were given no type.
  std::shared_ptr<const fv::core::ITypedExpr> bind(
      const fv::RowType& input,
      const FlinkSettings& settings = {},
      const TimestampPrecisions& precision = {}) const;

 private:
  explicit FlinkExpr(folly::dynamic json) : json_(std::move(json)) {}

  /// As in a compiled plan, but that a column has a name and no number.
  folly::dynamic json_;
};

} // namespace rowkind::velox
