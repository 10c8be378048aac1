// StatefulFilterProject, as a link of a chain.
#include "queries.h"

namespace rowkind::velox::test {
namespace {

class FilterProjectTest : public testing::Test {
 protected:
  /// `SELECT k, v * 2 WHERE v >= 10`
  void build(bool mendUpdates) {
    FilterProjectOptions options;
    options.filter = expression("v >= 10", kv());
    options.projections = {
        {{"k", expression("k", kv())}, {"twice", expression("v * 2", kv())}}};
    options.mendUpdates = mendUpdates;
    calc_ = std::make_unique<StatefulFilterProject>(
        nextId(), driver_.ctx(), kv(), options);
    out_ = &calc_->then<Collector>();
  }

  const Lines input_{
      "+I a 10",
      "-U a 10",
      "+U a 1",
      "-U b 1",
      "+U b 20",
      "-U c 10",
      "+U c 11",
      "-U d 1",
      "+U d 2",
      "+U e 12",
      "-U f 13",
      "-D g 14",
      "-D h 1"};
  StandaloneDriver driver_;
  std::unique_ptr<StatefulFilterProject> calc_;
  Collector* out_{nullptr};
};

TEST_F(FilterProjectTest, eachSurvivingRowKeepsItsKind) {
  build(false);
  const auto changes = record(kv(), input_);
  calc_->addInput(
      std::make_shared<StreamRecord>(
          "n", changes->record(), changes->rowKind(), 77));
  calc_->addInput(record(kv(), {"-D z 1"}));
  EXPECT_EQ(
      out_->take(),
      (Lines{
          "+I a 20",
          "-U a 20",
          "+U b 40",
          "-U c 20",
          "+U c 22",
          "+U e 24",
          "-U f 26",
          "-D g 28"}));
  ASSERT_EQ(out_->records.size(), 1);
  EXPECT_EQ(out_->records[0]->timestamp(), 77);
  EXPECT_EQ(
      out_->records[0]->record()->type()->toString(),
      "ROW<k:VARCHAR,twice:BIGINT>");
}

TEST_F(FilterProjectTest, insertsTakeThePathWithoutKinds) {
  for (const bool mend : {false, true}) {
    build(mend);
    calc_->addInput(record(kv(), {"+I a 10", "+I b 1"}));
    EXPECT_EQ(out_->take(), Lines{"+I a 20"});
    EXPECT_TRUE(out_->records.at(0)->appendOnly());
  }
}

TEST_F(FilterProjectTest, mendsThePairsThatItSplitsInBatchesOfAnySize) {
  for (int size = 1; size <= static_cast<int>(input_.size()); ++size) {
    build(true);
    for (const auto& batch : batchesOf(*record(kv(), input_), size)) {
      auto columns = batch->children();
      std::transform(columns.begin(), columns.end(), columns.begin(), lazy);
      calc_->addInput(
          StreamRecord::create(
              "n", row({"k", "v", kRowKindColumnName}, columns)));
    }
    calc_->finish();
    // The +U of e and the -U of f had no partner before the filter either.
    EXPECT_EQ(
        out_->take(),
        (Lines{
            "+I a 20",
            "-D a 20",
            "+I b 40",
            "-U c 20",
            "+U c 22",
            "+U e 24",
            "-U f 26",
            "-D g 28",
            "end"}))
        << "in batches of " << size;
  }
}

TEST_F(FilterProjectTest, holdsNoRowPastAWatermarkOrTheEnd) {
  build(true);
  calc_->addInput(record(kv(), {"-U a 10"}));
  EXPECT_EQ(out_->take(), Lines{});
  calc_->addInput(watermark(5));
  calc_->addInput(record(kv(), {"+U a 11", "-U b 12"}));
  calc_->finish();
  EXPECT_EQ(
      out_->take(),
      (Lines{"-D a 20", "watermark 5", "+I a 22", "-D b 24", "end"}));
}

TEST_F(FilterProjectTest, takesTheExpressionsOfExistingNodes) {
  const auto source = values({record(kv(), {"+I a 1"})->record()});
  const auto filter = std::make_shared<fv::core::FilterNode>(
      "f", expression("v > 1", kv()), source);
  const auto countStar = std::make_shared<fv::core::ProjectNode>(
      "p", Lines{}, std::vector<fv::core::TypedExprPtr>{}, filter);
  StatefulFilterProject calc(
      "c", driver_.ctx(), kv(), FilterProjectOptions::of(filter, countStar));
  auto& out = calc.then<Collector>();
  calc.addInput(record(kv(), {"+I a 1", "-D a 2", "+U a 3"}));
  EXPECT_EQ(out.take(), (Lines{"-D", "+U"}));
  expectRefused(
      [&] { StatefulFilterProject("c", driver_.ctx(), kv(), {}); },
      {"neither"});
}

} // namespace
} // namespace rowkind::velox::test
