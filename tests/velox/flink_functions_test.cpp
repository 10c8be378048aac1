// Flink's expressions in Velox's. The crate tests the functions themselves.
#include <rowkind/velox/flink_functions.h>
#include <velox/core/QueryCtx.h>
#include <velox/expression/Expr.h>

#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

using Flink = FlinkExpr;

Flink tenOver(const std::string& column) {
  return Flink::call(
      "/", "BIGINT", {Flink::literal(10), Flink::column(column)});
}

Flink isAbove(const Flink& left, const Flink& right) {
  return Flink::call(">", "BOOLEAN", {left, right});
}

/// The values of an expression for the selected rows.
Lines evaluated(
    const fv::core::TypedExprPtr& expression,
    const fv::RowVectorPtr& input,
    const std::vector<fv::vector_size_t>& selected) {
  fv::SelectivityVector rows(input->size(), false);
  for (const auto index : selected) {
    rows.setValid(index, true);
  }
  rows.updateBounds();
  const auto query = fv::core::QueryCtx::create();
  fv::core::ExecCtx exec(pool(), query.get());
  fv::exec::ExprSet expressions({expression}, &exec);
  fv::exec::EvalCtx context(&exec, &expressions, input.get());
  std::vector<fv::VectorPtr> results(1);
  expressions.eval(rows, context, results);
  Lines texts;
  rows.applyToSelected([&](auto index) {
    texts.push_back(
        results[0]->isNullAt(index) ? "null"
                                    : results[0]->wrappedVector()->toString(
                                          results[0]->wrappedIndex(index)));
  });
  return texts;
}

TEST(FlinkFunctionsTest, seeOnlyTheSelectedRowsInAnyEncoding) {
  const auto numbers = flat<int64_t>({0, 5, std::nullopt, 0, 2});
  for (const auto& column : std::vector<fv::VectorPtr>{
           numbers, lazy(numbers), dictionary(numbers, {3, 1, 2, 0, 4})}) {
    const auto input = row({"v"}, {column});
    const auto quotient = tenOver("v").bind(input->type()->asRow());
    EXPECT_EQ(evaluated(quotient, input, {1, 2, 4}), (Lines{"2", "null", "5"}));
  }
  const auto input = row({"v"}, {numbers});
  const auto tried = std::make_shared<fv::core::CallTypedExpr>(
      fv::BIGINT(),
      std::vector{tenOver("v").bind(input->type()->asRow())},
      "try");
  EXPECT_EQ(evaluated(tried, input, {0, 1, 4}), (Lines{"null", "2", "5"}));
}

TEST(FlinkFunctionsTest, readOneFieldOfARowInItsOwnUnitOfTime) {
  const fv::Timestamp far(253'402'300'799, 1'000'000);
  const auto event =
      row({"fine", "far", "unfit"},
          {flat<fv::Timestamp>({{{0, 1}}, {{0, 2}}, {{0, 3}}}),
           flat<fv::Timestamp>({far, far, far}),
           flat<fv::Timestamp>({far, far, far})});
  event->setNull(1, true);
  const std::string column = R"({"kind": "INPUT_REF", "inputIndex": 0, "type":
      "ROW<fine TIMESTAMP(9), far TIMESTAMP(3), unfit TIMESTAMP(9)>"})";
  const auto field = [&](const std::string& name) {
    return fmt::format(
        R"({{"kind": "FIELD_ACCESS", "name": "{}", "expr": {}}})",
        name,
        column);
  };
  const auto coalesced = [&](const std::string& name, int precision) {
    return fmt::format(
        R"json({{"kind": "CALL", "internalName": "$COALESCE$1",
            "operands": [{0}, {0}], "type": "TIMESTAMP({1})"}})json",
        field(name),
        precision);
  };
  for (const auto& encoded :
       std::vector<fv::VectorPtr>{event, dictionary(event, {0, 1, 2})}) {
    const auto input = row({"event"}, {encoded});
    const auto values = [&](const std::string& json) {
      return evaluated(
          flinkExpression(json, input->type()->asRow()), input, {1, 2});
    };
    const Lines fine{"null", "1970-01-01T00:00:00.000000003"};
    EXPECT_EQ(values(field("fine")), fine);
    EXPECT_EQ(values(coalesced("fine", 9)), fine);
    EXPECT_EQ(
        values(coalesced("far", 3)),
        (Lines{"null", "9999-12-31T23:59:59.001000000"}));
    expectRefused(
        [&] { values(coalesced("unfit", 9)); }, {"event.unfit", "range"});
  }
}

TEST(FlinkFunctionsTest, refuseWhatCannotRunWhenTheyAreMade) {
  const auto refuses = [](const Flink& expression, const Lines& parts) {
    expectRefused([&] { expression.bind(*kv()); }, parts);
  };
  refuses(Flink::call("NO_SUCH", "INT"), {"NO_SUCH"});
  refuses(
      Flink::column("v", "DECIMAL(10, 2)"), {"reads v as DECIMAL", "BIGINT"});
  expectRefused([] { flinkExpression("{", *kv()); }, {"the expression"});
  expectRefused(
      [] {
        flinkExpression(
            R"({"kind": "INPUT_REF", "inputIndex": 2, "type": "INT"})", *kv());
      },
      {"column 2"});
}

