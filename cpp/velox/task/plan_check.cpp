#include <rowkind/velox/plan_check.h>

#include "task/plan_describer.h"

namespace rowkind::velox {

void checkPlan(const fv::core::PlanNodePtr& plan, int maxDrivers) {
  VELOX_USER_CHECK_NOT_NULL(plan, "The plan is a null pointer");
  StreamTaskSettings settings;
  settings.parallelism = maxDrivers;
  task::PlanDescriber describer(
      task::PlanDescriber::Runtime::kVeloxTask, settings);
  describer.add(*plan);
  describer.check();
}

} // namespace rowkind::velox
