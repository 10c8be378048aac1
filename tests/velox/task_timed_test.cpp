// The operators on time, and two phases, in tasks and chains.
#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

/// A value as text, with the entries of a map sorted.
std::string valueText(const fv::BaseVector& vector, fv::vector_size_t row) {
  if (vector.isNullAt(row)) {
    return "NULL";
  }
  const auto& base = *vector.wrappedVector();
  const auto index = vector.wrappedIndex(row);
  const auto* list = base.as<fv::ArrayVectorBase>();
  if (list == nullptr) {
    return base.toString(index);
  }
  const auto* map = base.as<fv::MapVector>();
  Lines parts;
  for (fv::vector_size_t i = 0; i < list->sizeAt(index); ++i) {
    const auto at = list->offsetAt(index) + i;
    parts.push_back(
        map != nullptr
            ? valueText(*map->mapKeys(), at) + "=" +
                valueText(*map->mapValues(), at)
            : valueText(*base.as<fv::ArrayVector>()->elements(), at));
  }
  return "[" + folly::join(",", map != nullptr ? sorted(parts) : parts) + "]";
}

/// A case of ../shared/flink/timed.
class TimedCase {
 public:
  explicit TimedCase(const std::string& name)
      : directory_("flink/timed/" + name + "/"),
        json_(folly::parseJson(readShared(directory_ + "case.json"))),
        events_(folly::parseJson(readShared(directory_ + "events.json"))) {
    const bool isBinding = json_["binding"].asBool();
    expected_ = readArrows(
        directory_ + (isBinding ? "expected.arrows" : "intended.arrows"));
    causes_ = readArrows(
        directory_ + (isBinding ? "emitted_by.arrows" : "intended_by.arrows"));
  }

  /// Expects Flink's output after each entry of the events. With `restarts`,
  /// the task is restored from a checkpoint half way.
  void play(bool restarts) {
    const auto plan = makePlan();
    auto task = taskOf(plan);
    ASSERT_TRUE(task.outputType()->equivalent(*expected_->record()->type()))
        << task.outputType()->toString();
    std::map<std::string, fv::vector_size_t> numGiven;
    std::optional<int64_t> clock;
    int64_t numEvents = 0;
    fv::vector_size_t numExpected = 0;
    for (size_t i = 0; i < events_.size(); ++i) {
      const auto& event = events_[i];
      if (restarts && i == events_.size() / 2) {
        task = restoredCopy(task, plan);
        if (clock) {
          task.setTime(*clock);
        }
      }
      const auto side = event.getDefault("side", "").asString();
      const auto size =
          folly::to<fv::vector_size_t>(event.getDefault("rows", 1).asInt());
      if (const auto* millis = event.get_ptr("clock")) {
        clock = millis->asInt();
        task.setTime(millis->asInt());
      } else if (const auto* mark = event.get_ptr("watermark")) {
        task.addInput(side, watermark(mark->asInt()));
      } else {
        const auto rows = inputs_.at(side)->slice(numGiven[side], size);
        task.addInput(
            side,
            StreamRecord::create(
                side, std::static_pointer_cast<fv::RowVector>(rows)));
        numGiven[side] += size;
      }
      numEvents += size;

      Rows wanted;
      while (numExpected < causes_->size() &&
             causeOf(numExpected) < numEvents) {
        wanted.push_back(rowOf(*expected_, numExpected++));
      }
      const auto [rows, lastWatermark] = drainRows(task);
      ASSERT_EQ(comparable(rows), comparable(wanted)) << "at entry " << i;
      expectWatermark(event, lastWatermark);
    }
    EXPECT_EQ(numExpected, expected_->size());
  }

 private:
  /// Each has the values that it is grouped by, and its text.
  using Rows = std::vector<std::pair<std::string, std::string>>;

  Plan makePlan() {
    const bool isJoin = json_["spec"].count("left_key_columns") > 0;
    ChangelogOperatorSettings settings;
    std::vector<NodeInput> sources;
    auto columns = fv::ROW({}, {});
    for (const auto& side : isJoin ? Lines{"left", "right"} : Lines{"input"}) {
      const auto path = directory_ + side + ".arrows";
      const auto rows = readArrows(path);
      const auto type = fv::asRowType(rows->record()->type());
      const auto kinds = lines(*rows);
      const bool appends =
          std::all_of(kinds.begin(), kinds.end(), [](const auto& line) {
            return line[1] == 'I';
          });
      inputs_[side] = rows->toMergedRowVector();
      sources.push_back(
          {Plan()
               .input(
                   side,
                   type,
                   appends ? Changelog::kAppend : Changelog::kRetract)
               .planNode()});
      settings.timestampPrecision.byColumn.merge(readPrecision(path).byColumn);
      columns = columns->unionWith(type);
    }
    if (const auto* sql = json_.get_ptr("extra_condition")) {
      settings.joinCondition = expression(sql->asString(), columns);
    }
    return Plan(
        std::make_shared<ChangelogOperatorNode>(
            "op", folly::toJson(json_["spec"]), std::move(sources), settings));
  }

