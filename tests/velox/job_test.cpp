// Whole jobs: hand-built and compiled ones, their parts, and their host.
#include <folly/json.h>
#include <rowkind/key_groups.h>
#include <rowkind/velox/arrow_bridge.h>
#include <rowkind/velox/checkpoint_ledger.h>
#include <rowkind/velox/compiled_plan.h>
#include <rowkind/velox/edge_partitioner.h>
#include <rowkind/velox/job_host.h>

#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

/// `SELECT k, SUM(v) FROM "in" GROUP BY k`, cut at its shuffle.
JobGraph sumInTwoStages(const Plan& reader = pairs()) {
  const auto sum = Plan()
                       .input("byKey", kv(), Changelog::kRetract)
                       .aggregate("sum", {"k"}, kSum);
  return {
      {{"read", reader.planNode()}, {"totals", sum.planNode()}},
      {{"read", "totals", "byKey", Partitioning::kHash, {"k"}}}};
}

Job jobOfPlan(const std::string& name, CompiledPlanSettings settings = {}) {
  settings.timeZone = "Asia/Tokyo";
  settings.changelogs["pairs"] = Changelog::kRetract;
  settings.changelogs["visits"] = Changelog::kAppend;
  return translateCompiledPlan(
      readFile(ROWKIND_JOB_PLANS_DIR "/" + name + ".json"), settings);
}

/// A host whose sinks' rows are kept as lines.
struct Hosted {
  explicit Hosted(const Job& job, const JobHostSettings& settings = {})
      : host(
            job,
            [this](const JobSink&, int32_t, const StreamElementPtr& element) {
              if (element->isRecord()) {
                output.addInput(element);
              }
            },
            settings) {}

  Lines give(const std::string& table, const Lines& rows, int32_t reader = 0) {
    host.addInput(table, record(kv(), rows), reader);
    return output.take();
  }

  Collector output;
  JobHost host;
};

TEST(JobTest, namesTheColumnsThatAnInsertLists) {
  auto plan = folly::parseJson(readFile(ROWKIND_JOB_PLANS_DIR "/sum.json"));
  const auto listed = [&] {
    CompiledPlanSettings settings;
    settings.timeZone = "UTC";
    settings.defaultChangelog = Changelog::kRetract;
    const auto job = translateCompiledPlan(folly::toJson(plan), settings);
    return job.sinks().at(0).targetColumns;
  };
  EXPECT_EQ(listed(), ColumnNames{});
  auto& nodes = plan["nodes"];
  nodes[nodes.size() - 1]["dynamicTableSink"]["targetColumns"] =
      folly::parseJson("[[1], [0]]");
  EXPECT_EQ(listed(), (ColumnNames{"v", "k"}));
}

TEST(JobTest, refusesStagesAndEdgesThatDoNotFit) {
  const std::vector<std::pair<std::function<void(JobGraph&)>, std::string>>
      cases{
          {[](auto& job) { job.stages[1].id = "read"; }, "Two stages"},
          {[](auto& job) { job.edges[0].from = "x"; }, "no stage x"},
          {[](auto& job) { job.edges[0].leaf = "sum"; }, "no StreamInputNode"},
          {[](auto& job) { job.edges[0].keyColumns = {"x"}; }, "key column x"},
          {[](auto& job) { job.edges[0].keyColumns = {}; }, "needs key"},
          {[](auto& job) { job.sources = {{"t", "read", "in", nullptr}}; },
           "t has no type"},
          {[](auto& job) { job.edges.push_back(job.edges[0]); }, "fed twice"},
          {[](auto& job) { std::swap(job.stages[0], job.stages[1]); }, "later"},
          {[](auto& job) { job.stages.push_back({"x", job.stages[0].plan}); },
           "both have a node in"},
          {[](auto& job) {
             job.stages[0].plan = pairs().project({"k"}).planNode();
           },
           "but the leaf byKey takes"},
          {[](auto& job) {
             job.edges[0] = {"read", "totals", "byKey", Partitioning::kSingle};
           },
           "must be single"}};
  for (const auto& [change, message] : cases) {
    auto graph = sumInTwoStages();
    change(graph);
    expectRefused([&] { const Job job(graph); }, {message});
  }
  expectRefused([] { Hosted(Job(sumInTwoStages()), {129}); }, {"key groups"});
}

