/// The options for decoding and printing, and the enums of specs.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rowkind/row_kind.h"

namespace rowkind {

using ColumnNames = std::vector<std::string>;

/// kSum0 is Flink's $SUM0, which gives 0 where SUM gives null. kLag and the
/// three behind it are for an over aggregate with an unbounded frame.
/// kWelfordM2 is the sum of squared deviations from the mean, for variances.
enum class AggregateFunction {
  kCount,
  kSum,
  kSum0,
  kAvg,
  kMin,
  kMax,
  kFirstValue,
  kLastValue,
  kListAgg,
  kSingleValue,
  kCollect,
  kArrayAgg,
  kJsonArrayAgg,
  kJsonObjectAgg,
  kLag,
  kRowNumber,
  kRank,
  kDenseRank,
  kWelfordM2,
};

/// The halves of an aggregate, before a shuffle and behind it.
enum class AggregatePhase { kLocal, kGlobal };

/// The row of a key that deduplication keeps.
enum class Keep { kFirst, kLast };

/// kAppend refuses every kind but +I, and keeps less state. kUpsert is for
/// top-N.
enum class InputChangelog { kAppend, kRetract, kUpsert };

enum class JoinType { kInner, kLeft, kRight, kFull, kSemi, kAnti };

/// The systems whose operation columns are known.
enum class ChangeCodes {
  kFlink,
  kFlinkNames,
  kDebezium,
  kDelta,
  kIceberg,
  kPaimon,
  kRisingWave,
  kRisingWaveNames,
  kWeight,
};

/// What `to_changelog` writes for a kind. std::monostate drops the row.
using ChangeCode = std::variant<std::monostate, std::string, int64_t>;

struct DecoderOptions {
  /// Flink's name of the format, such as "debezium-json" or "avro-confluent".
  std::string format;
  /// By Flink's names, such as {"ignore-parse-errors", "true"}.
  std::map<std::string, std::string> options;
};

/// The settings of Flink's print sink, which decide each line's prefix.
struct PrintOptions {
  std::string identifier;
  int32_t subtask{0};
  int32_t parallelism{1};
  /// The zone in which zoned timestamps are shown.
  std::optional<std::string> timeZone;
};

std::string toJson(const DecoderOptions& options);
std::string toJson(const PrintOptions& options);

} // namespace rowkind
