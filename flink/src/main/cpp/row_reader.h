/// Turns Flink's binary rows into Velox's vectors, a column at a time.
#pragma once

#include <rowkind/velox/changelog_row_vector.h>

#include "row_layout.h"

namespace rowkind::flink {

/// `batch` holds rows, each behind its RowLength. The vectors' strings point
/// into it. Refuses a value that lies outside it.
velox::ChangelogRowVector readRows(
    const Layout& layout,
    const fv::BufferPtr& batch,
    fv::memory::MemoryPool* pool);

} // namespace rowkind::flink