TEST(JobTest, anEdgeSendsRowsByKeyGroupAndWatermarksToAll) {
  const Job job(sumInTwoStages());
  const auto rows = record(kv(), manyKeys("+U", 0, 50, 1));
  const auto owners = subtasks(toArrow(*rows), {0}, 3);
  std::vector<Lines> expected(3);
  for (size_t i = 0; i < owners.size(); ++i) {
    expected[owners[i]].push_back(lines(*rows)[i]);
  }
  std::vector<Collector> receivers(3);
  EdgePartitioner edge(job, job.edges()[0], /*sender=*/2, /*parallelism=*/3);
  EXPECT_EQ(edge.channel(), 2);
  EXPECT_EQ(job.taskSettings("totals", 0, 3).numChannels.at("byKey"), 3);
  for (const auto& element : {StreamElementPtr(rows), watermark(7)}) {
    edge.route(element, [&](int32_t receiver, const auto& part) {
      receivers.at(receiver).addInput(part);
    });
  }
  for (size_t i = 0; i < 3; ++i) {
    expected[i].emplace_back("watermark 7");
    EXPECT_EQ(receivers[i].take(), expected[i]);
  }

  StreamElementPtr sent;
  EdgePartitioner(job, job.edges()[0], 0, 1)
      .route(rows, [&](int32_t, const auto& part) { sent = part; });
  EXPECT_EQ(sent, rows);
}

