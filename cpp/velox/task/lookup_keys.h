/// Reads the keys of a lookup join from a vector of their columns, so that a
/// hash table can hold them.
#pragma once

#include <rowkind/velox/lookup_join.h>
#include <velox/vector/FlatVector.h>

#include <algorithm>
#include <functional>

namespace rowkind::velox::task {

/// Keys of any types. Each use of one makes several virtual calls.
class AnyKeys {
 public:
  struct Key {
    bool operator==(const Key& other) const {
      return columns->equalValueAt(other.columns, row, other.row);
    }

    const fv::RowVector* columns;
    fv::vector_size_t row;
  };

  struct Hash {
    size_t operator()(const Key& key) const {
      return key.columns->hashValueAt(key.row);
    }
  };

  explicit AnyKeys(const fv::RowVector& columns) : columns_(&columns) {}

  bool hasNull(fv::vector_size_t row) const {
    const auto& all = columns_->children();
    return std::any_of(all.begin(), all.end(), [&](const auto& column) {
      return column->isNullAt(row);
    });
  }

  Key at(fv::vector_size_t row) const {
    return {columns_, row};
  }

 private:
  const fv::RowVector* columns_;
};

/// Keys of one column, whose values are equal where those of `T` are.
template <typename T>
class ScalarKeys {
 public:
  using Key = T;
  using Hash = std::hash<T>;

  explicit ScalarKeys(const fv::RowVector& columns)
      : values_(columns.childAt(0)->as<fv::SimpleVector<T>>()),
        flat_(columns.childAt(0)->as<fv::FlatVector<T>>()) {
    VELOX_USER_CHECK_NOT_NULL(
        values_, "The values of a key column are not of its type");
  }

  bool hasNull(fv::vector_size_t row) const {
    return flat_ ? flat_->fv::BaseVector::isNullAt(row)
                 : values_->isNullAt(row);
  }

  Key at(fv::vector_size_t row) const {
    return flat_ ? flat_->valueAtFast(row) : values_->valueAt(row);
  }

 private:
  const fv::SimpleVector<T>* values_;
  /// The same if it is flat, which spares the virtual calls.
  const fv::FlatVector<T>* flat_;
};

} // namespace rowkind::velox::task
