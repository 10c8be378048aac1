// What a StreamTask restores, and what it refuses.
#include <folly/FileUtil.h>
#include <rowkind/key_groups.h>

#include <future>

#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

/// What a host stores of one subtask: each node's chunks since its last whole.
struct Stored {
  void add(TaskCheckpoint checkpoint) {
    for (const auto& node : checkpoint.nodeIds()) {
      if (!checkpoint.base(node)) {
        chunks[node].clear();
      }
    }
    while (const auto chunk = checkpoint.next()) {
      chunks[chunk->nodeId].push_back(chunk->bytes);
    }
  }

  void restore(StreamTask& task) const {
    for (const auto& node : chunks) {
      for (const auto& chunk : node.second) {
        task.restore(chunk);
      }
    }
  }

  std::map<std::string, Lines> chunks;
};

/// Sends each row to the subtask that owns its key, and sorts their output.
Lines giveAll(std::vector<StreamTask>& tasks, const Lines& rows) {
  const auto owners = subtasks(
      toArrow(*record(kv(), rows)), {0}, static_cast<int32_t>(tasks.size()));
  std::vector<Lines> parts(tasks.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    parts[owners[i]].push_back(rows[i]);
  }
  Lines output;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const auto own = give(tasks[i], parts[i]);
    output.insert(output.end(), own.begin(), own.end());
  }
  return sorted(output);
}

std::vector<StreamTask> subtasksOf(const Plan& plan, int32_t parallelism) {
  std::vector<StreamTask> tasks;
  tasks.reserve(parallelism);
  for (int32_t subtask = 0; subtask < parallelism; ++subtask) {
    tasks.push_back(taskOf(plan, {subtask, parallelism}));
  }
  return tasks;
}

Stored checkpointOf(StreamTask& task, int64_t id = 1) {
  Stored stored;
  stored.add(task.checkpoint(id));
  task.confirm(id);
  return stored;
}

StreamTask restoredTask(
    const Plan& plan,
    const Stored& stored,
    int64_t id,
    const StreamTaskSettings& settings = {}) {
  auto task = taskOf(plan, settings);
  stored.restore(task);
  task.finishRestore(id);
  return task;
}

Stored sampleChunks(const std::string& version, const Lines& nodes) {
  Stored stored;
  for (const auto& node : nodes) {
    const auto path =
        fmt::format("{}/{}/{}.chunk", ROWKIND_TASK_CHUNKS_DIR, version, node);
    EXPECT_TRUE(
        folly::readFile(path.c_str(), stored.chunks[node].emplace_back()))
        << path;
  }
  return stored;
}

TEST(
    StreamTaskRestore,
    restoresDeltasAtAnotherParallelismAndUnderOtherStatelessNodes) {
  auto two = subtasksOf(totals(), 2);
  std::vector<Stored> stored(2);
  giveAll(two, manyKeys("+U", 0, 2000, 1));
  for (size_t i = 0; i < 2; ++i) {
    stored[i].add(two[i].checkpoint(1));
    two[i].confirm(1);
  }
  giveAll(two, manyKeys("+U", 0, 10, 2));
  for (size_t i = 0; i < 2; ++i) {
    two[i].checkpoint(2); // Aborted.
    auto delta = two[i].checkpoint(3);
    EXPECT_EQ(delta.nodeIds(), (Lines{"latest", "sum"}));
    EXPECT_EQ(delta.base("sum"), 1);
    auto writing = std::async(
        std::launch::async, [&] { stored[i].add(std::move(delta)); });
    give(two[i], {});
    writing.get();
  }
  two.clear();

  auto three = subtasksOf(totals().project({"k", "total * 10 AS tenfold"}), 3);
  for (auto& task : three) {
    stored[0].restore(task);
    stored[1].restore(task);
    task.finishRestore(3);
  }
  auto expected = manyKeys("-D", 10, 1990, 10);
  const auto changed = manyKeys("-D", 0, 10, 20);
  expected.insert(expected.end(), changed.begin(), changed.end());
  EXPECT_EQ(giveAll(three, manyKeys("-D", 0, 2000, 0)), sorted(expected));
}

