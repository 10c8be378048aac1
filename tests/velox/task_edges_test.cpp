// Where tasks meet: channels, declared changelogs, and records that outlive
// the task that made them.
#include <velox/connectors/hive/TableHandle.h>

#include "orc_file.h"
#include "spill_folder.h"
#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

StreamTaskSettings withChannels(size_t count) {
  StreamTaskSettings settings;
  settings.numChannels["in"] = count;
  return settings;
}

/// The sum of `v` in each ten milliseconds, where `v` is also the time.
Plan tens(Plan input = pairs()) {
  WindowAggregateSpec spec;
  spec.timeColumn = "v";
  spec.window = WindowSpec::tumble(10);
  spec.aggregates = kSum;
  return input.apply("window", spec).project({"total"});
}

TEST(StreamTaskChannels, followTheLeastWatermarkOfThoseThatAreActive) {
  auto task = taskOf(tens(), withChannels(3));
  const auto send = [&](size_t channel, const StreamElementPtr& element) {
    task.addInput("in", element, channel);
    return drain(task);
  };
  const auto idle = std::make_shared<WatermarkStatus>("test", true);
  send(0, record(kv(), {"+I a 1", "+I a 11", "+I a 21"}));
  EXPECT_EQ(send(0, watermark(29)), Lines{});
  EXPECT_EQ(send(1, watermark(19)), Lines{});
  send(2, record(kv(), {"+I a 2"}));
  EXPECT_EQ(send(2, watermark(9)), (Lines{"+I 3", "watermark 9"}));
  task.finish("in", 2);
  EXPECT_EQ(drain(task), (Lines{"+I 11", "watermark 19"}));
  EXPECT_EQ(send(0, idle), Lines{});
  EXPECT_EQ(send(1, idle), (Lines{"+I 21", "watermark 29", "idle"}));
  send(1, record(kv(), {"+I a 31"}));

  expectRefused([&] { mark(task, 40); }, {"Node in", "3 channels"});
  expectRefused([&] { send(2, idle); }, {"Channel 2 has ended"});
  expectRefused([&] { send(3, idle); }, {"no channel 3"});
  task.finish("in");
  EXPECT_EQ(
      drain(task), (Lines{"active", "+I 31", "watermark 9223372036854775807"}));
  EXPECT_TRUE(task.isFinished());
}

TEST(StreamTaskChannels, areNotMixedInSilence) {
  auto undeclared = taskOf(tens());
  mark(undeclared, 29);
  expectRefused([&] { mark(undeclared, 9); }, {"Node in", "numChannels"});
  auto single = taskOf(tens(), withChannels(1));
  mark(single, 29);
  EXPECT_EQ(mark(single, 9), Lines{});

  WatermarkSpec spec;
  spec.timeColumn = "v";
  expectRefused(
      [&] { taskOf(tens(pairs().apply("marks", spec)), withChannels(2)); },
      {"Node marks", "node in"});
  expectRefused([] { taskOf(tens(), withChannels(0)); }, {"positive"});
  expectRefused(
      [] { taskOf(Plan(others()), withChannels(2)); },
      {"numChannels names in"});
}

TEST(StreamTaskChannels, anInputWithADelayMakesItsOwnWatermarks) {
  WindowAggregateSpec spec;
  spec.timeColumn = "v";
  spec.window = WindowSpec::tumble(10);
  spec.aggregates = kSum;
  const auto window = std::make_shared<ChangelogOperatorNode>(
      "window", toJson(spec), std::vector{NodeInput{pairs().planNode(), 2}});
  auto task = taskOf(Plan(window).project({"total"}));
  EXPECT_EQ(give(task, {"+I a 11", "+I a 4"}), Lines{"watermark 8"});
  EXPECT_EQ(give(task, {"+I a 12"}), (Lines{"+I 4", "watermark 9"}));
}

