// Flink's key groups as a partition function of Velox.
#include <rowkind/key_groups.h>
#include <rowkind/velox/arrow_bridge.h>
#include <rowkind/velox/key_groups.h>
#include <velox/exec/OutputBufferManager.h>
#include <velox/exec/Task.h>
#include <velox/serializers/PrestoSerializer.h>

#include <folly/json.h>

#include <numeric>

#include "support.h"

namespace rowkind::velox::test {
namespace {

using Spec = KeyGroupPartitionFunctionSpec;
using Numbers = std::vector<uint32_t>;
using Rows = std::vector<fv::vector_size_t>;
using Encoding = std::function<fv::VectorPtr(const fv::VectorPtr&)>;

Numbers partition(
    const fv::core::PartitionFunctionSpec& spec,
    const fv::RowVectorPtr& input,
    int numPartitions) {
  Numbers partitions;
  spec.create(numPartitions, false)->partition(*input, partitions);
  return partitions;
}

fv::VectorPtr reversed(const fv::VectorPtr& vector) {
  Rows rows(vector->size());
  std::iota(rows.rbegin(), rows.rend(), 0);
  return dictionary(vector, rows);
}

/// The same values, with every vector below this one behind dictionaries.
fv::VectorPtr wrapInside(const fv::VectorPtr& vector) {
  const auto wrap = [](const fv::VectorPtr& child) {
    return reversed(reversed(wrapInside(child)));
  };
  auto copy = fv::BaseVector::copy(*vector);
  if (auto* arrays = copy->as<fv::ArrayVector>()) {
    arrays->setElements(wrap(arrays->elements()));
  } else if (auto* rows = copy->as<fv::RowVector>()) {
    for (auto& field : rows->children()) {
      field = wrap(field);
    }
  }
  return copy;
}

/// The same values, with the nulls in a dictionary that points nowhere for
/// them.
fv::VectorPtr nullsOutside(const fv::VectorPtr& vector) {
  Rows rows(vector->size());
  auto nulls = fv::allocateNulls(vector->size(), pool());
  for (fv::vector_size_t row = 0; row < vector->size(); ++row) {
    const bool isNull = vector->isNullAt(row);
    rows[row] = isNull ? -1 : row;
    fv::bits::setNull(nulls->asMutable<uint64_t>(), row, isNull);
  }
  return fv::BaseVector::wrapInDictionary(
      nulls, indices(rows), vector->size(), vector);
}

/// A case of ../shared/flink/keygroups.
struct Case {
  explicit Case(const std::string& file)
      : table(readArrows("flink/keygroups/" + file)->record()),
        type(fv::asRowType(table->type())) {
    options.timestampPrecision = readPrecision("flink/keygroups/" + file);
    for (fv::column_index_t i = 0; type->nameOf(i)[0] == 'k'; ++i) {
      keys.push_back(i);
    }
  }

  Numbers expected(const std::string& name) const {
    const auto* values = table->childAt("expected_" + name)
                             ->asFlatVector<int32_t>()
                             ->rawValues();
    return {values, values + table->size()};
  }

  fv::RowVectorPtr encoded(const Encoding& encode) const {
    std::vector<fv::VectorPtr> columns;
    columns.reserve(table->childrenSize());
    for (const auto& column : table->children()) {
      columns.push_back(encode(column));
    }
    return row(type->names(), std::move(columns));
  }

  /// One partition for each of Flink's most key groups tells hashes apart best.
  Numbers finestGroups(const Encoding& encode) const {
    auto finest = options;
    finest.maxParallelism = 32768;
    return partition(Spec(type, keys, finest), encoded(encode), 32768);
  }

