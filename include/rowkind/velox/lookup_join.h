/// Flink's lookup join, for a StreamTask: it asks the host for a table's rows.
#pragma once

#include <rowkind/velox/plan_nodes.h>

#include <functional>
#include <string>

namespace rowkind::velox {

/// Gets the distinct keys of one record, none of which has a null, under the
/// names of `tableKeys`. Returns the table's rows that have those keys, in any
/// order, or null if there are none. Rows with other keys are ignored.
///
/// It runs within StreamTask::next(), and must not call that task. The task
/// waits for it, and keeps no cache.
using LookupFunction =
    std::function<fv::RowVectorPtr(const fv::RowVectorPtr& keys)>;

struct LookupJoinOptions {
  /// The name under which StreamTaskSettings::lookups has its function.
  std::string table;
  /// The columns that the function returns.
  fv::RowTypePtr tableType;
  /// Each column of the source must equal the table's in the same place.
  ColumnNames keys;
  ColumnNames tableKeys;
  /// With kLeft, a row that has no match is emitted once, with nulls.
  JoinType joinType{JoinType::kInner};
  /// Filters and projects the table's rows before they are joined. Optional.
  FilterProjectOptions calc{};
  /// What a match must also meet, over the columns of the output. Optional.
  fv::core::TypedExprPtr condition{};
};

/// For each row and each of its matches, it emits the source's columns and then
/// the table's or their projections, with the row's kind.
class StreamLookupJoinNode : public ChangelogNode {
 public:
  StreamLookupJoinNode(
      const fv::core::PlanNodeId& id,
      LookupJoinOptions options,
      fv::core::PlanNodePtr source);

  const LookupJoinOptions& options() const {
    return options_;
  }

  std::string_view name() const override {
    return "StreamLookupJoin";
  }

  folly::dynamic serialize() const override;

  static fv::core::PlanNodePtr create(const folly::dynamic& obj, void* context);

 private:
  void addDetails(std::stringstream& stream) const override;

  LookupJoinOptions options_;
};

} // namespace rowkind::velox
