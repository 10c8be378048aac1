// The bridge between Velox and Arrow, with a test for each trap in Velox's own.
#include <folly/json.h>
#include <rowkind/velox/stream_task.h>

#include "random_vectors.h"

namespace rowkind::velox::test {
namespace {

StreamRecordPtr recordOf(const fv::VectorPtr& column) {
  return StreamRecord::create("n", row({"c"}, {column}));
}

/// Sends a column to Arrow and brings it back.
fv::VectorPtr cross(
    const fv::VectorPtr& column,
    int precision = 6,
    StringLayout strings = StringLayout::kFlat) {
  const auto input = recordOf(column);
  const ArrowExporter exporter(
      fv::asRowType(input->record()->type()), precision, strings);
  const auto arrow = exporter.toArrow(*input, pool());
  return ArrowImporter(exporter.schema(), {column->type()})
      .fromArrow(arrow, pool())
      ->record()
      ->childAt(0);
}

void expectCrosses(const fv::VectorPtr& column, int precision = 6) {
  for (const auto strings : {StringLayout::kFlat, StringLayout::kViews}) {
    const auto back = cross(column, precision, strings);
    expectSameValues(*back, *column->loadedVector());
  }
}

/// The type and the values of an Arrow column, in Velox. Buffers are in
/// hexadecimal.
std::string imported(const std::string& columnLayout) {
  auto column = folly::parseJson(columnLayout);
  column["name"] = "c";
  const folly::dynamic batch = folly::dynamic::object("format", "+s")(
      "length", column["length"])("buffers", folly::dynamic::array(nullptr))(
      "children", folly::dynamic::array(column));
  const auto record = fromArrow(recordOfLayout(batch), pool());
  return record->record()->childAt(0)->type()->toString() + " " +
      folly::join(" ", printed({record}));
}

TEST(ExportTest, theSchemaIsTheSameWhateverTheEncoding) {
  const auto values = flat<int64_t>({7, 8});
  for (const auto& column :
       {fv::VectorPtr(values),
        dictionary(values, {1, 1, 0}),
        fv::BaseVector::wrapInConstant(3, 1, values),
        fv::BaseVector::wrapInConstant(0, 1, values)}) {
    const auto batch = toArrow(*recordOf(column)).toMerged();
    EXPECT_STREQ(batch.schema->children[0]->format, "l");
    EXPECT_EQ(batch.schema->children[0]->dictionary, nullptr);
    expectCrosses(column);
  }
}

TEST(ExportTest, flatNumbersAndKindsCrossBothWaysWithoutACopy) {
  const auto input =
      record(fv::ROW({"v"}, {fv::BIGINT()}), {"-U 1", "+U null"});
  const auto back = fromArrow(toArrow(*input), pool());
  EXPECT_EQ(
      back->record()->childAt(0)->valuesAsVoid(),
      input->record()->childAt(0)->valuesAsVoid());
  EXPECT_EQ(back->rowKind()->valuesAsVoid(), input->rowKind()->valuesAsVoid());
  EXPECT_EQ(lines(*back), (Lines{"-U 1", "+U null"}));
}

TEST(ExportTest, keepsTheNodeTheTimestampAndABatchWithoutColumns) {
  const auto input = record(fv::ROW({}, {}), {"+I", "-D"});
  const auto back = fromArrow(
      toArrow(StreamRecord("node", input->record(), input->rowKind(), 5)),
      pool());
  EXPECT_EQ(back->nodeId(), "node");
  EXPECT_EQ(back->timestamp(), 5);
  EXPECT_EQ(lines(*back), (Lines{"+I", "-D"}));
}

TEST(ExportTest, loadsLazyColumnsAtAnyDepth) {
  const auto values = flat<int64_t>({1, std::nullopt, 3});
  expectSameValues(*cross(lazy(values)), *values);
  expectSameValues(
      *cross(dictionary(lazy(values), {2, 1})),
      *flat<int64_t>({3, std::nullopt}));
  expectSameValues(*cross(row({"f"}, {lazy(values)})), *row({"f"}, {values}));
}

TEST(ExportTest, leavesTheSourcesLongStringsAlone) {
  const auto make = [] {
    return flat<fv::StringView>(
        {"a string that is too long to be inlined", "short"});
  };
  const auto source = make();
  expectSameValues(*cross(source), *make());
  expectSameValues(*source, *make());
}

TEST(ExportTest, flattensADictionaryAndAConstantOfArrays) {
  const auto arrays = RandomVectors(1).flat(fv::ARRAY(fv::VARCHAR()), 4, false);
  expectCrosses(dictionary(arrays, {3, 3, 0}));
  expectCrosses(fv::BaseVector::wrapInConstant(3, 2, arrays));
}

TEST(ExportTest, flattensASequenceOfArrays) {
  const auto arrays = std::make_shared<fv::ArrayVector>(
      pool(),
      fv::ARRAY(fv::BIGINT()),
      nullptr,
      2,
      indices({0, 2}),
      indices({2, 1}),
      flat<int64_t>({1, 2, 3}));
  expectSameValues(
      *cross(fv::BaseVector::wrapInSequence(indices({1, 2}), 3, arrays)),
      *dictionary(arrays, {0, 1, 1}));
}

TEST(ExportTest, anAllNullColumnNeedsNoValues) {
  const auto nulls = fv::allocateNulls(3, pool(), fv::bits::kNull);
  const std::vector<fv::BufferPtr> none;
  expectCrosses(
      std::make_shared<fv::FlatVector<int64_t>>(
          pool(), fv::BIGINT(), nulls, 3, nullptr, std::vector(none)));
  expectCrosses(
      std::make_shared<fv::FlatVector<fv::StringView>>(
          pool(), fv::VARCHAR(), nulls, 3, nullptr, std::vector(none)));
}

TEST(ExportTest, aNullConstantOfEveryTypeCrosses) {
  for (const auto& type : allTypes()) {
    SCOPED_TRACE(type->toString());
    expectCrosses(fv::BaseVector::createNullConstant(type, 3, pool()));
  }
}

TEST(ExportTest, stringsOfEverySizeComeBackAsVeloxMakesThem) {
  std::vector<std::optional<fv::StringView>> strings{std::nullopt};
  for (int size = 0; size <= 26; ++size) {
    strings.emplace_back(fv::StringView("abcdefghijklmnopqrstuvwxyz", size));
  }
  const auto back = cross(flat(strings));
  for (size_t row = 1; row < strings.size(); ++row) {
    // This compares whole words, and so the padding of a short string too.
    EXPECT_EQ(strings[row], back->asFlatVector<fv::StringView>()->valueAt(row));
  }
}

TEST(ExportTest, varcharNeedNotBeUtf8) {
  expectCrosses(
      flat<fv::StringView>({"\xff\xfe", "caf\xe9 is Latin-1, and long"}));
}

TEST(ExportTest, hugeintUnknownAndIntervalsKeepTheirTypes) {
  using Limits = std::numeric_limits<fv::int128_t>;
  expectCrosses(
      flat<fv::int128_t>({Limits::max(), Limits::min()}, fv::HUGEINT()));
  expectCrosses(fv::BaseVector::createNullConstant(fv::UNKNOWN(), 2, pool()));
  const auto interval = recordOf(flat<int64_t>({-5}, fv::INTERVAL_DAY_TIME()));
  EXPECT_TRUE(fromArrow(toArrow(*interval), pool())
                  ->record()
                  ->childAt(0)
                  ->type()
                  ->isIntervalDayTime());
}

TEST(ExportTest, neverReadsWhatLiesUnderANull) {
  const auto tooFine = row(
      {"f"}, {flat<fv::Timestamp>({fv::Timestamp(0, 1), fv::Timestamp(1, 0)})});
  tooFine->setNull(0, true);
  expectCrosses(tooFine, 0);

  const auto nulls = fv::allocateNulls(2, pool());
  fv::bits::setNull(nulls->asMutable<uint64_t>(), 0);
  expectCrosses(
      fv::BaseVector::wrapInDictionary(
          nulls, indices({1 << 30, 0}), 2, flat<fv::StringView>({"a"})));
}

TEST(ExportTest, aTimestampCrossesExactlyOrIsRefusedWithItsRow) {
  const fv::Timestamp year9999(253'402'300'799, 999'000'000);
  expectCrosses(
      flat<fv::Timestamp>(
          {year9999, fv::Timestamp(-62'135'596'800, 1'000'000)}),
      3);
  expectCrosses(
      flat<fv::Timestamp>({year9999, fv::Timestamp(-1, 999'999'000)}), 6);
  expectCrosses(flat<fv::Timestamp>({fv::Timestamp(-1, 1), std::nullopt}), 9);
  using Limits = std::numeric_limits<int64_t>;
  expectCrosses(
      flat<fv::Timestamp>(
          {fv::Timestamp(Limits::max() / 1'000'000'000, 854'775'807),
           fv::Timestamp(Limits::min() / 1'000'000'000 - 1, 145'224'192)}),
      9);

  const auto second = [](fv::Timestamp value) {
    return flat<fv::Timestamp>({fv::Timestamp(0, 0), value});
  };
  expectRefused(
      [&] { cross(second(year9999), 9); },
      {"Column c, row 1", "9999", "out of range"});
  expectRefused(
      [&] { cross(second(fv::Timestamp(9'223'372'036, 854'775'808)), 9); },
      {"row 1", "out of range"});
  expectRefused(
      [&] { cross(second(fv::Timestamp(9'223'372'036'855, 0)), 6); },
      {"row 1", "out of range"});
  expectRefused(
      [&] { cross(second(fv::Timestamp(0, 1'000)), 3); },
      {"Column c, row 1", "more digits"});
  expectRefused(
      [&] { cross(second(fv::Timestamp(0, 10'000)), 4); },
      {"row 1", "precision 4"});
  expectRefused([&] { cross(second(year9999), 10); }, {"precision", "10"});

  const auto nested = std::make_shared<fv::ArrayVector>(
      pool(),
      fv::ARRAY(fv::TIMESTAMP()),
      nullptr,
      4,
      indices({0, 0, 0, 0}),
      indices({1, 0, 2, 0}),
      second(fv::Timestamp(0, 1)));
  expectRefused([&] { cross(nested); }, {"Column c, row 2"});
}

TEST(ExportTest, refusesWhatArrowCannotHold) {
  expectRefused(
      [] {
        ArrowExporter(
            fv::ROW(
                {"ok", "blob"}, {fv::BIGINT(), fv::ARRAY(fv::OPAQUE<int>())}));
      },
      {"blob", "OPAQUE"});

  const auto nullKey = std::make_shared<fv::MapVector>(
      pool(),
      fv::MAP(fv::BIGINT(), fv::BIGINT()),
      nullptr,
      2,
      indices({0, 1}),
      indices({1, 1}),
      flat<int64_t>({1, std::nullopt}),
      flat<int64_t>({1, 2}));
  expectRefused([&] { cross(nullKey); }, {"Column c, row 1", "null key"});

  const std::string megabyte(1 << 20, 'x');
  const auto huge = fv::BaseVector::wrapInConstant(
      3'000, 0, flat<fv::StringView>({fv::StringView(megabyte)}));
  expectRefused(
      [&] { cross(huge); }, {"Column c, row 2047", "smaller batches"});

  const auto tooShort = StreamRecord::create(
      "n", row({"a", "b"}, {flat<int64_t>({1, 2}), flat<int64_t>({1})}));
  expectRefused([&] { toArrow(*tooShort); }, {"Column b"});
}

TEST(ExportTest, randomVectorsInRandomEncodingsComeBackTheSame) {
  RandomVectors random(42);
  for (int round = 0; round < 20; ++round) {
    for (const auto& type : allTypes()) {
      const auto plain =
          random.flat(type, random.below(round % 2 == 0 ? 4 : 100));
      const auto encoded = random.encode(plain);
      SCOPED_TRACE(encoded->toString(true));
      expectSameValues(*cross(encoded), *plain);
      expectSameValues(*cross(encoded, 6, StringLayout::kViews), *plain);
    }
  }
}

TEST(StreamTaskGathering, copiesRandomVectorsInRandomEncodings) {
  RandomVectors random(43);
  StreamTaskSettings settings;
  settings.gatherInput.emplace();
  for (const auto& type : allTypes()) {
    SCOPED_TRACE(type->toString());
    StreamTask task(
        std::make_shared<StreamInputNode>("in", fv::ROW({"c"}, {type})),
        settings);
    std::vector<fv::VectorPtr> parts;
    while (parts.size() < 50) {
      parts.push_back(random.flat(type, 1 + random.below(4)));
      task.addInput("in", recordOf(random.encode(parts.back())));
    }
    task.flushInput();
    const auto output = std::static_pointer_cast<StreamRecord>(task.next());
    fv::vector_size_t start = 0;
    for (const auto& part : parts) {
      ASSERT_LE(start + part->size(), output->size());
      expectSameValues(
          *output->record()->childAt(0)->slice(start, part->size()), *part);
      start += part->size();
    }
    EXPECT_EQ(output->size(), start);
  }
}

TEST(ImportTest, takesAnOffsetAndAnUnknownNullCount) {
  EXPECT_EQ(
      imported(
          R"({"format": "s", "length": 2, "offset": 1, "buffers": ["03", "010002000300"]})"),
      "SMALLINT +I[2] +I[null]");
  EXPECT_EQ(
      imported(
          R"({"format": "c", "length": 2, "null_count": -1, "buffers": [null, "0102"]})"),
      "TINYINT +I[1] +I[2]");
}

TEST(ImportTest, takesIndicesAndRunEndsOfAnyWidth) {
  const std::string values =
      R"({"format": "c", "length": 2, "buffers": ["01", "0708"]})";
  EXPECT_EQ(
      imported(
          R"({"format": "C", "length": 3, "buffers": ["03", "0100ff"], "dictionary": )" +
          values + "}"),
      "TINYINT +I[null] +I[7] +I[null]");
  const auto runs = [&](const std::string& range) {
    return imported(
        R"({"format": "+r", "null_count": 0, "buffers": [], )" + range +
        R"(, "children": [{"format": "s", "flags": 0, "length": 2, "buffers": [null, "02000400"]}, )" +
        values + "]}");
  };
  EXPECT_EQ(runs(R"("length": 2, "offset": 1)"), "TINYINT +I[7] +I[null]");
  EXPECT_EQ(runs(R"("length": 2, "offset": 2)"), "TINYINT +I[null] +I[null]");
}

TEST(ImportTest, takesTheTypesThatVeloxsBridgeRefuses) {
  const auto one = [](const std::string& format, const std::string& buffers) {
    return imported(
        fmt::format(
            R"({{"format": "{}", "length": 1, "buffers": [{}]}})",
            format,
            buffers));
  };
  EXPECT_EQ(one("n", ""), "UNKNOWN +I[null]");
  EXPECT_EQ(one("w:2", R"(null, "0102")"), "VARBINARY +I[[1, 2]]");
  EXPECT_EQ(one("ttm", R"(null, "e8030000")"), "INTEGER +I[1000]");
  EXPECT_EQ(one("tdm", R"(null, "005c260500000000")"), "DATE +I[1970-01-02]");
  EXPECT_EQ(one("I", R"(null, "ffffffff")"), "BIGINT +I[4294967295]");
  EXPECT_EQ(
      one("L", R"(null, "ffffffffffffffff")"),
      "DECIMAL(20, 0) +I[18446744073709551615]");
  EXPECT_EQ(one("d:5,2,32", R"(null, "9cffffff")"), "DECIMAL(5, 2) +I[-1.00]");
  EXPECT_EQ(
      one("U", R"(null, "01000000000000000300000000000000", "616263")"),
      "VARCHAR +I[bc]");
  EXPECT_EQ(
      imported(
          R"({"format": "+L", "length": 1, "buffers": [null, "01000000000000000300000000000000"],
                   "children": [{"format": "c", "length": 3, "buffers": [null, "010203"]}]})"),
      "ARRAY<TINYINT> +I[[2, 3]]");
}

TEST(ImportTest, refusesAChildByNameAndReleasesTheArrayOnce) {
  // A second release would free the layout twice.
  expectRefused(
      [] {
        imported(
            R"({"format": "+s", "length": 1, "buffers": [null], "children": [
            {"format": "c", "length": 1, "buffers": [null, "01"]},
            {"format": "e", "length": 1, "buffers": [null, "0000"]}]})");
      },
      {"Column c", "'e'"});
}

TEST(ImportTest, veloxMayReadASimdWordPastEveryString) {
  const auto column = flat<fv::StringView>(
      {"the first of the long strings",
       "another string, in the middle",
       "the one before the last",
       "the last string"});
  const auto back = cross(column);
  expectSameValues(*back, *column);

  const auto& strings = *back->asFlatVector<fv::StringView>();
  const auto& buffers = strings.stringBuffers();
  for (fv::vector_size_t row = 0; row < strings.size(); ++row) {
    const auto& string = strings.rawValues()[row];
    const auto holdsIt = [&](const fv::BufferPtr& buffer) {
      const auto* start = buffer->as<char>();
      // Velox's own buffers have their padding behind their size.
      const auto padding = buffer->isView() ? fv::simd::kPadding : 0;
      return string.begin() >= start &&
          string.end() + padding <= start + buffer->size();
    };
    EXPECT_TRUE(std::any_of(buffers.begin(), buffers.end(), holdsIt))
        << "row " << row;
  }
  ASSERT_EQ(buffers.size(), 2);
  EXPECT_EQ(buffers[1]->size(), 38) << "Only the last two strings need a copy";
}

TEST(ImportTest, cutsARecordIntoPiecesAtAnyRow) {
  RandomVectors random(5);
  for (const auto& type : allTypes()) {
    const auto column = random.flat(type, 20);
    const ArrowExporter exporter(fv::ROW({"c"}, {type}));
    const auto pieces =
        ArrowImporter(exporter.schema(), {type})
            .fromArrow(
                exporter.toArrow(*recordOf(column), pool()), pool(), "n", 7);
    ASSERT_EQ(pieces.size(), 3);
    for (int i = 0; i < 3; ++i) {
      expectSameValues(
          *pieces[i]->record()->childAt(0),
          *column->slice(7 * i, i < 2 ? 7 : 6));
    }
  }
}

TEST(SharedImportTest, arrowsOwnFilesPrintTheSameAfterCrossing) {
  SKIP_WITHOUT_SHARED();
  for (const std::string name :
       {"binary",
        "binary_view",
        "binary_zerolength",
        "decimal",
        "decimal32",
        "decimal64",
        "dictionary",
        "dictionary_unsigned",
        "duplicate_fieldnames",
        "large_binary",
        "list_view",
        "map",
        "map_non_canonical",
        "nested",
        "nested_dictionary",
        "nested_large_offsets",
        "null",
        "primitive",
        "recursive_nested",
        "run_end_encoded"}) {
    SCOPED_TRACE(name);
    const auto arrow = readArrowRecord("public/arrow/" + name + ".arrows");
    std::ostringstream out;
    PrintSink("print", out).addInput(fromArrow(arrow, pool()));
    EXPECT_EQ(out.str(), arrow.print());
  }
  for (const std::string name : {"decimal256", "interval_mdn", "union"}) {
    expectRefused(
        [&] { readArrows("public/arrow/" + name + ".arrows"); },
        {"Column", "no type"});
  }
}

} // namespace
} // namespace rowkind::velox::test
