/// Which Arrow type stands for which Velox type, in both directions.
#pragma once

#include <rowkind/record.h>
#include <rowkind/velox/arrow_bridge.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rowkind::velox {

/// How an Arrow array holds its values. `width` is that of its ArrowField.
enum class ArrowLayout : uint8_t {
  kNull,
  kBoolean,
  /// Integers and floats of `width` bytes: also dates, times and decimals.
  kNumber,
  kUnsigned,
  /// Milliseconds that make whole days.
  kDate64,
  /// Counts of 1 / `width` seconds.
  kTimestamp,
  /// With offsets of `width` bytes.
  kBytes,
  /// Values of `width` bytes.
  kFixedBytes,
  kByteViews,
  /// With offsets of `width` bytes. A map is a list of entries.
  kList,
  kListView,
  /// Lists of `width` elements.
  kFixedList,
  kStruct,
  /// Two children: the indices, and the values.
  kDictionary,
  /// Two children: the run ends, and the values.
  kRuns,
};

/// An Arrow field, parsed once, with the Velox type that it becomes.
struct ArrowField {
  ArrowLayout layout;
  int64_t width;
  fv::TypePtr type;
  std::vector<ArrowField> children{};
};

/// Parses a struct's schema, which the library has already checked. `types`
/// is as for ArrowImporter.
ArrowField parseSchema(
    const ArrowSchema& schema,
    const std::vector<fv::TypePtr>& types);

/// The timestamp precision of each column.
std::vector<int> precisionsOf(
    const fv::RowType& type,
    const TimestampPrecisions& precision);

/// The schema of plain arrays for a type, given each column's precision.
Owned<ArrowSchema> makeSchema(
    const fv::RowType& type,
    const std::vector<int>& precisions,
    StringLayout strings);

inline bool isString(const fv::Type& type) {
  return type.kind() == fv::TypeKind::VARCHAR ||
      type.kind() == fv::TypeKind::VARBINARY;
}

/// Imports a schema of data columns into the library, as it is or merged.
Schema importSchema(const ArrowSchema* schema, bool withRowKind);

/// The Arrow unit for a timestamp precision: 1, 1000, 1000000 or 1000000000.
int64_t unitsPerSecond(int precision);

} // namespace rowkind::velox
