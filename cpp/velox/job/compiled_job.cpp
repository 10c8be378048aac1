#include "job/compiled_job.h"

#include <folly/json.h>
#include <rowkind/compiled_plan.h>

#include <set>

#include "errors.h"
#include "job/translated_nodes.h"

namespace rowkind::velox {
namespace {

std::string refusalsText(const std::vector<PlanRefusal>& refusals) {
  std::string text = "The plan cannot run:";
  for (const auto& [node, type, reason] : refusals) {
    text += "\n  ";
    text +=
        node ? fmt::format("Node {} ({}): {}", *node, type, reason) : reason;
  }
  return text;
}

std::string settingsText(const CompiledPlanSettings& settings) {
  using folly::dynamic;
  dynamic json = dynamic::object("options", dynamic::object)(
      "sources", dynamic::object)("functions", dynamic::array());
  if (!settings.timeZone.empty()) {
    json["time_zone"] = settings.timeZone;
  }
  if (settings.defaultChangelog) {
    json["default_changelog"] =
        OperatorDescription::changelogName(*settings.defaultChangelog);
  }
  for (const auto& [name, value] : settings.options) {
    json["options"][name] = value;
  }
  for (const auto& [table, changelog] : settings.changelogs) {
    json["sources"][table] = dynamic::object(
        "changelog", OperatorDescription::changelogName(changelog));
  }
  for (const auto& function : settings.functions) {
    json["functions"].push_back(function.first);
  }
  return folly::toJson(json);
}

std::map<std::string, std::string> textsOf(const folly::dynamic& object) {
  std::map<std::string, std::string> texts;
  for (const auto& [name, value] : object.items()) {
    texts[name.asString()] = value.asString();
  }
  return texts;
}

std::optional<int64_t> numberOf(const folly::dynamic& object, const char* key) {
  const auto* number = object.get_ptr(key);
  return number ? std::optional(number->asInt()) : std::nullopt;
}

/// Turns the library's JSON of a job into a JobGraph.
class JobReader {
 public:
  JobReader(const folly::dynamic& job, const CompiledPlanSettings& settings)
      : job_(job), settings_(settings) {
    for (const auto* list : {"sources", "lookups", "sinks"}) {
      for (const auto& table : job[list]) {
        identifiers_[table["table"].asString()].insert(
            table["identifier"].asString());
      }
    }
  }

  JobGraph read() const {
    JobGraph graph;
    graph.maxParallelism = settings_.maxParallelism;
    graph.functions = settings_.functions;
    for (const auto& source : job_["sources"]) {
      graph.sources.push_back(readSource(source));
    }
    for (const auto& lookup : job_["lookups"]) {
      graph.lookups.push_back(readLookup(lookup));
    }
    for (const auto& sink : job_["sinks"]) {
      graph.sinks.push_back(
          {nameOf(sink),
           sink["from"].asString(),
           translated::typeOf(sink["columns"]),
           translated::namesOf(sink["primary_key"]),
           textsOf(sink["options"]),
           translated::namesOf(
               sink.getDefault("target_columns", folly::dynamic::array))});
    }
    for (const auto& edge : job_["edges"]) {
      graph.edges.push_back(readEdge(edge));
    }
    translated::NodeBuilder nodes(graph.lookups);
    for (const auto& stage : job_["stages"]) {
      fv::core::PlanNodePtr last;
      for (const auto& node : stage["nodes"]) {
        last = nodes.add(node);
        graph.descriptions[last->id()] = translated::describe(node);
      }
      graph.stages.push_back(
          {stage["id"].asString(), last, stage["single"].asBool()});
    }
    return graph;
  }

 private:
  std::string nameOf(const folly::dynamic& table) const {
    const auto& name = table["table"].getString();
    return identifiers_.at(name).size() == 1 ? name
                                             : table["identifier"].getString();
  }

  JobSource readSource(const folly::dynamic& json) const {
    JobSource source{
        nameOf(json),
        json["stage"].asString(),
        json["id"].asString(),
        translated::typeOf(json["columns"]),
        translated::precisionOf(json["columns"]),
        textsOf(json["options"]),
        textsOf(json["metadata"])};
    if (const auto* watermarks = json.get_ptr("watermarks")) {
      source.watermarks = JobSource::Watermarks{
          (*watermarks)["time_column"].asString(),
          numberOf(*watermarks, "delay_ms"),
          numberOf(*watermarks, "idle_timeout_ms")};
    }
    return source;
  }

  JobLookup readLookup(const folly::dynamic& json) const {
    JobLookup lookup{
        nameOf(json),
        json["id"].asString(),
        translated::typeOf(json["columns"]),
        textsOf(json["options"])};
    for (const auto& name : {lookup.table, json["identifier"].asString()}) {
      if (const auto found = settings_.lookups.find(name);
          found != settings_.lookups.end()) {
        lookup.function = found->second;
      }
    }
    return lookup;
  }

  static JobEdge readEdge(const folly::dynamic& json) {
    static const std::map<std::string, Partitioning> kPartitionings{
        {"forward", Partitioning::kForward},
        {"hash", Partitioning::kHash},
        {"single", Partitioning::kSingle}};
    const auto& partitioning = json["partitioning"];
    return {
        json["from"].asString(),
        json["to"].asString(),
        json["input"].asString(),
        kPartitionings.at(partitioning["type"].asString()),
        translated::namesOf(
            partitioning.getDefault("columns", folly::dynamic::array)),
        translated::precisionOf(json["columns"])};
  }

  const folly::dynamic& job_;
  const CompiledPlanSettings& settings_;
  /// The tables that have each last name.
  std::map<std::string, std::set<std::string>> identifiers_;
};

} // namespace

PlanRefusedError::PlanRefusedError(std::vector<PlanRefusal> refusals)
    : VeloxUserError(
          __FILE__,
          __LINE__,
          "translateCompiledPlan",
          /*expression=*/"",
          refusalsText(refusals),
          fv::error_source::kErrorSourceUser,
          fv::error_code::kUnsupported,
          /*isRetriable=*/false),
      refusals_(
          std::make_shared<std::vector<PlanRefusal>>(std::move(refusals))) {}

Job readTranslatedJob(
    std::string_view json,
    const CompiledPlanSettings& settings) {
  const auto job = translated::parse(json);
  std::vector<PlanRefusal> refusals;
  for (const auto& refusal : job["refusals"]) {
    refusals.push_back(
        {numberOf(refusal, "node"),
         refusal.getDefault("type", "").asString(),
         refusal["reason"].asString()});
  }
  if (!refusals.empty()) {
    throw PlanRefusedError(std::move(refusals));
  }
  return Job(JobReader(job, settings).read());
}

Job translateCompiledPlan(
    std::string_view json,
    const CompiledPlanSettings& settings) {
  return readTranslatedJob(
      withVeloxErrors(
          [&] { return translatePlan(json, settingsText(settings)); }),
      settings);
}

} // namespace rowkind::velox
