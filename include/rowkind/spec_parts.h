/// What several of the structs in specs.h share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rowkind/json_writer.h"
#include "rowkind/operator.h"
#include "rowkind/operator_spec.h"
#include "rowkind/options.h"

namespace rowkind {

/// What every operator with state takes.
struct StatefulSpec : OperatorSpec {
  /// The key groups that this instance owns; see keyGroupRange(). It then
  /// refuses a row of another group, and a restore that lacks some of its own.
  std::optional<KeyGroupRange> keyGroups;
  /// Where state goes that does not fit in memory.
  std::optional<std::string> spillDirectory;
  /// For a restore: the present name of each column that had another one.
  std::map<std::string, std::string> renamedColumns;
  /// For a restore: the columns that are gone, although a new one has the same
  /// place and type.
  ColumnNames droppedColumns;

 protected:
  detail::JsonWriter& startStateful(
      detail::JsonWriter& json,
      std::string_view name) const {
    start(json, name)
        .add("spill_directory", spillDirectory)
        .addIfSet("renamed_columns", renamedColumns)
        .addIfSet("dropped_columns", droppedColumns);
    return keyGroups
        ? json.add("key_groups", std::vector{keyGroups->first, keyGroups->last})
        : json;
  }
};

/// One aggregate function of a group, window or over aggregate.
struct CallSpec {
  /// `column` is empty for COUNT(*), and `output` names the result's column.
  CallSpec(
      AggregateFunction function,
      std::optional<std::string> column,
      std::string output,
      bool distinct = false)
      : function(function),
        column(std::move(column)),
        output(std::move(output)),
        distinct(distinct) {}

  AggregateFunction function;
  std::optional<std::string> column;
  std::string output;
  bool distinct;
  /// A boolean column. The call sees only the rows in which it is true.
  std::optional<std::string> filter;
  /// What LISTAGG puts between two values.
  std::optional<std::string> separator;
  /// SQL's IGNORE NULLS or ABSENT ON NULL, for ARRAY_AGG and the JSON calls.
  bool ignoreNulls{false};
  /// SQL's FORMAT JSON: the strings that a JSON call gets are JSON already.
  bool formatJson{false};
  /// The key and the value of JSON_OBJECTAGG, which has no `column`.
  ColumnNames columns;
  /// How many rows LAG looks back. The default is 1.
  std::optional<uint64_t> offset;
  /// What LAG gives where there is no such row. The default is null.
  std::optional<std::string> defaultColumn;

  void write(detail::JsonWriter& json) const {
    json.add("function", function)
        .add("column", column)
        .add("distinct", distinct)
        .add("output", output)
        .add("filter", filter)
        .add("separator", separator)
        .addIfSet("ignore_nulls", ignoreNulls)
        .addIfSet("format_json", formatJson)
        .addIfSet("columns", columns)
        .add("offset", offset)
        .add("default_column", defaultColumn);
  }
};

/// The windows that rows fall into. All lengths are in milliseconds.
class WindowSpec {
 public:
  /// No window, which an operator refuses.
  WindowSpec() = default;

  static WindowSpec tumble(int64_t size, int64_t offset = 0) {
    return WindowSpec("tumble", {{"size_ms", size}, {"offset_ms", offset}});
  }

  static WindowSpec hop(int64_t size, int64_t slide, int64_t offset = 0) {
    return WindowSpec(
        "hop", {{"size_ms", size}, {"slide_ms", slide}, {"offset_ms", offset}});
  }

  static WindowSpec cumulate(int64_t size, int64_t step, int64_t offset = 0) {
    return WindowSpec(
        "cumulate",
        {{"size_ms", size}, {"step_ms", step}, {"offset_ms", offset}});
  }

  static WindowSpec session(int64_t gap) {
    return WindowSpec("session", {{"gap_ms", gap}});
  }

  void write(detail::JsonWriter& json) const {
    json.addIfSet("type", type_).addAll(lengths_);
  }

 private:
  WindowSpec(std::string type, std::map<std::string, int64_t> lengths)
      : type_(std::move(type)), lengths_(std::move(lengths)) {}

  std::string type_;
  std::map<std::string, int64_t> lengths_;
};

/// What every join takes, for its further condition. The field `condition`, an
/// expression of a compiled plan, can be given only in a spec that is JSON.
struct ConditionSpec {
  /// Names the join's further condition, for example as SQL. It is saved, and a
  /// restore is refused if it has changed.
  std::string conditionText;
  /// Restores although the condition is new, gone or changed. The join may then
  /// retract rows that it never emitted.
  bool allowChangedCondition{false};
  /// The only columns that the condition gets, in this order. The default is
  /// all. The Velox adapter sets these itself.
  std::optional<ColumnNames> leftConditionColumns;
  std::optional<ColumnNames> rightConditionColumns;

 protected:
  detail::JsonWriter& addCondition(detail::JsonWriter& json) const {
    return json.addIfSet("condition_text", conditionText)
        .addIfSet("allow_changed_condition", allowChangedCondition)
        .add("left_condition_columns", leftConditionColumns)
        .add("right_condition_columns", rightConditionColumns);
  }
};

/// One column of an order.
struct SortSpec {
  static SortSpec asc(std::string column) {
    return SortSpec(std::move(column), false);
  }

  static SortSpec desc(std::string column) {
    return SortSpec(std::move(column), true);
  }

  SortSpec(std::string column, bool descending, bool nullsLast = false)
      : column(std::move(column)),
        descending(descending),
        nullsLast(nullsLast) {}

  std::string column;
  bool descending;
  bool nullsLast;

  void write(detail::JsonWriter& json) const {
    json.add("column", column)
        .add("descending", descending)
        .add("nulls_last", nullsLast);
  }
};

} // namespace rowkind
