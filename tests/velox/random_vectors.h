/// Random vectors of every type, and the same values in random encodings.
#pragma once

#include <random>

#include "support.h"

namespace rowkind::velox::test {

/// Every scalar type that crosses, and nestings of them.
std::vector<fv::TypePtr> allTypes();

/// Compares two vectors of any encodings.
void expectSameValues(
    const fv::BaseVector& actual,
    const fv::BaseVector& expected);

class RandomVectors {
 public:
  explicit RandomVectors(uint64_t seed) : random_(seed) {}

  /// Flat at every level. Values repeat, and timestamps have 6 digits.
  fv::VectorPtr
  flat(const fv::TypePtr& type, fv::vector_size_t size, bool nullable = true);

  /// The values of a flat vector: constant, in dictionaries, sliced or lazy.
  fv::VectorPtr encode(const fv::VectorPtr& vector, bool mayBeLazy = true);

  /// Encodes each column.
  fv::RowVectorPtr encodeColumns(const fv::RowVectorPtr& batch);

  /// A number from 0 to `end` - 1.
  fv::vector_size_t below(fv::vector_size_t end) {
    return static_cast<fv::vector_size_t>(random_() % end);
  }

 private:
  void setScalar(fv::BaseVector& vector, fv::vector_size_t row);
  fv::VectorPtr lists(const fv::TypePtr& type, fv::vector_size_t size);
  fv::VectorPtr encodeChildren(const fv::VectorPtr& vector);

  std::mt19937_64 random_;
};

} // namespace rowkind::velox::test
