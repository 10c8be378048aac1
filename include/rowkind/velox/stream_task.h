/// Runs one subtask of a streaming job, from a plan.
#pragma once

#include <rowkind/decoder.h>
#include <rowkind/velox/flink_functions.h>
#include <rowkind/velox/lookup_join.h>
#include <rowkind/velox/task_checkpoint.h>
#include <rowkind/velox/task_nodes.h>
#include <velox/common/future/VeloxPromise.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace facebook::velox::connector {
struct ConnectorSplit;
} // namespace facebook::velox::connector

namespace rowkind::velox {

/// Limits for gathering small input records into larger ones, which cost far
/// less for each row. The rows keep their order.
///
/// The gathered rows enter the plan:
/// - when there are `maxRows` of them, or the next record would not fit;
/// - when setTime() has advanced by `maxDelayMillis`, or at all if the plan has
///   a TTL, processing-time windows or an idle timeout;
/// - before a watermark, a status, a message or the end of any leaf;
/// - before a record that is for another leaf, has another key or timestamp, or
///   has more than half of `maxRows` rows;
/// - at flushInput().
///
/// So no row overtakes anything, and each sees the processing time at which it
/// came. If the host stops calling setTime(), the last rows wait. An operator
/// that works on a batch as a whole takes the gathered record as one. If a node
/// refuses a row that was gathered with others, the task fails, since going on
/// would lose those too.
struct InputGathering {
  /// The most rows in a gathered record.
  fv::vector_size_t maxRows{1024};
  /// How long a row may wait, in the processing time that setTime() gives.
  int64_t maxDelayMillis{10};
};

struct StreamTaskSettings {
  /// These decide which key groups the task owns, as in Flink.
  int32_t subtask{0};
  int32_t parallelism{1};
  /// The number of key groups. If set, it replaces that of every node.
  std::optional<int32_t> maxParallelism{};
  /// A root pool, whose capacity limits state and vectors together. By default
  /// the task makes one with no limit.
  ///
  /// An operator cannot spill while it has output to build. So a filter or a
  /// projection works on smaller pieces of a record if it finds no room, or if
  /// its result would take over a quarter of what the pool has free.
  ///
  /// Tasks and Velox's queries may share an arbitrator:
  /// - It may ask from any thread, and a busy operator spills once it is done.
  ///   If memory is short and that takes over 100 ms, the task gives the memory
  ///   back ahead of the state, because it may itself be waiting for the
  ///   arbitrator. Until the task goes on, the process can then hold more than
  ///   the arbitrator counts.
  /// - It never asks a task with less state than
  ///   `memory-pool-min-reclaim-bytes`, so set that well below each task's
  ///   memory.
  /// - If it aborts the pool, the state is freed, and every later call but
  ///   stats() throws its error. Restore a new task in a new pool.
  std::shared_ptr<fv::memory::MemoryPool> pool{};
  /// Where state goes that does not fit in memory, or that Velox's memory
  /// arbitrator asks for.
  std::optional<std::string> spillDirectory{};
  /// The most rows in a record that an operator, an UNNEST, an Expand or a
  /// lookup join makes. The default is 65,536.
  std::optional<uint64_t> maxOutputRows{};
  /// The QueryConfig under which expressions are evaluated.
  std::unordered_map<std::string, std::string> queryConfig{};
  /// Lets a restore skip the state of nodes that the plan no longer has.
  bool allowNonRestoredState{false};
  /// Lets a node start empty although other nodes were restored.
  bool allowNewStatefulNodes{false};
  /// Makes small records wait for more. Call flushInput() before a checkpoint.
  std::optional<InputGathering> gatherInput{};
  /// Lets a restore go on although a filter, the expression of a stored column
  /// or a join's condition has changed. If the change affects rows that are in
  /// the state, their updates and deletes give wrong results. Chunks of version
  /// 1 hold no expressions, and are never checked.
  bool allowChangedExpressions{false};
  /// By the id of an input or a decoder: how many upstream subtasks, or other
  /// streams with watermarks of their own, feed it. Each is a channel, and the
  /// leaf follows the least watermark of those that are active. A leaf that is
  /// not listed has one, and refuses a watermark that falls. A listed one
  /// ignores it. A `watermark` node cannot stand behind several channels, where
  /// the fastest would set the time for all: put it into the tasks that feed
  /// them.
  std::map<std::string, size_t> numChannels{};
  /// By the id of a TableScanNode. Each scan of `$row_kind` must be listed.
  std::map<std::string, ScanChangelog> scanChangelogs{};
  /// By the name of each table that a StreamLookupJoinNode reads.
  std::map<std::string, LookupFunction> lookups{};
  /// By the id of an input: the plan of the stage that feeds it, and so on for
  /// the inputs of that plan. A restore then also notices a changed filter or
  /// expression in front of a shuffle. Job::taskSettings() fills it.
  std::map<std::string, fv::core::PlanNodePtr> upstreamPlans{};
  /// Set by Job::taskSettings(). The task then leaves to the job the checks
  /// that need the other stages.
  bool isInCheckedJob{false};
  /// The scalar functions of your own that Flink's expressions call.
  HostFunctions functions{};
};

struct NodeStats {
  /// Every node counts its rows by kind, as `rows_out_insert` and so on. An
  /// operator and a decoder also have all of their own counters.
  Counters counters;
  /// The bytes that the state holds in memory.
  size_t memoryBytes{0};
  /// The event time that the node has reached, if any.
  std::optional<int64_t> watermark;
  bool idle{false};
  /// The CPU time of the node's own work so far. For small records, it is
  /// estimated from a sample of them.
  uint64_t cpuNanos{0};
  /// The bytes of the chunks that have been read of the last checkpoint.
  uint64_t checkpointBytes{0};
  /// How long the node held up the last call of checkpoint().
  uint64_t checkpointPauseNanos{0};
  /// The rows in state and the largest key. Only kWithState sets it, and only
  /// for a node that has state.
  std::optional<StateSize> state;
};

enum class StatsDetail {
  kCheap,
  /// Also reads all state, which takes about as long as a whole checkpoint.
  kWithState,
};

/// Give it input, then call next() until that returns null. The calls that give
/// input only queue it, and next() does the work, in the order of those calls.
/// A task has no thread of its own, and belongs to one thread at a time.
///
/// Errors are Velox's exceptions, and name the node. If next() refuses the only
/// queued element before any node has changed, that element is dropped and the
/// task goes on. After any other failure of next() or of a restore, the task
/// refuses all calls but stats(): restore a new one from the last checkpoint. A
/// bad row is a VeloxUserError. A memory limit is a VeloxRuntimeError with the
/// code MEM_CAP_EXCEEDED, which names any one key that does not fit.
class StreamTask {
 public:
  /// Checks the plan as checkPlan() does, and refuses a node that it cannot
  /// run. It also refuses Velox's now(), current_date() and their kind, which
  /// Velox would work out only once.
  ///
  /// Velox's FilterNode, ProjectNode and ExpandNode keep each row's kind. Its
  /// LocalPartitionNode is a union, and its UnnestNode may unnest one column. A
  /// ValuesNode gives its rows at the first next(), in the first subtask unless
  /// it is parallelizable. After finishRestore() it gives none, even if it is
  /// new.
  explicit StreamTask(
      const fv::core::PlanNodePtr& plan,
      const StreamTaskSettings& settings = {});

