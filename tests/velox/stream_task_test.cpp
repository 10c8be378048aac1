// StreamTask and its nodes.
#include <rowkind/key_groups.h>
#include <rowkind/velox/plan_check.h>
#include <velox/experimental/stateful/ChangelogRowVector.h>
#include <velox/experimental/stateful/RowKind.h>
#include <velox/experimental/stateful/StatefulSourceOperator.h>
#include <velox/experimental/stateful/StreamElement.h>
#include <velox/experimental/stateful/StreamPartition.h>

#include "orc_file.h"
#include "spill_folder.h"
#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

static_assert(std::is_same_v<fv::stateful::StreamRecord, StreamRecord>);

TEST(StreamTask, keepsKindsThroughVeloxsFilterAndProject) {
  const auto filter = std::make_shared<fv::core::FilterNode>(
      "filter", expression("v > 1", kv()), pairs().planNode());
  auto task = taskOf(Plan(
      std::make_shared<fv::core::ProjectNode>(
          "project",
          Lines{"tenfold"},
          std::vector{expression("v * 10", kv())},
          filter)));
  task.addInput("in", record(kv(), {"+I a 1", "-U a 2", "+U a 3"}));
  task.addInput("in", std::make_shared<Watermark>("in", 7));
  task.addInput("in", record(kv(), {"-D a 3"}));
  task.addInput("in", std::make_shared<WatermarkStatus>("in", true));
  task.finish("in");
  EXPECT_FALSE(task.isFinished());
  EXPECT_EQ(
      drain(task), (Lines{"-U 20", "+U 30", "watermark 7", "-D 30", "idle"}));
  EXPECT_TRUE(task.isFinished());
  expectRefused([&] { mark(task, 8); }, {"Node in", "has ended"});
}

TEST(StreamTask, givesAUnionTheLeastActiveWatermark) {
  const auto a = pairs().planNode();
  const auto b = Plan().input("b", kv(), Changelog::kRetract).planNode();
  const auto c = Plan().input("c", kv(), Changelog::kRetract).planNode();
  for (const auto& plan :
       {Plan(a).unionAll({b, c}),
        Plan(fv::core::LocalPartitionNode::gather("union", {a, b, c}))}) {
    auto task = taskOf(plan);
    EXPECT_EQ(give(task, {"-D x 1"}, "b"), Lines{"-D x 1"});
    EXPECT_EQ(mark(task, 1000), Lines{});
    EXPECT_EQ(mark(task, 10, "b"), Lines{});
    task.finish("c");
    EXPECT_EQ(drain(task), Lines{"watermark 10"});
    task.addInput("b", std::make_shared<WatermarkStatus>("b", true));
    EXPECT_EQ(drain(task), Lines{"watermark 1000"});
  }
}

TEST(StreamTask, joinsAnInputWithItselfInBoundedRecords) {
  const auto input = pairs();
  const auto renamed = Plan(input).project({"k AS j", "v AS w"}).planNode();
  StreamTaskSettings settings;
  settings.maxOutputRows = 64;
  auto task = taskOf(
      Plan(input).join("join", {"k"}, {"j"}, renamed, "v <= w"), settings);
  Lines rows;
  for (int v = 0; v < 100; ++v) {
    rows.push_back(fmt::format("+I a {}", v));
  }
  task.addInput("in", record(kv(), rows));
  int64_t numRows = 0;
  while (const auto element = task.next()) {
    const auto size = static_cast<const StreamRecord&>(*element).size();
    EXPECT_LE(size, 64);
    numRows += size;
  }
  EXPECT_EQ(numRows, 100 * 101 / 2);
}

TEST(StreamTask, decodesMessagesInOrderAndReportsLiveStats) {
  const DecoderOptions format{"debezium-json", {{"changelog-mode", "upsert"}}};
  auto task =
      taskOf(Plan().decode("in", format, kv()).normalize("latest", {"k"}));
  task.addMessage("in", R"({"op":"c","after":{"k":"a","v":1}})");
  expectRefused([&] { task.addMessage("in", "{"); }, {"Node in"});
  task.addInput("in", std::make_shared<Watermark>("in", 5));
  task.addMessage("in", R"({"op":"u","after":{"k":"a","v":2}})");
  expectRefused([&] { task.checkpoint(1); }, {"next()"});
  EXPECT_EQ(drain(task), (Lines{"+I a 1", "watermark 5", "-U a 1", "+U a 2"}));

  auto stats = task.stats();
  EXPECT_EQ(stats["in"].counters.at("rows"), 2);
  EXPECT_EQ(stats["in"].counters.at("rows_out_update_after"), 1);
  EXPECT_EQ(stats["in"].watermark, 5);
  EXPECT_EQ(stats["latest"].counters.at("rows_out_update_before"), 1);
  EXPECT_EQ(stats["latest"].counters.at("keys"), 1);
  EXPECT_EQ(stats["latest"].counters.at("disk_bytes"), 0);
  EXPECT_EQ(stats["latest"].watermark, 5);
  EXPECT_GT(stats["latest"].memoryBytes, 0);
}