  int64_t causeOf(fv::vector_size_t row) const {
    return std::stoll(valueText(*causes_->record()->childAt(0), row));
  }

  Rows::value_type rowOf(const StreamRecord& record, fv::vector_size_t row)
      const {
    std::string text(shortString(record.changelog().kindAt(row)));
    for (const auto& column : record.record()->children()) {
      text += " " + valueText(*column, row);
    }
    const auto* groups = json_.get_ptr("ordered_groups");
    if (groups == nullptr) {
      return {text, text};
    }
    std::string group;
    for (const auto& name : *groups) {
      const auto channel =
          expected_->record()->type()->asRow().getChildIdx(name.asString());
      group += " " + valueText(*record.record()->childAt(channel), row);
    }
    return {group, text};
  }

  std::pair<Rows, std::optional<int64_t>> drainRows(StreamTask& task) const {
    Rows rows;
    std::optional<int64_t> last;
    while (const auto element = task.next()) {
      if (element->isWatermark()) {
        last = static_cast<const Watermark&>(*element).timestamp();
        continue;
      }
      EXPECT_FALSE(last) << "A row follows the watermark of its event";
      const auto& record = dynamic_cast<const StreamRecord&>(*element);
      for (fv::vector_size_t row = 0; row < record.size(); ++row) {
        rows.push_back(rowOf(record, row));
      }
    }
    return {rows, last};
  }

  Rows comparable(Rows rows) const {
    if (json_["order"] != "exact") {
      const std::multimap<std::string, std::string> byGroup(
          rows.begin(), rows.end());
      rows.assign(byGroup.begin(), byGroup.end());
    }
    return rows;
  }

  /// Flink's interval join holds back even the greatest watermark. Ours does
  /// not.
  static void expectWatermark(
      const folly::dynamic& event,
      std::optional<int64_t> emitted) {
    constexpr auto kGreatest = std::numeric_limits<int64_t>::max();
    std::optional<int64_t> wanted;
    if (const auto* time = event.get_ptr("output_watermark")) {
      wanted = time->asInt() > kGreatest / 2 ? kGreatest : time->asInt();
    }
    EXPECT_EQ(emitted, wanted) << folly::toJson(event);
  }

  std::string directory_;
  folly::dynamic json_;
  folly::dynamic events_;
  std::map<std::string, fv::RowVectorPtr> inputs_;
  StreamRecordPtr expected_;
  StreamRecordPtr causes_;
};

TEST(SharedTaskTest, everyTimedCaseMatchesFlinkAlsoAcrossARestore) {
  SKIP_WITHOUT_SHARED();
  const auto names = listShared("flink/timed");
  ASSERT_GE(names.size(), 101);
  for (const auto& name : names) {
    for (const bool restarts : {false, true}) {
      SCOPED_TRACE(name + (restarts ? ", restored" : ""));
      EXPECT_NO_THROW(TimedCase(name).play(restarts));
    }
  }
}

Plan ordersInput() {
  return Plan().timestampPrecision(3).input("in", orders());
}

Lines giveOrders(StreamTask& task, const Lines& rows) {
  task.addInput("in", record(orders(), rows));
  return drain(task);
}

TEST(StreamTaskTimed, aWindowWaitsForTheRowsThatAnIntervalJoinHolds) {
  const auto plan = ordersInput()
                        .intervalJoin(
                            "join",
                            {"currency"},
                            {"code"},
                            Plan().input("rates", rates()).planNode(),
                            {"ts", "since"},
                            {-50, 0},
                            "rate > 0",
                            JoinType::kLeft)
                        .apply("window", amountPer100Millis());
  auto task = taskOf(plan);
  task.addInput("rates", record(rates(), {"+I eur 0 95"}));
  EXPECT_EQ(giveOrders(task, {"+I eur 7 90"}), Lines{});
  mark(task, 120, "rates");
  EXPECT_EQ(mark(task, 120), Lines{"watermark 70"});
  task = restoredCopy(task, plan);
  mark(task, 160, "rates");
  EXPECT_EQ(mark(task, 160), (Lines{"+I eur 7 0 100", "watermark 110"}));
}

