/// The plan nodes that only a StreamTask runs: its inputs, a union and UNNEST.
#pragma once

#include <rowkind/options.h>
#include <rowkind/velox/plan_nodes.h>

#include <optional>
#include <vector>

namespace rowkind::velox {

/// A leaf that gets its elements from StreamTask::addInput().
class StreamInputNode : public ChangelogNode {
 public:
  using Changelog = OperatorDescription::Changelog;

  /// A `type` that ends with `$row_kind` needs a `changelog`, and any other is
  /// append-only by default. `uniqueKey` tells the plan check by which columns
  /// upserts replace each other. If the rows come from another task, give both
  /// as that task tells them.
  StreamInputNode(
      const fv::core::PlanNodeId& id,
      const fv::RowTypePtr& type,
      std::optional<Changelog> changelog = std::nullopt,
      ColumnNames uniqueKey = {});

  Changelog changelog() const {
    return changelog_;
  }

  const ColumnNames& uniqueKey() const {
    return uniqueKey_;
  }

  std::string_view name() const override {
    return "StreamInput";
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  Changelog changelog_{Changelog::kAppend};
  ColumnNames uniqueKey_;
};

/// What a StreamInputNode is told of its rows, for a TableScanNode.
struct ScanChangelog {
  StreamInputNode::Changelog changelog;
  ColumnNames uniqueKey{};
};

/// A leaf that decodes what it gets from StreamTask::addMessage(). The
/// arguments are those of MessageDecoder, and wrong ones are refused here.
class MessageDecoderNode : public ChangelogNode {
 public:
  MessageDecoderNode(
      const fv::core::PlanNodeId& id,
      DecoderOptions options,
      const fv::RowTypePtr& type,
      TimestampPrecisions precision = {});

  const DecoderOptions& options() const {
    return options_;
  }

  const TimestampPrecisions& precision() const {
    return precision_;
  }

  std::string_view name() const override {
    return "MessageDecoder";
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  DecoderOptions options_;
  TimestampPrecisions precision_;
};

/// UNION ALL of sources with the same data columns. Its watermark is the least
/// of those of its active sources.
class StreamUnionNode : public ChangelogNode {
 public:
  StreamUnionNode(
      const fv::core::PlanNodeId& id,
      std::vector<fv::core::PlanNodePtr> inputs);

  std::string_view name() const override {
    return "StreamUnion";
  }

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& /*stream*/) const override {}
};

/// Flink's UNNEST. For each element of a row's `column`, it emits the source's
/// columns and then the element's, with the row's kind. As an Expand does, it
/// needs the `-U` of each update.
class StreamUnnestNode : public ChangelogNode {
 public:
  /// `names` has one name for an array's element or, if that is a ROW, one for
  /// each field. A map has two, for the key and the value. With one name, a map
  /// of counts is a multiset, such as COLLECT gives.
  ///
  /// With kLeft, a row that has no element is emitted once, with nulls.
  StreamUnnestNode(
      const fv::core::PlanNodeId& id,
      std::string column,
      ColumnNames names,
      fv::core::PlanNodePtr source,
      JoinType joinType = JoinType::kInner);

  const std::string& column() const {
    return column_;
  }

  const ColumnNames& names() const {
    return names_;
  }

  JoinType joinType() const {
    return joinType_;
  }

  std::string_view name() const override {
    return "StreamUnnest";
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  std::string column_;
  ColumnNames names_;
  JoinType joinType_;
};

} // namespace rowkind::velox
