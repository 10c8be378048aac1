#include <rowkind/velox/checkpoint_ledger.h>
#include <rowkind/velox/edge_partitioner.h>
#include <rowkind/velox/job_host.h>

#include <deque>
#include <limits>
#include <utility>

#include "errors.h"
#include "job/job_restore.h"
#include "job/table_columns.h"
#include "runtime/chain.h"

namespace rowkind::velox {
namespace {

/// An element passes from stage to stage by recursion.
constexpr size_t kMaxHostedStages = 1'000;

/// The record with the columns that a source reads.
StreamElementPtr recordFor(
    const JobSource& source,
    const StreamElementPtr& element,
    bool isShared) {
  const auto& record = static_cast<const StreamRecord&>(*element);
  return withNodeErrors(source.leaf, [&]() -> StreamElementPtr {
    // By position, the columns of one scan could pass for those of another.
    for (const auto& name : source.type->names()) {
      VELOX_USER_CHECK(
          !isShared || record.record()->type()->asRow().containsChild(name),
          "The table {} is scanned several times, so its records need a column "
          "with the name {}",
          source.table,
          name);
    }
    auto rows = pickColumns(record.record(), source.type);
    // A lazy column would be loaded only for the rows that one reader needs.
    if (isShared) {
      rows->loadedVector();
    }
    if (rows == record.record()) {
      return element;
    }
    return record.withRows(
        record.nodeId(),
        record.key(),
        ChangelogRowVector(std::move(rows), record.rowKind()));
  });
}

} // namespace

struct JobHost::State {
  struct Outlet {
    const JobEdge& edge;
    EdgePartitioner partitioner;
    /// The place in `subtasks` of the next stage's first.
    size_t first;
  };

  struct Subtask {
    const JobStage& stage;
    int32_t index;
    StreamTask task;
    std::vector<Outlet> outlets{};
    std::vector<const JobSink*> sinks{};
    bool hasEnded{false};
  };

  struct Scan {
    const JobSource& source;
    /// The place in `subtasks` of its first reader.
    size_t first;
    int32_t numReaders;
  };

  struct Table {
    std::vector<Scan> scans;
    bool hasEnded{false};
  };

  State(Job whole, Sink callback, JobHostSettings given)
      : job(std::move(whole)),
        sink(std::move(callback)),
        settings(std::move(given)) {
    VELOX_USER_CHECK(sink != nullptr, "The sink is an empty function");
    VELOX_USER_CHECK(
        !settings.taskMemoryBytes || !settings.task.pool,
        "Give either a pool or taskMemoryBytes");
    VELOX_USER_CHECK(
        job.stages().size() <= kMaxHostedStages,
        "The job has {} stages, but a JobHost runs at most {}",
        job.stages().size(),
        kMaxHostedStages);
    for (const auto& stage : job.stages()) {
      addStage(stage);
    }
    connect();
  }

  int32_t numSubtasks(const std::string& stageId) const {
    return job.numSubtasks(stageId, settings.parallelism);
  }

  void addStage(const JobStage& stage) {
    firstOfStage[stage.id] = subtasks.size();
    for (int32_t i = 0; i < numSubtasks(stage.id); ++i) {
      auto own =
          job.taskSettings(stage.id, i, settings.parallelism, settings.task);
      // A node may have moved to another stage. JobRestore sees the whole job.
      own.allowNonRestoredState = true;
      if (settings.taskMemoryBytes) {
        own.pool = fv::memory::memoryManager()->addRootPool(
            "", *settings.taskMemoryBytes);
      }
      subtasks.push_back({stage, i, StreamTask(stage.plan, own)});
    }
  }

  void connect() {
    for (const auto& edge : job.edges()) {
      for (int32_t i = 0; i < numSubtasks(edge.from); ++i) {
        subtasks[firstOfStage.at(edge.from) + i].outlets.push_back(
            {edge,
             EdgePartitioner(job, edge, i, settings.parallelism),
             firstOfStage.at(edge.to)});
      }
    }
    for (const auto& table : job.sinks()) {
      for (int32_t i = 0; i < numSubtasks(table.stage); ++i) {
        subtasks[firstOfStage.at(table.stage) + i].sinks.push_back(&table);
      }
    }
    for (const auto& source : job.sources()) {
      tables[source.table].scans.push_back(
          {source, firstOfStage.at(source.stage), numSubtasks(source.stage)});
    }
  }

  void checkUsable() {
    chain.checkUsable();
    VELOX_USER_CHECK(
        !chain.isInCall(), "A sink or a lookup must not call its host");
  }

