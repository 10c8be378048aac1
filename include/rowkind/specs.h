/// A struct for each operator, with a member for each field of its spec.
///
/// These structs never enter the library: your program compiles toJson(), and
/// passes only its text. So later releases can add members, and programs that
/// were built earlier keep running. Values are checked when the spec is used.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rowkind/json_writer.h"
#include "rowkind/operator.h"
#include "rowkind/operator_spec.h"
#include "rowkind/options.h"
#include "rowkind/spec_parts.h"
#include "rowkind/timed_specs.h"

namespace rowkind {

/// Sends each row to the subtask that Flink would choose.
struct PartitionSpec : OperatorSpec {
  ColumnNames keyColumns;
  int32_t parallelism{1};

  void write(detail::JsonWriter& json) const override {
    start(json, "partition")
        .add("key_columns", keyColumns)
        .add("parallelism", parallelism);
  }
};

/// Flink's ChangelogNormalize: upserts in, a full changelog out.
struct NormalizeSpec : StatefulSpec {
  ColumnNames keyColumns;
  bool generateUpdateBefore{true};
  /// Emits one change for each key and batch.
  bool miniBatch{false};
  /// A row whose value here is below its key's last one is dropped.
  std::optional<std::string> versionColumn;
  /// Drops a `+U` that leaves its row as it was.
  bool suppressUnchanged{false};
  std::optional<int64_t> stateTtlMillis;

  void write(detail::JsonWriter& json) const override {
    startStateful(json, "normalize")
        .add("key_columns", keyColumns)
        .add("generate_update_before", generateUpdateBefore)
        .add("mini_batch", miniBatch)
        .add("version_column", versionColumn)
        .addIfSet("suppress_unchanged", suppressUnchanged)
        .add("state_ttl_ms", stateTtlMillis);
  }
};

/// Flink's GroupAggregate. Emits the keys, then the calls.
struct GroupAggregateSpec : StatefulSpec {
  ColumnNames keyColumns;
  std::vector<CallSpec> aggregates;
  InputChangelog inputChangelog{InputChangelog::kRetract};
  bool generateUpdateBefore{true};
  /// Emits one change for each key and batch.
  bool miniBatch{false};
  std::optional<int64_t> stateTtlMillis;
  /// For two phases, use the same spec twice, once with each.
  std::optional<AggregatePhase> phase;

  void write(detail::JsonWriter& json) const override {
    startStateful(json, "group_aggregate")
        .add("phase", phase)
        .add("key_columns", keyColumns)
        .add("aggregates", aggregates)
        .add("input_changelog", inputChangelog)
        .add("generate_update_before", generateUpdateBefore)
        .add("mini_batch", miniBatch)
        .add("state_ttl_ms", stateTtlMillis);
  }
};

/// Flink's regular Join of two changelogs. Emits the left columns, then the
/// right; kSemi and kAnti emit the left alone.
struct JoinSpec : StatefulSpec, ConditionSpec {
  JoinType joinType{JoinType::kInner};
  ColumnNames leftKeyColumns;
  ColumnNames rightKeyColumns;
  /// For each key column, whether null matches null. If empty, it does in none.
  std::vector<bool> nullSafe;
  /// A side with a unique key takes less memory, and may be upserts.
  ColumnNames leftUniqueKey;
  ColumnNames rightUniqueKey;
  /// A side that only inserts is faster, and refuses every other kind.
  InputChangelog leftInputChangelog{InputChangelog::kRetract};
  InputChangelog rightInputChangelog{InputChangelog::kRetract};
  /// Joins each left row to the right rows of that moment, and does not keep
  /// it. The left side must be append-only.
  bool lookup{false};
  std::optional<int64_t> leftStateTtlMillis;
  std::optional<int64_t> rightStateTtlMillis;

  void write(detail::JsonWriter& json) const override {
    addCondition(startStateful(json, "join"))
        .add("join_type", joinType)
        .add("left_key_columns", leftKeyColumns)
        .add("right_key_columns", rightKeyColumns)
        .addIfSet("null_safe", nullSafe)
        .add("left_unique_key", leftUniqueKey)
        .add("right_unique_key", rightUniqueKey)
        .add("left_input_changelog", leftInputChangelog)
        .add("right_input_changelog", rightInputChangelog)
        .add("lookup", lookup)
        .add("left_state_ttl_ms", leftStateTtlMillis)
        .add("right_state_ttl_ms", rightStateTtlMillis);
  }
};

/// Flink's Deduplicate: the first or the last row of each key.
struct DeduplicateSpec : StatefulSpec {
  using Keep = rowkind::Keep;

  ColumnNames keyColumns;
  Keep keep{Keep::kLast};
  /// A time column. Without one, rows are in their order of arrival.
  std::optional<std::string> orderColumn;
  bool generateUpdateBefore{true};
  std::optional<int64_t> stateTtlMillis;

