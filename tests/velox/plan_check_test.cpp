// The plan check, in a StreamTask and for Velox's own Task.
#include <rowkind/velox/plan_check.h>

#include "orc_file.h"
#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

struct PlanCase {
  Plan plan;
  /// The parts of the error; none if the plan is right.
  Lines refusal;
};

template <typename Check>
void checkCases(const std::vector<PlanCase>& cases, const Check& check) {
  for (const auto& [plan, refusal] : cases) {
    const auto node = plan.planNode();
    SCOPED_TRACE(node->toString(true, true));
    if (refusal.empty()) {
      EXPECT_NO_THROW(check(node));
    } else {
      expectRefused([&] { check(node); }, refusal);
    }
  }
}

TEST(StreamTaskPlanCheck, followsChangelogsKeysAndNames) {
  const auto upserts = pairs(Changelog::kUpsert, {"k"});
  GroupAggregateSpec appending;
  appending.keyColumns = {"k"};
  appending.aggregates = kSum;
  appending.inputChangelog = InputChangelog::kAppend;
  NormalizeSpec noUpdateBefore;
  noUpdateBefore.keyColumns = {"k"};
  noUpdateBefore.generateUpdateBefore = false;
  TimestampPrecisions misspelt;
  misspelt.byColumn["tiem"] = 3;
  TopNSpec top;
  top.keyColumns = {"k"};
  top.orderBy = {SortSpec::desc("v")};
  top.inputChangelog = InputChangelog::kUpsert;
  top.upsertKey = {"k"};
  const auto joined = [](JoinType type) {
    return pairs().join("join", {"k"}, {"j"}, others(), "", type);
  };
  const auto sumOfMessages = [](std::map<std::string, std::string> options) {
    return Plan()
        .decode("in", {"debezium-json", std::move(options)}, kv())
        .aggregate("sum", {"k"}, kSum);
  };
  const Lines needsUpdateBefore{"Node sum", "node in", "normalize"};
  checkCases(
      {{totals(), {}},
       {sumOfMessages({{"connector", "kafka"}}), {}},
       {sumOfMessages({{"changelog-mode", "UPSERT"}}), needsUpdateBefore},
       {Plan(upserts).project({"k", "v"}).aggregate("sum", {"k"}, kSum),
        needsUpdateBefore},
       {pairs().apply("latest", noUpdateBefore).aggregate("sum", {"k"}, kSum),
        {"Node sum", "node latest"}},
       {pairs().apply("sum", appending),
        {"Node sum", "node in", "only inserts"}},
       {pairs(Changelog::kAppend).apply("sum", appending), {}},
       {Plan(upserts).apply("top", top), {}},
       {pairs().apply("top", top), {"Node top", "no -U", "node in"}},
       {Plan(upserts).filter("v > 0"), {"filters by v", "node in"}},
       {Plan(upserts).filter("k IN ('a', 'b')"), {}},
       {Plan(upserts).filter("any_match(ARRAY['a'], v -> v = k)"), {}},
       {Plan(upserts).filter("any_match(ARRAY[1], x -> x = v)"),
        {"filters by v"}},
       {Plan(upserts).normalize("latest", {"v"}), {"by (v)", "by (k)"}},
       {totals().normalize("again", {"total"}),
        {"Node again", "(total)", "node sum", "another task"}},
       {joined(JoinType::kInner).aggregate("sum", {"j"}, kSum), {}},
       {joined(JoinType::kLeft).aggregate("sum", {"k"}, kSum), {}},
       {joined(JoinType::kLeft).aggregate("sum", {"j"}, kSum),
        {"Node sum", "node join"}},
       {joined(JoinType::kFull).aggregate("sum", {"k"}, kSum),
        {"Node sum", "node join"}},
       {pairs().timestampPrecision(misspelt).normalize("latest", {"k"}),
        {"Node latest", "tiem"}},
       {pairs().join("join", {"k"}, {"k"}, pairs().planNode()),
        {"Node join", "ambiguous"}},
       {totals().normalize("latest", {"k"}), {"Two different nodes", "latest"}},
       {pairs(Changelog::kAppend).project({"current_date() AS today"}),
        {"current_date()", "task was made"}},
       {pairs().join(
            "join", {"k"}, {"j"}, others(), "v < year(current_date())"),
        {"Node join", "current_date()"}},
       {pairs(Changelog::kAppend).filter("rand() < 0.5"), {}},
       {pairs().filter("rand() < 0.5"), {"rand()", "not deterministic"}},
       {pairs().project({"transform(ARRAY[1], x -> rand()) AS noise"}),
        {"rand()", "not deterministic"}},
       {pairs().join("join", {"k"}, {"j"}, others(), "rand() < 0.5"),
        {"Node join", "not deterministic"}},
       {pairs().compute("noise", FlinkExpr::call("RAND", "DOUBLE")),
        {"RAND()", "not deterministic"}},
       {pairs().compute("x", FlinkExpr::hostCall("f", "INT")),
        {"f()", "task's settings"}},
       {Plan(
            std::make_shared<fv::core::EnforceSingleRowNode>(
                "one", pairs(Changelog::kAppend).planNode())),
        {"cannot run EnforceSingleRow"}}},
      [](const auto& plan) { const StreamTask task(plan, {0, 2}); });
}

TEST(StreamTaskPlanCheck, findsWrongPlansForVeloxsTask) {
  const auto left = values({table(kv(), {})});
  const auto right = values({table(kOthers, {})});
  const auto scan = demo::OrcFile(ROWKIND_OPERATION_COLUMNS_ORC).scanNode();
  const auto sumBy = [&](const Lines& partition, const Lines& keys) {
    return Plan(keyBy(left, partition)).aggregate("sum", keys, kSum);
  };
  const auto join = [&](const Lines& leftKeys, const Lines& rightKeys) {
    return Plan(keyBy(left, leftKeys))
        .join("join", {"k", "v"}, {"j", "w"}, keyBy(right, rightKeys));
  };
  TimestampPrecisions misspelt;
  misspelt.byColumn["tiem"] = 3;
  checkCases(
      {{sumBy({"k"}, {"k"}), {}},
       {sumBy({"k"}, {"v", "k"}), {}},
       {sumBy({"v"}, {}), {}},
       {sumBy({"v"}, {"k"}),
        {"Node sum", "keyed by (k)", "partitioned by (v)"}},
       {Plan(left).aggregate("sum", {"k"}, kSum), {}},
       {Plan(scan).normalize("latest", {"city"}),
        {"Node latest", "LocalPartition"}},
       {join({"k"}, {"j"}), {}},
       {join({"k"}, {"w"}), {"Node join", "differently"}},
       {Plan(keyBy(left, {"k"}, misspelt)), {"tiem"}},
       {Plan(plainSum(left, "k", "v")), {"cannot retract", left->id()}},
       {Plan(plainSum(
            std::make_shared<AppendOnlyGuardNode>("guard", left), "k", "v")),
        {}},
       {Plan(
            std::make_shared<fv::core::ProjectNode>(
                "project",
                Lines{"v"},
                std::vector{expression("v", kv())},
                left)),
        {"Node project drops $row_kind"}}},
      [](const auto& plan) { checkPlan(plan, /*maxDrivers=*/3); });
  EXPECT_NO_THROW(checkPlan(sumBy({"v"}, {"k"}).planNode()));
}

} // namespace
} // namespace rowkind::velox::test
