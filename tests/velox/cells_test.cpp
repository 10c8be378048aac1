// Records of a few rows cross as single values, into vectors that are reused.
#include <rowkind/velox/operator_runner.h>

#include <numeric>

#include "random_vectors.h"

namespace rowkind::velox::test {
namespace {

/// Emits each row that has a new key, as it came.
std::unique_ptr<OperatorRunner> firstRows(const fv::TypePtr& type) {
  DeduplicateSpec spec;
  spec.keyColumns = {"k"};
  spec.keep = DeduplicateSpec::Keep::kFirst;
  return std::make_unique<OperatorRunner>(
      "n",
      toJson(spec),
      std::vector{fv::ROW({"k", "v"}, {fv::BIGINT(), type})},
      pool());
}

fv::RowVectorPtr
passOn(OperatorRunner& runner, int64_t firstKey, const fv::VectorPtr& values) {
  std::vector<std::optional<int64_t>> keys(values->size());
  std::iota(keys.begin(), keys.end(), firstKey);
  runner.push(StreamRecord("in", row({"k", "v"}, {flat(keys), values})));
  return std::static_pointer_cast<StreamRecord>(runner.pull())->record();
}

TEST(CellsTest, fewRowsOfEveryTypeComeBackTheSameAndStaySo) {
  RandomVectors random(7);
  for (const auto& type : allTypes()) {
    SCOPED_TRACE(type->toString());
    const auto runner = firstRows(type);
    std::vector<std::pair<fv::VectorPtr, fv::VectorPtr>> kept;
    for (int64_t round = 0; round < 60; ++round) {
      const auto values = random.flat(type, round % 3 > 0 ? 1 : 2);
      const auto output = passOn(*runner, 2 * round, values)->childAt(1);
      expectSameValues(*output, *values);
      // A consumer may keep a column, only its buffers, or nothing.
      if (round % 7 == 0) {
        kept.emplace_back(output, values);
      } else if (round % 7 == 1) {
        kept.emplace_back(output->slice(0, output->size()), values);
      } else if (round % 7 == 2) {
        auto copy = fv::BaseVector::create(type, output->size(), pool());
        copy->copy(output.get(), 0, 0, output->size());
        kept.emplace_back(copy, values);
      }
    }
    for (const auto& [output, values] : kept) {
      expectSameValues(*output, *values);
    }
  }
}

TEST(CellsTest, aReusedVectorForgetsThatItsTextWasAscii) {
  const auto runner = firstRows(fv::VARCHAR());
  const fv::SelectivityVector rows(1);
  const auto isAscii = [&](int64_t key, const char* text) {
    return passOn(*runner, key, flat<fv::StringView>({text}))
        ->childAt(1)
        ->asFlatVector<fv::StringView>()
        ->computeAndSetIsAscii(rows);
  };
  EXPECT_TRUE(isAscii(1, "plain"));
  EXPECT_FALSE(isAscii(2, "caf\xc3\xa9"));
}

TEST(CellsTest, aTimestampWithTooManyDigitsIsRefusedWithItsColumn) {
  const auto runner = firstRows(fv::TIMESTAMP());
  expectRefused(
      [&] { passOn(*runner, 1, flat<fv::Timestamp>({fv::Timestamp(0, 1)})); },
      {"Column v, row 0", "more digits"});
}

} // namespace
} // namespace rowkind::velox::test
