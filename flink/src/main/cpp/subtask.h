/// One subtask of a native stage.
#pragma once

#include <rowkind/velox/stream_task.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "batch_layout.h"
#include "outlet.h"

namespace rowkind::flink {

/// Takes a subtask's output.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// For the nodes that run on Flink.
  virtual void rows(std::string_view binaryRows) = 0;
  /// For another stage.
  virtual void batch(size_t outlet, std::string_view batch) = 0;
  virtual void watermark(int64_t epochMillis) = 0;
  virtual void status(bool idle) = 0;
};

/// Calls one of the job's Java functions for each row of `arguments`, and gives
/// a row of one column for each.
using JavaCall = std::function<fv::BufferPtr(
    size_t function,
    std::string_view arguments,
    fv::memory::MemoryPool* pool)>;

class Subtask {
 public:
  /// `stage` is the JSON of StageGraph.java, and `settings` that of
  /// TaskSettings.java.
  Subtask(
      std::string_view stage,
      std::string_view settings,
      const JavaCall& call);

  /// Refuses a translated job of which a task manager would refuse a stage.
  static void check(std::string_view job, std::string_view functions);

  /// What all subtasks of the process hold.
  static int64_t heldBytes();

  velox::StreamTask& task() {
    return task_;
  }

  fv::memory::MemoryPool* pool() const {
    return pool_.get();
  }

  void addBatches(size_t input, const fv::BufferPtr& batches);
  void addWatermark(size_t input, int64_t epochMillis);
  void addStatus(size_t input, bool idle);

  /// Works off all input.
  void run(Receiver& receiver);

  /// Room for the next chunk to restore.
  std::string& chunk() {
    return chunk_;
  }

  void restoreChunk();

  /// As JSON: each node's figures, by their names.
  std::string stats() const;

 private:
  struct Input {
    std::string leaf;
    BatchLayout layout;
  };

  Subtask(
      const folly::dynamic& stage,
      const folly::dynamic& settings,
      const JavaCall& call);

  void emit(const velox::ChangelogRowVector& rows, Receiver& receiver);
  void keepToBudget();

  int64_t stateBytes_;
  std::shared_ptr<fv::memory::MemoryPool> root_;
  std::shared_ptr<fv::memory::MemoryPool> pool_;
  velox::StreamTask task_;
  std::vector<Input> inputs_;
  std::vector<Outlet> outlets_;
  /// None if no node on Flink reads the stage.
  std::optional<Layout> exit_;
  std::string chunk_;
};

} // namespace rowkind::flink
