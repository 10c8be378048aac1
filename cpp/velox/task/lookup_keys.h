/// Reads the keys of a lookup join from a vector of their columns, so that a
/// hash table can hold them.
#pragma once

#include <rowkind/velox/lookup_join.h>
#include <velox/vector/FlatVector.h>

#include <algorithm>
#include <functional>
#include <memory>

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
      : values_(std::dynamic_pointer_cast<Values>(columns.childAt(0))) {
    if (!values_) {
      const auto& column = *columns.childAt(0);
      values_ = fv::BaseVector::create<Values>(
          column.type(), columns.size(), columns.pool());
      values_->copy(&column, 0, 0, columns.size());
    }
  }

  bool hasNull(fv::vector_size_t row) const {
    return values_->isNullAt(row);
  }

  Key at(fv::vector_size_t row) const {
    return values_->valueAtFast(row);
  }

 private:
  using Values = fv::FlatVector<T>;

  std::shared_ptr<Values> values_;
};

} // namespace rowkind::velox::task