  fv::RowVectorPtr table;
  fv::RowTypePtr type;
  std::vector<fv::column_index_t> keys;
  KeyGroupOptions options;
};

TEST(SharedKeyGroups, matchFlinkInEveryEncoding) {
  SKIP_WITHOUT_SHARED();
  const std::map<std::string, Encoding> encodings{
      {"flat", [](const auto& vector) { return vector; }},
      {"two dictionaries",
       [](const auto& vector) { return reversed(reversed(vector)); }},
      {"nulls outside", nullsOutside},
      {"wrapped inside", wrapInside},
      {"lazy", lazy},
      {"dictionary of lazy",
       [](const auto& vector) { return reversed(lazy(reversed(vector))); }}};
  for (const auto& file : listShared("flink/keygroups")) {
    SCOPED_TRACE(file);
    const Case flink(file);
    EXPECT_EQ(
        partition(Spec(flink.type, flink.keys, flink.options), flink.table, 7),
        flink.expected("subtask_128_7"));
    const auto groups = flink.expected("key_group_32768");
    for (const auto& [name, encode] : encodings) {
      EXPECT_EQ(flink.finestGroups(encode), groups) << name;
    }
  }
}

TEST(SharedKeyGroups, matchFlinkForConstantsAndSingleRows) {
  SKIP_WITHOUT_SHARED();
  for (const auto& file : listShared("flink/keygroups")) {
    const Case flink(file);
    const auto groups = flink.expected("key_group_32768");
    for (fv::vector_size_t row = 0; row < flink.table->size(); ++row) {
      const auto constant = [&](const fv::VectorPtr& vector) {
        return fv::BaseVector::wrapInConstant(70, row, vector);
      };
      const auto sliced = [&](const fv::VectorPtr& vector) {
        return vector->slice(row, 1);
      };
      ASSERT_EQ(flink.finestGroups(constant), Numbers(70, groups[row]))
          << file << ", row " << row;
      ASSERT_EQ(flink.finestGroups(sliced), Numbers{groups[row]})
          << file << ", row " << row;
    }
  }
}

Numbers groupsOf(const fv::VectorPtr& key) {
  const auto input = row({"k"}, {key});
  return partition(Spec(fv::asRowType(input->type()), {0}), input, 128);
}

TEST(KeyGroups, typesThatFlinksCasesLackAgreeWithTheArrowPath) {
  const auto numbers = flat<int64_t>({1, std::nullopt, 3, 4, 5});
  const auto names =
      flat<fv::StringView>({"a", "b", "a longer name", "\xff", ""});
  const std::vector<fv::VectorPtr> keys{
      std::make_shared<fv::MapVector>(
          pool(),
          fv::MAP(fv::VARCHAR(), fv::BIGINT()),
          nullptr,
          3,
          indices({3, 0, 0}),
          indices({2, 0, 3}),
          names,
          numbers),
      fv::BaseVector::create(fv::UNKNOWN(), 5, pool()),
      fv::BaseVector::createNullConstant(fv::UNKNOWN(), 5, pool()),
      flat<int64_t>({1, -5, 86'400'000}, fv::INTERVAL_DAY_TIME()),
      names};
  for (const auto& key : keys) {
    const auto groups =
        keyGroups(toArrow(StreamRecord("test", row({"k"}, {key}))), {0});
    EXPECT_EQ(groupsOf(key), Numbers(groups.begin(), groups.end()))
        << key->toString();
  }
}

TEST(KeyGroups, readsSequencesAndNoRows) {
  const auto runs =
      fv::BaseVector::wrapInSequence(indices({3, 2}), 5, flat<int64_t>({7, 8}));
  EXPECT_EQ(groupsOf(runs), groupsOf(flat<int64_t>({7, 7, 7, 8, 8})));
  EXPECT_EQ(groupsOf(flat<int64_t>({})), Numbers{});
}

TEST(KeyGroups, leavesOtherColumnsLazy) {
  const auto payload = lazy(flat<int64_t>({1, 2}));
  const auto input = row({"k", "v"}, {flat<int64_t>({1, 2}), payload});
  partition(Spec(fv::asRowType(input->type()), {0}), input, 4);
  EXPECT_TRUE(fv::isLazyNotLoaded(*payload));
}

TEST(KeyGroups, goesThroughJson) {
  const auto times = flat<fv::Timestamp>(
      {fv::Timestamp(1, 0), fv::Timestamp(2, 0), fv::Timestamp(3, 0)});
  const auto input = row({"a", "b"}, {times, times});
  KeyGroupOptions options{1000, 9};
  options.timestampPrecision.byColumn["b"] = 3;
  const Spec spec(fv::asRowType(input->type()), {1, 0}, options);
  const auto copy =
      fv::ISerializable::deserialize<fv::core::PartitionFunctionSpec>(
          folly::parseJson(folly::toJson(spec.serialize())), pool());
  EXPECT_EQ(copy->toString(), "KEY_GROUP(b, a) of 1000");
  EXPECT_EQ(partition(*copy, input, 1000), partition(spec, input, 1000));
}

TEST(KeyGroups, refusesWrongArgumentsByName) {
  const auto type =
      fv::ROW({"k", "blobs"}, {fv::BIGINT(), fv::ARRAY(fv::OPAQUE<int>())});
  expectRefused([&] { Spec(type, {1}).toString(); }, {"'blobs'", "OPAQUE"});
  expectRefused([&] { Spec(type, {2}).toString(); }, {"no key column 2"});
  expectRefused(
      [&] { Spec(type, {0}, {0, 3}).toString(); }, {"max_parallelism"});
  expectRefused(
      [&] { Spec(type, {0}, {128, 10}).toString(); }, {"precision", "10"});
  expectRefused(
      [&] { Spec(type, {0}).create(0, false); }, {"parallelism", "is 0"});
  expectRefused([&] { Spec(type, {0}).create(129, true); }, {"is 129"});
}

TEST(SharedPlanKeyGroups, localPartitionGivesEachDriverFlinksSubtask) {
  SKIP_WITHOUT_SHARED();
  const Case flink("composite_int_string.arrows");
  Query query(keyBy(values({flink.table}), {"k0", "k1"}), {/*numDrivers=*/7});
  fv::vector_size_t numRows = 0;
  // A batch comes from one driver, and so from one partition.
  for (const auto& record : query.run()) {
    const auto subtasks = record->record()->childAt("expected_subtask_128_7");
    for (fv::vector_size_t row = 0; row < record->size(); ++row) {
      EXPECT_TRUE(subtasks->equalValueAt(subtasks.get(), row, 0));
    }
    numRows += record->size();
  }
  EXPECT_EQ(numRows, flink.table->size());
}

TEST(SharedPlanKeyGroups, partitionedOutputGivesEachDestinationFlinksSubtask) {
  SKIP_WITHOUT_SHARED();
  constexpr auto kSerde = fv::VectorSerde::Kind::kPresto;
  if (!fv::isRegisteredNamedVectorSerde(kSerde)) {
    fv::serializer::presto::PrestoVectorSerde::registerNamedVectorSerde();
  }
  const Case flink("composite_int_string.arrows");
  const Query query(
      std::make_shared<fv::core::PartitionedOutputNode>(
          nextId(),
          fv::core::PartitionedOutputNode::Kind::kPartitioned,
          std::vector{
              expression("k0", flink.type), expression("k1", flink.type)},
          /*numPartitions=*/7,
          /*replicateNullsAndAny=*/false,
          std::make_shared<Spec>(flink.type, flink.keys),
          flink.type,
          kSerde,
          values({flink.table})),
      {/*numDrivers=*/1});
  query.task->start(1);

  const auto expected = flink.expected("subtask_128_7");
  const auto& buffers = fv::exec::OutputBufferManager::getInstanceRef();
  for (int destination = 0; destination < 7; ++destination) {
    // So few rows make one page, which is there once the input has ended.
    auto [promise, page] =
        folly::makePromiseContract<std::unique_ptr<folly::IOBuf>>();
    auto shared = std::make_shared<decltype(promise)>(std::move(promise));
    buffers->getData(
        query.task->taskId(),
        destination,
        1 << 20,
        /*sequence=*/0,
        [shared](auto pages, int64_t /*sequence*/, const auto& /*remaining*/) {
          shared->setValue(std::move(pages.at(0)));
        });
    fv::exec::SerializedPage serialized(std::move(page).get());
    fv::RowVectorPtr rows;
    fv::getNamedVectorSerde(kSerde)->deserialize(
        serialized.prepareStreamForDeserialize().get(),
        pool(),
        flink.type,
        &rows,
        nullptr);
    EXPECT_EQ(
        rows->size(),
        std::count(expected.begin(), expected.end(), destination));
    const auto* subtasks = rows->childAt("expected_subtask_128_7")
                               ->as<fv::SimpleVector<int32_t>>();
    for (fv::vector_size_t row = 0; row < rows->size(); ++row) {
      EXPECT_EQ(subtasks->valueAt(row), destination);
    }
    buffers->deleteResults(query.task->taskId(), destination);
  }
}

} // namespace
} // namespace rowkind::velox::test
