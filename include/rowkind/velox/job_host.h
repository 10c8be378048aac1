/// Runs a whole job in one process, on the caller's thread.
#pragma once

#include <rowkind/velox/job.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rowkind::velox {

struct JobHostSettings {
  int32_t parallelism{1};
  /// What every task starts from, such as the spill directory. All tasks share
  /// its `pool`, but each makes room only in its own state.
  StreamTaskSettings task{};
  /// Gives each task a pool of its own, with this capacity.
  std::optional<int64_t> taskMemoryBytes{};
};

/// The state of a whole job, in memory. Later checkpoints share the chunks that
/// their deltas build on.
struct JobCheckpoint {
  int64_t id;
  /// In the order in which they are to be restored.
  std::vector<std::shared_ptr<const TaskChunk>> chunks;
  /// A restore ends these again, or they would hold the watermark back.
  std::vector<std::string> endedTables{};
};

/// Has a StreamTask for each subtask of each stage. Every call does all its
/// work before it returns, and each record moves on to its sink as soon as it
/// is made, so nothing piles up between the stages.
///
/// A call that is refused for its arguments changes nothing. After any other
/// error, also one of the sink's, the host refuses all calls but stats():
/// restore a new one from the last checkpoint.
class JobHost {
 public:
  /// Takes the records, watermarks and statuses that one subtask of a sink's
  /// stage emits. It must not call the host.
  using Sink = std::function<
      void(const JobSink& sink, int32_t subtask, const StreamElementPtr&)>;

  JobHost(Job job, Sink sink, const JobHostSettings& settings = {});

  JobHost(JobHost&&) noexcept;
  JobHost& operator=(JobHost&&) noexcept;
  ~JobHost();

  /// Loads a checkpoint of any parallelism, before all other calls.
  void restore(const JobCheckpoint& checkpoint);

  /// Gives an element to one reader of a table, from 0 up to the parallelism.
  /// All changes of one key must go to the same reader. Without `reader`, a
  /// record goes to the first, and a watermark or a status to all.
  ///
  /// A record may have all of the table's columns, under their names, or just
  /// those of its only source, in their order. A reader that gets no rows holds
  /// the job's watermark back, as in Flink.
  void addInput(
      const std::string& table,
      const StreamElementPtr& element,
      std::optional<int32_t> reader = std::nullopt);

  /// The same for a message, if the source is a MessageDecoderNode.
  void addMessage(
      const std::string& table,
      std::string_view message,
      std::string_view key = {},
      int32_t reader = 0);

  /// Sets the processing time of the whole job.
  void setTime(int64_t epochMillis);

  /// Ends a table, unless it has ended. That acts as its greatest watermark.
  void finish(const std::string& table);

  /// Ends every table that has not ended yet.
  void finish();

  /// Takes a checkpoint of every task, and confirms it. Ids must rise.
  JobCheckpoint checkpoint(int64_t id);

  /// Moves all state that it can to the spill directory, and returns the bytes
  /// freed.
  size_t spill();

  /// By node id, the figures of each subtask.
  std::map<std::string, std::vector<NodeStats>> stats() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

} // namespace rowkind::velox
