/// The library's operators as plan nodes. They pass the merged form between
/// them: the data columns, then `$row_kind`. A source without it is
/// append-only.
#pragma once

#include <rowkind/velox/changelog_operator.h>
#include <rowkind/velox/wrapped_operators.h>
#include <velox/core/PlanNode.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rowkind::velox {

/// Lets Velox run these nodes, and deserialize a plan: these nodes and Flink's
/// key-group partitioning, and also Velox's own types, expressions, nodes and
/// partition functions. A connector registers the handles of its scans itself.
/// Call it before the first task; a second call does nothing.
void registerChangelogOperators();

/// What the nodes below have in common.
class ChangelogNode : public fv::core::PlanNode {
 public:
  const fv::RowTypePtr& outputType() const override {
    return outputType_;
  }

  const std::vector<fv::core::PlanNodePtr>& sources() const override {
    return sources_;
  }

 protected:
  ChangelogNode(
      const fv::core::PlanNodeId& id,
      std::vector<fv::core::PlanNodePtr> sources);

  fv::RowTypePtr outputType_;

 private:
  std::vector<fv::core::PlanNodePtr> sources_;
};

/// Filters and projects the data columns with Velox's FilterProject. Each
/// surviving row keeps its kind; the output has `$row_kind` if the source has.
class ChangelogFilterProjectNode : public ChangelogNode {
 public:
  ChangelogFilterProjectNode(
      const fv::core::PlanNodeId& id,
      FilterProjectOptions options,
      fv::core::PlanNodePtr source);

  const FilterProjectOptions& options() const {
    return options_;
  }

  std::string_view name() const override {
    return "ChangelogFilterProject";
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  FilterProjectOptions options_;
};

/// Goes in front of a node that cannot retract. It drops `$row_kind`, and fails
/// the query at the first row that is not `+I`.
class AppendOnlyGuardNode : public ChangelogNode {
 public:
  /// `consumer` is the name() of the guarded node, for the error's advice.
  AppendOnlyGuardNode(
      const fv::core::PlanNodeId& id,
      fv::core::PlanNodePtr source,
      std::string consumer = "Aggregation");

  const std::string& consumer() const {
    return consumer_;
  }

  std::string_view name() const override {
    return "AppendOnlyGuard";
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  std::string consumer_;
};

/// One input of an operator. Velox's Task passes only rows between pipelines,
/// so an input may say where its watermarks come from. Its end is always the
/// greatest watermark.
///
/// It also gets those of a `watermark` node in its own pipeline. They pass
/// through this library's nodes and Velox's filters and projections, but no
/// other node.
///
/// Behind a partition, a gather or an exchange, Velox does not say which driver
/// a batch came from, so the fastest would set the watermark. Such a plan fails
/// at the first late row instead of dropping it. Give the input a longer delay
/// or none, or use a StreamTask's channels.
struct NodeInput {
  fv::core::PlanNodePtr source;

  /// Flink's bounded out-of-orderness: after each batch, the watermark is the
  /// greatest event time so far, less this delay and one millisecond.
  std::optional<int64_t> maxDelayMillis{};

  /// Names a BIGINT column that carries watermarks, in milliseconds since the
  /// epoch. Where it is not null, the other columns of that row are ignored. A
  /// partition sends such a row to one driver only.
  std::optional<std::string> watermarkColumn{};
};

/// Any of the library's operators, with one input or two. A wrong spec, or a
/// column that cannot cross to Arrow, is refused here, by name.
///
/// On several drivers, a keyed operator needs its input partitioned by its key.
/// One without keys runs on a single driver. The right input of a temporal join
/// may also run on one driver, whose rows and watermarks go to every join.
///
/// In Velox's Task:
/// - A bad row is a VeloxUserError, whose wrappedException() is a
///   rowkind::Error.
/// - One batch may give several, each of at most `preferred_output_batch_rows`
///   rows, which are built as the driver asks. Heed needsInput().
/// - The counters are runtime stats, which are at most 64 batches old.
/// - A join runs in the pipeline of its left input. The right input is blocked
///   once `max_local_exchange_buffer_size` bytes of it wait, but not while the
///   left is blocked: only the query's memory limits that queue then.
/// - The pool is charged with the state, and with a spare of 1 to 16 MB for the
///   next batch. That takes address space, but no memory of its own.
/// - It spills under `spill_enabled` or its spec's `spill_directory`, but not
///   while it is handing out a batch's output. Of Velox's other spill settings
///   only `max_spill_bytes` applies, and `spilledRows` counts keys.
class ChangelogOperatorNode : public ChangelogNode {
 public:
  ChangelogOperatorNode(
      const fv::core::PlanNodeId& id,
      const OperatorSpec& spec,
      const fv::core::PlanNodePtr& source,
      const TimestampPrecisions& precision = {});

  /// For a join. `condition` is a further one, over the columns of both inputs.
  ChangelogOperatorNode(
      const fv::core::PlanNodeId& id,
      const OperatorSpec& spec,
      const fv::core::PlanNodePtr& left,
      const fv::core::PlanNodePtr& right,
      fv::core::TypedExprPtr condition = nullptr,
      const TimestampPrecisions& precision = {});

  ChangelogOperatorNode(
      const fv::core::PlanNodeId& id,
      const std::string& specJson,
      const fv::core::PlanNodePtr& source,
      const TimestampPrecisions& precision = {});

  /// The general form. Of the settings, the precision and the condition are
  /// serialized.
  ChangelogOperatorNode(
      const fv::core::PlanNodeId& id,
      const std::string& specJson,
      std::vector<NodeInput> inputs,
      ChangelogOperatorSettings settings = {});

  const OperatorDescription& description() const {
    return description_;
  }

  /// 0 is the only or the left input, and 1 the right.
  const NodeInput& input(size_t index) const {
    return inputs_.at(index);
  }

  const folly::dynamic& spec() const {
    return spec_;
  }

  /// The columns that the operator gets from each source.
  const std::vector<fv::RowTypePtr>& inputTypes() const {
    return inputTypes_;
  }

  const ChangelogOperatorSettings& settings() const {
    return settings_;
  }

  /// As `ChangelogGroupAggregate`, for the operator `group_aggregate`.
  std::string_view name() const override {
    return name_;
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  /// Checks the spec against the inputs, and takes the output from it.
  void bind(const std::string& specJson);

  folly::dynamic spec_;
  OperatorDescription description_;
  std::vector<NodeInput> inputs_;
  std::vector<fv::RowTypePtr> inputTypes_;
  ChangelogOperatorSettings settings_;
  std::string name_;
};

} // namespace rowkind::velox