// The samples are checkpoint 7 of totals(), after `+U a 1` and `+U b 2`.
TEST(StreamTaskRestore, opensTheChunksOfVersion1) {
  const auto stored = sampleChunks("v1", {"latest", "sum"});
  EXPECT_EQ(TaskCheckpoint::idOf(stored.chunks.at("sum")[0]), 7);
  auto task = restoredTask(totals(), stored, 7);
  EXPECT_EQ(give(task, {"-D b 0", "-D a 0"}), (Lines{"-D b 2", "-D a 1"}));
  expectRefused([&] { restoredTask(totals(), stored, 8); }, {"are missing"});
  expectRefused(
      [] { taskOf(totals()).restore("[\"rowkind task\",3,\"sum\",7]\n"); },
      {"version 3", "later release"});
}

// The sample is one key group of a savepoint that a Flink job stored with
// format 1. There, c34 had one order, of weight 702, and had paid 824.04.
TEST(StreamTaskRestore, opensASnapshotOfFormat1) {
  const auto orders = fv::ROW(
      {"customer", "whole", "weight"},
      {fv::VARCHAR(), fv::BIGINT(), fv::INTEGER()});
  const auto order = record(orders, {"+I c34 5 1"});
  const auto keyGroup = keyGroups(toArrow(*order), {0})[0];
  auto task = taskOf(
      Plan()
          .input("in", orders, Changelog::kRetract)
          .project(
              {"customer", "cast(whole AS DECIMAL(24, 2)) AS paid", "weight"})
          .aggregate(
              "keyed",
              {"customer"},
              {{AggregateFunction::kCount, std::nullopt, "orders"},
               {AggregateFunction::kSum, "weight", "weight"},
               {AggregateFunction::kSum, "paid", "paid"},
               {AggregateFunction::kMax, "paid", "largest"}})
          .project(
              {"customer",
               "orders",
               "weight",
               "cast(paid AS VARCHAR) AS paid",
               "cast(largest AS VARCHAR) AS largest"}),
      {keyGroup, 128});
  const auto stored = sampleChunks("first_release", {"keyed"});
  task.restoreSnapshot("keyed", stored.chunks.at("keyed")[0]);
  task.finishRestore(1);
  task.addInput("in", order);
  EXPECT_EQ(
      drain(task),
      (Lines{"-U c34 1 702 824.04 824.04", "+U c34 2 703 829.04 824.04"}));
}

// The samples are checkpoint 7 of this plan, after `+I a 1` and `+I b 2` on the
// left and `+I a 5` on the right. They also pin the digests of expressions.
TEST(StreamTaskRestore, opensTheChunksOfVersion2) {
  const auto plan = [](const std::string& filter) {
    return pairs()
        .filter(filter)
        .project({"k", "try_cast(cast(v AS DOUBLE) * 1.5 AS BIGINT) AS v"})
        .join("join", {"k"}, {"j"}, others(), "v < w")
        .aggregate("sum", {"k"}, kSum);
  };
  const std::string filter =
      "k IN ('a', 'b') AND any_match(ARRAY[1, 2], x -> x = v)";
  const auto stored = sampleChunks("v2", {"join", "sum"});
  auto task = restoredTask(plan(filter), stored, 7);
  task.addInput("other", record(kOthers, {"+I b 9"}));
  EXPECT_EQ(give(task, {"-D a 1"}), (Lines{"+I b 3", "-D a 2"}));
  expectRefused([&] { restoredTask(plan("v > 0"), stored, 7); }, {"filter"});
}

