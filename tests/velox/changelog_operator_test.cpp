// The library's operators as links of a chain.
#include <rowkind/key_groups.h>
#include <rowkind/velox/key_groups.h>
#include <velox/functions/prestosql/types/JsonType.h>
#include <velox/functions/prestosql/types/TimestampWithTimeZoneType.h>

#include "queries.h"
#include "random_vectors.h"

namespace rowkind::velox::test {
namespace {

ValidateSpec validateKeys() {
  return keyedBy<ValidateSpec>("k");
}

Lines fiftyKeys(const std::string& kind) {
  Lines rows(50);
  for (size_t key = 0; key < rows.size(); ++key) {
    rows[key] = fmt::format("{0} k{1} {1}", kind, key);
  }
  return rows;
}

TEST(ChangelogOperatorTest, normalizeFeedsAnAggregateAndWatermarksFollow) {
  ChangelogOperator normalize("1", keyedBy<NormalizeSpec>("k"), {kv()}, pool());
  auto& sum = normalize.then<ChangelogOperator>(
      "2", sumByKey(), std::vector{kv()}, pool());
  auto& out = sum.then<Collector>();

  normalize.addInput(record(kv(), {"+U a 1", "+U a 5"}));
  normalize.addInput(watermark(7));
  normalize.addInput(record(kv(), {"-D a null"}));
  normalize.addInput(std::make_shared<WatermarkStatus>("n", true));
  EXPECT_EQ(
      out.take(),
      (Lines{"+I a 1", "-D a 1", "+I a 5", "watermark 7", "-D a 5", "idle"}));
  EXPECT_EQ(out.records[0]->nodeId(), "2");
  EXPECT_EQ(sum.outputType()->toString(), "ROW<k:VARCHAR,total:BIGINT>");
  EXPECT_EQ(sum.counters().at("rows_in_update_before"), 1);
}

TEST(ChangelogOperatorTest, restoresASnapshotAtAnotherParallelism) {
  const auto inserts = fiftyKeys("+I");
  const auto deletes = fiftyKeys("-D");
  ChangelogOperator before("1", sumByKey(), {kv()}, pool());
  before.addInput(record(kv(), inserts));
  const auto snapshot = before.snapshot({0, 127});

  StreamPartition partition("2", kv(), byKey("k", 2));
  const auto out = std::make_shared<Collector>();
  for (const auto groups : {KeyGroupRange{0, 63}, KeyGroupRange{64, 127}}) {
    auto& after = partition.then<ChangelogOperator>(
        "3", sumByKey(), std::vector{kv()}, pool());
    expectRefused(
        [&] { after.restore(groups, snapshot.substr(0, snapshot.size() - 1)); },
        {"snapshot"});
    after.restore(groups, snapshot);
    after.addTarget(out);
  }
  partition.addInput(record(kv(), deletes));
  EXPECT_EQ(sorted(out->take()), sorted(deletes));
}

TEST(
    ChangelogOperatorTest,
    aTemporalJoinWaitsForBothWatermarksAndAsksItsCondition) {
  ChangelogOperatorSettings settings;
  settings.joinCondition =
      expression("1000 / amount < rate", orders()->unionWith(rates()));
  ChangelogOperator join(
      "1", ordersWithRates(), {orders(), rates()}, pool(), settings);
  auto& out = join.then<Collector>();

  join.addInput(record(rates(), {"+I eur 110 1", "+U eur 120 5"}), 1);
  join.addInput(
      record(
          orders(),
          {"+I eur 10 4",
           "-D eur 10 6",
           "+I eur 1 7",
           "+I eur null 8",
           "+I eur 0 20"}),
      0);
  join.addInput(watermark(10), 0);
  EXPECT_EQ(out.take(), Lines{});
  join.addInput(watermark(9), 1);
  EXPECT_EQ(
      out.take(),
      (Lines{
          "+I eur 10 4 eur 110 1",
          "-D eur 10 6 eur 120 5",
          "+I eur 1 7 null null null",
          "+I eur null 8 null null null",
          "watermark 9"}));

  join.finish(1);
  expectRefused([&] { join.finish(0); }, {"division by zero"});
}

TEST(ChangelogOperatorTest, aJoinsConditionFindsEachColumnThatItReads) {
  const Lines both{"+I eur 1 0 eur 5 0", "+I eur 9 0 eur 5 0"};
  for (const auto& [sql, expected] : std::vector<std::pair<std::string, Lines>>{
           {"rate > 0", both},
           {"1 = 1", both},
           {"rate < amount AND since = ts AND code = 'eur'", {both[1]}},
           {"any_match(array_constructor(amount), ts -> ts < rate)", {both[0]}},
           {"if(amount = 1, rate = 5, CAST(NULL AS BOOLEAN))", {both[0]}}}) {
    ChangelogOperatorSettings settings;
    settings.joinCondition = expression(sql, orders()->unionWith(rates()));
    JoinSpec spec;
    spec.leftKeyColumns = {"currency"};
    spec.rightKeyColumns = {"code"};
    ChangelogOperator join("1", spec, {orders(), rates()}, pool(), settings);
    auto& out = join.then<Collector>();
    join.addInput(record(rates(), {"+I eur 5 0"}), 1);
    join.addInput(record(orders(), {"+I eur 1 0", "+I eur 9 0"}), 0);
    EXPECT_EQ(out.take(), expected) << sql;
  }
}

TEST(ChangelogOperatorTest, aRefusedRecordChangesNothing) {
  ChangelogOperator validate("1", validateKeys(), {kv()}, pool());
  auto& out = validate.then<Collector>();
  expectRefused(
      [&] { validate.addInput(record(kv(), {"+I a 1", "-D b 1"})); },
      {"validate", "row 1"});
  expectRefused(
      [&] { validate.addInput(record(orders(), {"+I a 1 1"})); },
      {"ROW<k:VARCHAR,v:BIGINT>"});
  validate.addInput(record(kv(), {"+I a 1", "-U a 1"}));
  EXPECT_EQ(out.take(), (Lines{"+I a 1", "-U a 1"}));
  expectRefused([&] { validate.finish(); }, {"-U"});
}

TEST(ChangelogOperatorTest, aRefusalBehindAChangedOperatorEndsTheChain) {
  ChangelogOperator normalize("1", keyedBy<NormalizeSpec>("k"), {kv()}, pool());
  auto limited = sumByKey();
  limited.memoryLimitBytes = 1;
  auto& sum = normalize.then<ChangelogOperator>(
      "2", limited, std::vector{kv()}, pool());
  const auto input = record(kv(), {"+U a 1"});
  expectMemoryLimit([&] { normalize.addInput(input); });

  for (const auto& call : std::vector<std::function<void()>>{
           [&] { normalize.addInput(input); },
           [&] { sum.addInput(watermark(1)); },
           [&] { normalize.setTime(1); },
           [&] { normalize.finish(); },
           [&] { normalize.snapshot({0, 127}); },
           [&] { normalize.checkpoint(1); },
           [&] { sum.checkpoint(1); },
           [&] { sum.confirm(1); }}) {
    expectRefused(call, {"restore", "Node 2", "memory_limit_bytes"});
  }
  EXPECT_EQ(normalize.counters().at("rows_in_update_after"), 1);
}

TEST(ChangelogOperatorTest, aRefusalEndsTheChainOnlyOnceOutputHasLeft) {
  const auto bad = record(kv(), {"-D a 1"});
  const auto good = record(kv(), {"+I a 1"});
  StreamPartition first("1", kv(), keyedBy<PartitionSpec>("k"));
  auto& out = first
                  .then<ChangelogOperator>(
                      "2", validateKeys(), std::vector{kv()}, pool())
                  .then<Collector>();
  expectRefused([&] { first.addInput(bad); }, {"Node 2", "validate"});
  first.addInput(good);
  EXPECT_EQ(out.take(), Lines{"+I a 1"});

  StreamPartition second("1", kv(), byKey("k", 2));
  auto& reached = second.then<Collector>();
  second.then<ChangelogOperator>(
      "2", validateKeys(), std::vector{kv()}, pool());
  Lines deletes;
  for (int key = 0; key < 20; ++key) {
    deletes.push_back(fmt::format("-D k{} 1", key));
  }
  expectRefused([&] { second.addInput(record(kv(), deletes)); }, {"validate"});
  ASSERT_FALSE(reached.take().empty());
  expectRefused([&] { second.addInput(good); }, {"restore"});
}

TEST(ChangelogOperatorTest, theTimeReachesEveryOperatorOfAChain) {
  auto perWindow = amountPer100Millis();
  perWindow.timeColumn.reset();
  ChangelogOperator windows("1", perWindow, {orders()}, pool());
  auto latest = keyedBy<DeduplicateSpec>("currency");
  latest.stateTtlMillis = 150;
  auto& out = windows
                  .then<ChangelogOperator>(
                      "2", latest, std::vector{windows.outputType()}, pool())
                  .then<Collector>();
  const auto order = record(orders(), {"+I eur 5 0"});
  expectRefused([&] { windows.addInput(order); }, {"Node 1", "time"});

  for (const int64_t now : {0, 100, 400}) {
    windows.setTime(now);
    windows.addInput(order);
    windows.setTime(now + 100);
  }
  // By 500, the row that was written at 200 has expired.
  EXPECT_EQ(
      lines(out.records),
      (Lines{
          "+I eur 5 0 100",
          "-U eur 5 0 100",
          "+U eur 5 100 200",
          "+I eur 5 400 500"}));
}

TEST(ChangelogOperatorTest, aDeltaRestoresIntoTheOwnedKeyGroups) {
  const auto inserts = fiftyKeys("+I");
  const auto deletes = fiftyKeys("-D");
  ChangelogOperator before("1", sumByKey(), {kv()}, pool());
  before.addInput(record(kv(), {inserts.begin() + 1, inserts.end()}));
  auto whole = before.checkpoint(1);
  before.confirm(1);
  before.addInput(record(kv(), {inserts[0]}));
  auto delta = before.checkpoint(2);
  EXPECT_EQ(delta.base(), 1);
  std::vector<Chunk> chunks;
  for (auto* checkpoint : {&whole, &delta}) {
    while (auto chunk = checkpoint->next()) {
      chunks.push_back(std::move(*chunk));
    }
  }

  StreamPartition partition("2", kv(), byKey("k", 3));
  const auto out = std::make_shared<Collector>();
  for (int subtask = 0; subtask < 3; ++subtask) {
    const auto owned = keyGroupRange(subtask, 3);
    ChangelogOperatorSettings settings;
    settings.keyGroups = owned;
    auto& after = partition.then<ChangelogOperator>(
        "3", sumByKey(), std::vector{kv()}, pool(), settings);
    for (const auto& chunk : chunks) {
      after.restore(owned, chunk.bytes);
    }
    after.finishRestore();
    expectRefused(
        [&] { after.addInput(record(kv(), inserts)); },
        {"Node 3", "key group"});
    after.addTarget(out);
  }
  partition.addInput(record(kv(), deletes));
  EXPECT_EQ(sorted(out->take()), sorted(deletes));
}

TEST(ChangelogOperatorTest, aRunnerKeepsWhatItHasNotHandedOver) {
  ChangelogOperatorSettings settings;
  settings.maxOutputRows = 1;
  OperatorRunner runner("1", toJson(sumByKey()), {kv()}, pool(), settings);
  runner.push(*record(kv(), {"+I a 1", "+I b 2"}));
  const auto next = [&] {
    return lines({std::static_pointer_cast<StreamRecord>(runner.pull())});
  };
  EXPECT_EQ(next(), Lines{"+I a 1"});
  expectRefused([&] { runner.checkpoint(1); }, {"Pull all output"});
  EXPECT_EQ(next(), Lines{"+I b 2"});
  EXPECT_EQ(runner.pull(), nullptr);
  EXPECT_EQ(runner.checkpoint(1).base(), std::nullopt);
}

TEST(ChangelogOperatorTest, anErrorKeepsTheLibrarysRow) {
  ChangelogOperator validate("1", validateKeys(), {kv()}, pool());
  try {
    validate.addInput(record(kv(), {"+I a 1", "-D b 1"}));
    FAIL() << "Nothing was refused";
  } catch (const fv::VeloxUserError& error) {
    try {
      std::rethrow_exception(error.wrappedException());
    } catch (const Error& cause) {
      EXPECT_EQ(cause.row(), 1);
    }
  }
}

/// A type that is stored and named as newer versions of Velox have their TIME.
struct TimeOfDayType : fv::BigintType {
  const char* name() const override {
    return "TIME";
  }