TEST(StreamTaskChangelogs, areDeclaredByEachLeafThatHasKinds) {
  expectRefused(
      [] { Plan().input("in", withRowKind(kv())); },
      {"Node in", "declare its changelog"});

  using Column = fv::connector::hive::HiveColumnHandle;
  const auto type = withRowKind(kv());
  std::unordered_map<std::string, std::shared_ptr<fv::connector::ColumnHandle>>
      columns;
  for (const auto& name : type->names()) {
    const auto& own = type->findChild(name);
    columns[name] =
        std::make_shared<Column>(name, Column::ColumnType::kRegular, own, own);
  }
  const auto table =
      demo::OrcFile(ROWKIND_OPERATION_COLUMNS_ORC).scanNode()->tableHandle();
  const auto plan = Plan(
                        std::make_shared<fv::core::TableScanNode>(
                            "scan", type, table, columns))
                        .aggregate("sum", {"k"}, kSum)
                        .planNode();
  StreamTaskSettings settings;
  expectRefused(
      [&] { StreamTask(plan, settings); }, {"Node scan", "scanChangelogs"});
  settings.scanChangelogs["scan"] = {Changelog::kUpsert};
  expectRefused([&] { StreamTask(plan, settings); }, {"Node sum", "normalize"});
  settings.scanChangelogs["scan"] = {Changelog::kRetract};
  EXPECT_NO_THROW(StreamTask(plan, settings));
}

TEST(StreamTaskChangelogs, passFromOneTaskToTheNext) {
  auto upserting = sumByKey();
  upserting.generateUpdateBefore = false;
  for (const auto& [plan, changelog, key] :
       std::vector<std::tuple<Plan, Changelog, Lines>>{
           {pairs(Changelog::kAppend).filter("v > 0"), Changelog::kAppend, {}},
           {Plan().decode("in", {"json", {}}, kv()), Changelog::kAppend, {}},
           {totals().project({"total", "k AS id"}),
            Changelog::kRetract,
            {"id"}},
           {totals().project({"total"}), Changelog::kRetract, {}},
           {pairs().apply("sum", upserting), Changelog::kUpsert, {"k"}}}) {
    const auto task = taskOf(plan);
    EXPECT_EQ(task.outputChangelog(), changelog);
    EXPECT_EQ(task.outputUniqueKey(), key);
  }
}

TEST(StreamTaskMemory, recordsOutliveTheTasksThatMadeThem) {
  Lines rows;
  for (int i = 1; i <= 40; ++i) {
    rows.push_back(fmt::format("+I a-key-that-is-not-inlined-{} {}", i, i));
  }
  WatermarkSpec passing;
  passing.timeColumn = "v";
  for (const int parallelism : {1, 3}) {
    // Neither plan of the second task copies its input.
    for (const auto& plan :
         {pairs().apply("marks", passing),
          pairs().filter("v > 0", true).project({"substr(k, 1) AS k", "v"})}) {
      auto first = std::make_optional(taskOf(
          totals().filter("total > 0").project({"k", "total * 1 AS v"})));
      auto second = std::make_optional(taskOf(plan));
      StreamPartition keyBy("keyBy", kv(), byKey("k", parallelism));
      keyBy.then<FunctionSink>("send", [&](const StreamElementPtr& part) {
        second->addInput("in", part);
      });
      first->addInput("in", record(kv(), rows));
      while (const auto element = first->next()) {
        keyBy.addInput(element);
      }
      first.reset();

      Records output;
      while (const auto element = second->next()) {
        if (const auto made =
                std::dynamic_pointer_cast<StreamRecord>(element)) {
          output.push_back(
              StreamRecord::create("copy", made->toMergedRowVector()));
        }
      }
      second.reset();
      EXPECT_EQ(sorted(lines(output)), sorted(rows));
    }
  }
}

TEST(StreamTaskMemory, aKeyThatOutgrowsThePoolIsNamed) {
  const SpillFolder folder;
  StreamTaskSettings settings;
  settings.pool = fv::memory::memoryManager()->addRootPool("one-key", 12 << 20);
  settings.spillDirectory = folder.path();
  auto task = taskOf(pairs().join("join", {"k"}, {"j"}, others()), settings);
  give(task, manyKeys("+I", 0, 1000, 1));
  const fv::vector_size_t size = 400'000;
  const auto keys =
      fv::BaseVector::wrapInConstant(size, 0, flat<fv::StringView>({"hot"}));
  task.addInput(
      "in",
      std::make_shared<StreamRecord>(
          "in", row({"k", "v"}, {keys, distinctKeys(0, size)->childAt(0)})));
  expectMemoryLimit(
      [&] { drain(task); }, {"Node join", "[hot]", "limit of 12582912 bytes"});
}

} // namespace
} // namespace rowkind::velox::test
