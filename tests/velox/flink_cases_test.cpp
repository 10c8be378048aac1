// Flink's own answers through Velox tasks.
#include <folly/json.h>
#include <velox/exec/Task.h>

#include "queries.h"
#include "script.h"

namespace rowkind::velox::test {
namespace {

using fv::core::PlanNodePtr;

/// Puts the column `wm` in front of a batch's others.
fv::RowVectorPtr withMarker(
    const fv::RowVectorPtr& batch,
    std::optional<int64_t> marker) {
  auto names = batch->type()->asRow().names();
  auto columns = batch->children();
  names.insert(names.begin(), "wm");
  columns.insert(
      columns.begin(),
      fv::BaseVector::wrapInConstant(
          batch->size(), 0, flat<int64_t>({marker})));
  return row(names, columns);
}

/// The table that a changelog leaves: how often each row is in it. Without
/// `-U`, that is each key's last change; the keys are then the first columns.
std::map<std::string, int> finalTable(const Lines& changelog, bool upserts) {
  std::map<std::string, int> table;
  std::map<std::string, std::string> lastOfKey;
  for (const auto& line : changelog) {
    if (upserts) {
      lastOfKey[line.substr(2, line.find(',') - 2)] = line;
      continue;
    }
    auto& count = table[line.substr(2)];
    count += line[0] == '+' ? 1 : -1;
    if (count == 0) {
      table.erase(line.substr(2));
    }
  }
  for (const auto& [key, line] : lastOfKey) {
    if (line[0] == '+') {
      table[line.substr(2)] = 1;
    }
  }
  return table;
}

/// A case of ../shared/flink/operators.
struct FlinkCase {
  explicit FlinkCase(const std::string& name)
      : directory("flink/operators/" + name + "/"),
        json(folly::parseJson(readShared(directory + "case.json"))),
        spec(json["parameters"]),
        expected(readArrows(directory + "expected.arrows")) {
    static const std::map<std::string, std::string> kOperators{
        {"GroupAggregate", "group_aggregate"},
        {"ChangelogNormalize", "normalize"},
        {"SinkUpsertMaterializer", "upsert_materialize"},
        {"TemporalJoin", "temporal_join"}};
    spec["operator"] = kOperators.at(json["operator"].asString());
    spec.erase("extra_condition");
    // This case records a loss of Flink's, which takes an option here.
    if (name == "temporal_left_all_kinds") {
      spec["drop_update_before"] = false;
    }
    if (json["key_columns"].isObject()) {
      spec["left_key_columns"] = json["key_columns"]["left"];
      spec["right_key_columns"] = json["key_columns"]["right"];
    } else {
      spec["key_columns"] = json["key_columns"];
    }
  }

  static Lines named(const Lines& prefixes) {
    Lines names;
    for (const auto& name : listShared("flink/operators")) {
      if (std::count(
              prefixes.begin(),
              prefixes.end(),
              name.substr(0, name.find('_'))) > 0) {
        names.push_back(name);
      }
    }
    return names;
  }

  Lines keys(const std::string& field) const {
    Lines names;
    for (const auto& name : spec[field]) {
      names.push_back(name.asString());
    }
    return names;
  }

  PlanNodePtr join(const NodeInput& left, const NodeInput& right) const {
    const auto& sql = json["parameters"]["extra_condition"];
    const auto condition = sql.isNull()
        ? nullptr
        : expression(sql.asString(), fv::asRowType(expected->record()->type()));
    ChangelogOperatorSettings settings;
    settings.timestampPrecision = 3;
    settings.joinCondition = condition;
    return std::make_shared<ChangelogOperatorNode>(
        nextId(), folly::toJson(spec), std::vector{left, right}, settings);
  }

  /// The rows and watermarks of a join's two inputs, as they reached Flink.
  std::shared_ptr<Script> script(
      const std::array<fv::RowVectorPtr, 2>& inputs) const {
    auto script = std::make_shared<Script>();
    std::array<fv::vector_size_t, 2> next{};
    for (const auto& event :
         folly::parseJson(readShared(directory + "events.json"))) {
      const size_t side = event["side"] == "left" ? 0 : 1;
      const auto slice = [&](fv::vector_size_t start, fv::vector_size_t size) {
        return std::static_pointer_cast<fv::RowVector>(
            inputs.at(side)->slice(start, size));
      };
      if (const auto* millis = event.get_ptr("watermark")) {
        script->emplace_back(side, withMarker(slice(0, 1), millis->asInt()));
      } else {
        const auto size = static_cast<fv::vector_size_t>(event["rows"].asInt());
        script->emplace_back(
            side, withMarker(slice(next.at(side), size), std::nullopt));
        next.at(side) += size;
      }
    }
    return script;
  }