  void write(detail::JsonWriter& json) const override {
    startStateful(json, "deduplicate")
        .add("key_columns", keyColumns)
        .add("keep", keep)
        .add("order_column", orderColumn)
        .add("generate_update_before", generateUpdateBefore)
        .add("state_ttl_ms", stateTtlMillis);
  }
};

/// Flink's Rank and SortLimit: the rows of each key that rank within a range.
struct TopNSpec : StatefulSpec {
  ColumnNames keyColumns;
  /// If empty, rows rank in their order of arrival, as for a plain LIMIT.
  std::vector<SortSpec> orderBy;
  /// Ranks count from 1, and both ends are included.
  int64_t rankStart{1};
  int64_t rankEnd{1};
  /// The name of a last column that holds each row's rank.
  std::optional<std::string> rowNumberColumn;
  InputChangelog inputChangelog{InputChangelog::kRetract};
  /// For kUpsert, the columns by which a row replaces an earlier one.
  ColumnNames upsertKey;
  /// For a top 1 of upserts: emits an update of the leader even if its sort
  /// columns stay as they were. If false, that update is lost, as in Flink.
  bool updateTiedLeader{true};
  bool generateUpdateBefore{true};
  std::optional<int64_t> stateTtlMillis;

  void write(detail::JsonWriter& json) const override {
    startStateful(json, "top_n")
        .add("key_columns", keyColumns)
        .add("order_by", orderBy)
        .add("rank_start", rankStart)
        .add("rank_end", rankEnd)
        .add("row_number_column", rowNumberColumn)
        .add("input_changelog", inputChangelog)
        .addIfSet("upsert_key", upsertKey)
        .add("update_tied_leader", updateTiedLeader)
        .add("generate_update_before", generateUpdateBefore)
        .add("state_ttl_ms", stateTtlMillis);
  }
};

/// Passes rows on, and makes watermarks from their times.
struct WatermarkSpec : OperatorSpec {
  std::string timeColumn;
  /// The watermark is the greatest time so far, less this. With 0, a row is
  /// late if an earlier record had the same time.
  int64_t delayMillis{1};
  /// The output goes idle after this much processing time with no row.
  std::optional<int64_t> idleTimeoutMillis;

  void write(detail::JsonWriter& json) const override {
    start(json, "watermark")
        .add("time_column", timeColumn)
        .add("delay_ms", delayMillis)
        .add("idle_timeout_ms", idleTimeoutMillis);
  }
};

/// Flink's SinkUpsertMaterializer.
struct UpsertMaterializeSpec : StatefulSpec {
  ColumnNames keyColumns;
  /// Empty if the input has none.
  ColumnNames inputUpsertKey;
  std::optional<int64_t> stateTtlMillis;

  void write(detail::JsonWriter& json) const override {
    startStateful(json, "upsert_materialize")
        .add("key_columns", keyColumns)
        .add("input_upsert_key", inputUpsertKey)
        .add("state_ttl_ms", stateTtlMillis);
  }
};

/// Flink's DropUpdateBefore: drops each `-U`, which turns a stream with a
/// unique key into upserts.
struct DropUpdateBeforeSpec : OperatorSpec {
  void write(detail::JsonWriter& json) const override {
    start(json, "drop_update_before");
  }
};

/// Reduces each batch to the shortest changelog with the same effect.
struct CompactSpec : OperatorSpec {
  ColumnNames keyColumns;

  void write(detail::JsonWriter& json) const override {
    start(json, "compact").add("key_columns", keyColumns);
  }
};

/// Passes a stream on, and refuses the first row that breaks the changelog.
struct ValidateSpec : StatefulSpec {
  ColumnNames keyColumns;
  /// Switch off behind a filter or a partition, which may part -U from +U.
  bool checkUpdatePairs{true};

  void write(detail::JsonWriter& json) const override {
    startStateful(json, "validate")
        .add("key_columns", keyColumns)
        .add("check_update_pairs", checkUpdatePairs);
  }
};

/// Turns an operation column into kinds. Give either `codes` or `mapping`.
struct FromChangelogSpec : OperatorSpec {
  std::optional<ChangeCodes> codes;
  /// By default, the name that the system of `codes` uses.
  std::optional<std::string> column;
  /// The kind of each code; none drops the row.
  std::map<std::string, std::optional<RowKind>> mapping;

  void write(detail::JsonWriter& json) const override {
    start(json, "from_changelog")
        .add("codes", codes)
        .add("column", column)
        .add("mapping", mapping);
  }
};

/// Turns kinds into an operation column. Give either `codes` or `mapping`.
struct ToChangelogSpec : OperatorSpec {
  std::optional<ChangeCodes> codes;
  /// By default, the name that the system of `codes` uses.
  std::optional<std::string> column;
  /// The code of each of the four kinds; std::monostate drops the row.
  std::map<RowKind, ChangeCode> mapping;

  void write(detail::JsonWriter& json) const override {
    start(json, "to_changelog")
        .add("codes", codes)
        .add("column", column)
        .add("mapping", mapping);
  }
};

} // namespace rowkind