TEST(StreamTaskTimed, windowsCascadeByTheirTime) {
  auto inner = amountPer100Millis();
  inner.windowTimeColumn = "window_time";
  WindowTopNSpec best;
  best.windowEndColumn = "window_end";
  best.orderBy = {SortSpec::desc("total")};
  auto task = taskOf(
      ordersInput()
          .apply("sum", inner)
          .project({"currency", "total", "window_time AS ts"})
          .assignWindows("assign", "ts", WindowSpec::tumble(200))
          .apply("best", best)
          .project({"currency", "total", "ts", "window_end"}));
  giveOrders(
      task, {"+I eur 1 10", "+I eur 4 99", "+I usd 3 150", "+I usd 9 200"});
  EXPECT_EQ(mark(task, 198), Lines{"watermark 198"});
  EXPECT_EQ(mark(task, 199), (Lines{"+I eur 5 99 200", "watermark 199"}));
}

TEST(StreamTaskTimed, overAddsAColumnForEachCall) {
  auto task = taskOf(
      ordersInput().over(
          "over",
          {"currency"},
          "ts",
          FrameSpec::rows(1),
          {{AggregateFunction::kSum, "amount", "total"}}));
  giveOrders(task, {"+I eur 4 30", "+I eur 1 10", "+I eur 2 20"});
  EXPECT_EQ(
      mark(task, 30),
      (Lines{
          "+I eur 1 10 1", "+I eur 2 20 3", "+I eur 4 30 6", "watermark 30"}));
}

GroupAggregateSpec distinctSum(AggregatePhase phase) {
  auto spec = sumByKey();
  spec.aggregates[0].distinct = true;
  spec.phase = phase;
  return spec;
}

TEST(StreamTaskTimed, twoPhasesMeetAcrossAShuffle) {
  auto local = taskOf(
      pairs().apply("local", distinctSum(AggregatePhase::kLocal)), {1, 2});
  auto global = taskOf(
      Plan()
          .input("in", local.outputType(), local.outputChangelog())
          .apply("global", distinctSum(AggregatePhase::kGlobal)));
  const auto both = [&](const Lines& rows) {
    local.addInput("in", record(kv(), rows));
    while (auto element = local.next()) {
      global.addInput("in", std::move(element));
    }
    return drain(global);
  };
  EXPECT_EQ(both({"+I a 1", "+I a 1", "+I a 5"}), Lines{"+I a 6"});
  EXPECT_EQ(both({"-D a 1", "-D a 5"}), (Lines{"-U a 6", "+U a 1"}));
}

TEST(StreamTaskTimed, aRestoreSeesAChangeBeforeALocalPhase) {
  const auto plan = [](const std::string& value) {
    return pairs()
        .project({"k", value + " AS v"})
        .apply("local", distinctSum(AggregatePhase::kLocal))
        .apply("global", distinctSum(AggregatePhase::kGlobal));
  };
  auto task = taskOf(plan("v + 1"));
  give(task, {"+I a 1"});
  expectRefused(
      [&] { restoredCopy(task, plan("v + 2")); }, {"Node global", "changed"});
}

TEST(ChangelogOperatorTest, anIntervalJoinHoldsBackTheWatermarkOfItsChain) {
  IntervalJoinSpec spec;
  spec.leftKeyColumns = {"currency"};
  spec.rightKeyColumns = {"code"};
  spec.leftTime = "ts";
  spec.rightTime = "since";
  spec.lowerBoundMillis = 0;
  spec.upperBoundMillis = 30;
  ChangelogOperatorSettings settings;
  settings.timestampPrecision = 3;
  ChangelogOperator join("join", spec, {orders(), rates()}, pool(), settings);
  auto& out = join.then<ChangelogOperator>(
                      "window",
                      amountPer100Millis(),
                      std::vector{join.outputType()},
                      pool(),
                      settings)
                  .then<Collector>();
  join.addInput(record(rates(), {"+I eur 2 80"}), 1);
  join.addInput(record(orders(), {"+I eur 7 90", "+I eur 8 79"}));
  for (const auto time : {128, 129}) {
    join.addInput(watermark(time), 0);
    join.addInput(watermark(time), 1);
  }
  EXPECT_EQ(
      out.take(), (Lines{"watermark 98", "+I eur 7 0 100", "watermark 99"}));
}

} // namespace
} // namespace rowkind::velox::test
