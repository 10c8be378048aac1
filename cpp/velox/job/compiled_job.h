/// Builds a Job from the library's translation of a compiled plan.
#pragma once

#include <rowkind/velox/compiled_plan.h>

#include <string_view>

namespace rowkind::velox {

/// `json` is what translatePlan() gave. Of the settings, only the functions,
/// the lookups and the number of key groups are read.
Job readTranslatedJob(
    std::string_view json,
    const CompiledPlanSettings& settings);

} // namespace rowkind::velox
