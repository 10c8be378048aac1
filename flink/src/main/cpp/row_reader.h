/// Turns Flink's binary rows into Velox's vectors, a column at a time.
#pragma once

#include <rowkind/velox/fwd.h>
#include <velox/vector/ComplexVector.h>

#include "row_layout.h"

namespace rowkind::flink {

/// Each of `parts` lies in `bytes`, and holds rows behind their RowLength. The
/// vectors' strings point into `bytes`. Refuses a value that lies outside it.
fv::RowVectorPtr readRows(
    const Layout& layout,
    const fv::BufferPtr& bytes,
    const std::vector<std::string_view>& parts,
    fv::memory::MemoryPool* pool);

} // namespace rowkind::flink
