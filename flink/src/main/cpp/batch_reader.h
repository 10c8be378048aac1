/// Joins batches into one record.
#pragma once

#include <rowkind/velox/changelog_row_vector.h>

#include "batch_layout.h"

namespace rowkind::flink {

/// The batches follow each other in `batches`, into which the vectors' strings
/// point. Refuses a value that lies outside its batch.
velox::ChangelogRowVector readBatches(
    const BatchLayout& layout,
    const fv::BufferPtr& batches,
    fv::memory::MemoryPool* pool);

} // namespace rowkind::flink