TEST(StreamTaskRestore, refusesAnythingButTheWholeCheckpoint) {
  auto task = taskOf(totals());
  give(task, manyKeys("+U", 0, 2000, 1));
  const auto first = checkpointOf(task);
  auto second = first;
  second.add(task.checkpoint(2));
  expectRefused([&] { first.restore(task); }, {"before it has processed"});

  StreamTaskSettings lenient;
  lenient.allowNonRestoredState = true;
  lenient.allowNewStatefulNodes = true;
  const auto withSum = [&](const Lines& chunks) {
    auto stored = second;
    stored.chunks["sum"] = chunks;
    return stored;
  };
  for (const auto& [stored, id, refusal] :
       std::vector<std::tuple<Stored, int64_t, Lines>>{
           {first, 2, {"Node latest", "checkpoint 1", "chunks are missing"}},
           {second, 1, {"Node latest", "later chunks"}},
           {{}, 1, {"all chunks are missing"}},
           {withSum(first.chunks.at("sum")), 2, {"Node sum", "are missing"}},
           {withSum({}), 2, {"Node sum", "chunks are missing"}},
           {withSum({"text\n"}), 2, {"no chunk"}}}) {
    expectRefused(
        [&, &stored = stored, id = id] {
          restoredTask(totals(), stored, id, lenient);
        },
        refusal);
  }

  const auto shorter = pairs().normalize("latest", {"k"});
  const auto longer = totals().normalize("more", {"k"});
  expectRefused(
      [&] { restoredTask(shorter, first, 1); },
      {"node sum", "allowNonRestoredState"});
  expectRefused(
      [&] { restoredTask(longer, first, 1); },
      {"node more", "allowNewStatefulNodes"});
  auto withoutSum = restoredTask(shorter, first, 1, lenient);
  EXPECT_EQ(give(withoutSum, {"-D key0 1"}), Lines{"-D key0 1"});
  auto withMore = restoredTask(longer, first, 1, lenient);
  EXPECT_EQ(give(withMore, {"-D key0 1"}), Lines{});
  EXPECT_NO_THROW(restoredTask(pairs(), {}, 1));
}

TEST(StreamTaskRestore, missesALastDeltaThatOtherSubtasksHave) {
  auto two = subtasksOf(totals(), 2);
  giveAll(two, manyKeys("+U", 0, 2000, 1));
  const auto own = checkpointOf(two[0]);
  auto other = checkpointOf(two[1]);
  other.add(two[1].checkpoint(2));
  auto task = taskOf(totals(), {0, 2});
  own.restore(task);
  other.restore(task);
  expectRefused([&] { task.finishRestore(2); }, {"chunks are missing"});
}

TEST(StreamTaskRestore, takesTheTimeButNoInputBeforeItIsFinished) {
  auto spec = keyedBy<WindowAggregateSpec>("k");
  spec.window = WindowSpec::tumble(100);
  spec.aggregates = kSum;
  const auto plan = pairs().apply("window", spec).project({"k", "total"});
  auto former = taskOf(plan);
  former.setTime(10);
  give(former, {"+I a 1"});

  auto task = taskOf(plan);
  task.setTime(500);
  EXPECT_EQ(drain(task), Lines{});
  checkpointOf(former).restore(task);
  const Lines advice{"finishRestore(checkpointId)"};
  expectRefused([&] { task.addInput("in", record(kv(), {"+I a 2"})); }, advice);
  expectRefused([&] { task.finish("in"); }, advice);
  expectRefused([&] { task.next(); }, advice);
  expectRefused([&] { task.checkpoint(2); }, advice);
  task.finishRestore(1);
  task.setTime(500);
  EXPECT_EQ(drain(task), Lines{"+I a 1"});
}

