/// Turns Velox's vectors into Flink's binary rows, a column at a time. Flink
/// compares and hashes such rows by their bytes, so these are exactly its own.
#pragma once

#include <rowkind/velox/changelog_row_vector.h>

#include <memory>
#include <string>
#include <vector>

#include "row_layout.h"

namespace rowkind::flink {

class RowWriter {
 public:
  /// Measures the rows. Both arguments must outlive the writer.
  RowWriter(const Layout& layout, const velox::ChangelogRowVector& rows);
  ~RowWriter();

  /// The bytes of a row, with its RowLength.
  size_t bytesOf(fv::vector_size_t row) const;

  /// Writes each row at its place, where all bytes must be zero.
  void write(const std::vector<char*>& places) const;

  /// All rows, in their order.
  std::string toBatch() const;

 private:
  class Column;

  const velox::ChangelogRowVector& rows_;
  std::unique_ptr<Column> root_;
};

} // namespace rowkind::flink
