/// Writes chosen rows of a record as a batch.
#pragma once

#include <folly/Range.h>
#include <rowkind/velox/changelog_row_vector.h>
#include <velox/vector/DecodedVector.h>

#include <optional>
#include <vector>

#include "batch_layout.h"

namespace rowkind::flink {

class BatchWriter {
 public:
  using Rows = folly::Range<const fv::vector_size_t*>;

  /// Both arguments must outlive the writer.
  BatchWriter(const BatchLayout& layout, const velox::ChangelogRowVector& rows);

  /// What a row adds to a batch.
  size_t bytesOf(fv::vector_size_t row) const {
    return bytes_[row];
  }

  /// Writes all of a batch but its header.
  void write(Rows rows, char* out) const;

 private:
  void pack();

  const BatchLayout& layout_;
  const velox::ChangelogRowVector& rows_;
  std::vector<fv::DecodedVector> plain_;
  /// The other columns, if there are any.
  std::optional<velox::ChangelogRowVector> packed_;
  std::vector<size_t> bytes_;
};

} // namespace rowkind::flink
