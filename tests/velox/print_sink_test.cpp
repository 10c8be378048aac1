// PrintSink, beside what Flink's print sink wrote.
#include <array>
#include <sstream>

#include "queries.h"

namespace rowkind::velox::test {
namespace {

TEST(PrintSinkTest, givesEachTimestampColumnTheUnitThatHoldsIt) {
  const auto batch =
      row({"far", "fine"},
          {flat<fv::Timestamp>({fv::Timestamp(253'402'300'799, 0)}),
           flat<fv::Timestamp>({fv::Timestamp(0, 1)})});
  EXPECT_EQ(
      printed({StreamRecord::create("n", batch)}),
      Lines{"+I[9999-12-31T23:59:59, 1970-01-01T00:00:00.000000001]"});
}

TEST(SharedPrintTest, printsAsFlinkDoes) {
  SKIP_WITHOUT_SHARED();
  // Velox has no type for a time of day or a zoned instant.
  for (const std::string name :
       {"array",
        "decimal",
        "double",
        "float",
        "integers",
        "map",
        "map_nested",
        "row",
        "string_bytes",
        "string_control",
        "timestamp"}) {
    SCOPED_TRACE(name);
    const auto files = listShared("flink/print");
    const bool newer =
        std::count(files.begin(), files.end(), name + ".jdk25.txt") > 0;
    std::ostringstream out;
    PrintSink("print", out)
        .addInput(readArrows("flink/print/" + name + ".arrows"));
    EXPECT_EQ(
        out.str(),
        readShared("flink/print/" + name + (newer ? ".jdk25.txt" : ".txt")));
  }
}

TEST(SharedPrintTest, printsTheSubtasksOfAPartitionAsFlinkDoes) {
  SKIP_WITHOUT_SHARED();
  const auto input =
      readArrows("flink/print/prefix_identifier_parallel.arrows");
  const auto type = fv::asRowType(input->record()->type());
  std::array<std::ostringstream, 3> out;
  StreamPartition partition("p", type, byKey(type->nameOf(0), 3));
  for (int subtask = 0; subtask < 3; ++subtask) {
    partition.then<PrintSink>(
        "print", out.at(subtask), PrintOptions{"orders", subtask, 3, {}});
  }
  partition.addInput(input);
  EXPECT_EQ(
      out[0].str() + out[1].str() + out[2].str(),
      readShared("flink/print/prefix_identifier_parallel.txt"));
}

} // namespace
} // namespace rowkind::velox::test
