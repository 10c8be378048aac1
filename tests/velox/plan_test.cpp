// The plan nodes, in Velox tasks.
#include <folly/json.h>
#include <velox/exec/PlanNodeStats.h>
#include <velox/exec/Task.h>

#include "queries.h"
#include "random_vectors.h"

namespace rowkind::velox::test {
namespace {

using fv::core::PlanNodePtr;

template <typename Node, typename... Args>
PlanNodePtr node(Args&&... args) {
  return std::make_shared<Node>(nextId(), std::forward<Args>(args)...);
}

PlanNodePtr changes(const Lines& lines, const fv::RowTypePtr& type = kv()) {
  return values({table(type, lines)});
}

Lines run(const PlanNodePtr& plan, TaskOptions options = {}) {
  return lines(Query(plan, std::move(options)).run());
}

/// `SELECT k, v * 2 AS v WHERE v >= 10`
FilterProjectOptions doubleTheLarge(bool mendUpdates) {
  FilterProjectOptions options;
  options.filter = expression("v >= 10", kv());
  options.projections = {
      {{"k", expression("k", kv())}, {"v", expression("v * 2", kv())}}};
  options.mendUpdates = mendUpdates;
  return options;
}

PlanNodePtr normalizeManyKeys(int numBatches) {
  std::vector<fv::RowVectorPtr> batches;
  batches.reserve(numBatches);
  for (int i = 0; i < numBatches; ++i) {
    batches.push_back(distinctKeys(i * 10'000, 10'000));
  }
  return node<ChangelogOperatorNode>(
      keyedBy<NormalizeSpec>("k"), values(batches));
}

TEST(PlanTest, filterProjectKeepsOrMendsKinds) {
  const auto input = values(
      {table(kv(), {"+I a 10", "-U a 10"}),
       table(kv(), {"+U a 1", "-U a 1", "+U a 20"})});
  EXPECT_EQ(
      run(node<ChangelogFilterProjectNode>(doubleTheLarge(false), input)),
      (Lines{"+I a 20", "-U a 20", "+U a 40"}));
  EXPECT_EQ(
      run(node<ChangelogFilterProjectNode>(doubleTheLarge(true), input)),
      (Lines{"+I a 20", "-D a 20", "+I a 40"}));

  const auto appendOnly = node<ChangelogFilterProjectNode>(
      doubleTheLarge(true), values({record(kv(), {"+I a 10"})->record()}));
  EXPECT_EQ(*appendOnly->outputType(), *kv());
  EXPECT_EQ(run(appendOnly), Lines{"+I a 20"});
}

TEST(PlanTest, theGuardLetsOnlyInsertsReachHashAggregation) {
  const auto sum = [](const Lines& input) {
    return run(plainSum(node<AppendOnlyGuardNode>(changes(input)), "k", "v"));
  };
  EXPECT_EQ(sum({"+I a 1", "+I a 2"}), Lines{"+I a 3"});
  expectRefused(
      [&] { sum({"+I a 1", "-U a 1"}); },
      {"Aggregation cannot retract", "row 1", "-U", "GroupAggregateSpec"});
}

TEST(PlanTest, nodesPassTheMergedFormBetweenThem) {
  auto plan = changes({"+U a 1", "+U b 20", "+U a 10", "+U a 30", "-D b null"});
  plan = node<ChangelogOperatorNode>(keyedBy<NormalizeSpec>("k"), plan);
  plan = node<ChangelogFilterProjectNode>(doubleTheLarge(true), plan);
  plan = node<ChangelogOperatorNode>(keyedBy<ValidateSpec>("k"), plan);
  EXPECT_EQ(
      run(plan),
      (Lines{"+I b 40", "+I a 20", "-U a 20", "+U a 60", "-D b 40"}));
  EXPECT_EQ(
      run(node<ChangelogOperatorNode>(keyedBy<CompactSpec>("k"), plan)),
      Lines{"+I a 60"});
  EXPECT_EQ(
      plan->outputType()->toString(),
      R"(ROW<k:VARCHAR,v:BIGINT,"$row_kind":TINYINT>)");
}

TEST(PlanTest, takesTheShortenedBatchOfALimit) {
  const auto limit =
      node<fv::core::LimitNode>(0, 1, false, changes({"+I a 1", "+I b 2"}));
  EXPECT_EQ(
      run(node<ChangelogOperatorNode>(sumByKey(), limit)), Lines{"+I a 1"});
}

TEST(PlanTest, aBadRowFailsTheQueryWithItsCause) {
  expectRefused(
      [] {
        run(node<ChangelogOperatorNode>(
            keyedBy<ValidateSpec>("k"), changes({"+I a 1", "+I a 2"})));
      },
      {"validate", "row 1"});
  const auto badKind =
      row({"k", "v", kRowKindColumnName},
          {flat<fv::StringView>({"a"}), flat<int64_t>({1}), flat<int8_t>({4})});
  expectRefused(
      [&] { run(node<ChangelogOperatorNode>(sumByKey(), values({badKind}))); },
      {kRowKindColumnName, "row 0"});
}

TEST(PlanTest, aWrongPlanIsRefusedByNameWhenItIsBuilt) {
  const auto input = changes({"+I a 1"});
  expectRefused(
      [&] {
        node<ChangelogOperatorNode>(keyedBy<NormalizeSpec>("missing"), input);
      },
      {"missing"});
  expectRefused(
      [&] {
        node<ChangelogOperatorNode>(
            R"({"operator": "compact", "keys": []})", input);
      },
      {"keys"});
  expectRefused([&] { node<ChangelogOperatorNode>("{", input); }, {"spec"});
  expectRefused(
      [] { node<ChangelogOperatorNode>(sumByKey(), nullptr); }, {"null"});

  const auto opaque = fv::BaseVector::create<fv::RowVector>(
      fv::ROW({"k", "blob"}, {fv::BIGINT(), fv::OPAQUE<int>()}), 0, pool());
  expectRefused(
      [&] {
        node<ChangelogOperatorNode>(
            keyedBy<NormalizeSpec>("k"), values({opaque}));
      },
      {"blob", "OPAQUE"});

  const NodeInput left{changes({}, orders())};
  const NodeInput right{changes({}, rates())};
  expectRefused(
      [&] {
        joinNode(ordersWithRates(), left, right, expression("v > 1", kv()));
      },
      {"column v"});
  expectRefused(
      [&] {
        joinNode(ordersWithRates(), left, right, expression("rate", rates()));
      },
      {"BOOLEAN"});
  expectRefused(
      [&] {
        joinNode(ordersWithRates(), left, NodeInput{right.source, {}, "code"});
      },
      {"code", "BIGINT"});
}

TEST(PlanTest, nodesPrintAndSerialize) {
  TimestampPrecisions precision(3);
  precision.byColumn["since"] = 0;
  const auto join = joinNode(
      ordersWithRates(),
      NodeInput{changes({"+I eur 10 4000", "+I eur 20 5000"}, orders()), 5},
      NodeInput{
          changes(
              {"+I eur 110 1000 null"},
              rates()->unionWith(fv::ROW({"wm"}, {fv::BIGINT()}))),
          {},
          "wm"},
      expression("amount < rate", orders()->unionWith(rates())),
      precision);
  FilterProjectOptions calc;
  calc.filter = expression("amount > 10", orders());
  calc.projections = {
      {{"k", expression("code", rates())},
       {"v", expression("amount * rate", join->outputType())}}};
  calc.mendUpdates = true;

  auto plan = node<AppendOnlyGuardNode>(
      node<ChangelogFilterProjectNode>(calc, join), "TopN");
  plan = node<ChangelogOperatorNode>(
      keyedBy<NormalizeSpec>("k"), keyBy(plan, {"k"}));
  plan = node<ChangelogOperatorNode>(keyedBy<UpsertMaterializeSpec>("k"), plan);
  plan = node<ChangelogOperatorNode>(keyedBy<CompactSpec>("k"), plan);
  plan = node<ChangelogOperatorNode>(toJson(keyedBy<ValidateSpec>("k")), plan);
  plan = std::make_shared<ChangelogOperatorNode>("sum", sumByKey(), plan);

  const auto json = folly::toJson(plan->serialize());
  const auto copy = fv::ISerializable::deserialize<fv::core::PlanNode>(
      folly::parseJson(json), pool());
  EXPECT_EQ(copy->toString(true, true), plan->toString(true, true));
  const auto* joinCopy = dynamic_cast<const ChangelogOperatorNode*>(
      fv::core::PlanNode::findFirstNode(copy.get(), [&](const auto* each) {
        return each->id() == join->id();
      }));
  ASSERT_NE(joinCopy, nullptr);
  EXPECT_EQ(joinCopy->settings().timestampPrecision.of("ts"), 3);
  EXPECT_EQ(joinCopy->settings().timestampPrecision.of("since"), 0);
  EXPECT_EQ(run(copy, {2}), Lines{"+I eur 2200"});

  EXPECT_EQ(plan->toString(), "-- ChangelogGroupAggregate[sum]\n");
  for (const auto* detail :
       {R"(key_columns: ["k"])",
        "left delay: 5 ms",
        "right watermarks: wm",
        "condition: lt(",
        "mend updates",
        "for TopN"}) {
    EXPECT_NE(plan->toString(true, true).find(detail), std::string::npos)
        << detail;
  }
}

TEST(PlanTest, aNodeIsCheckedByWhatItsOperatorDescribes) {
  const ChangelogOperatorNode join(
      "join", joinOnCurrency(), changes({}, orders()), changes({}, rates()));
  EXPECT_EQ(join.name(), "ChangelogJoin");
  EXPECT_EQ(
      join.description().inputs.at(1).partitionKeys,
      OperatorDescription::Channels{0});
  expectRefused(
      [] {
        ChangelogOperatorNode(
            "sum", toJson(sumByKey()), std::vector{NodeInput{changes({}), 5}});
      },
      {"Node sum", "maxDelayMillis", "group_aggregate"});
}

TEST(PlanTest, inputWhileOutputWaitsPointsToStreamTask) {
  const StandaloneDriver driver(
      nullptr, {{"preferred_output_batch_rows", "2"}});
  WrappedOperator op(
      fv::exec::Operator::fromPlanNode(
          driver.ctx(),
          0,
          node<ChangelogOperatorNode>(sumByKey(), changes({}))));
  // An engine that asks once for output gets by while one batch holds it all.
  op->addInput(table(kv(), {"+I a 1"}));
  ASSERT_NE(op->getOutput(), nullptr);
  op->addInput(table(kv(), {"+I a 1", "+I a 1"}));
  ASSERT_NE(op->getOutput(), nullptr);
  expectRefused(
      [&] { op->addInput(table(kv(), {"+I a 1"})); },
      {"needsInput()", "StreamTask"});
}

TEST(PlanTest, theCountersOfAnIdleOperatorAreCurrent) {
  const auto plan = node<ChangelogOperatorNode>(
      sumByKey(), values(std::vector(100, table(kv(), {"+I a 1"}))));
  const Query query(plan);
  for (int rows = 1; rows <= 70; ++rows) {
    ASSERT_NE(query.task->next(), nullptr);
    const auto stats = fv::exec::toPlanStats(query.task->taskStats());
    const auto& counters = stats.at(plan->id()).customStats;
    ASSERT_EQ(counters.at("rows_in_insert").sum, rows);
    ASSERT_EQ(counters.at("keys").sum, 1);
  }
}

TEST(PlanTest, outputRespectsThePreferredBatchSize) {
  const auto plan =
      node<ChangelogOperatorNode>(sumByKey(), changes(Lines(6, "+I a 1")));
  std::vector<int> sizes;
  for (const auto& batch :
       Query(plan, {0, {{"preferred_output_batch_rows", "4"}}}).run()) {
    sizes.push_back(batch->size());
  }
  EXPECT_EQ(sizes, (std::vector{4, 4, 3}));
}

TEST(PlanTest, countersAppearAsRuntimeStats) {
  const auto plan = node<ChangelogOperatorNode>(
      sumByKey(), values(std::vector(100, table(kv(), {"+I a 1", "-D b 1"}))));
  Query query(plan);
  query.run();
  const auto stats = fv::exec::toPlanStats(query.task->taskStats());
  const auto& own = stats.at(plan->id());
  EXPECT_EQ(own.inputRows, 200);
  EXPECT_EQ(own.customStats.at("rows_in_delete").sum, 100);
  EXPECT_EQ(own.customStats.at("dropped_retractions").sum, 100);
  EXPECT_EQ(own.customStats.at("rows_out_update_after").sum, 99);
}

TEST(PlanTest, theQuerysMemoryLimitGivesVeloxsError) {
  const auto queryPool =
      fv::memory::memoryManager()->addRootPool("small", 8 << 20);
  expectMemoryLimit(
      [&] { Query(normalizeManyKeys(100), {0, {}, queryPool}).run(); });
  EXPECT_EQ(queryPool->usedBytes(), 0);
}

TEST(PlanTest, cancellingATaskFreesEverything) {
  Query query(normalizeManyKeys(50));
  for (int i = 0; i < 205; ++i) {
    ASSERT_NE(query.task->next(), nullptr);
  }
  // 200,000 keys and values of 8 bytes each.
  EXPECT_GT(query.task->pool()->usedBytes(), 3'200'000);
  query.task->requestCancel().wait();
  EXPECT_EQ(query.task->pool()->usedBytes(), 0);
}

TEST(PlanTest, anAggregateWithoutKeysRunsOnOneDriver) {
  auto global = sumByKey();
  global.keyColumns.clear();
  const auto input = std::make_shared<fv::core::ValuesNode>(
      nextId(), std::vector{table(kv(), {"+I a 1"})}, /*parallelizable=*/true);
  EXPECT_EQ(
      run(node<ChangelogOperatorNode>(global, input), {4}), Lines{"+I 1"});
}

TEST(PlanTest, aJoinOnSeveralDriversNeedsAsManyOnTheRightOrOne) {
  const auto everyDriver = std::make_shared<fv::core::ValuesNode>(
      nextId(),
      std::vector{table(rates(), {"+I eur 110 1"})},
      /*parallelizable=*/true);
  const auto join = joinNode(
      ordersWithRates(),
      NodeInput{changes({"+I eur 1 5"}, orders())},
      NodeInput{everyDriver});
  expectRefused([&] { run(join, {4}); }, {"1 drivers", "right input on 4"});
}

TEST(PlanTest, randomEncodingsGiveTheResultsOfFlatVectors) {
  auto aggregate = sumByKey();
  aggregate.aggregates.push_back(
      {AggregateFunction::kCount, "payload", "count"});
  const Lines specs{
      toJson(keyedBy<NormalizeSpec>("k")),
      toJson(aggregate),
      toJson(keyedBy<UpsertMaterializeSpec>("k")),
      toJson(keyedBy<CompactSpec>("k"))};
  const std::vector<fv::TypePtr> keyTypes{
      fv::BIGINT(),
      fv::VARCHAR(),
      fv::TIMESTAMP(),
      fv::DECIMAL(10, 2),
      fv::ARRAY(fv::BOOLEAN())};

  RandomVectors random(2024);
  for (const auto& type : allTypes()) {
    const auto& keyType = keyTypes[random.below(keyTypes.size())];
    std::vector<fv::RowVectorPtr> batches;
    for (int i = 0; i < 4; ++i) {
      const auto size = 1 + random.below(i % 2 == 0 ? 3 : 40);
      std::vector<std::optional<int8_t>> kinds(size);
      std::generate(kinds.begin(), kinds.end(), [&] {
        return random.below(2) * random.below(4);
      });
      batches.push_back(
          row({"k", "v", "payload", kRowKindColumnName},
              {random.flat(keyType, size),
               random.flat(fv::BIGINT(), size),
               random.flat(type, size),
               flat(kinds)}));
    }
    for (const auto& spec : specs) {
      SCOPED_TRACE(spec + " on " + batches[0]->type()->toString());
      auto encoded = batches;
      for (auto& batch : encoded) {
        batch = random.encodeColumns(batch);
      }
      const auto expected = printed(
          Query(node<ChangelogOperatorNode>(spec, values(batches))).run());
      ASSERT_FALSE(expected.empty());
      ASSERT_EQ(
          printed(
              Query(node<ChangelogOperatorNode>(spec, values(encoded))).run()),
          expected);
    }
  }
}

} // namespace
} // namespace rowkind::velox::test