TEST(StreamTask, reportsCpuTimeAndItsLastCheckpoint) {
  auto task = taskOf(totals());
  EXPECT_EQ(task.stats()["sum"].cpuNanos, 0);
  give(task, manyKeys("+U", 0, 1'000, 1));
  EXPECT_GT(task.stats()["sum"].cpuNanos, 0);
  for (const int64_t id : {1, 2}) {
    auto checkpoint = task.checkpoint(id);
    std::map<std::string, uint64_t> bytes;
    while (const auto chunk = checkpoint.next()) {
      bytes[chunk->nodeId] += chunk->bytes.size();
    }
    task.confirm(id);
    for (const auto& [nodeId, stats] : task.stats()) {
      EXPECT_EQ(stats.checkpointBytes, bytes[nodeId]) << nodeId;
      EXPECT_EQ(stats.checkpointPauseNanos > 0, nodeId != "in") << nodeId;
    }
  }
}

TEST(StreamTask, measuresItsStateOnRequest) {
  auto task = taskOf(pairs().join("join", {"k"}, {"j"}, others()));
  give(task, {"+I a 1", "+I b 1", "+I b 2"});
  give(task, {"+I b 3"}, "other");
  EXPECT_FALSE(task.stats()["join"].state);
  auto stats = task.stats(StatsDetail::kWithState);
  EXPECT_FALSE(stats["in"].state);
  const auto state = stats["join"].state.value_or(StateSize{});
  EXPECT_EQ(state.rows, (std::vector<uint64_t>{3, 1}));
  EXPECT_EQ(state.largestKey, "[b]");
  EXPECT_EQ(state.largestKeyRows, 3);
}

TEST(StreamTask, takesTheAvroSchemaThatAMessageLacked) {
  auto task = taskOf(Plan().decode("in", {"avro-confluent", {}}, kv()));
  // Schema 258, then the string "a" and the number 1.
  const std::string_view message("\0\0\0\1\2\2a\2", 8);
  try {
    task.addMessage("in", message);
    ADD_FAILURE() << "The schema was not missed";
  } catch (const fv::VeloxUserError& error) {
    EXPECT_EQ(unknownSchemaId(error), 258);
  }
  expectRefused([&] { task.addSchema("in", 258, "{"); }, {"Node in"});
  task.addSchema("in", 258, R"({"type": "record", "name": "pair", "fields": [
      {"name": "k", "type": "string"}, {"name": "v", "type": "long"}]})");
  task.addMessage("in", message);
  EXPECT_EQ(drain(task), Lines{"+I a 1"});

  SchemaIds inHeaders;
  inHeaders.message = 258;
  task.addMessage("in", message.substr(5), {}, inHeaders);
  EXPECT_EQ(drain(task), Lines{"+I a 1"});
}

TEST(StreamTask, readsTheSplitsOfATableScan) {
  const demo::OrcFile file(ROWKIND_OPERATION_COLUMNS_ORC);
  const auto scan = file.scanNode();
  StreamTask task(Plan(scan).filter("amount = 5").project({"city"}).planNode());
  EXPECT_EQ(drain(task), Lines{});
  task.addSplit(scan->id(), file.split());
  expectRefused([&] { task.checkpoint(1); }, {"next()"});
  EXPECT_EQ(drain(task), Lines{"+I Oslo"});
  auto future = fv::ContinueFuture::makeEmpty();
  EXPECT_FALSE(task.isBlocked(&future));
  task.addSplit(scan->id(), file.split());
  task.finish(scan->id());
  EXPECT_EQ(drain(task), Lines{"+I Oslo"});
  EXPECT_TRUE(task.isFinished());
}

TEST(StreamTask, setsTheTimeOfEveryOperator) {
  auto expiring = keyedBy<NormalizeSpec>("k");
  expiring.stateTtlMillis = 100;
  auto task = taskOf(pairs().apply("latest", expiring));
  task.setTime(0);
  EXPECT_EQ(give(task, {"+U a 1"}), Lines{"+I a 1"});
  task.setTime(100);
  EXPECT_EQ(give(task, {"+U a 2"}), Lines{"+I a 2"});
}

