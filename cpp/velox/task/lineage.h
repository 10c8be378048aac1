/// What a plan does to rows on their way into a node's state.
#pragma once

#include <folly/dynamic.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "expression_digest.h"
#include "task/stream_facts.h"

namespace rowkind::velox::task {

/// As in StreamTaskSettings.
using UpstreamPlans = std::map<std::string, fv::core::PlanNodePtr>;

/// A retraction undoes its row only if it passes the same filters, and gets the
/// same values, as that row did. So each checkpoint holds the lineage of its
/// nodes, and a restore compares it with that of the new plan.
class Lineage {
 public:
  /// One way from a leaf, or from another node with state, to an input. There
  /// are several behind a union.
  struct Route {
    std::string sourceId;
    /// Whether rows that come this way may be updated or deleted.
    bool retracts;
    /// The digest of each condition that all rows must meet.
    std::set<std::string> filters;
    ColumnDigests columns;
  };

  Lineage(
      const ChangelogOperatorNode& node,
      const PlanFacts& facts,
      const UpstreamPlans& upstream,
      fv::memory::MemoryPool* pool);

  /// A list of routes for each input. A route is {"source": node id, "filters":
  /// [digest…], "columns": {name: digest}}, with the filters in the order of
  /// their digests. The digest of a source's column is `=` and its name. That
  /// of any other expression is the 16 hexadecimal digits of a SpookyHash V2,
  /// as expression_digest.cpp lays it out. A join's condition has such a digest
  /// as its `condition_text`.
  folly::dynamic serialize() const;

  /// Names a difference from a serialized lineage that would give wrong rows.
  std::optional<std::string> changeFrom(const folly::dynamic& saved) const;

 private:
  std::optional<std::string> changedColumn(
      const folly::dynamic& saved,
      const ColumnDigests& own) const;

  /// The routes into each input, with the columns that the operator reads.
  std::vector<std::vector<Route>> inputs_;
  /// The present name of each column that had another one.
  folly::dynamic renames_;
};

} // namespace rowkind::velox::task
