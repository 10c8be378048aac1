/// What every header of the adapter needs.
#pragma once

#include <velox/type/Type.h>

#include <map>
#include <string>

namespace rowkind::velox {

/// Velox's namespace. In here, plain `velox` names the adapter's own.
namespace fv = ::facebook::velox;

/// The precision of Flink SQL's TIMESTAMP.
inline constexpr int kDefaultTimestampPrecision = 6;

/// The digits after the second, 0 to 9, which Velox's TIMESTAMP does not state.
/// A value with more digits is refused, and so is one outside the years 1678 to
/// 2261 at a precision above 6.
struct TimestampPrecisions {
  // NOLINTNEXTLINE(google-explicit-constructor): a number is the usual case.
  TimestampPrecisions(int digits = kDefaultTimestampPrecision)
      : digits(digits) {}

  int of(const std::string& column) const {
    const auto found = byColumn.find(column);
    return found == byColumn.end() ? digits : found->second;
  }

  int digits;
  /// The top-level columns that have another precision.
  std::map<std::string, int> byColumn;
};

/// Its name in release 0.1. Velox has an enum of this name, so it must be
/// qualified where both namespaces are open.
using TimestampPrecision = TimestampPrecisions;

} // namespace rowkind::velox
