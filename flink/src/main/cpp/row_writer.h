/// Turns Velox's vectors into Flink's binary rows, a column at a time. Flink
/// compares and hashes such rows by their bytes, so these are exactly its own.
#pragma once

#include <rowkind/velox/changelog_row_vector.h>

#include <string>

#include "row_layout.h"

namespace rowkind::flink {

/// Each row follows its RowLength.
std::string writeRows(
    const Layout& layout,
    const velox::ChangelogRowVector& rows);

} // namespace rowkind::flink
