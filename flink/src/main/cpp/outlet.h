/// Cuts a stage's output into the batches that cross one edge.
#pragma once

#include <folly/Function.h>
#include <folly/dynamic.h>
#include <rowkind/velox/changelog_row_vector.h>
#include <velox/core/PlanNode.h>

#include <memory>
#include <string>
#include <string_view>

#include "batch_layout.h"

namespace rowkind::flink {

struct OutletSettings {
  /// Those of the receiving stage.
  int32_t numKeyGroups;
  /// The rows of a batch belong to one of this many ranges of key groups.
  int32_t numPartitions;
  int32_t maxBatchRows;
};

class Outlet {
 public:
  using Send = folly::FunctionRef<void(std::string_view batch)>;

  /// `edge` is as the library has translated it.
  Outlet(const folly::dynamic& edge, OutletSettings settings);

  /// The rows of each partition keep their order.
  void send(const velox::ChangelogRowVector& rows, Send send);

 private:
  /// The rows by partition, which `partitions_` then has for each.
  std::vector<fv::vector_size_t> sorted(const fv::RowVector& rows);

  OutletSettings settings_;
  BatchLayout layout_;
  /// Null if all rows have one partition.
  std::unique_ptr<fv::core::PartitionFunction> function_;
  std::vector<uint32_t> partitions_;
  std::string batch_;
};

} // namespace rowkind::flink
