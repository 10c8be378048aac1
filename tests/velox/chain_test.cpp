// Chains that are driven by hand, with Velox's own operators in them.
#include <velox/exec/HashAggregation.h>
#include <velox/exec/Limit.h>
#include <velox/exec/Values.h>

#include "queries.h"

namespace rowkind::velox::test {
namespace {

using fv::exec::BlockingReason;

/// A source that is blocked until its promise is kept, and then has one batch.
class LateSource : public fv::exec::SourceOperator {
 public:
  LateSource(fv::exec::DriverCtx* ctx, fv::ContinueFuture ready)
      : SourceOperator(ctx, withRowKind(kv()), 0, "late", "LateSource"),
        ready_(std::move(ready)) {}

  BlockingReason isBlocked(fv::ContinueFuture* future) override {
    if (!ready_.valid()) {
      return BlockingReason::kNotBlocked;
    }
    *future = std::exchange(ready_, fv::ContinueFuture::makeEmpty());
    return BlockingReason::kWaitForProducer;
  }

  fv::RowVectorPtr getOutput() override {
    finished_ = true;
    return table(kv(), {"-D a 1"});
  }

  bool isFinished() override {
    return finished_;
  }

 private:
  fv::ContinueFuture ready_;
  bool finished_{false};
};

std::unique_ptr<fv::exec::Operator> valuesOperator(
    const StandaloneDriver& driver,
    std::vector<fv::RowVectorPtr> batches) {
  return std::make_unique<fv::exec::Values>(
      0,
      driver.ctx(),
      std::make_shared<fv::core::ValuesNode>("values", std::move(batches)));
}

TEST(SourceTest, readsKindsWhereABatchHasThem) {
  const StandaloneDriver driver;
  const auto inserts =
      std::make_shared<StreamRecord>("n", record(kv(), {"+I b 2"})->record());
  StatefulSourceOperator source(valuesOperator(
      driver,
      {table(kv(), {"-U a 1", "+U a 2"}),
       inserts->toMergedRowVector(true),
       inserts->record()}));
  auto& out = source.then<Collector>();

  EXPECT_FALSE(source.isFinished());
  EXPECT_TRUE(source.advance());
  source.emitWatermark(5);
  source.emitWatermarkStatus(true);
  EXPECT_EQ(out.take(), (Lines{"-U a 1", "+U a 2", "watermark 5", "idle"}));
  source.run();
  EXPECT_EQ(out.take(), (Lines{"+I b 2", "+I b 2", "end"}));
  EXPECT_TRUE(source.isFinished());
  EXPECT_FALSE(source.advance());
  EXPECT_EQ(out.take(), Lines{});
  EXPECT_EQ(out.records[0]->nodeId(), "values");
  EXPECT_TRUE(out.records[1]->appendOnly());
  EXPECT_TRUE(out.records[2]->appendOnly());
}

TEST(SourceTest, passesOnItsBlockedStateAndTakesNoInput) {
  const StandaloneDriver driver;
  fv::ContinuePromise promise("late");
  StatefulSourceOperator source(
      std::make_unique<LateSource>(driver.ctx(), promise.getSemiFuture()));
  auto& out = source.then<Collector>();

  auto future = fv::ContinueFuture::makeEmpty();
  EXPECT_EQ(source.isBlocked(&future), BlockingReason::kWaitForProducer);
  EXPECT_FALSE(future.isReady());
  promise.setValue();
  EXPECT_TRUE(future.isReady());
  source.run();
  EXPECT_EQ(out.take(), (Lines{"-D a 1", "end"}));

  EXPECT_FALSE(source.needsInput());
  expectRefused([&] { source.addInput(watermark(1)); }, {"0 inputs"});
  expectRefused([] { StatefulSourceOperator(nullptr); }, {"null"});
}

TEST(ChainTest, everyTargetSeesAllOfALazyColumn) {
  const StandaloneDriver driver;
  StatefulSourceOperator source(valuesOperator(
      driver,
      {row(
          {"k", "v"},
          {lazy(flat<fv::StringView>({"a", "b"})), flat<int64_t>({1, 2})})}));
  FilterProjectOptions options;
  options.filter = expression("v = 1", kv());
  auto& some =
      source.then<StatefulFilterProject>("f", driver.ctx(), kv(), options)
          .then<Collector>();
  auto& all = source.then<Collector>();
  source.run();
  EXPECT_EQ(some.take(), (Lines{"+I a 1", "end"}));
  EXPECT_EQ(all.take(), (Lines{"+I a 1", "+I b 2", "end"}));
}

TEST(ChainTest, anInputEndsWithTheLastOfItsSources) {
  const auto out = std::make_shared<Collector>();
  StreamPartition first("1", kv(), byKey("k", 1));
  StreamPartition second("2", kv(), byKey("k", 1));
  first.addTarget(out);
  second.addTarget(out);
  first.finish();
  first.finish();
  second.addInput(record(kv(), {"+I a 1"}));
  second.finish();
  EXPECT_EQ(out->take(), (Lines{"+I a 1", "end"}));
  expectRefused([&] { first.addInput(watermark(1)); }, {"has ended"});
  expectRefused([&] { first.addInput(nullptr); }, {"null"});
  expectRefused([&] { first.addTarget(out, 1); }, {"no input 1"});
}

TEST(ChainTest, feedersThatAreAllIdleGiveTheirGreatestWatermark) {
  const auto out = std::make_shared<Collector>();
  ChangelogOperator fast("1", sumByKey(), {kv()}, pool());
  ChangelogOperator slow("2", sumByKey(), {kv()}, pool());
  fast.addTarget(out);
  slow.addTarget(out);
  fast.addInput(watermark(80));
  slow.addInput(watermark(30));
  fast.addInput(std::make_shared<WatermarkStatus>("test", true));
  slow.addInput(std::make_shared<WatermarkStatus>("test", true));
  EXPECT_EQ(out->take(), (Lines{"watermark 30", "watermark 80", "idle"}));
}

TEST(ChainTest, anInputGetsTheLeastWatermarkOfItsActiveFeeders) {
  const auto out = std::make_shared<Collector>();
  ChangelogOperator fast("1", sumByKey(), {kv()}, pool());
  ChangelogOperator slow("2", sumByKey(), {kv()}, pool());
  fast.addTarget(out);
  slow.addTarget(out);
  const auto status = [](bool idle) {
    return std::make_shared<WatermarkStatus>("test", idle);
  };
  fast.addInput(watermark(1'000));
  EXPECT_EQ(out->take(), Lines{});
  slow.addInput(watermark(10));
  EXPECT_EQ(out->take(), Lines{"watermark 10"});
  slow.addInput(status(true));
  EXPECT_EQ(out->take(), Lines{"watermark 1000"});

  // The end of the only active feeder leaves the input idle, not at its end.
  fast.finish();
  EXPECT_EQ(out->take(), Lines{"idle"});
  slow.addInput(status(false));
  slow.addInput(watermark(20));
  slow.addInput(watermark(2'000));
  EXPECT_EQ(out->take(), (Lines{"active", "watermark 2000"}));
  slow.finish();
  EXPECT_EQ(out->take(), (Lines{"watermark 9223372036854775807", "end"}));
}

TEST(GuardTest, hashAggregationSumsInsertsAndNeverSeesARetraction) {
  const StandaloneDriver driver;
  const auto inserts = record(kv(), {"+I a 1", "+I b 2"});
  AppendOnlyOperator sum(
      std::make_unique<fv::exec::HashAggregation>(
          1, driver.ctx(), plainSum(values({inserts->record()}), "k", "v")));
  auto& out = sum.then<Collector>();

  sum.addInput(std::make_shared<StreamRecord>("n", inserts->record()));
  sum.addInput(inserts);
  for (const std::string kind : {"-U", "+U", "-D"}) {
    expectRefused(
        [&] { sum.addInput(record(kv(), {"+I a 100", kind + " a 1"})); },
        {"Aggregation cannot retract", "row 1", kind, "GroupAggregateSpec"});
  }
  sum.finish();
  EXPECT_EQ(sorted(out.take()), (Lines{"+I a 2", "+I b 4", "end"}));
}

TEST(GuardTest, anOperatorMayFinishEarly) {
  const StandaloneDriver driver;
  const auto inserts = record(kv(), {"+I a 1", "+I b 2"});
  AppendOnlyOperator limit(
      std::make_unique<fv::exec::Limit>(
          1,
          driver.ctx(),
          std::make_shared<fv::core::LimitNode>(
              "l", 0, 3, false, values({inserts->record()}))));
  auto& out = limit.then<Collector>();
  for (int i = 0; i < 3; ++i) {
    limit.addInput(inserts);
  }
  limit.finish();
  EXPECT_EQ(out.take(), (Lines{"+I a 1", "+I b 2", "+I a 1", "end"}));
}

} // namespace
} // namespace rowkind::velox::test