TEST(StreamTask, givesAVersionedSideNoUpdateBefore) {
  TemporalJoinSpec spec;
  spec.leftKeyColumns = {"k"};
  spec.rightKeyColumns = {"j"};
  spec.leftTime = "v";
  spec.rightTime = "w";
  spec.dropUpdateBefore = false;
  const auto plan = pairs().apply("join", spec, others());
  expectRefused(
      [&] { checkPlan(plan.planNode()); },
      {"Node join", "node other", "dropUpdateBefore"});
  auto task = taskOf(plan);
  task.addInput("other", record(kOthers, {"+I a 100", "-U a 100", "+U a 500"}));
  task.addInput("in", record(kv(), {"+I a 300"}));
  task.addInput("other", std::make_shared<Watermark>("other", 600));
  EXPECT_EQ(mark(task, 600), (Lines{"+I a 300 a 100", "watermark 600"}));
}

TEST(StreamTask, holdsNoRowBackAtACheckpoint) {
  const auto plan = pairs().filter("v > 0", /*mendUpdates=*/true);
  auto task = taskOf(plan);
  task.addInput("in", record(kv(), {"-U a 1"}));
  EXPECT_EQ(
      give(task, {"+U a 2", "-U a 2"}), (Lines{"-U a 1", "+U a 2", "-D a 2"}));
  auto restarted = taskOf(plan);
  EXPECT_EQ(give(restarted, {"+U a 3"}), Lines{"+I a 3"});
}

TEST(StreamTask, refusesARowOfAnotherSubtaskAndGoesOn) {
  const auto owner = subtasks(toArrow(*record(kv(), {"+I lost 1"})), {0}, 2)[0];
  auto task = taskOf(totals(), {1 - owner, 2});
  expectRefused(
      [&] { give(task, {"+I lost 1"}); }, {"Node latest", "lost", "key group"});
  EXPECT_EQ(mark(task, 1), Lines{"watermark 1"});
  expectRefused([&] { mark(task, 2, "sum"); }, {"no leaf sum"});
  expectRefused([&] { task.addMessage("in", "{}"); }, {"no decoder in"});
  expectRefused(
      [&] { task.addInput("in", record(fv::ROW({"k"}, {fv::BIGINT()}), {})); },
      {"Node in", "ROW<k:BIGINT>"});
  auto appending = taskOf(pairs(Changelog::kAppend));
  expectRefused(
      [&] { give(appending, {"-D a 1"}); }, {"Node in", "append-only"});
}