  std::string toString() const override {
    return name();
  }
};

TEST(ChangelogOperatorTest, aTimeOfDayIsNotANumber) {
  const fv::TypePtr time = std::make_shared<TimeOfDayType>();
  const auto type = fv::ROW({"k", "v"}, {time, time});
  expectRefused(
      [&] { ChangelogOperator("1", sumByKey(), {type}, pool()); }, {"SUM"});

  ChangelogOperator normalize("1", keyedBy<NormalizeSpec>("k"), {type}, pool());
  auto& out = normalize.then<Collector>();
  normalize.addInput(record(type, {"+I 3723004 null"}));
  EXPECT_EQ(normalize.outputType()->childAt(0), time);
  EXPECT_EQ(printed(out.records), Lines{"+I[01:02:03.004, null]"});

  // Flink hashes a TIME as it does the INT of its milliseconds.
  Lines rows;
  for (int i = 0; i < 40; ++i) {
    rows.push_back(fmt::format("+I {}", i * 2'000'003));
  }
  rows.emplace_back("+I null");
  const auto subtasksOf = [&](const fv::TypePtr& key) {
    const auto keys = fv::ROW({"k"}, {key});
    std::vector<uint32_t> subtasks;
    KeyGroupPartitionFunctionSpec(keys, {0}).create(7, false)->partition(
        *table(keys, rows), subtasks);
    return subtasks;
  };
  EXPECT_EQ(subtasksOf(time), subtasksOf(fv::INTEGER()));
}

TEST(ChangelogOperatorTest, stateIsChargedToThePoolUpToItsLimit) {
  const auto query =
      fv::memory::memoryManager()->addRootPool("limited", 16 << 20);
  const auto leaf = query->addLeafChild("operator");
  const auto type = fv::asRowType(distinctKeys(0, 1)->type());
  {
    ChangelogOperator normalize(
        "1", keyedBy<NormalizeSpec>("k"), {type}, leaf.get());
    int64_t numKeys = 0;
    expectMemoryLimit([&] {
      for (; numKeys < 10'000'000; numKeys += 10'000) {
        normalize.addInput(
            StreamRecord::create("n", distinctKeys(numKeys, 10'000)));
        ASSERT_GE(leaf->usedBytes(), normalize.memoryBytes());
      }
    });
    EXPECT_GT(normalize.memoryBytes(), 4 << 20);
    EXPECT_EQ(normalize.counters().at("rows_in_insert"), numKeys);

    auto& out = normalize.then<Collector>();
    normalize.addInput(record(type, {"-D 7 null"}));
    EXPECT_EQ(out.take(), Lines{"-D 7 7"});
  }
  EXPECT_EQ(leaf->usedBytes(), 0);
}

TEST(ChangelogOperatorTest, everyTypeComesBackFromState) {
  RandomVectors random(11);
  for (const auto& type : allTypes()) {
    SCOPED_TRACE(type->toString());
    const auto keys = distinctKeys(0, 30)->childAt(0);
    const auto payload = random.flat(type, 30);
    ChangelogOperator normalize(
        "1",
        keyedBy<NormalizeSpec>("k"),
        {fv::ROW({"k", "v"}, {fv::BIGINT(), type})},
        pool());
    StreamRecordPtr last;
    normalize.then<FunctionSink>("2", [&](const auto& element) {
      last = std::static_pointer_cast<StreamRecord>(element);
    });
    normalize.addInput(
        StreamRecord::create(
            "n", row({"k", "v"}, {keys, random.encode(payload)})));
    normalize.addInput(
        StreamRecord::create(
            "n",
            row({"k", "v", kRowKindColumnName},
                {keys,
                 fv::BaseVector::createNullConstant(type, 30, pool()),
                 fv::BaseVector::wrapInConstant(30, 0, flat<int8_t>({3}))})));

    ASSERT_EQ(last->size(), 30);
    const auto& deleted = last->record()->childAt(1);
    ASSERT_EQ(*deleted->type(), *type);
    for (fv::vector_size_t row = 0; row < 30; ++row) {
      ASSERT_EQ(last->changelog().kindAt(row), RowKind::DELETE);
      ASSERT_TRUE(deleted->equalValueAt(payload.get(), row, row))
          << "row " << row;
    }
  }
}

TEST(ChangelogOperatorTest, anAggregateKeepsTheTypesThatItCopies) {
  const auto type = fv::ROW(
      {"k", "v", "big"}, {fv::JSON(), fv::DECIMAL(10, 2), fv::HUGEINT()});
  auto spec = sumByKey();
  spec.aggregates.push_back({AggregateFunction::kMax, "v", "most"});
  spec.aggregates.push_back({AggregateFunction::kMin, "big", "least"});
  EXPECT_EQ(
      ChangelogOperator::outputTypeOf(toJson(spec), {type})->toString(),
      "ROW<k:JSON,total:DECIMAL(38, 2),most:DECIMAL(10, 2),least:HUGEINT>");
}

TEST(ChangelogOperatorTest, refusesToCompareATypeThatComparesInItsOwnWay) {
  const auto type =
      fv::ROW({"k", "v"}, {fv::BIGINT(), fv::TIMESTAMP_WITH_TIME_ZONE()});
  expectRefused(
      [&] {
        ChangelogOperator("1", keyedBy<NormalizeSpec>("v"), {type}, pool());
      },
      {"Column v", "TIMESTAMP WITH TIME ZONE"});
  expectRefused(
      [&] { ChangelogOperator("1", sumByKey(), {type}, pool()); },
      {"Column v"});
  auto top = keyedBy<TopNSpec>("k");
  top.orderBy = {SortSpec::desc("v")};
  expectRefused(
      [&] { ChangelogOperator("1", top, {type}, pool()); }, {"Column v"});
}

} // namespace
} // namespace rowkind::velox::test
