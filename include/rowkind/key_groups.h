/// Flink's key groups.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "rowkind/checkpoint.h"
#include "rowkind/operator_spec.h"
#include "rowkind/record.h"

namespace rowkind {

/// The key group that Flink gives each row of `record`, whose key is made of
/// the columns with these indices.
std::vector<int32_t> keyGroups(
    const Record& record,
    const std::vector<size_t>& keyColumns,
    int32_t maxParallelism = OperatorSpec::kDefaultMaxParallelism);

/// The subtask that owns each row's key group.
std::vector<int32_t> subtasks(
    const Record& record,
    const std::vector<size_t>& keyColumns,
    int32_t parallelism,
    int32_t maxParallelism = OperatorSpec::kDefaultMaxParallelism);

/// The key groups that Flink gives to one of `parallelism` subtasks.
KeyGroupRange keyGroupRange(
    int32_t subtask,
    int32_t parallelism,
    int32_t maxParallelism = OperatorSpec::kDefaultMaxParallelism);

} // namespace rowkind
