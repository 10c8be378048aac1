// Plays the jobs of ../shared/flink/sql from their compiled plans.
#include <folly/json.h>
#include <rowkind/velox/compiled_plan.h>
#include <rowkind/velox/job_host.h>

#include <filesystem>
#include <set>

#include "job_tables.h"
#include "spill_folder.h"

namespace rowkind::velox::test {
namespace {

constexpr const char* kJobsFolder = "flink/sql";
constexpr const char* kRefusedJob = "pattern_price_dips";

/// A folder of ../shared/flink/sql.
struct RecordedJob {
  explicit RecordedJob(const std::string& name)
      : folder(fmt::format("{}/{}/", kJobsFolder, name)),
        json(folly::parseJson(readShared(folder + "case.json"))),
        events(folly::parseJson(readShared(folder + "events.json"))),
        plan(readFile(ROWKIND_LAYOUTS_DIR "/" + folder + "plan.json")) {
    for (const auto& [option, value] : json["options"].items()) {
      settings.options[option.asString()] = value.asString();
    }
    for (const auto& [key, source] : json["sources"].items()) {
      const auto table = key.asString();
      const auto rows = readArrows(folder + "source." + table + ".arrows");
      inputs[table] = rows;
      settings.changelogs[table] =
          OperatorDescription::parseChangelog(source["changelog"].asString());
      settings.lookups[table] = [rows](const auto&) { return rows->record(); };
    }
  }

  std::string folder;
  folly::dynamic json;
  folly::dynamic events;
  std::string plan;
  CompiledPlanSettings settings;
  std::map<std::string, StreamRecordPtr> inputs;
};

/// Plays the connector `recorded`. It outlives the hosts that it feeds.
class Recording {
 public:
  Recording(const RecordedJob& recorded, Job job)
      : recorded_(recorded), job_(std::move(job)) {
    for (const auto& sink : job_.sinks()) {
      tables_.try_emplace(
          sink.table, sink.type, recorded.json["sinks"][sink.table]);
    }
  }

  JobHost start(const JobHostSettings& settings) {
    parallelism_ = settings.parallelism;
    return {
        job_,
        [this](const JobSink& sink, int32_t, const StreamElementPtr& element) {
          if (element->isRecord()) {
            tables_.at(sink.table)
                .apply(static_cast<const StreamRecord&>(*element));
          }
        },
        settings};
  }

  /// Goes on up to this share of the events.
  void playUpTo(double share, JobHost& host, bool spills = false) {
    const auto& events = recorded_.events;
    while (nextEvent_ < static_cast<size_t>(share * events.size())) {
      host.setTime(1'700'000'000'000 + 10 * nextEvent_);
      play(events[nextEvent_++], host);
      if (spills && nextEvent_ % 4 == 0) {
        host.spill();
      }
    }
  }

  /// `ignored` are the places of columns that are not compared.
  void expectFlinksTables(const std::set<size_t>& ignored = {}) const {
    ASSERT_EQ(tables_.size(), recorded_.json["sinks"].size());
    for (const auto& [name, table] : tables_) {
      SCOPED_TRACE("the table " + name);
      table.expectRows(
          *readArrows(recorded_.folder + "sink." + name + ".arrows")->record(),
          ignored);
    }
  }

 private:
  void play(const folly::dynamic& event, JobHost& host) {
    const auto table = event["side"].asString();
    const auto& sources = job_.sources();
    const auto source =
        std::find_if(sources.begin(), sources.end(), [&](const auto& each) {
          return each.table == table;
        });
    if (source == sources.end()) {
      return; // It is read by lookups.
    }
    if (const auto* millis = event.get_ptr("watermark")) {
      host.addInput(table, std::make_shared<Watermark>(table, millis->asInt()));
      return;
    }
    const auto& input = *recorded_.inputs.at(table);
    const auto& splitBy = input.record()->childAt(
        recorded_.json["sources"][table]["split_by"].asString());
    std::vector<std::vector<fv::vector_size_t>> readers(
        job_.numSubtasks(source->stage, parallelism_));
    for (int64_t i = 0; i < event["rows"].asInt(); ++i) {
      const auto row = nextRows_[table]++;
      readers[splitBy->hashValueAt(row) % readers.size()].push_back(row);
    }
    for (size_t reader = 0; reader < readers.size(); ++reader) {
      if (const auto& rows = readers[reader]; !rows.empty()) {
        host.addInput(
            table, input.select(table, -1, indices(rows), rows.size()), reader);
      }
    }
  }

  const RecordedJob& recorded_;
  Job job_;
  int32_t parallelism_{1};
  size_t nextEvent_{0};
  std::map<std::string, fv::vector_size_t> nextRows_;
  std::map<std::string, SinkTable> tables_;
};

Lines jobsNamed(bool ofExpressions) {
  if (!std::filesystem::is_directory(ROWKIND_SHARED_DIR)) {
    return {"absent"};
  }
  Lines names;
  for (const auto& name : listShared(kJobsFolder)) {
    if (name != "README.md" && name != kRefusedJob &&
        (name.rfind("expr_", 0) == 0) == ofExpressions) {
      names.push_back(name);
    }
  }
  return names;
}

class RecordedJobTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_SHARED();
  }
};

class WithState : public RecordedJobTest {};
class Expressions : public RecordedJobTest {};