TEST(JobTest, theLedgerKeepsJustTheChunksThatARestoreNeeds) {
  std::map<std::string, std::string> files;
  int numWritten = 0;
  CheckpointLedger ledger(
      /*numTasks=*/1,
      [&](const TaskChunk& chunk) {
        return files.emplace(std::to_string(numWritten++), chunk.bytes)
            .first->first;
      },
      [&](const std::string& name) { EXPECT_EQ(files.erase(name), 1); });
  const auto plan = pairs().aggregate("sum", {"k"}, kSum);
  auto task = taskOf(plan);
  const auto confirm = [&](int64_t id) {
    ledger.confirm(id);
    task.confirm(id);
    EXPECT_EQ(files.size(), ledger.last().value().chunks.size());
  };
  give(task, manyKeys("+I", 0, 1'000, 1));
  ledger.add(1, 0, task.checkpoint(1));
  confirm(1);
  const auto numWhole = files.size();

  // The second is aborted, and the third is overtaken by the fourth.
  for (const int64_t id : {2, 3, 4}) {
    give(task, {"+I key0 1"});
    ledger.add(id, 0, task.checkpoint(id));
  }
  ledger.abort(2);
  expectRefused([&] { ledger.confirm(2); }, {"only 0 of the 1 tasks"});
  confirm(4);
  EXPECT_GT(files.size(), numWhole);
  expectRefused([&] { ledger.abort(4); }, {"already confirmed"});

  auto restored = taskOf(plan);
  for (const auto& chunk : ledger.manifest(4).chunks) {
    restored.restore(files.at(chunk.name));
  }
  restored.finishRestore(4);
  EXPECT_EQ(
      give(restored, {"+I key0 1", "-D key9 1"}),
      (Lines{"-U key0 4", "+U key0 5", "-D key9 1"}));

  ledger.add(5, 0, task.checkpoint(5, CheckpointFlags::kWhole));
  confirm(5);
  EXPECT_EQ(files.count("0"), 0);
}

TEST(JobTest, aHostGoesOnAfterABadArgumentButNotAfterHalfARecord) {
  const Job job(sumInTwoStages(pairs().filter("10 / v > 0")));
  Hosted hosted(job, {2});
  auto& host = hosted.host;
  expectRefused([&] { hosted.give("x", {}); }, {"no table x", "in"});
  expectRefused([&] { hosted.give("in", {}, 2); }, {"no reader 2"});
  expectRefused(
      [&] { host.addInput("in", record(orders(), {})); }, {"the job reads"});
  EXPECT_EQ(hosted.give("in", {"+I a 1"}, 1), Lines{"+I a 1"});
  const auto checkpoint = host.checkpoint(1);
  expectRefused([&] { host.checkpoint(1); }, {"not later"});
  expectRefused([&] { host.restore(checkpoint); }, {"before any other call"});

  expectRefused([&] { hosted.give("in", {"+I a 0"}); }, {"zero"});
  expectRefused([&] { host.checkpoint(2); }, {"failed halfway", "zero"});
  Hosted next(job, {3});
  next.host.restore(checkpoint);
  EXPECT_EQ(next.give("in", {"+I a 2"}, 2), (Lines{"-U a 1", "+U a 3"}));
  next.host.finish("in");
  expectRefused([&] { next.give("in", {}); }, {"has ended"});

  expectRefused(
      [&] { Hosted(job).host.restore({1, {}}); }, {"no state of node sum"});
  expectRefused(
      [&] {
        Hosted(Job(JobGraph{{{"copy", pairs().planNode()}}}))
            .host.restore(checkpoint);
      },
      {"has state of node sum"});
}

TEST(JobTest, aHostNamesWhatItsSinkDidWrong) {
  const Job job(sumInTwoStages());
  std::function<void()> misbehave;
  const auto expectCause = [&](JobHost& host, const std::string& cause) {
    EXPECT_ANY_THROW(host.addInput("in", record(kv(), {"+I a 1"})));
    expectRefused([&] { host.checkpoint(1); }, {"failed halfway", cause});
  };
  const auto sink = [&](const JobSink&, int32_t, const auto&) { misbehave(); };

  JobHost called(job, sink);
  misbehave = [&] { called.finish(); };
  expectCause(called, "must not call its host");

  struct Foreign {};
  JobHost thrownAt(job, sink);
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): that is what is tested.
  misbehave = [] { throw Foreign(); };
  expectCause(thrownAt, "no std::exception");
}

TEST(JobTest, aTableThatHasEndedStaysSoAfterARestore) {
  const auto both = pairs().join("join", {"k"}, {"j"}, others()).planNode();
  const Job job(JobGraph{{{"join", both, true}}});
  Hosted former(job);
  former.host.finish("other");
  Collector output;
  JobHost host(job, [&](const JobSink&, int32_t, const auto& element) {
    output.addInput(element);
  });
  host.restore(former.host.checkpoint(1));
  host.addInput("in", watermark(7));
  host.finish("other");
  EXPECT_EQ(output.take(), Lines{"watermark 7"});
}

TEST(JobTest, valuesComeAgainOnlyForStateThatIsNew) {
  const auto fixed =
      Plan().values("fixed", {record(kv(), {"+I a 1"})->record()});
  const auto sum = Plan().input("byKey", kv()).aggregate("sum", {"k"}, kSum);
  const Job job(
      JobGraph{
          {{"fixed", fixed.planNode()}, {"totals", sum.planNode()}},
          {{"fixed", "totals", "byKey", Partitioning::kHash, {"k"}}}});
  const auto outputAfter = [&](const JobCheckpoint& checkpoint) {
    JobHostSettings settings;
    settings.task.allowNewStatefulNodes = true;
    Hosted hosted(job, settings);
    hosted.host.restore(checkpoint);
    hosted.host.finish();
    return hosted.output.take();
  };
  EXPECT_EQ(outputAfter(Hosted(job).host.checkpoint(1)), Lines{});
  EXPECT_EQ(outputAfter({1, {}}), Lines{"+I a 1"});
}

TEST(JobTest, aTableThatIsScannedTwiceNeedsTheNamesOfItsColumns) {
  const auto other = Plan().input("other", kOthers).planNode();
  Hosted hosted(
      Job(JobGraph{
          {{"one", pairs().planNode()}, {"two", other}},
          {},
          {{"t", "one", "in", kv()}, {"t", "two", "other", kOthers}}}));
  expectRefused([&] { hosted.give("t", {"+I a 1"}); }, {"the name j"});
}

TEST(JobTest, aGatheredRowReachesLaterStagesAtTheTimeAtWhichItCame) {
  const auto stamped =
      Plan()
          .input("later", kv(), Changelog::kAppend)
          .compute("at", FlinkExpr::call("NOW", "TIMESTAMP_LTZ(3) NOT NULL"));
  const Job job(
      JobGraph{
          {{"read", pairs(Changelog::kAppend).planNode()},
           {"stamp", stamped.planNode()}},
          {{"read", "stamp", "later", Partitioning::kForward}}});
  JobHostSettings settings;
  settings.task.gatherInput.emplace();
  Hosted hosted(job, settings);
  hosted.host.setTime(1);
  hosted.give("in", {"+I a 0"});
  hosted.host.setTime(2);
  EXPECT_EQ(hosted.output.take(), Lines{"+I a 0 1"});
}

TEST(JobTest, aHostPassesOutputOnWhileItIsMade) {
  const auto joined = pairs().join("join", {"k"}, {"j"}, others()).planNode();
  const auto copy =
      Plan().input("pairs", joined->outputType(), Changelog::kRetract);
  const Job job(
      JobGraph{
          {{"join", joined, true}, {"copy", copy.planNode(), true}},
          {{"join", "copy", "pairs", Partitioning::kForward}}});
  JobHostSettings settings;
  settings.task.maxOutputRows = 1'000;
  settings.task.pool = fv::memory::memoryManager()->addRootPool();
  int64_t numRows = 0;
  int64_t mostBytes = 0;
  JobHost host(
      job,
      [&](const JobSink&, int32_t, const StreamElementPtr& element) {
        numRows += static_cast<const StreamRecord&>(*element).size();
        mostBytes = std::max(mostBytes, settings.task.pool->usedBytes());
      },
      settings);
  Lines rows;
  for (int i = 0; i < 500; ++i) {
    rows.push_back(fmt::format("+I a {}", i));
  }
  host.addInput("other", record(kOthers, rows));
  const auto before = settings.task.pool->usedBytes();
  host.addInput("in", record(kv(), rows));
  EXPECT_EQ(numRows, 500 * 500);
  // All of the output would take 12 MB.
  EXPECT_LT(mostBytes - before, 4 << 20);
}

TEST(JobTest, restoresAfterTheQueryIsCompiledAgainOrChangedBehindItsState) {
  Hosted former(jobOfPlan("sum"), {2});
  former.give("pairs", {"+I a 3", "+I a 7", "+I b -1"});
  const auto checkpoint = former.host.checkpoint(1);

  Hosted again(jobOfPlan("sum_again"), {3});
  again.host.restore(checkpoint);
  EXPECT_EQ(again.give("pairs", {"-D a 3"}), (Lines{"-U a 10", "+U a 7"}));

  Hosted doubled(jobOfPlan("sum_doubled"));
  doubled.host.restore(checkpoint);
  EXPECT_EQ(doubled.give("pairs", {"-D a 3"}), (Lines{"-U A 20", "+U A 14"}));

  // The new filter would swallow the retraction of 3, in the stage before.
  expectRefused(
      [&] { Hosted(jobOfPlan("sum_refiltered")).host.restore(checkpoint); },
      {"group_aggregate"});
}

TEST(JobTest, aRestoreNoticesAChangedFilterInAnEarlierStage) {
  const auto filtered = [](const std::string& condition) {
    return Job(sumInTwoStages(pairs().filter(condition)));
  };
  Hosted former(filtered("v > 0"));
  former.give("in", {"+I a 3"});
  const auto checkpoint = former.host.checkpoint(1);
  expectRefused(
      [&] { Hosted(filtered("v > 5")).host.restore(checkpoint); },
      {"A filter behind node in", "allowChangedExpressions"});

  Hosted same(filtered("v > 0"), {2});
  same.host.restore(checkpoint);
  EXPECT_EQ(same.give("in", {"-D a 3"}), Lines{"-D a 3"});
}

TEST(JobTest, callsTheHostsFunctionOnTheColumnsThatThePlanReads) {
  expectRefused(
      [] { jobOfPlan("initials"); }, {"stream-exec-calc", "initials"});

  CompiledPlanSettings settings;
  settings.functions["initials"].implementation =
      [](const fv::RowVectorPtr& arguments,
         const fv::TypePtr& type,
         fv::memory::MemoryPool* pool) -> fv::VectorPtr {
    const auto* names =
        arguments->childAt(0)->as<fv::SimpleVector<fv::StringView>>();
    auto result = fv::BaseVector::create<fv::FlatVector<fv::StringView>>(
        type, arguments->size(), pool);
    for (fv::vector_size_t i = 0; i < result->size(); ++i) {
      const auto initial = names->valueAt(i).str().substr(0, 1);
      result->set(i, fv::StringView(initial));
    }
    return result;
  };
  Hosted hosted(jobOfPlan("initials", settings));
  const auto visits =
      fv::ROW({"page", "k", "v"}, {fv::VARCHAR(), fv::VARCHAR(), fv::BIGINT()});
  hosted.host.addInput("visits", record(visits, {"+I x Ann 1", "+I y Bob 2"}));
  EXPECT_EQ(hosted.output.take(), (Lines{"+I A 2", "+I B 3"}));
}

TEST(JobTest, clockFunctionsFollowSetTimeInTheJobsZone) {
  Hosted hosted(jobOfPlan("clock"));
  hosted.host.setTime(60'000);
  EXPECT_EQ(
      hosted.give("visits", {"+I a 1"}), Lines{"+I a 1970-01-01 09:01 60000"});
  hosted.host.setTime(86'400'001);
  EXPECT_EQ(
      hosted.give("visits", {"+I b 1"}),
      Lines{"+I b 1970-01-02 09:00 86400001"});
}

} // namespace
} // namespace rowkind::velox::test
