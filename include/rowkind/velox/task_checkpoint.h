/// The state of all nodes of a StreamTask at one moment.
#pragma once

#include <rowkind/checkpoint.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rowkind::velox {

/// A piece of one node's state.
struct TaskChunk {
  std::string nodeId;
  KeyGroupRange keyGroups;
  /// All that StreamTask::restore() needs: about 16 MiB at most.
  std::string bytes;
};

/// Frozen when it is made. One thread at a time, which may be any, reads it
/// while its task goes on, or after the task is gone.
///
/// Each node writes either all of its state or a delta. So keep a list of
/// chunks for each node: start it anew if the node has no base(), and otherwise
/// add to the list that the node had at that base. Keep the lists of the last
/// confirmed checkpoint until a later one is confirmed.
class TaskCheckpoint {
 public:
  /// The id of the checkpoint that a chunk belongs to. This is for a host that
  /// stores all chunks of a checkpoint at once or not at all. Any other stores
  /// the id itself, because the chunks cannot show that the last are lost.
  static int64_t idOf(std::string_view chunk);

  /// The nodes that have state.
  std::vector<std::string> nodeIds() const;

  /// The checkpoint that a node's chunks build on; none if they are whole.
  std::optional<int64_t> base(const std::string& nodeId) const;

  /// The next chunk, or none at the end.
  std::optional<TaskChunk> next();

 private:
  friend class StreamTask;

  struct Node {
    /// What each of its chunks starts with.
    std::string header;
    Checkpoint state;
    /// The task shows this in its stats.
    std::shared_ptr<std::atomic<uint64_t>> bytesRead;
  };

  explicit TaskCheckpoint(std::map<std::string, Node> nodes)
      : nodes_(std::move(nodes)) {}

  std::map<std::string, Node> nodes_;
  /// The nodes before this one have been read to their end.
  std::string current_;
};

} // namespace rowkind::velox
