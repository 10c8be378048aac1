/// Builds Velox's nodes from those of a job that the library has translated.
#pragma once

#include <folly/dynamic.h>
#include <rowkind/velox/job.h>

#include <map>
#include <string>
#include <vector>

namespace rowkind::velox::translated {

folly::dynamic parse(std::string_view json);

/// These two take a list of columns.
fv::RowTypePtr typeOf(const folly::dynamic& columns);
TimestampPrecisions precisionOf(const folly::dynamic& columns);

ColumnNames namesOf(const folly::dynamic& names);

class NodeBuilder {
 public:
  /// `lookups` must outlive the builder.
  explicit NodeBuilder(const std::vector<JobLookup>& lookups)
      : lookups_(lookups) {}

  /// The node's inputs must have been added.
  fv::core::PlanNodePtr add(const folly::dynamic& node);

 private:
  struct Built {
    fv::core::PlanNodePtr node;
    TimestampPrecisions precision;
  };

  fv::core::PlanNodePtr build(const folly::dynamic& node) const;
  fv::core::PlanNodePtr buildOperator(const folly::dynamic& node) const;
  fv::core::PlanNodePtr buildLookup(
      const folly::dynamic& node,
      const fv::core::PlanNodePtr& source) const;

  const std::vector<JobLookup>& lookups_;
  std::map<std::string, Built> built_;
};

/// One line on what a node does.
std::string describe(const folly::dynamic& node);

} // namespace rowkind::velox::translated
