/// A whole streaming job: its stages, and the edges between them.
#pragma once

#include <rowkind/velox/stream_task.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace rowkind::velox {

/// What one StreamTask runs in each subtask.
struct JobStage {
  std::string id;
  fv::core::PlanNodePtr plan;
  /// Whether it has one subtask at every parallelism, as an aggregate without
  /// keys needs.
  bool isSingle{false};
};

/// Which subtasks of the next stage get a row.
enum class Partitioning {
  /// The one with the sender's index.
  kForward,
  /// The one that owns the row's key group.
  kHash,
  /// The only one of a single stage.
  kSingle,
};

/// Carries the output of one stage to a StreamInputNode of a later one.
struct JobEdge {
  std::string from;
  std::string to;
  /// The id of the StreamInputNode in `to`.
  std::string leaf;
  Partitioning partitioning{Partitioning::kHash};
  /// For kHash, by the names that the columns have in the leaf.
  ColumnNames keyColumns{};
  /// Must be that of the operators behind the leaf, if a key is a timestamp.
  TimestampPrecisions precision{};
};

/// The `WITH` clause of a table, which tells the host what to connect to.
using TableOptions = std::map<std::string, std::string>;

/// A leaf that the host feeds. Each subtask of its stage is one reader.
struct JobSource {
  /// The watermarks that a reader must give.
  struct Watermarks {
    std::string timeColumn;
    /// How far they trail the greatest time of each split. None for
    /// SOURCE_WATERMARK(), where the connector decides.
    std::optional<int64_t> delayMillis;
    /// After how long without a row a split is idle.
    std::optional<int64_t> idleTimeoutMillis;
  };

  /// A table that is scanned several times has several sources.
  std::string table;
  std::string stage;
  std::string leaf;
  /// The data columns that the job reads.
  fv::RowTypePtr type;
  TimestampPrecisions precision{};
  TableOptions options{};
  /// The key of each metadata column, by the column's name.
  std::map<std::string, std::string> metadata{};
  /// None if the job makes its own watermarks, or needs none.
  std::optional<Watermarks> watermarks{};
};

/// A stage whose output the host writes to a table.
struct JobSink {
  std::string table;
  std::string stage;
  /// The table's columns. The records have them in this order.
  fv::RowTypePtr type;
  /// The table's primary key, if it has one.
  ColumnNames key{};
  TableOptions options{};
  /// The columns that the INSERT lists, if it lists any. The others are null.
  ColumnNames targetColumns{};
};

/// A table that a lookup join asks the host for.
struct JobLookup {
  std::string table;
  /// The name that its StreamLookupJoinNode has for it.
  std::string id;
  /// The columns that the job reads.
  fv::RowTypePtr type;
  TableOptions options{};
  /// Serves the tasks whose own settings have no function for `table`.
  LookupFunction function{};
};

/// What a job is made of. Node ids must differ throughout the job.
struct JobGraph {
  /// In an order in which each edge leads to a later stage.
  std::vector<JobStage> stages;
  std::vector<JobEdge> edges{};
  /// An input or a decoder that no edge feeds is a source even if it is not
  /// listed here. Its id is then the table's name.
  std::vector<JobSource> sources{};
  /// The same holds for a stage that no edge leaves, which is a sink.
  std::vector<JobSink> sinks{};
  /// The number of key groups.
  int32_t maxParallelism{OperatorSpec::kDefaultMaxParallelism};
  std::vector<JobLookup> lookups{};
  /// For the tasks whose own settings lack them.
  HostFunctions functions{};
  /// By node id, what Job::toString() shows instead of Velox's text.
  std::map<std::string, std::string> descriptions{};
};

/// It holds no state, and serves at any parallelism.
class Job {
 public:
  /// Checks the stages as one plan, along the edges.
  explicit Job(JobGraph graph);

  /// Each comes after those that feed it.
  const std::vector<JobStage>& stages() const {
    return graph_.stages;
  }

  const std::vector<JobEdge>& edges() const {
    return graph_.edges;
  }

  const std::vector<JobSource>& sources() const {
    return graph_.sources;
  }

  const std::vector<JobSink>& sinks() const {
    return graph_.sinks;
  }

  const std::vector<JobLookup>& lookups() const {
    return graph_.lookups;
  }

  /// The number of key groups.
  int32_t maxParallelism() const {
    return graph_.maxParallelism;
  }

  const JobStage& stage(const std::string& id) const;

  /// The stage that has this node, or null.
  const JobStage* stageOf(const std::string& nodeId) const;

  /// The nodes that have chunks in a checkpoint.
  std::set<std::string> statefulNodeIds() const;

  /// The first source of a table.
  const JobSource& source(const std::string& table) const;

  /// The leaf that an edge feeds.
  const StreamInputNode& leafOf(const JobEdge& edge) const;

  /// How many subtasks a stage has when the job runs at `parallelism`.
  int32_t numSubtasks(const std::string& stageId, int32_t parallelism) const;

  /// Returns `settings` with all filled in that follows from the job: the
  /// subtask, its key groups, the channels of its leaves, and the host's
  /// functions and lookups.
  StreamTaskSettings taskSettings(
      const std::string& stageId,
      int32_t subtask,
      int32_t parallelism,
      StreamTaskSettings settings = {}) const;

  /// Shows each stage with its nodes, and what feeds it.
  std::string toString() const;

 private:
  void addNodes(size_t stage, const fv::core::PlanNodePtr& node);
  void checkEdge(const JobEdge& edge) const;
  void addSourcesAndSinks();
  void checkShape();

  JobGraph graph_;
  std::map<std::string, size_t> stageIndices_;
  /// Every node by its id, with the index of its stage.
  std::map<std::string, std::pair<size_t, fv::core::PlanNodePtr>> nodes_;
};

} // namespace rowkind::velox