TEST(StreamTaskRestore, refusesAChangeAfterWhichRetractionsWouldNotMatch) {
  const auto sum = [](Plan plan) { return plan.aggregate("sum", {"k"}, kSum); };
  const auto where = [&](const char* sql) { return sum(pairs().filter(sql)); };
  const auto select = [&](const Lines& sql) {
    return sum(pairs().project(sql));
  };
  const auto count = [](const char* sql) {
    return pairs()
        .project({"k", sql})
        .aggregate("count", {"k"}, {{AggregateFunction::kCount, "v", "n"}});
  };
  const auto joinOn = [](const char* sql) {
    return pairs().join("join", {"k"}, {"j"}, others(), sql);
  };
  const auto second = [](Changelog changelog, const char* sql) {
    return Plan().input("b", kv(), changelog).filter(sql).planNode();
  };
  const auto both = [&](Changelog changelog, const char* sql) {
    return sum(pairs().unionAll({second(changelog, sql)}));
  };
  const auto behindSum = [&](const char* sql) {
    return sum(pairs(Changelog::kAppend)).filter(sql).normalize("last", {"k"});
  };
  const auto renamed = [](const char* sql) {
    auto spec = keyedBy<NormalizeSpec>("k");
    spec.renamedColumns = {{"v", "u"}};
    return pairs().project({"k", sql}).apply("latest", spec);
  };
  const auto latest = pairs().normalize("latest", {"k"});
  const auto appends = pairs(Changelog::kAppend);
  const Lines filter{"A filter", "allowChangedExpressions"};
  const Lines column{"expression of column", "allowChangedExpressions"};
  const Lines condition{"Node join", "condition"};
  struct Case {
    Plan before;
    Plan after;
    Lines refusal;
  };
  const std::vector<Case> cases{
      {where("v > 1"), where("v > 1"), {}},
      {where("v > 1"), where("v > 2"), filter},
      {where("v > 1"), sum(pairs()), filter},
      {sum(pairs()), where("v > 1"), filter},
      {where("v IN (1,2,3,4,5,6,7,8)"),
       where("v IN (1,2,3,4,5,6,7,9)"),
       filter},
      {where("v > 1 AND k <> 'x'"),
       sum(pairs().filter("k <> 'x'").filter("v > 1")),
       {}},
      {sum(Plan(appends).filter("v > 1")),
       sum(Plan(appends).filter("v > 2")),
       {}},
      {both(Changelog::kAppend, "v > 1"),
       both(Changelog::kAppend, "v > 2"),
       {}},
      {both(Changelog::kRetract, "v > 1"),
       both(Changelog::kRetract, "v > 2"),
       filter},
      {behindSum("total > 1"), behindSum("total > 2"), filter},
      {select({"k", "v * 2 AS v"}), select({"k", "v * 3 AS v"}), column},
      {sum(pairs()), select({"upper(k) AS k", "v"}), column},
      {select({"k", "v * 2 AS v"}),
       sum(pairs().project({"k", "v AS u"}).project({"k", "u * 2 AS v"})),
       {}},
      {select({"k", "v", "v + 1 AS unread"}),
       select({"k", "v", "v + 2 AS unread"}),
       {}},
      {count("try(v / (v - 1)) AS v"), count("try(v / (v - 2)) AS v"), column},
      {latest, renamed("v AS u"), {}},
      {latest, renamed("v + 1 AS u"), column},
      {joinOn("v < w"), joinOn("v < w"), {}},
      {joinOn("v < w"), joinOn("v > w"), condition},
      {joinOn("v < w"), joinOn(""), condition},
      {joinOn(""), joinOn("v < w"), condition}};
  StreamTaskSettings allowing;
  allowing.allowChangedExpressions = true;
  for (const auto& each : cases) {
    SCOPED_TRACE(each.after.planNode()->toString(true, true));
    auto former = taskOf(each.before);
    const auto stored = checkpointOf(former);
    if (each.refusal.empty()) {
      EXPECT_NO_THROW(restoredTask(each.after, stored, 1));
    } else {
      expectRefused([&] { restoredTask(each.after, stored, 1); }, each.refusal);
      EXPECT_NO_THROW(restoredTask(each.after, stored, 1, allowing));
    }
  }
}

} // namespace
} // namespace rowkind::velox::test
