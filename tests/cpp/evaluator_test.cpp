// Flink's expressions on Arrow columns. The crate tests the functions.
#include <stdexcept>

#include "producer.h"

namespace rowkind::test {
namespace {

using EvaluatorTest = ApiTest;

/// Evaluates `f(v)`, which calls `hook` and gives its argument.
Evaluator callingBack(const std::function<void()>& hook) {
  constexpr auto kSpec = R"({"columns": ["v"], "expression": {
      "kind": "CALL", "systemName": "f", "type": "BIGINT",
      "operands": [{"kind": "INPUT_REF", "inputIndex": 0, "type": "BIGINT"}]},
      "settings": {"time_zone": "UTC", "legacy_cast": false}})";
  const auto identity = [&hook](auto arguments, const auto*, const auto*) {
    hook();
    return arguments;
  };
  return Evaluator(kSpec, {{"f", identity}});
}

Owned<ArrowArray> evaluateOnSeven(Evaluator& evaluator) {
  return evaluator.evaluate(batch({{"v", Numbers{7}}}).array.get(), 0);
}

TEST_F(EvaluatorTest, goesOnAfterAFunctionHasThrownOrCalledIt) {
  std::function<void()> hook = [] { throw std::domain_error("no licence"); };
  auto evaluator = callingBack(hook);
  EXPECT_THROW(evaluateOnSeven(evaluator), std::domain_error);

  hook = [&] { evaluateOnSeven(evaluator); };
  EXPECT_TRUE(refuses(hook, Status::kInvalidArgument, "its evaluator"));

  hook = [] {};
  EXPECT_EQ(
      valuesOf<int64_t>(*evaluateOnSeven(evaluator)->children[0]), Numbers{7});
}

TEST_F(EvaluatorTest, movedFromEvaluatorStillConsumesTheArray) {
  const std::function<void()> hook = [] {};
  std::vector<Evaluator> evaluators;
  evaluators.push_back(callingBack(hook));
  const auto moved = std::move(evaluators[0]);
  auto input = batch({{"v", Numbers{7}}});
  EXPECT_TRUE(refuses(
      [&] { evaluators[0].evaluate(input.array.get(), 0); },
      Status::kInvalidArgument,
      "moved"));
  EXPECT_EQ(liveArrays(), 0);
}

} // namespace
} // namespace rowkind::test
