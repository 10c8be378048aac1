/// The line of JSON with which each chunk of a task's checkpoint starts.
#pragma once

#include <folly/dynamic.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rowkind::velox::task {

/// The operator's own chunk follows it. Every release reads all earlier
/// versions, of which tests/velox/task_chunks has samples.
///
///   1: ["rowkind task", 1, node id, checkpoint id]
///   2: ["rowkind task", 2, node id, checkpoint id,
///       [id of each node with state], its serialized Lineage]
struct ChunkHeader {
  /// Reads a header, and removes it from `chunk`.
  static ChunkHeader take(std::string_view& chunk);

  std::string text() const;

  std::string nodeId;
  int64_t checkpointId{0};
  /// All nodes that have state in the checkpoint. Empty in version 1.
  std::vector<std::string> statefulNodeIds;
  /// The node's serialized Lineage. Empty in version 1.
  folly::dynamic lineage = folly::dynamic::array;
};

} // namespace rowkind::velox::task
