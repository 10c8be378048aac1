#include <folly/json.h>
#include <rowkind/velox/operator_description.h>

#include <algorithm>
#include <array>

namespace rowkind::velox {
namespace {

using Channels = OperatorDescription::Channels;
using Changelog = OperatorDescription::Changelog;

/// In the order of the enum.
constexpr std::array<std::string_view, 4> kChangelogNames{
    "append",
    "upsert",
    "retract",
    "input"};

fv::column_index_t toChannel(const folly::dynamic& index) {
  return static_cast<fv::column_index_t>(index.asInt());
}

Channels toChannelList(const folly::dynamic& indices) {
  Channels channels;
  for (const auto& index : indices) {
    channels.push_back(toChannel(index));
  }
  return channels;
}

template <typename Convert>
auto unlessNull(const folly::dynamic& value, Convert convert) {
  return value.isNull() ? std::nullopt : std::optional(convert(value));
}

} // namespace

Changelog OperatorDescription::parseChangelog(const std::string& name) {
  const auto* found =
      std::find(kChangelogNames.begin(), kChangelogNames.end(), name);
  VELOX_USER_CHECK(
      found != kChangelogNames.end(),
      "Unknown changelog {}: it is not append, retract or upsert",
      name);
  return static_cast<Changelog>(found - kChangelogNames.begin());
}

std::string OperatorDescription::changelogName(Changelog changelog) {
  return std::string(kChangelogNames.at(static_cast<size_t>(changelog)));
}

OperatorDescription OperatorDescription::parse(std::string_view json) {
  const auto root = folly::parseJson(std::string(json));
  OperatorDescription description;
  description.json = json;
  description.name = root["operator"].asString();
  description.stateful = root["stateful"].asBool();
  description.needsTime = root["needs_time"].asBool();
  description.makesWatermarks = root["makes_watermarks"].asBool();
  description.waitsForWatermarks = root["waits_for_watermarks"].asBool();
  description.partitions = root["partitions"].asBool();
  for (const auto& input : root["inputs"]) {
    description.inputs.push_back(
        {unlessNull(input["partition_keys"], toChannelList),
         toChannelList(input["compared_columns"]),
         unlessNull(input["read_columns"], toChannelList),
         parseChangelog(input["changelog"].asString()),
         unlessNull(input["upsert_key"], toChannelList),
         input["takes_update_before"].asBool(),
         unlessNull(input["time_column"], toChannel),
         input.getDefault("only_looked_up", false).asBool(),
         input["pre_aggregated"].asBool()});
  }
  const auto& output = root["output"];
  description.output.changelog = parseChangelog(output["changelog"].asString());
  description.output.uniqueKey =
      unlessNull(output["unique_key"], toChannelList);
  for (const auto& column : output["columns"]) {
    description.output.origins.push_back(
        unlessNull(column["input"], [&](const auto& input) {
          return Origin{
              static_cast<size_t>(input.asInt()), toChannel(column["column"])};
        }));
  }
  return description;
}

} // namespace rowkind::velox