  std::string directory;
  folly::dynamic json;
  folly::dynamic spec;
  StreamRecordPtr expected;
};

TEST(SharedPlanTest, oneInputCasesMatchFlinkRowForRowAndOnFourDrivers) {
  SKIP_WITHOUT_SHARED();
  const auto names = FlinkCase::named({"agg", "normalize", "materialize"});
  ASSERT_GE(names.size(), 43);
  for (const auto& name : names) {
    SCOPED_TRACE(name);
    const FlinkCase flink(name);
    const auto input = readArrows(flink.directory + "input.arrows");
    const auto precision = readPrecision(flink.directory + "input.arrows");
    const auto plan = [&](const PlanNodePtr& source) {
      return std::make_shared<ChangelogOperatorNode>(
          nextId(), folly::toJson(flink.spec), source, precision);
    };
    const auto expected = printed({flink.expected});
    for (const auto size : {1, 7, input->size()}) {
      const auto serial = plan(values(batchesOf(*input, size)));
      ASSERT_TRUE(withoutRowKind(serial->outputType())
                      ->equivalent(*flink.expected->record()->type()))
          << serial->outputType()->toString();
      ASSERT_EQ(printed(Query(serial).run()), expected)
          << "in batches of " << size;
    }

    if (const auto keys = flink.keys("key_columns"); !keys.empty()) {
      const bool upserts =
          flink.spec.getDefault("generate_update_before", false) == false;
      const auto parallel = printed(
          Query(plan(keyBy(values(batchesOf(*input, 7)), keys, precision)), {4})
              .run());
      EXPECT_EQ(sorted(parallel), sorted(expected));
      EXPECT_EQ(finalTable(parallel, upserts), finalTable(expected, upserts));
    }
  }
}

TEST(SharedPlanTest, temporalJoinsMatchFlinkRowForRow) {
  SKIP_WITHOUT_SHARED();
  const auto names = FlinkCase::named({"temporal"});
  ASSERT_GE(names.size(), 6);
  for (const auto& name : names) {
    SCOPED_TRACE(name);
    const FlinkCase flink(name);
    const std::array inputs{
        readArrows(flink.directory + "left.arrows")->toMergedRowVector(),
        readArrows(flink.directory + "right.arrows")->toMergedRowVector()};
    const auto script = flink.script(inputs);
    const auto side = [&](size_t side) {
      return NodeInput{
          scripted(
              script,
              side,
              fv::asRowType(withMarker(inputs.at(side), 0)->type())),
          {},
          "wm"};
    };
    EXPECT_EQ(
        printed(Query(flink.join(side(0), side(1))).run()),
        printed({flink.expected}));
  }
}

TEST(SharedPlanTest, temporalJoinsGiveFlinksRowsOnFourDrivers) {
  SKIP_WITHOUT_SHARED();
  for (const auto& name : FlinkCase::named({"temporal"})) {
    SCOPED_TRACE(name);
    const FlinkCase flink(name);
    const auto source = [&](const std::string& side) {
      return values(
          batchesOf(*readArrows(flink.directory + side + ".arrows"), 7));
    };
    const auto keyed = [&](const std::string& side) {
      return keyBy(source(side), flink.keys(side + "_key_columns"));
    };
    // What a late row meets depends on a race between the inputs. Here no
    // watermark comes before the end, so such a case is held to its result on
    // one driver.
    const auto expected = name.find("late") == std::string::npos
        ? printed({flink.expected})
        : printed(Query(flink.join({source("left")}, {source("right")})).run());
    for (const auto& right : {keyed("right"), source("right")}) {
      EXPECT_EQ(
          sorted(
              printed(Query(flink.join({keyed("left")}, {right}), {4}).run())),
          sorted(expected));
    }
  }
}

/// A case of ../shared/flink/queries, or of another folder like it.
struct QueryCase {
  explicit QueryCase(
      const std::string& name,
      const std::string& folder = "queries")
      : directory("flink/" + folder + "/" + name + "/"),
        json(folly::parseJson(readShared(directory + "case.json"))),
        sides(
            json["spec"].count("left_key_columns") > 0 ? Lines{"left", "right"}
                                                       : Lines{"input"}) {
    for (const auto& side : sides) {
      const auto path = directory + side + ".arrows";
      inputs.push_back(readArrows(path));
      precision.byColumn.merge(readPrecision(path).byColumn);
    }
    // This case records a loss of Flink's, which takes an option here.
    if (name == "top_n_upsert_top_1") {
      json["spec"]["update_tied_leader"] = false;
    }
  }

