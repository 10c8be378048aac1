/// The small queries that the tests of chains and of plans both run.
#pragma once

#include "support.h"

namespace rowkind::velox::test {

inline fv::RowTypePtr kv() {
  static const auto kType = fv::ROW({"k", "v"}, {fv::VARCHAR(), fv::BIGINT()});
  return kType;
}

inline StreamElementPtr watermark(int64_t millis) {
  return std::make_shared<Watermark>("test", millis);
}

inline Lines sorted(Lines lines) {
  std::sort(lines.begin(), lines.end());
  return lines;
}

template <typename Options>
Options keyedBy(const std::string& key) {
  Options options;
  options.keyColumns = {key};
  return options;
}

inline PartitionSpec byKey(const std::string& key, int parallelism) {
  auto spec = keyedBy<PartitionSpec>(key);
  spec.parallelism = parallelism;
  return spec;
}

/// `SELECT k, SUM(v) AS total GROUP BY k`
inline GroupAggregateSpec sumByKey() {
  auto options = keyedBy<GroupAggregateSpec>("k");
  options.aggregates = {{AggregateFunction::kSum, "v", "total"}};
  return options;
}

/// `count` inserts with the BIGINT keys from `first` on.
inline fv::RowVectorPtr distinctKeys(int64_t first, fv::vector_size_t count) {
  auto keys = fv::BaseVector::create<fv::FlatVector<int64_t>>(
      fv::BIGINT(), count, pool());
  std::iota(keys->mutableRawValues(), keys->mutableRawValues() + count, first);
  return row({"k", "v"}, {keys, keys});
}

inline fv::RowTypePtr orders() {
  return fv::ROW(
      {"currency", "amount", "ts"},
      {fv::VARCHAR(), fv::BIGINT(), fv::TIMESTAMP()});
}

inline fv::RowTypePtr rates() {
  return fv::ROW(
      {"code", "rate", "since"},
      {fv::VARCHAR(), fv::BIGINT(), fv::TIMESTAMP()});
}

inline TemporalJoinSpec ordersWithRates() {
  TemporalJoinSpec options;
  options.leftKeyColumns = {"currency"};
  options.rightKeyColumns = {"code"};
  options.leftTime = "ts";
  options.rightTime = "since";
  options.joinType = JoinType::kLeft;
  return options;
}

inline fv::core::PlanNodePtr joinNode(
    const OperatorSpec& spec,
    const NodeInput& left,
    const NodeInput& right,
    fv::core::TypedExprPtr condition = nullptr,
    const TimestampPrecisions& precision = {}) {
  ChangelogOperatorSettings settings;
  settings.timestampPrecision = precision;
  settings.joinCondition = std::move(condition);
  return std::make_shared<ChangelogOperatorNode>(
      nextId(), toJson(spec), std::vector{left, right}, settings);
}

inline JoinSpec joinOnCurrency() {
  JoinSpec spec;
  spec.leftKeyColumns = {"currency"};
  spec.rightKeyColumns = {"code"};
  return spec;
}

/// The total of each currency's orders, in tumbling windows.
inline WindowAggregateSpec amountPer100Millis() {
  auto spec = keyedBy<WindowAggregateSpec>("currency");
  spec.timeColumn = "ts";
  spec.window = WindowSpec::tumble(100);
  spec.aggregates = {{AggregateFunction::kSum, "amount", "total"}};
  return spec;
}

/// Expects Velox's usual error for a query that passes its memory limit.
inline void expectMemoryLimit(
    const std::function<void()>& call,
    const Lines& parts = {}) {
  try {
    call();
    ADD_FAILURE() << "The limit was not reached";
  } catch (const fv::VeloxRuntimeError& error) {
    EXPECT_EQ(error.errorCode(), "MEM_CAP_EXCEEDED") << error.message();
    EXPECT_EQ(error.message().rfind("Node ", 0), 0) << error.message();
    for (const auto& part : parts) {
      EXPECT_NE(error.message().find(part), std::string::npos)
          << error.message();
    }
  }
}

} // namespace rowkind::velox::test