  StreamTask(StreamTask&&) noexcept;
  StreamTask& operator=(StreamTask&&) noexcept;
  ~StreamTask();

  /// The data columns of the output.
  const fv::RowTypePtr& outputType() const;

  /// These two declare the input of a task that gets this one's output. The key
  /// is empty if none is known.
  StreamInputNode::Changelog outputChangelog() const;
  /// Above a parallelism of 1, it also has the columns by which the updates
  /// were partitioned, so that the next task can refuse a key that is out of
  /// order.
  ColumnNames outputUniqueKey() const;

  /// Loads the bytes of a TaskChunk, before the first input. Give it every
  /// chunk of the former subtasks, or at least those that overlap its key
  /// groups. Keep the order of the chunks of one node of one former subtask.
  /// setTime() may come before or after it.
  void restore(std::string_view chunk);

  /// Loads a snapshot, or a chunk, that one operator wrote outside a task.
  void restoreSnapshot(const std::string& nodeId, std::string_view snapshot);

  /// Ends a restore, and refuses anything but the whole state of the checkpoint
  /// with this id. A task that was given state takes no input before this call.
  /// Snapshots have no id, and fit any.
  void finishRestore(int64_t checkpointId);

  /// Gives a leaf a Watermark or a WatermarkStatus, or a StreamInputNode a
  /// StreamRecord. `channel` counts from 0, and is needed if there are several.
  void addInput(
      const std::string& nodeId,
      StreamElementPtr element,
      std::optional<size_t> channel = std::nullopt);

  /// Gives a MessageDecoderNode a message. A bad one throws here, adds no row,
  /// and the task goes on. Consecutive messages for one node make one record.
  void addMessage(
      const std::string& nodeId,
      std::string_view message,
      std::string_view key = {});

  /// The same for a message whose headers hold the ids of its Avro schemas.
  void addMessage(
      const std::string& nodeId,
      std::string_view message,
      std::string_view key,
      SchemaIds ids);

  /// Gives a MessageDecoderNode an Avro writer's schema. Schemas are in no
  /// checkpoint.
  void addSchema(const std::string& nodeId, int32_t id, std::string_view json);

  /// Gives a TableScanNode a split. Scans are read while no input is queued.
  void addSplit(
      const std::string& nodeId,
      std::shared_ptr<fv::connector::ConnectorSplit> split);

  /// Ends one channel of a leaf, or else all of them. The end of the last acts
  /// as the greatest watermark. A scan ends once it has read its splits.
  void finish(
      const std::string& nodeId,
      std::optional<size_t> channel = std::nullopt);

  /// Sets the processing time of every node, which may make output. Flink's
  /// NOW() and its kind give the time of the last call before their row.
  void setTime(int64_t epochMillis);

  /// Queues the rows that `gatherInput` holds back. Any element that cannot
  /// join them does so too, and so does the end of a leaf.
  void flushInput();

  /// The next record, watermark or status, or null if more input is needed.
  StreamElementPtr next();

  /// After next() has returned null: whether a scan waits for its connector in
  /// the middle of a split. If so, call next() again once `future` is ready.
  bool isBlocked(fv::ContinueFuture* future);

  /// Whether all leaves have ended, and all output has been taken.
  bool isFinished() const;

  /// Freezes the state of every node, once next() has returned null and no
  /// gathered row waits. Ids must rise. The host saves the positions of its
  /// sources, and of scans.
  TaskCheckpoint checkpoint(
      int64_t id,
      CheckpointFlags flags = CheckpointFlags::kDelta);

  /// Says that a checkpoint is stored, so that later deltas may build on it.
  void confirm(int64_t id);

  /// Moves state to the spill directory until about `targetBytes` are free, and
  /// returns the bytes freed.
  size_t reclaim(size_t targetBytes);

  /// The figures of this moment, by node id.
  std::map<std::string, NodeStats> stats(
      StatsDetail detail = StatsDetail::kCheap) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

} // namespace rowkind::velox