  /// Runs what leaves the job half changed if it throws.
  template <typename Call>
  void orFail(const Call& call) {
    checkUsable();
    chain.guard([&] {
      chain.setChanged();
      call();
    });
  }

  /// The same, once the rows of Values nodes have had their turn.
  template <typename Call>
  void run(const Call& call) {
    orFail([&] {
      if (!std::exchange(hasStarted, true)) {
        for (auto& subtask : subtasks) {
          drain(subtask);
        }
      }
      call();
    });
  }

  void drain(Subtask& subtask) {
    while (const auto element = subtask.task.next()) {
      for (auto& outlet : subtask.outlets) {
        outlet.partitioner.route(
            element, [this, &outlet](int32_t receiver, const auto& part) {
              auto& next = subtasks[outlet.first + receiver];
              next.task.addInput(
                  outlet.edge.leaf, part, outlet.partitioner.channel());
              drain(next);
            });
      }
      for (const auto* table : subtask.sinks) {
        sink(*table, subtask.index, element);
      }
    }
    if (subtask.task.isFinished() && !std::exchange(subtask.hasEnded, true)) {
      for (const auto& outlet : subtask.outlets) {
        for (const auto receiver : outlet.partitioner.receivers()) {
          auto& next = subtasks[outlet.first + receiver];
          next.task.finish(outlet.edge.leaf, outlet.partitioner.channel());
          drain(next);
        }
      }
    }
  }

  Table& tableNamed(const std::string& name) {
    checkUsable();
    const auto found = tables.find(name);
    // The job refuses an unknown name, and lists the known ones.
    return found == tables.end() ? tables.at(job.source(name).table)
                                 : found->second;
  }

  Table& openTable(const std::string& name) {
    auto& table = tableNamed(name);
    VELOX_USER_CHECK(!table.hasEnded, "The table {} has ended", name);
    return table;
  }

  /// Lets `give` hand one input to a reader of each scan, or to all readers. If
  /// the first task refuses it, nothing has changed.
  template <typename Give>
  void
  feed(const Table& table, std::optional<int32_t> reader, const Give& give) {
    for (const auto& scan : table.scans) {
      VELOX_USER_CHECK(
          !reader || (*reader >= 0 && *reader < scan.numReaders),
          "The table {} has {} readers, so there is no reader {}",
          scan.source.table,
          scan.numReaders,
          reader.value_or(0));
    }
    run([] {});
    bool isFirst = true;
    for (size_t place = 0; place < table.scans.size(); ++place) {
      const auto& scan = table.scans[place];
      const auto end = reader ? *reader + 1 : scan.numReaders;
      for (auto i = reader.value_or(0); i < end; ++i) {
        auto& subtask = subtasks[scan.first + i];
        const auto giveHere = [&] {
          give(subtask.task, scan.source.leaf, place);
        };
        if (std::exchange(isFirst, false)) {
          giveHere();
        } else {
          orFail(giveHere);
        }
        orFail([&] { drain(subtask); });
      }
    }
  }

  void end(Table& table) {
    if (std::exchange(table.hasEnded, true)) {
      return;
    }
    for (const auto& scan : table.scans) {
      for (int32_t i = 0; i < scan.numReaders; ++i) {
        auto& subtask = subtasks[scan.first + i];
        subtask.task.finish(scan.source.leaf);
        drain(subtask);
      }
    }
  }

  CheckpointLedger makeLedger() {
    return {
        subtasks.size(),
        [this](TaskChunk chunk) {
          auto name = std::to_string(numChunks++);
          chunks[name] = std::make_shared<const TaskChunk>(std::move(chunk));
          return name;
        },
        [this](const std::string& name) { chunks.erase(name); }};
  }