  PlanNodePtr node(
      std::vector<NodeInput> sources,
      std::function<int64_t()> clock = nullptr) const {
    ChangelogOperatorSettings settings;
    settings.timestampPrecision = precision;
    settings.clock = std::move(clock);
    if (const auto sql = json.getDefault("extra_condition", nullptr);
        sql.isString()) {
      settings.joinCondition = expression(
          sql.asString(),
          inputs[0]->record()->type()->asRow().unionWith(
              fv::asRowType(inputs[1]->record()->type())));
    }
    return std::make_shared<ChangelogOperatorNode>(
        nextId(), folly::toJson(json["spec"]), std::move(sources), settings);
  }

  /// Runs the rows, watermarks and clocks in the order that Flink saw them.
  Records replay() const {
    const auto script = std::make_shared<Script>();
    std::vector<int64_t> clocks{0};
    std::vector<fv::vector_size_t> next(sides.size());
    for (const auto& event :
         folly::parseJson(readShared(directory + "events.json"))) {
      if (const auto* millis = event.get_ptr("clock")) {
        clocks.back() = millis->asInt();
        continue;
      }
      const size_t side = event["side"] == "right" ? 1 : 0;
      const auto rows = [&](fv::vector_size_t start, fv::vector_size_t size) {
        return std::static_pointer_cast<fv::RowVector>(
            inputs[side]->toMergedRowVector()->slice(start, size));
      };
      if (const auto* millis = event.get_ptr("watermark")) {
        script->emplace_back(side, withMarker(rows(0, 1), millis->asInt()));
      } else {
        const auto size = static_cast<fv::vector_size_t>(event["rows"].asInt());
        script->emplace_back(
            side, withMarker(rows(next[side], size), std::nullopt));
        next[side] += size;
      }
      clocks.push_back(clocks.back());
    }
    std::vector<NodeInput> sources;
    for (size_t side = 0; side < sides.size(); ++side) {
      const auto type =
          withMarker(inputs[side]->toMergedRowVector(), 0)->type();
      sources.push_back(
          {scripted(script, side, fv::asRowType(type)), std::nullopt, "wm"});
    }
    const auto clock = [&] {
      return clocks[clocks.size() - 1 - script->size()];
    };
    return Query(node(sources, clock)).run();
  }

  /// Partitions each input by the keys that the operator describes, and sends
  /// the plan through JSON.
  Records runOnFourDrivers() const {
    std::vector<NodeInput> sources;
    sources.reserve(inputs.size());
    for (const auto& input : inputs) {
      sources.push_back({values(batchesOf(*input, 7))});
    }
    const auto description =
        std::static_pointer_cast<const ChangelogOperatorNode>(node(sources))
            ->description();
    for (size_t side = 0; side < sides.size(); ++side) {
      auto& source = sources[side].source;
      Lines keys;
      for (const auto channel : description.inputs[side].partitionKeys.value_or(
               OperatorDescription::Channels{})) {
        keys.push_back(source->outputType()->nameOf(channel));
      }
      source = keys.empty() ? source : keyBy(source, keys, precision);
    }
    const auto plan = fv::ISerializable::deserialize<fv::core::PlanNode>(
        folly::parseJson(folly::toJson(node(sources)->serialize())), pool());
    return Query(plan, {4}).run();
  }

  /// Sorts the rows of each event, where Flink gives them no order.
  Lines comparable(Lines rows) const {
    const auto events = lines(*readArrows(directory + "emitted_by.arrows"));
    if (json["order"] == "exact" || rows.size() != events.size()) {
      return rows;
    }
    for (size_t start = 0, end = 0; start < rows.size(); start = end) {
      while (end < rows.size() && events[end] == events[start]) {
        ++end;
      }
      std::sort(
          rows.begin() + static_cast<std::ptrdiff_t>(start),
          rows.begin() + static_cast<std::ptrdiff_t>(end));
    }
    return rows;
  }

