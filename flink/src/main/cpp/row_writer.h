/// Turns Velox's vectors into Flink's binary rows, a column at a time. Flink
/// compares and hashes such rows by their bytes, so these are exactly its own.
#pragma once

#include <folly/Function.h>
#include <rowkind/velox/changelog_row_vector.h>

#include <string>
#include <vector>

#include "row_layout.h"

namespace rowkind::flink {

/// The bytes of each row, with its RowLength.
std::vector<size_t> measureRows(
    const Layout& layout,
    const fv::RowVector& rows);

/// The chosen rows, each behind its RowLength.
std::string writeRows(
    const Layout& layout,
    const velox::ChangelogRowVector& rows,
    const std::vector<fv::vector_size_t>& chosen);

/// All rows, in pieces of a few megabytes at most, or of one row. A record
/// that repeats a large value is small, but its rows are not.
void writeAllRows(
    const Layout& layout,
    const velox::ChangelogRowVector& rows,
    folly::FunctionRef<void(std::string_view)> send);

} // namespace rowkind::flink