  Job job;
  Sink sink;
  JobHostSettings settings;
  /// In the order of the stages.
  std::deque<Subtask> subtasks;
  std::map<std::string, size_t> firstOfStage;
  std::map<std::string, Table> tables;
  std::optional<CheckpointLedger> ledger;
  std::map<std::string, std::shared_ptr<const TaskChunk>> chunks;
  uint64_t numChunks{0};
  /// The id of the last checkpoint that was taken or restored.
  std::optional<int64_t> checkpointId;
  bool hasStarted{false};
  Chain chain;
};

JobHost::JobHost(Job job, Sink sink, const JobHostSettings& settings)
    : state_(
          std::make_unique<State>(std::move(job), std::move(sink), settings)) {}

JobHost::JobHost(JobHost&&) noexcept = default;
JobHost& JobHost::operator=(JobHost&&) noexcept = default;
JobHost::~JobHost() = default;

void JobHost::restore(const JobCheckpoint& checkpoint) {
  state_->checkUsable();
  VELOX_USER_CHECK(
      !state_->hasStarted && !state_->checkpointId,
      "Restore a host before any other call, and only once");
  state_->orFail([&] {
    const JobRestore restore(state_->job, checkpoint, state_->settings);
    for (auto& subtask : state_->subtasks) {
      restore.load(subtask.stage, subtask.index, subtask.task);
    }
  });
  state_->checkpointId = checkpoint.id;
  for (const auto& table : checkpoint.endedTables) {
    if (state_->tables.count(table) > 0) {
      finish(table);
    }
  }
}

void JobHost::addInput(
    const std::string& table,
    const StreamElementPtr& element,
    std::optional<int32_t> reader) {
  const auto& open = state_->openTable(table);
  VELOX_USER_CHECK_NOT_NULL(element, "The element is a null pointer");
  std::vector<StreamElementPtr> elements(open.scans.size(), element);
  if (element->isRecord()) {
    reader = reader.value_or(0);
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] =
          recordFor(open.scans[i].source, element, elements.size() > 1);
    }
  }
  state_->feed(open, reader, [&](auto& task, const auto& leaf, size_t scan) {
    task.addInput(leaf, elements[scan]);
  });
}

void JobHost::addMessage(
    const std::string& table,
    std::string_view message,
    std::string_view key,
    int32_t reader) {
  const auto& open = state_->openTable(table);
  state_->feed(open, reader, [&](auto& task, const auto& leaf, size_t) {
    task.addMessage(leaf, message, key);
  });
}

void JobHost::setTime(int64_t epochMillis) {
  state_->orFail([&] {
    auto& subtasks = state_->subtasks;
    // Gathered rows reach every stage at the time at which they came.
    if (std::exchange(state_->hasStarted, true) &&
        state_->settings.task.gatherInput) {
      for (auto& subtask : subtasks) {
        subtask.task.flushInput();
        state_->drain(subtask);
      }
    }
    // The last stage comes first, so that what an earlier one emits at the new
    // time finds that time there.
    for (auto it = subtasks.rbegin(); it != subtasks.rend(); ++it) {
      it->task.setTime(epochMillis);
      state_->drain(*it);
    }
  });
}

void JobHost::finish(const std::string& table) {
  auto& named = state_->tableNamed(table);
  state_->run([&] { state_->end(named); });
}

void JobHost::finish() {
  state_->run([&] {
    for (auto& table : state_->tables) {
      state_->end(table.second);
    }
  });
}

JobCheckpoint JobHost::checkpoint(int64_t id) {
  auto& state = *state_;
  VELOX_USER_CHECK(
      !state.checkpointId || id > *state.checkpointId,
      "Checkpoint {} is not later than the last one, which is {}",
      id,
      *state.checkpointId);
  JobCheckpoint result{id, {}};
  state.run([&] {
    if (!state.ledger) {
      state.ledger = state.makeLedger();
    }
    // A task that has been drained gets nothing from those that follow it.
    for (size_t i = 0; i < state.subtasks.size(); ++i) {
      auto& subtask = state.subtasks[i];
      subtask.task.flushInput();
      state.drain(subtask);
      state.ledger->add(id, i, subtask.task.checkpoint(id));
    }
    for (const auto& chunk : state.ledger->manifest(id).chunks) {
      result.chunks.push_back(state.chunks.at(chunk.name));
    }
    state.ledger->confirm(id);
    for (auto& subtask : state.subtasks) {
      subtask.task.confirm(id);
    }
  });
  state.checkpointId = id;
  for (const auto& [name, table] : state.tables) {
    if (table.hasEnded) {
      result.endedTables.push_back(name);
    }
  }
  return result;
}

size_t JobHost::spill() {
  size_t freed = 0;
  state_->orFail([&] {
    for (auto& subtask : state_->subtasks) {
      freed += subtask.task.reclaim(std::numeric_limits<size_t>::max());
    }
  });
  return freed;
}

std::map<std::string, std::vector<NodeStats>> JobHost::stats() const {
  std::map<std::string, std::vector<NodeStats>> all;
  for (const auto& subtask : state_->subtasks) {
    for (auto& [id, stats] : subtask.task.stats()) {
      all[id].push_back(std::move(stats));
    }
  }
  return all;
}

} // namespace rowkind::velox
