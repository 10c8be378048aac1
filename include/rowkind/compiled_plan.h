/// Turns Flink's compiled plan into a job, for any engine.
#pragma once

#include <string>
#include <string_view>

#include "rowkind/error.h"

namespace rowkind {

/// Takes the JSON of `COMPILE PLAN` and that of the host's settings, and gives
/// the job's. src/plan/settings.rs and src/plan/job.rs describe the last two.
/// It throws for JSON that is damaged or too large. A plan that cannot run
/// gives a job with refusals.
std::string translatePlan(
    std::string_view planJson,
    std::string_view settingsJson);

} // namespace rowkind
