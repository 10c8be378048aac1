// StreamPartition, as a link of a chain.
#include <velox/exec/HashPartitionFunction.h>

#include <random>

#include "queries.h"

namespace rowkind::velox::test {
namespace {

TEST(PartitionTest, keepsKindsOrderAndTimestampsUnderVeloxsOwnFunction) {
  const fv::exec::HashPartitionFunctionSpec spec(kv(), {0});
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    const int count = 1 + static_cast<int>(random() % 9);
    Lines input(random() % 40);
    for (auto& line : input) {
      line = fmt::format(
          "{} k{} {}",
          shortString(static_cast<RowKind>(random() % 4)),
          random() % 7,
          random() % 100);
    }
    const auto whole = record(kv(), input);
    std::vector<uint32_t> partitions;
    if (!input.empty()) {
      spec.create(count, false)->partition(*whole->record(), partitions);
    }

    StreamPartition partition("p", spec, count);
    std::vector<Collector*> targets(count);
    std::generate(targets.begin(), targets.end(), [&] {
      return &partition.then<Collector>();
    });
    partition.addInput(
        std::make_shared<StreamRecord>(
            "n", whole->record(), whole->rowKind(), 77));
    partition.addInput(watermark(9));

    for (int target = 0; target < count; ++target) {
      Lines expected;
      for (size_t row = 0; row < input.size(); ++row) {
        if (partitions[row] == static_cast<uint32_t>(target)) {
          expected.push_back(input[row]);
        }
      }
      ASSERT_EQ(targets[target]->records.size(), expected.empty() ? 0 : 1);
      for (const auto& part : targets[target]->records) {
        EXPECT_EQ(part->key(), target);
        EXPECT_EQ(part->timestamp(), 77);
      }
      expected.emplace_back("watermark 9");
      ASSERT_EQ(targets[target]->take(), expected);
    }
  }
}

TEST(PartitionTest, leavesOtherColumnsLazyAndAppendOnlyRecordsSo) {
  const auto column = lazy(flat<int64_t>({1, 2, 3, 4}));
  StreamPartition partition("p", kv(), byKey("k", 64));
  Records parts;
  partition.then<FunctionSink>("s", [&](const auto& part) {
    parts.push_back(std::static_pointer_cast<StreamRecord>(part));
  });
  partition.addInput(
      StreamRecord::create(
          "n",
          row({"k", "v"},
              {lazy(flat<fv::StringView>({"a", "b", "c", "a"})), column})));

  ASSERT_GT(parts.size(), 1);
  EXPECT_TRUE(fv::isLazyNotLoaded(*column));
  EXPECT_TRUE(parts[0]->appendOnly());
  EXPECT_EQ(
      sorted(lines(parts)), (Lines{"+I a 1", "+I a 4", "+I b 2", "+I c 3"}));
}

TEST(PartitionTest, refusesWhatCannotBePartitioned) {
  expectRefused(
      [] { StreamPartition("p", kv(), byKey("missing", 2)); }, {"missing"});
  expectRefused(
      [] { StreamPartition("p", kv(), byKey("k", 0)); }, {"parallelism"});
  expectRefused(
      [] { StreamPartition("p", kv(), byKey("k", 129)); }, {"129", "128"});

  StreamPartition partition("p", kv(), byKey("k", 3));
  expectRefused(
      [&] {
        partition.addInput(record(fv::ROW({"k"}, {fv::BIGINT()}), {"+I 1"}));
      },
      {"ROW<k:BIGINT>"});
  partition.then<Collector>();
  partition.then<Collector>();
  expectRefused(
      [&] { partition.addInput(record(kv(), {"+I a 1"})); },
      {"2 targets", "3 partitions"});
}

} // namespace
} // namespace rowkind::velox::test
