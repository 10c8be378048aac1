// Each member of the structs in timed_specs.h reaches its operator.
#include "producer.h"

namespace rowkind::test {
namespace {

using TimedSpecsTest = ApiTest;

/// An operator on the text `k` and the time `v`.
Operator onTimes(const OperatorSpec& spec, size_t numInputs = 1) {
  const auto input = changes({}, "tsm:");
  Operator op(
      spec, std::vector<const ArrowSchema*>(numInputs, input.schema.get()));
  op.setTime(0);
  return op;
}

/// All rows that come of some lines, with each time as its seconds.
Texts runToEnd(const OperatorSpec& spec, const std::vector<Texts>& inputs) {
  auto op = onTimes(spec, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    op.push(record(changes(inputs[i], "tsm:")), i);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    op.finish(i);
  }
  Texts rows;
  for (auto line : drain(op)) {
    const std::string day = "1970-01-01T00:00:";
    for (size_t at = 0; (at = line.find(day)) != std::string::npos;) {
      line.erase(at, day.size());
    }
    if (line.rfind("watermark", 0) != 0) {
      rows.push_back(line);
    }
  }
  return rows;
}

TEST_F(TimedSpecsTest, intervalJoin) {
  IntervalJoinSpec spec;
  spec.joinType = JoinType::kLeft;
  spec.leftKeyColumns = spec.rightKeyColumns = {"k"};
  spec.nullSafe = {true};
  spec.leftTime = spec.rightTime = "v";
  spec.lowerBoundMillis = 1'000;
  EXPECT_TRUE(refuses(
      [&] { onTimes(spec, 2); }, Status::kInvalidArgument, "upper_bound_ms"));
  spec.upperBoundMillis = 2'000;
  EXPECT_EQ(
      runToEnd(spec, {{"+I a 5000", "+I a 7000"}, {"+I a 3000", "+I a 7000"}}),
      (Texts{"+I[a, 05, a, 03]", "+I[a, 07, null, null]"}));
}

TEST_F(TimedSpecsTest, aTemporalJoinForgetsItsVersions) {
  TemporalJoinSpec spec;
  spec.leftKeyColumns = spec.rightKeyColumns = {"k"};
  spec.leftTime = spec.rightTime = "v";
  spec.joinType = JoinType::kLeft;
  spec.stateTtlMillis = 10;
  auto op = build(spec, 2);
  give(op, {"+I a 1"}, 1);
  op.setTime(100);
  give(op, {"+I a 2"});
  op.push(Watermark{2}, 0);
  op.push(Watermark{2}, 1);
  EXPECT_EQ(drain(op), (Texts{"+I[a, 2, null, null]", "watermark 2"}));
}

TEST_F(TimedSpecsTest, windowAssign) {
  auto spec = keyed<WindowAssignSpec>();
  spec.timeColumn = "v";
  spec.window = WindowSpec::session(2'000);
  EXPECT_EQ(
      runToEnd(spec, {{"+I a 1000"}}), Texts{"+I[a, 01, 01, 03, 02.999]"});
}

TEST_F(TimedSpecsTest, rowsThatCarryTheirWindow) {
  const Texts rows{"+I a 2000", "+I c 2000", "+I b 2000"};
  WindowTopNSpec top;
  top.windowEndColumn = "v";
  top.orderBy = {SortSpec::desc("k")};
  top.rankStart = 2;
  top.rankEnd = 3;
  top.rowNumberColumn = "rank";
  EXPECT_EQ(runToEnd(top, {rows}), (Texts{"+I[b, 02, 2]", "+I[a, 02, 3]"}));

  WindowDeduplicateSpec one;
  one.windowEndColumn = "v";
  one.orderColumn = "v";
  EXPECT_EQ(runToEnd(one, {rows}), Texts{"+I[b, 02]"});
  one.keep = Keep::kFirst;
  EXPECT_EQ(runToEnd(one, {rows}), Texts{"+I[a, 02]"});

  WindowAggregateSpec count;
  count.windowEndColumn = "v";
  count.window = WindowSpec::tumble(1'000);
  count.aggregates = {{AggregateFunction::kCount, std::nullopt, "n"}};
  EXPECT_EQ(runToEnd(count, {rows}), Texts{"+I[3, 01, 02]"});

  top.timeZone = one.timeZone = "Nowhere";
  EXPECT_TRUE(
      refuses([&] { onTimes(top); }, Status::kInvalidArgument, "Nowhere"));
  EXPECT_TRUE(
      refuses([&] { onTimes(one); }, Status::kInvalidArgument, "Nowhere"));
}

TEST_F(TimedSpecsTest, overAggregate) {
  const Texts rows{"+I c 4000", "+I a 1000", "+I b 2000"};
  OverAggregateSpec spec;
  spec.timeColumn = "v";
  spec.frame = FrameSpec::range(1'000);
  spec.aggregates = {{AggregateFunction::kCount, std::nullopt, "n"}};
  EXPECT_EQ(
      runToEnd(spec, {rows}),
      (Texts{"+I[a, 01, 1]", "+I[b, 02, 2]", "+I[c, 04, 1]"}));

  spec.frame = FrameSpec::rows();
  spec.aggregates = {
      {AggregateFunction::kLag, "k", "before"},
      {AggregateFunction::kRowNumber, std::nullopt, "number"},
      {AggregateFunction::kRank, std::nullopt, "rank"},
      {AggregateFunction::kDenseRank, std::nullopt, "dense"}};
  spec.aggregates[0].offset = 2;
  spec.aggregates[0].defaultColumn = "k";
  EXPECT_EQ(
      runToEnd(spec, {rows}),
      (Texts{
          "+I[a, 01, a, 1, 1, 1]",
          "+I[b, 02, b, 2, 2, 2]",
          "+I[c, 04, a, 3, 3, 3]"}));
}

TEST_F(TimedSpecsTest, sortAndLimit) {
  const Texts rows{"+I c 2000", "+I a 1000", "+I b 1000"};
  TemporalSortSpec sort;
  sort.timeColumn = "v";
  sort.orderBy = {SortSpec::desc("k")};
  EXPECT_EQ(
      runToEnd(sort, {rows}), (Texts{"+I[b, 01]", "+I[a, 01]", "+I[c, 02]"}));
  EXPECT_EQ(runToEnd(TopNSpec(), {rows}), Texts{"+I[c, 02]"});
}

} // namespace
} // namespace rowkind::test