  std::string directory;
  folly::dynamic json;
  Lines sides;
  Records inputs;
  TimestampPrecisions precision;
};

/// The table that upserts leave, by their first column that is not null.
std::map<std::string, std::string> upsertTable(const Records& changelog) {
  std::map<std::string, std::string> table;
  for (const auto& line : lines(changelog)) {
    Lines words;
    folly::split(' ', line, words);
    const auto key =
        *std::find_if(words.begin() + 1, words.end(), [](const auto& word) {
          return word != "null";
        });
    if (line[0] == '+') {
      table[key] = line.substr(3);
    } else {
      table.erase(key);
    }
  }
  return table;
}

/// The join of the final tables of a case whose inputs have a key and a value.
std::map<std::string, std::string> plainJoin(const QueryCase& flink) {
  const auto& type = flink.json["spec"]["join_type"];
  auto right = upsertTable({flink.inputs[1]});
  std::map<std::string, std::string> joined;
  for (const auto& [key, row] : upsertTable({flink.inputs[0]})) {
    const auto match = right.extract(key);
    if (type != "SEMI") {
      joined[key] = row + " " + (match ? match.mapped() : "null null");
    } else if (match) {
      joined[key] = row;
    }
  }
  if (type == "FULL") {
    for (const auto& [key, row] : right) {
      joined[key] = "null null " + row;
    }
  }
  return joined;
}

/// The output for the input of a case, less the retractions of rows that never
/// came. After one of those, Flink's top-N miscounts its ranks.
Lines withoutUnmatchedRetractions(const QueryCase& flink) {
  const auto rows = lines(*flink.inputs[0]);
  const auto batches = batchesOf(*flink.inputs[0], 1);
  std::map<std::string, int> counts;
  std::vector<fv::RowVectorPtr> matched;
  for (size_t i = 0; i < rows.size(); ++i) {
    auto& count = counts[rows[i].substr(3)];
    if (rows[i][0] == '+' || count > 0) {
      count += rows[i][0] == '+' ? 1 : -1;
      matched.push_back(batches[i]);
    }
  }
  return printed(Query(flink.node({NodeInput{values(matched)}})).run());
}

void expectFlinksRows(const std::string& name) {
  SCOPED_TRACE(name);
  const QueryCase flink(name);
  if (!flink.json["binding"].asBool()) {
    EXPECT_EQ(upsertTable(flink.replay()), plainJoin(flink));
    return;
  }
  if (name.find("top_n_retract_never_inserted") != std::string::npos) {
    EXPECT_EQ(printed(flink.replay()), withoutUnmatchedRetractions(flink));
    return;
  }
  const auto expected =
      printed({readArrows(flink.directory + "expected.arrows")});
  EXPECT_EQ(
      flink.comparable(printed(flink.replay())), flink.comparable(expected));

  // On several drivers, there are no watermarks, no clock and no order between
  // a join's inputs. The cases whose result depends on one are left out.
  const auto mentions = [&](const char* word) {
    return name.find(word) != std::string::npos;
  };
  if (mentions("window_") || mentions("ttl_")) {
    return;
  }
  if (flink.sides.size() == 1) {
    EXPECT_EQ(sorted(printed(flink.runOnFourDrivers())), sorted(expected));
  } else if (!mentions("never_inserted") && !mentions("upsert")) {
    EXPECT_EQ(
        finalTable(printed(flink.runOnFourDrivers()), false),
        finalTable(expected, false));
  }
}

TEST(SharedPlanTest, everyQueryMatchesFlink) {
  SKIP_WITHOUT_SHARED();
  const auto names = listShared("flink/queries");
  ASSERT_GE(names.size(), 117);
  for (const auto& name : names) {
    EXPECT_NO_THROW(expectFlinksRows(name)) << name;
  }
}

TEST(SharedPlanTest, everyWindowJoinMatchesFlink) {
  SKIP_WITHOUT_SHARED();
  int count = 0;
  for (const auto& name : listShared("flink/timed")) {
    if (name.rfind("window_join", 0) == 0) {
      const QueryCase flink(name, "timed");
      const auto expected = readArrows(flink.directory + "expected.arrows");
      EXPECT_EQ(
          flink.comparable(printed(flink.replay())),
          flink.comparable(printed({expected})))
          << name;
      ++count;
    }
  }
  EXPECT_GE(count, 12);
}

TEST(SharedPlanTest, everyOperatorCaseIsOfAKindThatIsRun) {
  SKIP_WITHOUT_SHARED();
  EXPECT_EQ(
      FlinkCase::named({"agg", "normalize", "materialize", "temporal"}),
      listShared("flink/operators"));
}

} // namespace
} // namespace rowkind::velox::test