TEST(StreamTaskFlinkFunctions, filterProjectAndJoinAndNameTheRowThatFails) {
  const auto positive = isAbove(Flink::column("v"), Flink::literal(0));
  auto task = taskOf(
      pairs()
          .filter(positive)
          .compute("share", tenOver("v"))
          .compute("unit", Flink::literal("percent")));
  EXPECT_EQ(
      give(task, {"+I a 0", "-U b 3", "+U b null", "+I c 5"}),
      (Lines{"-U b 3 3 percent", "+I c 5 2 percent"}));

  auto failing = taskOf(pairs().compute("share", tenOver("v")));
  expectRefused(
      [&] { give(failing, {"+I a 1", "+I b 0"}); },
      {"Node project#", "10 / v", "where v = 0"});

  JoinSpec spec;
  spec.leftKeyColumns = {"k"};
  spec.rightKeyColumns = {"j"};
  const auto condition = isAbove(Flink::column("w"), Flink::column("v"));
  auto join = taskOf(Plan(
      std::make_shared<ChangelogOperatorNode>(
          "join",
          spec,
          pairs().planNode(),
          others(),
          condition.bind(*kv()->unionWith(kOthers)))));
  join.addInput("other", record(kOthers, {"+I a 2"}));
  EXPECT_EQ(give(join, {"+I a 3", "+I a 1"}), Lines{"+I a 1 a 2"});
}

TEST(StreamTaskFlinkFunctions, takeFlinksPatternsOfDates) {
  const auto type = fv::ROW({"placed"}, {fv::TIMESTAMP()});
  auto builder = Plan().input("in", type);
  const auto day = FlinkExpr::call(
      "DATE_FORMAT",
      "STRING",
      {FlinkExpr::column("placed"), FlinkExpr::literal("yyyy-MM-dd")});
  builder.compute("day", day);
  auto task = taskOf(builder.project({"day"}));
  const auto times =
      row({"placed"}, {flat<fv::Timestamp>({fv::Timestamp(86'400, 0)})});
  task.addInput("in", std::make_shared<StreamRecord>("in", times));
  EXPECT_EQ(drain(task), Lines{"+I 1970-01-02"});
}

TEST(StreamTaskFlinkFunctions, takeAUnitOfTimeAndTheBuildersZone) {
  const auto type = fv::ROW({"placed"}, {fv::TIMESTAMP()});
  const auto hour = Flink::call(
      "EXTRACT",
      "BIGINT",
      {Flink::timeUnit("HOUR"), Flink::column("placed", "TIMESTAMP_LTZ(6)")});
  auto task = taskOf(
      Plan()
          .input("in", type)
          .flinkSettings({"Asia/Tokyo"})
          .compute("hour", hour));
  task.addInput("in", record(type, {"+I 0"}));
  EXPECT_EQ(drain(task), Lines{"+I 0 9"});
}

TEST(StreamTaskFlinkFunctions, giveEachRowTheTimeAtWhichItCame) {
  const auto plan =
      pairs(Changelog::kAppend)
          .compute("at", Flink::call("NOW", "TIMESTAMP_LTZ(3) NOT NULL"));
  auto task = taskOf(plan);
  expectRefused([&] { give(task, {"+I a 0"}); }, {"setTime"});
  for (const int64_t time : {1, 2}) {
    task.setTime(time);
    task.addInput("in", record(kv(), {"+I a 0"}));
  }
  task.flushInput();
  EXPECT_EQ(drain(task), (Lines{"+I a 0 1", "+I a 0 2"}));
}

TEST(StreamTaskFlinkFunctions, callTheFunctionsOfTheirOwnTask) {
  const auto plan = pairs().compute(
      "w", Flink::hostCall("f", "STRING", {Flink::column("k")}));
  const auto taskWith = [&](decltype(HostFunction::implementation) body) {
    StreamTaskSettings settings;
    settings.functions["F"] = {std::move(body)};
    return taskOf(plan, settings);
  };
  auto upper = taskWith("upper");
  auto same = taskWith([](const auto& arguments, const auto&, auto*) {
    return arguments->childAt(0);
  });
  const Lines rows{"+I a 1", "-D null 2"};
  EXPECT_EQ(give(upper, rows), (Lines{"+I a 1 A", "-D null 2 null"}));
  EXPECT_EQ(give(same, rows), (Lines{"+I a 1 a", "-D null 2 null"}));

  auto wrongType = taskWith("length");
  expectRefused([&] { give(wrongType, rows); }, {"F must give", "VARCHAR"});
  auto throwing =
      taskWith([](const auto&, const auto&, auto*) -> fv::VectorPtr {
        throw std::runtime_error("no licence");
      });
  expectRefused(
      [&] { give(throwing, rows); }, {"Node", "F failed: no licence"});
}

} // namespace
} // namespace rowkind::velox::test
