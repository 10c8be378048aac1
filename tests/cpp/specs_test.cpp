// Each member of the structs in specs.h reaches its operator.
#include "producer.h"

namespace rowkind::test {
namespace {

using SpecsTest = ApiTest;

TEST_F(SpecsTest, normalizeByVersion) {
  auto spec = keyed<NormalizeSpec>();
  spec.versionColumn = "v";
  spec.suppressUnchanged = true;
  EXPECT_EQ(
      run(spec, {"+U a 5", "+U a 5", "+U a 4", "-D a 8", "+I a 7", "+I a 9"}),
      (Texts{"+I[a, 5]", "-D[a, 5]", "+I[a, 9]"}));
}

TEST_F(SpecsTest, stateExpires) {
  const auto expectToForget = [](auto spec) {
    spec.stateTtlMillis = 10;
    auto op = build(spec);
    const auto first = give(op, {"+I a 1"});
    op.setTime(10);
    EXPECT_EQ(give(op, {"+I a 1"}), first) << toJson(spec);
  };
  expectToForget(keyed<NormalizeSpec>());
  expectToForget(keyed<DeduplicateSpec>());
  expectToForget(keyed<UpsertMaterializeSpec>());
  auto count = keyed<GroupAggregateSpec>();
  count.aggregates = {{AggregateFunction::kCount, std::nullopt, "n"}};
  expectToForget(count);
  auto top = keyed<TopNSpec>();
  top.orderBy = {SortSpec::asc("v")};
  expectToForget(top);
}

TEST_F(SpecsTest, orderedCalls) {
  GroupAggregateSpec spec;
  spec.miniBatch = true;
  spec.aggregates = {
      {AggregateFunction::kFirstValue, "v", "first"},
      {AggregateFunction::kLastValue, "v", "last"},
      {AggregateFunction::kListAgg, "k", "all"}};
  spec.aggregates.back().separator = "+";
  EXPECT_EQ(
      run(spec, {"+I a 2", "+I b 3", "+I c 1"}), Texts{"+I[2, 1, a+b+c]"});

  spec.aggregates.back().filter = "v";
  EXPECT_TRUE(
      refuses([&] { build(spec); }, Status::kInvalidArgument, "filter"));
}

TEST_F(SpecsTest, callsThatCollect) {
  GroupAggregateSpec spec;
  spec.aggregates = {
      {AggregateFunction::kSingleValue, "v", "only"},
      {AggregateFunction::kCollect, "k", "counts"},
      {AggregateFunction::kArrayAgg, "v", "list"},
      {AggregateFunction::kJsonArrayAgg, "k", "array"},
      {AggregateFunction::kJsonObjectAgg, std::nullopt, "object"}};
  spec.aggregates.back().columns = {"k", "v"};
  spec.aggregates.back().ignoreNulls = true;
  EXPECT_EQ(
      run(spec, {"+I a 7"}), Texts{R"(+I[7, {a=1}, [7], ["a"], {"a":7}])"});
}

TEST_F(SpecsTest, welfordM2) {
  GroupAggregateSpec spec;
  spec.miniBatch = true;
  spec.aggregates = {{AggregateFunction::kWelfordM2, "v", "m2"}};
  // The bits of the doubles 1 and 5, each of which is 2 from their mean.
  auto doubles = batch(
      {{"v", Numbers{0x3ff0'0000'0000'0000, 0x4014'0000'0000'0000}, "g"}});
  Operator op(spec, {doubles.schema.get()});
  op.push(record(std::move(doubles)));
  EXPECT_EQ(drain(op), Texts{"+I[8.0]"});
}

TEST_F(SpecsTest, formatJson) {
  GroupAggregateSpec spec;
  spec.aggregates = {{AggregateFunction::kJsonArrayAgg, "k", "array"}};
  EXPECT_EQ(run(spec, {"+I true 1"}), Texts{R"(+I[["true"]])"});
  spec.aggregates[0].formatJson = true;
  EXPECT_EQ(run(spec, {"+I true 1"}), Texts{"+I[[true]]"});
}

TEST_F(SpecsTest, dropUpdateBefore) {
  EXPECT_EQ(
      run(DropUpdateBeforeSpec(), {"+I a 1", "-U a 1", "+U a 2", "-D a 2"}),
      (Texts{"+I[a, 1]", "+U[a, 2]", "-D[a, 2]"}));
}

JoinSpec joinOnKeys(JoinType type) {
  JoinSpec spec;
  spec.joinType = type;
  spec.leftKeyColumns = spec.rightKeyColumns = {"k"};
  return spec;
}

TEST_F(SpecsTest, everyTypeOfJoin) {
  const std::string match = "+I[a, 1, a, 2]";
  const std::string padded = "+I[b, 1, null, null]";
  const std::string unpad = "-D[null, null, a, 2]";
  for (const auto& [type, expected] : std::map<JoinType, Texts>{
           {JoinType::kInner, {match}},
           {JoinType::kLeft, {match, padded}},
           {JoinType::kRight, {unpad, match}},
           {JoinType::kFull, {unpad, match, padded}},
           {JoinType::kSemi, {"+I[a, 1]"}},
           {JoinType::kAnti, {"+I[b, 1]"}}}) {
    auto op = build(joinOnKeys(type), 2);
    give(op, {"+I a 2"}, 1);
    EXPECT_EQ(give(op, {"+I a 1", "+I b 1"}), expected);
  }
}

TEST_F(SpecsTest, eachSideOfAJoinHasItsUniqueKeyAndTtl) {
  for (const size_t side : {0, 1}) {
    auto spec = joinOnKeys(JoinType::kInner);
    spec.nullSafe = {true};
    (side == 0 ? spec.leftUniqueKey : spec.rightUniqueKey) = {"k"};
    (side == 0 ? spec.leftStateTtlMillis : spec.rightStateTtlMillis) = 10;
    auto op = build(spec, 2);
    give(op, {"+I a 1", "+U a 2"}, side);
    EXPECT_EQ(give(op, {"+I a 2"}, 1 - side), Texts{"+I[a, 2, a, 2]"});
    op.setTime(10);
    EXPECT_EQ(give(op, {"+I a 3"}, 1 - side), Texts{});
  }
}

TEST_F(SpecsTest, aTemporalJoinDropsUpdateBefore) {
  TemporalJoinSpec spec;
  spec.leftKeyColumns = spec.rightKeyColumns = {"k"};
  spec.leftTime = spec.rightTime = "v";
  auto op = build(spec, 2);
  give(op, {"+I a 100", "-U a 100", "+U a 500"}, 1);
  give(op, {"+I a 300"});
  op.push(Watermark{600}, 0);
  op.push(Watermark{600}, 1);
  EXPECT_EQ(drain(op), (Texts{"+I[a, 300, a, 100]", "watermark 600"}));
  EXPECT_EQ(op.watermark(), 600);
}

TEST_F(SpecsTest, deduplicate) {
  const Texts rows{"+I a 2", "+I a 1", "+I a 3"};
  auto spec = keyed<DeduplicateSpec>();
  spec.generateUpdateBefore = false;
  EXPECT_EQ(run(spec, rows), (Texts{"+I[a, 2]", "+U[a, 1]", "+U[a, 3]"}));
  spec.keep = DeduplicateSpec::Keep::kFirst;
  EXPECT_EQ(run(spec, rows), Texts{"+I[a, 2]"});
  spec.orderColumn = "v";
  EXPECT_EQ(run(spec, rows), (Texts{"+I[a, 2]", "+U[a, 1]"}));
}

TEST_F(SpecsTest, topN) {
  TopNSpec spec;
  spec.orderBy = {SortSpec::desc("v")};
  spec.rankStart = 2;
  spec.rankEnd = 3;
  spec.rowNumberColumn = "rank";
  EXPECT_EQ(
      run(spec, {"+I a 4", "+I b 3", "+I c 2", "+I d 1"}),
      (Texts{"+I[b, 3, 2]", "+I[c, 2, 3]"}));

  spec.rankStart = 1;
  spec.rowNumberColumn.reset();
  spec.inputChangelog = InputChangelog::kUpsert;
  spec.upsertKey = {"k"};
  EXPECT_EQ(
      run(spec, {"+I a 1", "+U a 2"}),
      (Texts{"+I[a, 1]", "-U[a, 1]", "+U[a, 2]"}));

  spec.rankEnd = 1;
  spec.orderBy = {SortSpec::asc("k")};
  EXPECT_EQ(
      run(spec, {"+I a 1", "+U a 2"}),
      (Texts{"+I[a, 1]", "-U[a, 1]", "+U[a, 2]"}));
  spec.updateTiedLeader = false;
  EXPECT_EQ(run(spec, {"+I a 1", "+U a 2"}), Texts{"+I[a, 1]"});
}

TEST_F(SpecsTest, everyTypeOfWindow) {
  // Each window of a row at 5 s, as its first and its last second.
  const auto windows = [](const WindowSpec& window) {
    WindowAggregateSpec spec;
    spec.timeColumn = "v";
    spec.window = window;
    spec.aggregates = {{AggregateFunction::kCount, std::nullopt, "n"}};
    auto op = build(spec);
    give(op, {"+I a 5000"});
    op.push(Watermark{59'000});
    Texts bounds;
    for (const auto& line : drain(op)) {
      if (line[0] == '+') {
        const auto second = [&](size_t end) {
          return line.substr(line.rfind(':', end) + 1, 2);
        };
        bounds.push_back(second(line.rfind(',')) + "-" + second(line.size()));
      }
    }
    return bounds;
  };
  EXPECT_EQ(windows(WindowSpec::tumble(10'000, 2'000)), Texts{"02-12"});
  EXPECT_EQ(windows(WindowSpec::hop(4'000, 2'000)), (Texts{"02-06", "04-08"}));
  EXPECT_EQ(
      windows(WindowSpec::cumulate(9'000, 3'000)), (Texts{"00-06", "00-09"}));
  EXPECT_EQ(windows(WindowSpec::session(7'000)), Texts{"05-12"});
  EXPECT_TRUE(refuses([&] { windows({}); }, Status::kInvalidArgument, "type"));
}

TEST_F(SpecsTest, watermarksAndIdleness) {
  WatermarkSpec spec;
  spec.timeColumn = "v";
  spec.delayMillis = 5;
  spec.idleTimeoutMillis = 100;
  auto op = build(spec);
  EXPECT_EQ(give(op, {"+I a 20"}), (Texts{"+I[a, 20]", "watermark 15"}));
  op.setTime(101);
  EXPECT_EQ(drain(op), Texts{"idle"});
}

TEST_F(SpecsTest, maxOutputRowsCutsTheOutput) {
  auto spec = keyed<NormalizeSpec>();
  spec.maxOutputRows = 2;
  auto op = build(spec);
  op.push(record(changes({"+I a 1", "+I b 1", "+I c 1"})));
  Numbers sizes;
  while (const auto element = op.pull()) {
    sizes.push_back(std::get<Record>(*element).size());
  }
  EXPECT_EQ(sizes, (Numbers{2, 1}));
}

TEST_F(SpecsTest, anOperatorDescribesItself) {
  const auto json = build(keyed<NormalizeSpec>()).describe();
  EXPECT_NE(json.find(R"("partition_keys":[0])"), std::string::npos) << json;
}

} // namespace
} // namespace rowkind::test
