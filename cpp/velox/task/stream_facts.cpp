#include "task/stream_facts.h"

#include "task/plan_describer.h"

namespace rowkind::velox::task {

PlanFacts checkStreams(
    const fv::core::PlanNode& plan,
    const StreamTaskSettings& settings) {
  PlanDescriber describer(PlanDescriber::Runtime::kStreamTask, settings);
  describer.add(plan);
  const auto found = describer.check();
  PlanFacts all;
  for (const auto& [id, described] : found.items()) {
    auto& facts = all[id.asString()];
    if (const auto& changelog = described["changelog"]; !changelog.isNull()) {
      facts.changelog =
          OperatorDescription::parseChangelog(changelog.asString());
    }
    for (const auto& name : described["unique_key"]) {
      facts.uniqueKey.push_back(name.asString());
    }
    facts.readsClock = described["reads_clock"].asBool();
  }
  return all;
}

} // namespace rowkind::velox::task
