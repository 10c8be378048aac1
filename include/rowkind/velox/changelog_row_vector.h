/// A RowVector with the kind of each row beside it.
#pragma once

#include <rowkind/row_kind.h>
#include <rowkind/velox/fwd.h>
#include <velox/vector/ComplexVector.h>
#include <velox/vector/SimpleVector.h>

#include <cstdint>
#include <memory>

namespace rowkind::velox {

/// INSERT, UPDATE_BEFORE, UPDATE_AFTER or DELETE.
using RowKind = ::rowkind::RowKind;

/// The last column of the merged form, a TINYINT that holds each row's kind.
inline constexpr const char* kRowKindColumnName = "$row_kind";

/// Returns `type` without `$row_kind`. Refuses a misplaced or mistyped one.
fv::RowTypePtr withoutRowKind(const fv::RowTypePtr& type);

/// Returns `type` with `$row_kind` as its last column.
fv::RowTypePtr withRowKind(const fv::RowTypePtr& type);

class ChangelogRowVector;
using ChangelogRowVectorPtr = std::shared_ptr<ChangelogRowVector>;

/// Rows and their kinds. The kinds are checked once, on construction; the data
/// columns are never read, so they keep their encoding and stay lazy. Bad input
/// is refused with a VeloxUserError that names the column and the row. That is
/// a `$row_kind` that is not last, comes twice, has another type or length, is
/// null or lies outside 0 to 3, and a row that is null.
class ChangelogRowVector {
 public:
  /// `value` has no `$row_kind` column. Null kinds mean that all rows are `+I`.
  explicit ChangelogRowVector(
      fv::RowVectorPtr value,
      fv::SimpleVectorPtr<int8_t> rowKind = nullptr);

  /// Splits off a last column `$row_kind`, if there is one.
  static ChangelogRowVectorPtr fromMergedRowVector(fv::RowVectorPtr merged);

  const fv::RowVectorPtr& value() const {
    return value_;
  }

  /// May be null.
  const fv::SimpleVectorPtr<int8_t>& rowKind() const {
    return rowKind_;
  }

  fv::vector_size_t size() const {
    return value_->size();
  }

  /// Whether the kinds are null or a constant INSERT.
  bool appendOnly() const {
    return shape_ == Shape::kAppendOnly;
  }

  RowKind kindAt(fv::vector_size_t row) const {
    return rowKind_ ? static_cast<RowKind>(rowKind_->valueAt(row))
                    : RowKind::INSERT;
  }

  /// Undoes fromMergedRowVector(): the same type and the same child vectors.
  /// There is a `$row_kind` column exactly when the kinds are not null.
  fv::RowVectorPtr toMergedRowVector() const;

 private:
  friend class ArrowImporter;
  friend class CellWriter;
  friend class StreamRecord;

  /// No kinds or a constant `+I`; a `+I` stored for each row; or any kinds.
  enum class Shape : uint8_t { kAppendOnly, kAllInsert, kAny };

  ChangelogRowVector() = default;

  /// Checks the form of `merged` and takes it apart, but reads no kind.
  static ChangelogRowVector split(fv::RowVectorPtr merged);

  /// Takes rows and flat kinds that the library has made, and so has checked.
  static ChangelogRowVector ofChecked(
      fv::RowVectorPtr value,
      fv::SimpleVectorPtr<int8_t> rowKind);

  void checkKinds();

  fv::RowVectorPtr mergeWith(fv::VectorPtr kinds) const;

  fv::RowVectorPtr value_;
  fv::SimpleVectorPtr<int8_t> rowKind_;
  /// The column as it came, if that was a lazy vector around `rowKind_`.
  fv::VectorPtr lazyRowKind_;
  /// The type that was split, if there was a split.
  fv::RowTypePtr mergedType_;
  Shape shape_{Shape::kAppendOnly};
};

} // namespace rowkind::velox
