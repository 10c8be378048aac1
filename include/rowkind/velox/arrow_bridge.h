/// Carries records between Velox and Arrow. Velox's own bridge changes schema
/// with the encoding, and crashes on or alters some vectors, so this one
/// converts directly. Flat numbers and dates cross both ways without a copy.
///
/// VARCHAR need not be UTF-8. As a view, a string is copied only if it lies in
/// none of its vector's buffers, or at the very end of one of Arrow's, because
/// Velox may read a few bytes past it. One flat or nested column of a batch
/// holds at most 2 GB of strings, or 2^31 elements.
///
/// The TIME of newer Velox versions crosses as a time of day, so it can be
/// neither summed nor event time. A type with its own comparison, such as
/// TIMESTAMP WITH TIME ZONE, is carried along, but is refused as a key, a sort
/// column, a time or an aggregate's argument.
#pragma once

#include <rowkind/record.h>
#include <rowkind/velox/stream_element.h>

#include <memory>
#include <string>
#include <vector>

namespace rowkind::velox {

/// The Arrow type of a column of VARCHAR or VARBINARY.
enum class StringLayout : uint8_t {
  /// Utf8 and Binary, for which the bytes are copied.
  kFlat,
  /// Utf8View and BinaryView, which point into Velox's own buffers. Strings in
  /// arrays, maps and rows stay flat.
  kViews,
};

/// Turns Velox records of one type, in any encoding, into plain Arrow records
/// of one schema. The input is never changed, though its lazy columns are
/// loaded.
class ArrowExporter {
 public:
  /// `type` may end with `$row_kind`. A column that cannot cross (OPAQUE) is
  /// refused by name.
  explicit ArrowExporter(
      const fv::RowTypePtr& type,
      const TimestampPrecisions& precision = {},
      StringLayout strings = StringLayout::kFlat);

  /// The data columns.
  const fv::RowTypePtr& type() const {
    return type_;
  }

  /// The data columns.
  const ArrowSchema* schema() const {
    return arrowSchema_.get();
  }

  /// The result holds buffers of `pool` and of the record's own pools, and
  /// keeps those pools alive.
  Record toArrow(const StreamRecord& record, fv::memory::MemoryPool* pool)
      const;

 private:
  fv::RowTypePtr type_;
  std::vector<int> precisions_;
  StringLayout strings_;
  Owned<ArrowSchema> arrowSchema_;
  Schema valueSchema_;
  Schema mergedSchema_;
};

struct ArrowField;

/// Turns Arrow records of one schema into Velox records. Of the types that
/// Velox lacks:
/// - an unsigned integer becomes the next wider one, or DECIMAL(20, 0);
/// - a time of day, or a duration that is not in milliseconds, becomes INTEGER
///   or BIGINT in Arrow's unit;
/// - a zoned timestamp becomes TIMESTAMP in UTC;
/// - fixed sizes, views and large offsets become VARBINARY, VARCHAR or ARRAY;
/// - half floats, 256-bit decimals, unions and intervals with days are refused.
///
/// A buffer that is not aligned as Velox needs is copied, as Arrow Java's long
/// decimals may be.
class ArrowImporter {
 public:
  /// `schema` may end with `$row_kind`. An entry of `types` that is not null
  /// replaces that column's usual Velox type by one with the same layout, as
  /// JSON for VARCHAR. A column that Velox has no type for is refused by name.
  explicit ArrowImporter(
      const ArrowSchema* schema,
      const std::vector<fv::TypePtr>& types = {});

  /// The data columns.
  const fv::RowTypePtr& type() const {
    return type_;
  }

  StreamRecordPtr fromArrow(const Record& record, fv::memory::MemoryPool* pool)
      const;

  /// Cuts the record into pieces of at most `maxRows` rows, made by `nodeId`.
  std::vector<StreamRecordPtr> fromArrow(
      const Record& record,
      fv::memory::MemoryPool* pool,
      const std::string& nodeId,
      fv::vector_size_t maxRows) const;

  /// Converts a struct array of this schema that the library has exported.
  fv::RowVectorPtr fromArrow(
      Owned<ArrowArray> array,
      fv::memory::MemoryPool* pool) const;

 private:
  ArrowImporter(const ArrowSchema& data, const std::vector<fv::TypePtr>& types);

  Schema valueSchema_;
  Schema mergedSchema_;
  std::shared_ptr<const ArrowField> root_;
  fv::RowTypePtr type_;
};

/// Converts one record. For a stream of them, keep an ArrowExporter.
Record toArrow(
    const StreamRecord& record,
    const TimestampPrecisions& precision = {});

/// Converts one record. For a stream of one schema, keep an ArrowImporter.
StreamRecordPtr fromArrow(const Record& record, fv::memory::MemoryPool* pool);

} // namespace rowkind::velox