TEST(StreamTask, refusesAllCallsAfterAnElementWasHalfApplied) {
  GroupAggregateSpec limited;
  limited.keyColumns = {"k"};
  limited.aggregates = kSum;
  limited.memoryLimitBytes = 64 << 10;
  auto task = taskOf(pairs().normalize("latest", {"k"}).apply("sum", limited));
  expectMemoryLimit([&] { give(task, manyKeys("+U", 0, 20'000, 1)); });
  expectRefused([&] { give(task, {"+U a 1"}); }, {"restore", "Node sum"});
  expectRefused([&] { task.next(); }, {"restore"});
  expectRefused([&] { task.checkpoint(1); }, {"restore"});
  EXPECT_EQ(task.stats()["latest"].counters.at("keys"), 20'000);
}

TEST(StreamTask, movesStateToItsSpillDirectory) {
  const SpillFolder folder;
  StreamTaskSettings settings;
  settings.spillDirectory = folder.path();
  auto task = taskOf(totals(), settings);
  give(task, manyKeys("+U", 0, 20'000, 1));
  EXPECT_GT(task.reclaim(1 << 30), 0);
  EXPECT_GT(task.stats()["latest"].counters.at("spilled_keys"), 0);
  EXPECT_GT(task.stats()["sum"].counters.at("spilled_keys"), 0);
  EXPECT_EQ(give(task, {"-D key7 0"}), Lines{"-D key7 1"});
}

StreamTask gathering(const Plan& plan, StreamTaskSettings settings = {}) {
  settings.gatherInput = {/*maxRows=*/4, /*maxDelayMillis=*/10};
  return taskOf(plan, settings);
}

TEST(StreamTask, gathersSmallRecordsUntilSomethingMustFollowThem) {
  using Call = std::function<void(StreamTask&)>;
  const auto add = [](const char* leaf, StreamElementPtr element) -> Call {
    return [=](auto& task) { task.addInput(leaf, element); };
  };
  const auto time = [](int64_t now) -> Call {
    return [=](auto& task) { task.setTime(now); };
  };
  const auto one = record(kv(), {"+I c 3"});
  const Lines three{"+I c 3", "+I d 4", "+I e 5"};
  struct Case {
    Call call;
    /// What follows the two gathered rows at once, if the call releases them.
    std::optional<Lines> released;
    Lines waiting{};
  };
  const std::vector<Case> cases{
      {add("in", one), std::nullopt, {"+I c 3"}},
      {add("in", record(kv(), {})), std::nullopt},
      {time(109), std::nullopt},
      {time(110), Lines{}},
      {add("in", record(kv(), {"+I c 3", "-U c 3"})),
       Lines{"+I c 3", "-U c 3"}},
      {add("in", record(kv(), three)), three},
      {add("b", one), Lines{}, {"+I c 3"}},
      {add("in", std::make_shared<StreamRecord>("in", one->record(), 5)),
       Lines{},
       {"+I c 3"}},
      {add("in", std::make_shared<StreamRecord>("in", 1, one->record())),
       Lines{},
       {"+I c 3"}},
      {add("b", std::make_shared<Watermark>("b", 5)), Lines{}},
      {add("in", std::make_shared<WatermarkStatus>("in", true)), Lines{}},
      {[](auto& task) { task.addMessage("json", R"({"k":"c","v":3})"); },
       Lines{"+I c 3"}},
      {[](auto& task) { task.finish("b"); }, Lines{}}};
  const auto plan = pairs().unionAll(
      {Plan().input("b", kv()).planNode(),
       Plan().decode("json", {"json", {}}, kv()).planNode()});
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(i);
    const auto& [call, released, waiting] = cases[i];
    auto task = gathering(plan);
    task.setTime(100);
    EXPECT_EQ(give(task, {"+I a-key-that-is-not-inlined null"}), Lines{});
    task.setTime(105);
    EXPECT_EQ(give(task, {"-D null 2"}), Lines{});
    expectRefused([&] { task.checkpoint(1); }, {"flushInput()"});
    const auto gatheredThen = [](Lines rows) {
      rows.insert(
          rows.begin(), {"+I a-key-that-is-not-inlined null", "-D null 2"});
      return rows;
    };
    call(task);
    EXPECT_EQ(drain(task), released ? gatheredThen(*released) : Lines{});
    task.flushInput();
    EXPECT_EQ(drain(task), released ? waiting : gatheredThen(waiting));
    EXPECT_NO_THROW(task.checkpoint(1));
  }
}

TEST(StreamTask, processesGatheredRowsAtTheTimeAtWhichTheyCame) {
  auto expiring = keyedBy<NormalizeSpec>("k");
  expiring.stateTtlMillis = 3;
  auto task = gathering(pairs().apply("latest", expiring));
  task.setTime(0);
  EXPECT_EQ(give(task, {"+U a 1"}), Lines{});
  task.setTime(0);
  EXPECT_EQ(drain(task), Lines{});
  task.setTime(3);
  EXPECT_EQ(give(task, {"+U a 2"}), Lines{"+I a 1"});
  task.flushInput();
  EXPECT_EQ(drain(task), Lines{"+I a 2"});
}

TEST(StreamTask, losesNoGatheredRowToARefusal) {
  const auto plan =
      Plan(std::make_shared<AppendOnlyGuardNode>("guard", pairs().planNode()));
  const Lines good{"+I a 1"};
  const Lines bad{"-D a 1"};
  const Lines large{"+I a 1", "+I a 1", "-D a 1"};
  // The records, whether the host flushes them, and whether the task goes on.
  for (const auto& [records, flushes, goesOn] :
       std::vector<std::tuple<std::vector<Lines>, bool, bool>>{
           {{bad}, true, true},
           {{large}, false, true},
           {{good, bad}, true, false},
           {{large, good}, false, false}}) {
    auto task = gathering(plan);
    for (const auto& rows : records) {
      task.addInput("in", record(kv(), rows));
    }
    if (flushes) {
      task.flushInput();
    }
    expectRefused([&] { drain(task); }, {"Node guard", "-D"});
    if (goesOn) {
      EXPECT_EQ(mark(task, 1), Lines{"watermark 1"});
    } else {
      expectRefused([&] { task.checkpoint(1); }, {"restore", "Node guard"});
    }
  }
}

} // namespace
} // namespace rowkind::velox::test
