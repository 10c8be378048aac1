/// What an operator tells a planner about itself.
#pragma once

#include <rowkind/velox/fwd.h>

#include <optional>
#include <string_view>
#include <vector>

namespace rowkind::velox {

/// The result of Operator::describe(). Columns are given by their index among
/// the data columns.
struct OperatorDescription {
  using Channels = std::vector<fv::column_index_t>;

  enum class Changelog {
    /// Only `+I`.
    kAppend,
    /// Updates may lack their `-U`. An input of this kind accepts all three.
    kUpsert,
    /// Each update has its `-U`.
    kRetract,
    /// Only for an output: it is the same kind of changelog as the inputs.
    kInput,
  };

  struct Input {
    /// The columns by which rows must be partitioned between instances. If not
    /// set, any distribution will do. If empty, all rows must meet in one.
    std::optional<Channels> partitionKeys;
    /// The columns whose values are compared, sorted or aggregated.
    Channels comparedColumns;
    /// The only columns that matter to the operator. If not set, all may.
    std::optional<Channels> readColumns;
    /// The changelog that this input must be.
    Changelog changelog{Changelog::kRetract};
    /// For kUpsert, the columns by which rows are replaced, if it matters.
    std::optional<Channels> upsertKey;
    /// False if a `-U` would be refused, or would erase a row that must stay.
    bool takesUpdateBefore{true};
    /// The column of event time.
    std::optional<fv::column_index_t> timeColumn;
    /// Whether its rows leave only with those of the other input.
    bool onlyLookedUp{false};
    /// Whether its rows, retractions too, leave as partial aggregates.
    bool preAggregated{false};
  };

  /// The input column whose values an output column copies.
  struct Origin {
    size_t input;
    fv::column_index_t column;
  };

  struct Output {
    Changelog changelog{Changelog::kRetract};
    std::optional<Channels> uniqueKey;
    /// One for each column; not set where the operator computes it.
    std::vector<std::optional<Origin>> origins;
  };

  static OperatorDescription parse(std::string_view json);
  /// These two go between a changelog and its name in JSON, such as `upsert`.
  static Changelog parseChangelog(const std::string& name);
  static std::string changelogName(Changelog changelog);

  /// The text that it was parsed from.
  std::string json;

  /// As in the spec: `join`, `group_aggregate`.
  std::string name;
  bool stateful{false};
  /// Whether it refuses input until it has been given the processing time.
  bool needsTime{false};
  bool makesWatermarks{false};
  /// Whether it holds rows or results until a watermark.
  bool waitsForWatermarks{false};
  /// Whether each record of its output is for one subtask.
  bool partitions{false};
  std::vector<Input> inputs;
  Output output;
};

} // namespace rowkind::velox
