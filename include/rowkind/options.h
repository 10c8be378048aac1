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

/// docs/cdc.md has the main options. A name may have `value.` and the format's
/// name in front, and Flink's `encode.ignore-null-fields` acts as
/// `omitted-nulls`. These are the details:
///
/// - `key.format` is `json`, `avro-confluent` or `raw`, and by default that of
///   the messages. A raw key is a string's UTF-8, or the binary form of a
///   boolean, a signed integer or a float, in the order that
///   `key.raw.endianness` gives (`big-endian`, or `little-endian`). Other types
///   are read from their text. For an integer in digits use `json`, because
///   `raw` would take four digits for the four bytes of an INT.
/// - `key.fields` may also list, with `;` between them, the columns that every
///   key must have. Keys are read only for upserts and `EXCEPT_KEY`.
/// - `schema` and `key.avro-confluent.schema` are a reader's Avro schema, whose
///   aliases and defaults apply. A message that lacks a field with no default
///   is refused. For Debezium it describes the change event.
/// - `schema-id-bytes` is 4 or 8. Until the decoder has a schema, a binary
///   message without an id is taken for one whose id is in a header, and is
///   never skipped. Setting 4 rules that out.
/// - `unavailable-value-placeholder` must equal Debezium's setting: any text,
///   or `hex:` and its bytes. An empty one switches off the checks for
///   unchanged large values.
/// - `database.include` and `schema.include` let the database or schema differ
///   from that of the first rows.
///
/// The keys for `metadata.COLUMN` are Flink's. They are null for a tombstone.
/// - Debezium: `source.timestamp`, `ingestion-timestamp`, `source.database`,
///   `source.schema`, `source.table`, `source.properties`, and `schema`, which
///   is null for Avro.
/// - Canal: `event-timestamp`, `ingestion-timestamp`, `database`, `table`,
///   `sql-type` and `pk-names`.
/// - Maxwell: `ingestion-timestamp`, `database`, `table` and
///   `primary-key-columns`.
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