TEST_P(WithState, givesFlinksTablesAtAnyParallelismAndAfterARestore) {
  const RecordedJob recorded(GetParam());
  const auto job = translateCompiledPlan(recorded.plan, recorded.settings);
  SCOPED_TRACE(job.toString());
  for (const int32_t parallelism : {1, 3}) {
    SCOPED_TRACE(fmt::format("at a parallelism of {}", parallelism));
    Recording recording(recorded, job);
    auto host = recording.start({parallelism});
    recording.playUpTo(1, host);
    host.finish();
    recording.expectFlinksTables();
    if (HasFailure()) {
      return;
    }
  }

  SCOPED_TRACE("after a restore");
  const SpillFolder folder;
  JobHostSettings settings{3};
  settings.task.spillDirectory = folder.path();
  Recording recording(recorded, job);
  const auto checkpoint = [&] {
    auto former = recording.start(settings);
    recording.playUpTo(0.3, former);
    former.checkpoint(1);
    former.spill();
    recording.playUpTo(0.5, former);
    return former.checkpoint(2);
  }();
  settings.parallelism = 2;
  auto host = recording.start(settings);
  host.restore(checkpoint);
  host.spill();
  recording.playUpTo(0.8, host, /*spills=*/true);
  uint64_t numKeys = 0;
  uint64_t numSpilled = 0;
  for (auto& node : host.stats()) {
    for (auto& subtask : node.second) {
      numKeys += subtask.counters["keys"];
      numSpilled += subtask.counters["spilled_keys"];
    }
  }
  EXPECT_TRUE(numKeys == 0 || numSpilled > 0) << "No state went to disk";
  recording.playUpTo(1, host);
  host.finish();
  recording.expectFlinksTables();
}

/// Puts a null in the place of each expression that is refused, so that the
/// others can run, and returns those places. The tests of the functions say how
/// many there may be.
std::set<size_t> dropRefusedExpressions(RecordedJob& recorded) {
  const auto runs = [&](const std::string& plan) {
    try {
      translateCompiledPlan(plan, recorded.settings);
      return true;
    } catch (const PlanRefusedError&) {
      return false;
    }
  };
  if (runs(recorded.plan)) {
    return {};
  }
  auto plan = folly::parseJson(recorded.plan);
  auto& nodes = plan["nodes"];
  auto& projections = nodes[nodes.size() - 2]["projection"];
  const auto original = projections;
  const auto drop = [&](size_t i) {
    projections[i] = folly::dynamic::object("kind", "LITERAL")(
        "value", nullptr)("type", original[i]["type"]);
  };
  for (size_t i = 0; i < original.size(); ++i) {
    drop(i);
  }
  std::set<size_t> dropped;
  for (size_t i = 0; i < original.size(); ++i) {
    projections[i] = original[i];
    if (!runs(folly::toJson(plan))) {
      dropped.insert(i);
      drop(i);
    }
  }
  if (4 * dropped.size() <= original.size()) {
    recorded.plan = folly::toJson(plan);
  }
  return dropped;
}

TEST_P(Expressions, giveFlinksValuesAndFailWhereFlinkFails) {
  RecordedJob recorded(GetParam());
  const auto dropped = dropRefusedExpressions(recorded);
  Recording recording(
      recorded, translateCompiledPlan(recorded.plan, recorded.settings));
  auto host = recording.start({});
  recording.playUpTo(1, host);
  host.finish();
  recording.expectFlinksTables(dropped);

  if (recorded.json.count("failures") > 0) {
    const auto failing = readArrows(recorded.folder + "failing.arrows");
    for (fv::vector_size_t row = 0; row < failing->size(); ++row) {
      SCOPED_TRACE(recorded.json["failures"][row].asString());
      auto doomed = recording.start({});
      expectRefused(
          [&] {
            doomed.addInput(
                "samples", failing->select("samples", -1, indices({row}), 1));
          },
          {"Node "});
    }
  }
}

std::string nameOfJob(const testing::TestParamInfo<std::string>& job) {
  return job.param;
}

INSTANTIATE_TEST_SUITE_P(
    SharedJob,
    WithState,
    testing::ValuesIn(jobsNamed(/*ofExpressions=*/false)),
    nameOfJob);

INSTANTIATE_TEST_SUITE_P(
    SharedJob,
    Expressions,
    testing::ValuesIn(jobsNamed(/*ofExpressions=*/true)),
    nameOfJob);

TEST(SharedJobTest, refusesMatchRecognizeByItsNode) {
  SKIP_WITHOUT_SHARED();
  const RecordedJob recorded(kRefusedJob);
  try {
    translateCompiledPlan(recorded.plan, recorded.settings);
    FAIL() << "The plan was accepted";
  } catch (const PlanRefusedError& error) {
    ASSERT_EQ(error.refusals().size(), 1) << error.message();
    const auto& refusal = error.refusals()[0];
    EXPECT_EQ(refusal.type, "stream-exec-match_1");
    EXPECT_NE(error.message().find(refusal.reason), std::string::npos);
    const auto plan = folly::parseJson(recorded.plan);
    for (const auto& node : plan["nodes"]) {
      EXPECT_EQ(node["id"] == refusal.node, node["type"] == refusal.type);
    }
  }
}

} // namespace
} // namespace rowkind::velox::test
