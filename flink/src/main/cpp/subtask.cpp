#include "subtask.h"

#include <folly/json.h>
#include <velox/common/memory/Memory.h>

#include <algorithm>

#include "job/compiled_job.h"
#include "row_reader.h"
#include "row_writer.h"

namespace rowkind::flink {
namespace {

/// The most that the rows under way may take beside the state.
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
        const auto results =
            call(index, RowWriter(layout, rows).toBatch(), pool);
        const auto type = fv::ROW({"result"}, {resultType});
        return readRows(Layout::of(type, resultMarks), results, pool)
            .value()
            ->childAt(0);
      };
  return {std::move(callback), json["deterministic"].asBool()};
}

velox::Job readJob(
    std::string_view job,
    const folly::dynamic& settings,
    const JavaCall& call) {
  velox::CompiledPlanSettings planSettings;
  planSettings.maxParallelism = intOf(settings, "keyGroups");
  const auto& functions = settings["functions"];
  for (size_t i = 0; i < functions.size(); ++i) {
    planSettings.functions[functions[i]["name"].asString()] =
        functionOf(functions[i], i, call);
  }
  return velox::readTranslatedJob(job, planSettings);
}

velox::StreamTask makeTask(
    const velox::Job& job,
    const folly::dynamic& settings,
    std::shared_ptr<fv::memory::MemoryPool> pool) {
  const auto stage = settings["stage"].asString();
  auto own = job.taskSettings(
      stage, intOf(settings, "subtask"), intOf(settings, "parallelism"));
  own.pool = std::move(pool);
  own.spillDirectory = settings["spillDirectory"].asString();
  own.maxOutputRows = kMaxOutputRows;
  own.allowNonRestoredState = settings["allowsChanges"].asBool();
  own.allowNewStatefulNodes = own.allowNonRestoredState;
  // Flink combines the watermarks of an input's channels.
  for (const auto& input : settings["inputs"]) {
    own.numChannels[input["leaf"].asString()] = 1;
  }
  return velox::StreamTask(job.stage(stage).plan, own);
}

template <typename Item>
const Item& byLeaf(const std::vector<Item>& items, const std::string& leaf) {
  const auto found = std::find_if(items.begin(), items.end(), [&](auto& item) {
    return item.leaf == leaf;
  });
  VELOX_CHECK(found != items.end(), "The job has no input {}", leaf);
  return *found;
}

} // namespace

Subtask::Subtask(std::string_view job, std::string_view settings, JavaCall call)
    : Subtask(job, folly::parseJson(settings), std::move(call)) {}

Subtask::Subtask(
    std::string_view job,
    const folly::dynamic& settings,
    JavaCall call)
    : stateBytes_(settings["stateBytes"].asInt()),
      root_(memory().addRootPool("", stateBytes_ + kWorkingBytes)),
      pool_(root_->addLeafChild("rows")),
      job_(readJob(job, settings, call)),
      task_(makeTask(job_, settings, root_)) {
  for (const auto& input : settings["inputs"]) {
    const auto leaf = input["leaf"].asString();
    if (const auto* marks = input.get_ptr("marks")) {
      const auto& type = byLeaf(job_.sources(), leaf).type;
      inputs_.push_back({leaf, Layout::of(type, marks->getString())});
    } else {
      const auto& type = job_.leafOf(byLeaf(job_.edges(), leaf)).outputType();
      inputs_.push_back(
          {leaf, Layout::of(velox::withoutRowKind(type), std::nullopt)});
    }
  }
  for (const auto& outlet : settings["outlets"]) {
    outlets_.emplace_back(
        job_,
        byLeaf(job_.edges(), outlet["leaf"].asString()),
        OutletSettings{
            intOf(outlet, "keyGroups"),
            intOf(outlet, "partitions"),
            intOf(outlet, "maxBatchRows")});
  }
  if (const auto* marks = settings.get_ptr("exitMarks")) {
    exit_ = Layout::of(task_.outputType(), marks->getString());
  }
}

void Subtask::check(std::string_view job, std::string_view settings) {
  memory();
  const auto whole = readJob(job, folly::parseJson(settings), {});
  for (const auto& stage : whole.stages()) {
    const velox::StreamTask task(
        stage.plan, whole.taskSettings(stage.id, 0, whole.maxParallelism()));
  }
}

int64_t Subtask::heldBytes() {
  return memory().getTotalBytes();
}

void Subtask::addRows(size_t input, const fv::BufferPtr& batch) {
  const auto& [leaf, layout] = inputs_.at(input);
  task_.addInput(
      leaf,
      std::make_shared<velox::StreamRecord>(
          leaf, readRows(layout, batch, pool()), /*key=*/-1, std::nullopt));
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
    receiver.rows(RowWriter(*exit_, rows).toBatch());
  }
}

void Subtask::keepToBudget() {
  if (const auto excess = root_->usedBytes() - stateBytes_; excess > 0) {
    task_.reclaim(excess);
  }
}

void Subtask::restoreChunk() {
  task_.restore(std::exchange(chunk_, {}));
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
