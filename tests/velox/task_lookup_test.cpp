// The lookup join of a StreamTask.
#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

/// Joins `k` of the leaf to `j` of the table `prices`, and gives `w - 1` as the
/// price unless `w` is 7.
Plan withPrices(JoinType type, const std::string& condition = "") {
  LookupJoinOptions options{"prices", kOthers, {"k"}, {"j"}, type};
  options.calc.filter = expression("w <> 7", kOthers);
  options.calc.projections = {{{"price", expression("w - 1", kOthers)}}};
  if (!condition.empty()) {
    options.condition = expression(
        condition, fv::ROW({"v", "price"}, {fv::BIGINT(), fv::BIGINT()}));
  }
  const auto join = std::make_shared<StreamLookupJoinNode>(
      "lookup", options, pairs(Changelog::kAppend).planNode());
  return Plan(join);
}

StreamTaskSettings lookingUp(LookupFunction function) {
  StreamTaskSettings settings;
  settings.lookups["prices"] = std::move(function);
  return settings;
}

fv::RowVectorPtr allPrices(const fv::RowVectorPtr& /*keys*/) {
  return record(
             kOthers,
             {"+I a 2", "+I null 9", "+I c 7", "+I b 6", "+I z 9", "+I a 4"})
      ->record();
}

TEST(StreamTaskLookup, joinsEachRowToItsMatchesInBoundedRecords) {
  struct Case {
    JoinType type;
    std::string condition;
    Lines rows;
  };
  const std::vector<Case> cases{
      {JoinType::kInner,
       "",
       {"+I a 2 1", "+I a 2 3", "+I b 0 5", "+I a 0 1", "+I a 0 3"}},
      {JoinType::kLeft,
       "",
       {"+I a 2 1",
        "+I a 2 3",
        "+I c 1 null",
        "+I null 1 null",
        "+I b 0 5",
        "+I a 0 1",
        "+I a 0 3"}},
      {JoinType::kInner, "price < v", {"+I a 2 1"}},
      {JoinType::kLeft,
       "price < v",
       {"+I a 2 1",
        "+I c 1 null",
        "+I null 1 null",
        "+I b 0 null",
        "+I a 0 null"}}};
  for (const auto& [type, condition, rows] : cases) {
    for (const uint64_t maxRows : {1, 2, 100}) {
      SCOPED_TRACE(fmt::format("'{}' in records of {}", condition, maxRows));
      std::vector<Lines> asked;
      auto settings = lookingUp([&](const fv::RowVectorPtr& keys) {
        EXPECT_EQ(keys->type()->toString(), "ROW<j:VARCHAR>");
        asked.push_back(lines(StreamRecord("keys", keys)));
        return allPrices(keys);
      });
      settings.maxOutputRows = maxRows;
      auto task = taskOf(withPrices(type, condition), settings);
      task.addInput(
          "in",
          record(kv(), {"+I a 2", "+I c 1", "+I null 1", "+I b 0", "+I a 0"}));
      Records output;
      while (const auto element = task.next()) {
        output.push_back(std::dynamic_pointer_cast<StreamRecord>(element));
        EXPECT_LE(output.back()->size(), maxRows);
      }
      EXPECT_EQ(lines(output), rows);
      give(task, {"+I null 1"});
      EXPECT_EQ(asked, (std::vector<Lines>{{"+I a", "+I c", "+I b"}}));
      EXPECT_EQ(mark(task, 5), Lines{"watermark 5"});
    }
  }
}

TEST(StreamTaskLookup, aNullMatchesNothingInKeysOfAnyType) {
  const std::vector<fv::TypePtr> types{
      fv::BIGINT(), fv::INTEGER(), fv::TIMESTAMP(), fv::VARCHAR()};
  for (const auto& type : types) {
    for (const auto& [keys, tableKeys] :
         {std::pair<ColumnNames, ColumnNames>{{"k"}, {"j"}},
          {{"k", "v"}, {"j", "w"}}}) {
      SCOPED_TRACE(fmt::format("{} of {}", keys.size(), type->toString()));
      const auto input = fv::ROW({"k", "v"}, {type, fv::BIGINT()});
      const auto table = fv::ROW({"j", "w"}, {type, fv::BIGINT()});
      const auto join = std::make_shared<StreamLookupJoinNode>(
          "lookup",
          LookupJoinOptions{"prices", table, keys, tableKeys, JoinType::kLeft},
          std::make_shared<StreamInputNode>("in", input, Changelog::kAppend));
      auto answer = record(table, {"+I null 5", "+I 7 5", "+I 0 5"})->record();
      answer->childAt(0) = fv::BaseVector::wrapInDictionary(
          nullptr, indices({2, 0, 1}), 3, answer->childAt(0));
      auto task = taskOf(
          Plan(join), lookingUp([&](const auto& /*keys*/) { return answer; }));
      task.addInput(
          "in", record(input, {"+I 0 5", "+I null 5", "+I 8 5", "+I 0 5"}));
      EXPECT_EQ(
          lines(static_cast<const StreamRecord&>(*task.next())),
          (Lines{
              "+I 0 5 0 5",
              "+I null 5 null null",
              "+I 8 5 null null",
              "+I 0 5 0 5"}));
    }
  }
}

TEST(StreamTaskLookup, aFailedLookupRefusesOnlyItsRecord) {
  LookupFunction answer;
  auto task = taskOf(
      withPrices(JoinType::kLeft),
      lookingUp([&](const auto& keys) { return answer(keys); }));
  answer = [](const auto&) -> fv::RowVectorPtr {
    throw std::runtime_error("no connection");
  };
  EXPECT_THROW(give(task, {"+I b 1"}), std::runtime_error);
  answer = [](const auto& keys) { return keys; };
  expectRefused(
      [&] { give(task, {"+I b 1"}); }, {"Node lookup", "ROW<j:VARCHAR>"});
  answer = [&](const auto& keys) {
    task.next();
    return allPrices(keys);
  };
  expectRefused([&] { give(task, {"+I b 1"}); }, {"must not call"});
  answer = [](const auto&) { return nullptr; };
  EXPECT_EQ(give(task, {"+I b 1"}), Lines{"+I b 1 null"});
}

TEST(StreamTaskLookup, refusesAWrongPlan) {
  expectRefused(
      [] { taskOf(withPrices(JoinType::kInner)); },
      {"Node lookup", "lookups", "prices"});
  for (const auto& [key, cause] : std::map<std::string, std::string>{
           {"v", "v is BIGINT"}, {"missing", "missing is not in"}}) {
    const LookupJoinOptions options{"prices", kOthers, {key}, {"j"}};
    expectRefused(
        [&] { StreamLookupJoinNode("lookup", options, pairs().planNode()); },
        {"Node lookup", cause});
  }
}

} // namespace
} // namespace rowkind::velox::test
