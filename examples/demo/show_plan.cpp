#include "show_plan.h"

#include <folly/FileUtil.h>
#include <folly/String.h>
#include <rowkind/velox/compiled_plan.h>

#include <iostream>
#include <set>

namespace rowkind::demo {
namespace {

std::vector<std::string> itemsOf(const std::string& list) {
  std::vector<std::string> items;
  folly::split(',', list, items, /*ignoreEmpty=*/true);
  for (auto& item : items) {
    item = folly::trimWhitespace(item).str();
  }
  return items;
}

std::map<std::string, std::string> pairsOf(const std::string& list) {
  std::map<std::string, std::string> pairs;
  for (const auto& item : itemsOf(list)) {
    const auto equals = item.find('=');
    VELOX_USER_CHECK(
        equals != std::string::npos, "Write '{}' as name=value", item);
    pairs[item.substr(0, equals)] = item.substr(equals + 1);
  }
  return pairs;
}

} // namespace

void showPlan(
    const std::string& path,
    const std::string& changelogs,
    const std::string& options,
    const std::string& functions) {
  velox::CompiledPlanSettings settings;
  settings.defaultChangelog = velox::CompiledPlanSettings::Changelog::kAppend;
  settings.options = pairsOf(options);
  settings.options.emplace("table.local-time-zone", "UTC");
  for (const auto& [table, kind] : pairsOf(changelogs)) {
    settings.changelogs[table] =
        velox::OperatorDescription::parseChangelog(kind);
  }
  for (const auto& name : itemsOf(functions)) {
    // Nothing runs here, so the name is enough.
    settings.functions[name] = {name};
  }

  std::string json;
  VELOX_USER_CHECK(
      folly::readFile(path.c_str(), json), "The file cannot be read");
  const auto job = velox::translateCompiledPlan(json, settings);
  std::cout << job.toString();

  std::set<std::string> assumed;
  for (const auto& source : job.sources()) {
    if (settings.changelogs.count(source.table) == 0) {
      assumed.insert(source.table);
    }
  }
  if (!assumed.empty()) {
    std::cout << "\nTaken to be append-only: " << folly::join(", ", assumed)
              << ". To say otherwise, add CHANGELOGS=" << *assumed.begin()
              << "=retract or =upsert.\n";
  }
}

} // namespace rowkind::demo
