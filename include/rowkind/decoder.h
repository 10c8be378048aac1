/// Change data in, records out.
///
/// What each type of column reads:
/// - boolean: `true`, `false`, `1` and `0`, quoted or not.
/// - integer, float: a number, digits in a string, or a decimal. A float also
///   reads "NaN", "Infinity" and Debezium's "POSITIVE_INFINITY".
/// - decimal, of up to 38 digits: a number, digits, bytes or their base64, or
///   Debezium's {"scale", "value"}, rounded half up. NaN and infinity are
///   refused.
/// - string: a string, and any other value as its JSON.
/// - binary: Avro's bytes, base64, or Postgres's hex form; from Canal itself
///   and TiCDC, one character for each byte. What the schema envelope calls
///   `bytes` is always base64.
/// - date, time: `2024-02-29` and `01:02:03.456`, with or without a `Z`, or an
///   integer.
/// - timestamp: `2024-02-29 01:02:03.456`, or an integer. With a zone it also
///   takes a `T`, a `Z` and an offset.
/// - duration: an integer, MySQL's `-838:59:59.5`, or `P1DT2H`.
/// - interval of months: an integer, or `P1Y2M`.
/// - list, struct, map with string keys: arrays, objects, and Avro's records
///   and maps. A map may also be an array of pairs, or of a `key` and a
///   `value`. Debezium's `time.precision.mode=structured` writes structs.
///
/// Postgres's `infinity` is refused in a date and a `timestamptz`. For a
/// `timestamp`, Debezium writes it as a huge number, which is read as such.
///
/// Where a schema says what a value is, it may fill a column of another type:
/// - A decimal is its value in a number column, and its digits in a string.
/// - A date, time, timestamp or duration is the count as written in a number
///   column, and the usual text in a string, such as `PT26H3M`. A year is the
///   year in both.
/// - Bits are unsigned in a number column, and `0101` in a string if their
///   length is stated. As binary, Debezium's are little-endian and Canal's
///   big-endian.
/// - Bytes fill a string if they are UTF-8, and never a number column. Avro's
///   UUID is its usual text.
/// - Text is the number that it spells, or as binary its UTF-8, unless
///   `binary-encoding` is set.
/// - Canal's ENUM or SET is its labels in a string. In a number column it is
///   its position or mask, or its label if the labels are numbers. TiCDC states
///   labels and lengths only with `content-compatible=true`.
/// - Avro's `big-decimal` is refused, and so is a single value in a union of a
///   logical type with another type than null.
///
/// Where nothing gives a timestamp's unit, an integer is refused if it would
/// lie between 1990 and 2100 in another unit or, unless it is 0, within three
/// months of 1970. That check ends once the column has had a time in those
/// years.
///
/// Postgres leaves an unchanged large value out of an update. Debezium then
/// sends a placeholder, which is refused, except that it is null in the delete
/// of an upsert. For pgvector's types, geometries, `varbit` and most arrays it
/// sends null, which is refused in an update with no `before` if a schema shows
/// the type. The loss cannot be seen in `inet[]`, `oid[]`, a `numeric` of
/// thousands of digits, a flattened row, or the insert for a changed key.
///
/// Producers' habits that need no option:
/// - JSON may have a byte order mark, a trailing carriage return, or a
///   registry's zero byte and id in front. A blank message and `null` are
///   tombstones, and an array of plain rows gives them all.
/// - DTS may put a deleted row in `old`. Flink and SeaTunnel write Canal's
///   bytes as base64. SeaTunnel's `type` may be in either case, and its `ts`
///   for Maxwell in milliseconds.
/// - Pulsar's payload may hold both key and value, and its key may be base64.
///
/// Struct fields are matched as columns are. Two members that differ only in
/// case are refused if either could fill a column. The `old` of Canal and
/// Maxwell, and the `before` of an upsert, may lack columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "rowkind/error.h"
#include "rowkind/operator.h"
#include "rowkind/record.h"

namespace rowkind {

/// The ids of Avro schemas that came beside a message, as in Kafka's headers. A
/// part that has one here has no zero byte and no id in front. Where a header
/// has a GUID, choose a number for it, and add the schema under that.
struct SchemaIds {
  std::optional<int32_t> message;
  std::optional<int32_t> key;
};

/// Decodes Debezium, Canal or Maxwell messages, or plain rows in JSON or Avro,
/// into rows of `schema`. A decoder belongs to one thread at a time.
class Decoder {
 public:
  Decoder(std::string_view specJson, const ArrowSchema* schema);

  Decoder(const DecoderOptions& options, const ArrowSchema* schema);

  /// Adds an Avro writer's schema, as its JSON text, under the id that messages
  /// and keys carry. A schema may name the types of those added before it, and
  /// of several with one name it gets the last. Adding the same schema again
  /// only makes it the last. So add a schema's references just before it, each
  /// under its own id, even those that are known.
  void addSchema(int32_t id, std::string_view schemaJson);

  /// A message that throws adds no row, and the decoder goes on. A key has an
  /// Avro schema of its own, so one message may ask for two. If too many rows
  /// wait, flush and push it again.
  void push(std::string_view message, std::string_view key = {});

  /// The same for a message whose headers hold the ids of its schemas.
  void push(std::string_view message, std::string_view key, SchemaIds ids);

  /// How many rows the next flush would give.
  size_t pendingRows() const;

  /// The rows since the last flush; an empty record if there are none.
  Record flush();

  /// Totals since the decoder was made:
  /// - `messages` and `rows`, where an update gives two. A message with an
  ///   unknown schema counts only when it is pushed again.
  /// - `tombstones`, `messages_without_rows` such as DDL, and
  ///   `filtered_messages` that an `include` option left out.
  /// - `refused_messages` and `skipped_messages`, which were bad.
  /// - `nulled_fields` and `decimal_overflows`: values that an option made
  ///   null.
  /// - `missing_columns`: values that are null because their row lacked them.
  Counters counters() const;

 private:
  detail::UniqueHandle handle_;
};

/// The id of the Avro schema that a push lacked, if that is why it threw
/// `error`. Add that schema, and push the message again.
std::optional<int32_t> unknownSchemaId(const Error& error);

} // namespace rowkind
