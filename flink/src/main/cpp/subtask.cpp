#include "subtask.h"

#include <folly/json.h>
#include <velox/common/memory/Memory.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "batch_reader.h"
#include "job/compiled_job.h"
#include "job/translated_nodes.h"
#include "row_reader.h"
#include "row_writer.h"

namespace rowkind::flink {
namespace {

/// The most that the rows under way, and the index of the disk, may take beside
/// the state.
constexpr int64_t kWorkingBytes = int64_t{64} << 20;
constexpr uint64_t kMaxOutputRows = 2'048;

/// In a JVM, nobody else sets up this copy of Velox.
fv::memory::MemoryManager& memory() {
  static auto* const manager = [] {
    fv::memory::MemoryManager::initialize(fv::memory::MemoryManagerOptions{});
    return fv::memory::memoryManager();
  }();
  return *manager;
}

/// How much of a stage's managed memory its state may keep between two runs.
int64_t stateBytesOf(int64_t managedBytes) {
  return std::max(managedBytes - kWorkingBytes, managedBytes / 2);
}

int32_t intOf(const folly::dynamic& object, const char* name) {
  return folly::to<int32_t>(object[name].asInt());
}

velox::HostFunction
functionOf(const folly::dynamic& json, size_t index, const JavaCall& call) {
  velox::HostFunction::Callback callback =
      [call,
       index,
       argumentMarks = json["arguments"].asString(),
       resultMarks = json["result"].asString()](
          const fv::RowVectorPtr& arguments,
          const fv::TypePtr& resultType,
          fv::memory::MemoryPool* pool) {
        const auto layout = Layout::of(arguments->type(), argumentMarks);
        const velox::ChangelogRowVector rows(arguments);
        std::vector<fv::vector_size_t> all(rows.size());
        std::iota(all.begin(), all.end(), 0);
        const auto results = call(index, writeRows(layout, rows, all), pool);
        return readRows(
                   Layout::of(fv::ROW({"result"}, {resultType}), resultMarks),
                   results,
                   {{results->as<char>(), results->size()}},
                   pool)
            ->childAt(0);
      };
  return {std::move(callback), json["deterministic"].asBool()};
}

velox::HostFunctions functionsOf(
    const folly::dynamic& list,
    const JavaCall& call) {
  velox::HostFunctions functions;
  for (size_t i = 0; i < list.size(); ++i) {
    functions[list[i]["name"].asString()] = functionOf(list[i], i, call);
  }
  return functions;
}

velox::StreamTask makeTask(
    const folly::dynamic& json,
    const folly::dynamic& settings,
    const JavaCall& call,
    std::shared_ptr<fv::memory::MemoryPool> pool) {
  const std::vector<velox::JobLookup> noLookups;
  velox::translated::NodeBuilder nodes(noLookups);
  std::map<std::string, fv::core::PlanNodePtr> plans;
  for (const auto& stage : json["stages"]) {
    for (const auto& node : stage["nodes"]) {
      plans[stage["id"].asString()] = nodes.add(node);
    }
  }
  velox::StreamTaskSettings own{
      intOf(settings, "subtask"),
      intOf(settings, "parallelism"),
      intOf(settings, "keyGroups"),
      std::move(pool),
      settings["spillDirectory"].asString(),
      kMaxOutputRows};
  own.functions = functionsOf(json["functions"], call);
  own.allowNonRestoredState = settings["allowsChanges"].asBool();
  own.allowNewStatefulNodes = own.allowNonRestoredState;
  own.isInCheckedJob = true;
  for (const auto& edge : json["edges"]) {
    own.upstreamPlans[edge["input"].asString()] =
        plans.at(edge["from"].asString());
  }
  // Flink combines the watermarks of an input's channels.
  for (const auto& input : json["inputs"]) {
    own.numChannels[input["id"].asString()] = 1;
  }
  return velox::StreamTask(plans.at(json["id"].asString()), own);
}

} // namespace

Subtask::Subtask(
    std::string_view stage,
    std::string_view settings,
    const JavaCall& call)
    : Subtask(
          velox::translated::parse(stage),
          folly::parseJson(settings),
          call) {}

Subtask::Subtask(
    const folly::dynamic& stage,
    const folly::dynamic& settings,
    const JavaCall& call)
    : stateBytes_(stateBytesOf(settings["managedBytes"].asInt())),
      root_(memory().addRootPool("", stateBytes_ + kWorkingBytes)),
      pool_(root_->addLeafChild("rows")),
      task_(makeTask(stage, settings, call, root_)) {
  for (const auto& input : stage["inputs"]) {
    inputs_.push_back(
        {input["id"].asString(), {input["columns"], input.get_ptr("marks")}});
  }
  for (const auto& outlet : settings["outlets"]) {
    outlets_.emplace_back(
        stage["outlets"][outlets_.size()],
        OutletSettings{
            intOf(outlet, "keyGroups"),
            intOf(outlet, "partitions"),
            intOf(outlet, "maxBatchRows")});
  }
  if (const auto* marks = stage.get_ptr("exitMarks")) {
    exit_ = Layout::of(task_.outputType(), marks->getString());
  }
}

void Subtask::check(std::string_view job, std::string_view functions) {
  memory();
  velox::CompiledPlanSettings settings;
  settings.functions = functionsOf(folly::parseJson(functions), {});
  const auto whole = velox::readTranslatedJob(job, settings);
  for (const auto& stage : whole.stages()) {
    const velox::StreamTask task(
        stage.plan, whole.taskSettings(stage.id, 0, whole.maxParallelism()));
  }
}

int64_t Subtask::heldBytes() {
  return memory().getTotalBytes();
}

void Subtask::addBatches(size_t input, const fv::BufferPtr& batches) {
  const auto& [leaf, layout] = inputs_.at(input);
  task_.addInput(
      leaf,
      std::make_shared<velox::StreamRecord>(
          leaf,
          readBatches(layout, batches, pool()),
          /*key=*/-1,
          std::nullopt));
}

void Subtask::addWatermark(size_t input, int64_t epochMillis) {
  const auto& leaf = inputs_.at(input).leaf;
  task_.addInput(leaf, std::make_shared<velox::Watermark>(leaf, epochMillis));
}

void Subtask::addStatus(size_t input, bool idle) {
  const auto& leaf = inputs_.at(input).leaf;
  task_.addInput(leaf, std::make_shared<velox::WatermarkStatus>(leaf, idle));
}

void Subtask::run(Receiver& receiver) {
  while (const auto element = task_.next()) {
    if (element->isRecord()) {
      emit(static_cast<velox::StreamRecord&>(*element).changelog(), receiver);
    } else if (element->isWatermark()) {
      receiver.watermark(static_cast<velox::Watermark&>(*element).timestamp());
    } else {
      receiver.status(static_cast<velox::WatermarkStatus&>(*element).idle());
    }
  }
  keepToBudget();
}

void Subtask::emit(const velox::ChangelogRowVector& rows, Receiver& receiver) {
  for (size_t i = 0; i < outlets_.size(); ++i) {
    outlets_[i].send(
        rows, [&](std::string_view batch) { receiver.batch(i, batch); });
  }
  if (exit_) {
    writeAllRows(*exit_, rows, [&](auto bytes) { receiver.rows(bytes); });
  }
}

void Subtask::keepToBudget() {
  if (const auto excess = root_->usedBytes() - stateBytes_; excess > 0) {
    task_.reclaim(excess);
  }
}

void Subtask::restoreChunk() {
  task_.restore(std::exchange(chunk_, {}));
  keepToBudget();
}

std::string Subtask::stats() const {
  folly::dynamic nodes = folly::dynamic::object;
  for (const auto& [id, stats] : task_.stats()) {
    folly::dynamic figures = folly::dynamic::object;
    for (const auto& [name, count] : stats.counters) {
      figures[name] = count;
    }
    figures["memory_bytes"] = stats.memoryBytes;
    figures["cpu_nanos"] = stats.cpuNanos;
    figures["checkpoint_bytes"] = stats.checkpointBytes;
    figures["checkpoint_pause_nanos"] = stats.checkpointPauseNanos;
    figures["watermark"] =
        stats.watermark.value_or(std::numeric_limits<int64_t>::min());
    nodes[id] = std::move(figures);
  }
  return folly::toJson(nodes);
}

} // namespace rowkind::flink
