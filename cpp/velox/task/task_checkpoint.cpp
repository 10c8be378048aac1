#include <rowkind/velox/task_checkpoint.h>

#include "errors.h"
#include "task/chunk_header.h"

namespace rowkind::velox {

int64_t TaskCheckpoint::idOf(std::string_view chunk) {
  return task::ChunkHeader::take(chunk).checkpointId;
}

std::vector<std::string> TaskCheckpoint::nodeIds() const {
  std::vector<std::string> ids;
  ids.reserve(nodes_.size());
  for (const auto& node : nodes_) {
    ids.push_back(node.first);
  }
  return ids;
}

std::optional<int64_t> TaskCheckpoint::base(const std::string& nodeId) const {
  const auto found = nodes_.find(nodeId);
  VELOX_USER_CHECK(
      found != nodes_.end(), "The checkpoint has no state of node {}", nodeId);
  return found->second.state.base();
}

std::optional<TaskChunk> TaskCheckpoint::next() {
  for (auto node = nodes_.lower_bound(current_); node != nodes_.end(); ++node) {
    current_ = node->first;
    if (auto chunk = withNodeErrors(
            current_, [&] { return node->second.state.next(); })) {
      auto bytes = node->second.header + chunk->bytes;
      *node->second.bytesRead += bytes.size();
      return TaskChunk{current_, chunk->keyGroups, std::move(bytes)};
    }
  }
  return std::nullopt;
}

} // namespace rowkind::velox
