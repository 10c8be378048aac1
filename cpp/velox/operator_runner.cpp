#include <folly/DynamicConverter.h>
#include <folly/json.h>
#include <rowkind/velox/arrow_bridge.h>
#include <rowkind/velox/operator_runner.h>

#include <algorithm>

#include "arrow/cells.h"
#include "errors.h"
#include "expression_digest.h"
#include "join_condition.h"
#include "memory_charge.h"

namespace rowkind::velox {
namespace {

std::vector<ArrowExporter> makeExporters(
    const std::vector<fv::RowTypePtr>& types,
    const TimestampPrecisions& precision) {
  std::vector<ArrowExporter> exporters;
  exporters.reserve(types.size());
  for (const auto& type : types) {
    exporters.emplace_back(type, precision, StringLayout::kViews);
  }
  return exporters;
}

Operator makeOperator(
    const std::string& specJson,
    const std::vector<ArrowExporter>& inputs) {
  std::vector<const ArrowSchema*> schemas;
  schemas.reserve(inputs.size());
  for (const auto& input : inputs) {
    schemas.push_back(input.schema());
  }
  return Operator(specJson, schemas);
}

bool comparesInItsOwnWay(const fv::Type& type) {
  for (uint32_t i = 0; i < type.size(); ++i) {
    if (comparesInItsOwnWay(*type.childAt(i))) {
      return true;
    }
  }
  return type.providesCustomComparison();
}

/// The library compares stored values, which is wrong for a type such as
/// TIMESTAMP WITH TIME ZONE. Such a column may only be carried along.
void checkComparedColumns(
    const OperatorDescription& description,
    const std::vector<ArrowExporter>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& type = *inputs[i].type();
    for (const auto channel : description.inputs.at(i).comparedColumns) {
      if (comparesInItsOwnWay(*type.childAt(channel))) {
        VELOX_UNSUPPORTED(
            "Column {} is {}, whose own comparison cannot cross to Arrow: cast "
            "it before it is compared or aggregated",
            type.nameOf(channel),
            type.childAt(channel)->toString());
      }
    }
  }
}

/// An output column that copies an input's values has that input's type. Arrow
/// alone cannot tell HUGEINT from a decimal, or JSON from VARCHAR.
ArrowImporter makeImporter(
    const Operator& op,
    const OperatorDescription& description,
    const std::vector<ArrowExporter>& inputs) {
  std::vector<fv::TypePtr> types;
  types.reserve(description.output.origins.size());
  for (const auto& origin : description.output.origins) {
    types.push_back(
        origin ? inputs.at(origin->input).type()->childAt(origin->column)
               : nullptr);
  }
  return ArrowImporter(op.outputSchema().get(), types);
}

} // namespace

/// The library's operator, with the way in from Velox and the way back.
struct OperatorRunner::Binding {
  Binding(
      const std::string& specJson,
      const std::vector<fv::RowTypePtr>& inputTypes,
      const ChangelogOperatorSettings& settings)
      : exporters(makeExporters(inputTypes, settings.timestampPrecision)),
        op(makeOperator(specJson, exporters)),
        description(OperatorDescription::parse(op.describe())),
        importer(makeImporter(op, description, exporters)) {
    checkComparedColumns(description, exporters);
    if (settings.joinCondition) {
      checkJoinCondition(settings.joinCondition, exporters);
    }
  }

  std::vector<ArrowExporter> exporters;
  Operator op;
  OperatorDescription description;
  ArrowImporter importer;
};

struct OperatorRunner::State {
  State(
      const std::string& specJson,
      const std::vector<fv::RowTypePtr>& inputTypes,
      fv::memory::MemoryPool* pool,
      const ChangelogOperatorSettings& settings)
      : pool(pool ? pool->shared_from_this() : nullptr),
        binding(specJson, inputTypes, settings),
        maxOutputRows(settings.maxOutputRows),
        cellWriter(*binding.op.outputSchema(), binding.importer.type()) {
    for (const auto& exporter : binding.exporters) {
      cellReaders.emplace_back(exporter, settings.timestampPrecision);
    }
    VELOX_USER_CHECK_NOT_NULL(pool, "The memory pool is a null pointer");
    VELOX_USER_CHECK_GT(maxOutputRows, 0, "maxOutputRows must be positive");
    if (binding.description.stateful) {
      completeSpec(folly::parseJson(specJson), settings);
    }
    charge = std::make_unique<MemoryCharge>(pool, canSpill);
    binding.op.setMemoryReservation([this](size_t bytes) { reserve(bytes); });
    if (settings.joinCondition) {
      binding.op.setJoinConditionBits(
          makeJoinCondition(settings, binding.exporters, pool));
    }
  }

  /// Velox's error is kept for later, because the library may still spill, and
  /// otherwise knows which key is too large.
  void reserve(size_t bytes) {
    try {
      charge->resize(bytes);
    } catch (const fv::VeloxRuntimeError& error) {
      if (!isMemoryLimit(error)) {
        throw;
      }
      lastRefusal = error.message();
      throw MemoryRefusal();
    }
  }

  /// Makes the operator anew if the settings add anything to its spec.
  void completeSpec(
      folly::dynamic spec,
      const ChangelogOperatorSettings& settings) {
    if (const auto& groups = settings.keyGroups) {
      spec["key_groups"] = folly::dynamic::array(groups->first, groups->last);
    }
    if (settings.spillDirectory) {
      spec["spill_directory"] = *settings.spillDirectory;
    }
    if (const auto& condition = settings.joinCondition) {
      const auto read = [&](size_t input) {
        return folly::toDynamic(
            conditionColumns(*condition, *binding.exporters[input].type()));
      };
      spec["left_condition_columns"] = read(0);
      spec["right_condition_columns"] = read(1);
    }
    if (settings.joinCondition &&
        spec.getDefault("condition_text", nullptr).empty()) {
      spec["condition_text"] =
          digestOf(*settings.joinCondition, {}, pool.get());
    }
    if (settings.keyGroups || settings.spillDirectory ||
        settings.joinCondition) {
      binding.op = makeOperator(folly::toJson(spec), binding.exporters);
    }
    canSpill = spec.getDefault("spill_directory", nullptr).isString();
  }

  void push(const StreamElement& element, size_t input) {
    auto& op = binding.op;
    if (element.isRecord()) {
      VELOX_USER_CHECK_LT(
          input, binding.exporters.size(), "There is no such input");
      const auto& record = static_cast<const StreamRecord&>(element);
      if (const auto* cells = cellReaders[input].read(record)) {
        const auto kind = record.changelog().kindAt(0);
        op.pushRow(*cells, kind, record.optionalTimestamp(), input);
      } else {
        op.push(binding.exporters[input].toArrow(record, pool.get()), input);
      }
    } else if (const auto* mark = dynamic_cast<const Watermark*>(&element)) {
      op.push(rowkind::Watermark{mark->timestamp()}, input);
    } else if (
        const auto* status = dynamic_cast<const WatermarkStatus*>(&element)) {
      using Activity = rowkind::WatermarkStatus;
      op.push(status->idle() ? Activity::kIdle : Activity::kActive, input);
    } else {
      VELOX_USER_FAIL("The element is no record, watermark or status");
    }
  }

  StreamElementPtr pull(const std::string& nodeId) {
    if (pieces.empty() && !unconverted) {
      auto element = binding.op.pull();
      if (!element) {
        return nullptr;
      }
      if (const auto* mark = std::get_if<rowkind::Watermark>(&*element)) {
        return std::make_shared<Watermark>(nodeId, mark->epochMillis);
      }
      if (const auto* status =
              std::get_if<rowkind::WatermarkStatus>(&*element)) {
        return std::make_shared<WatermarkStatus>(
            nodeId, *status == rowkind::WatermarkStatus::kIdle);
      }
      unconverted = std::get<Record>(std::move(*element));
    }
    if (unconverted) {
      if (auto small = cellWriter.write(
              *unconverted, maxOutputRows, nodeId, pool.get())) {
        unconverted.reset();
        return small;
      }
      pieces = binding.importer.fromArrow(
          *unconverted, pool.get(), nodeId, maxOutputRows);
      std::reverse(pieces.begin(), pieces.end());
      unconverted.reset();
    }
    auto piece = std::move(pieces.back());
    pieces.pop_back();
    return piece;
  }

  /// The library cannot know of output that waits here.
  void checkPulled() const {
    VELOX_USER_CHECK(
        pieces.empty() && !unconverted,
        "Pull all output before a checkpoint or a snapshot");
  }

  std::shared_ptr<fv::memory::MemoryPool> pool;
  /// What the pool said when it last refused memory for the state.
  std::string lastRefusal;
  std::unique_ptr<MemoryCharge> charge;
  Binding binding;
  fv::vector_size_t maxOutputRows;
  std::vector<CellReader> cellReaders;
  CellWriter cellWriter;
  bool canSpill{false};
  /// A record that was pulled from the library, and is not yet in Velox's form.
  std::optional<Record> unconverted;
  /// The rest of the last record, with the next piece at the back.
  std::vector<StreamRecordPtr> pieces;
};

OperatorRunner::OperatorRunner(
    std::string nodeId,
    const std::string& specJson,
    const std::vector<fv::RowTypePtr>& inputTypes,
    fv::memory::MemoryPool* pool,
    const ChangelogOperatorSettings& settings)
    : nodeId_(std::move(nodeId)), state_(withNodeErrors(nodeId_, [&] {
        return std::make_unique<State>(specJson, inputTypes, pool, settings);
      })) {}

OperatorRunner::~OperatorRunner() = default;

template <typename Call>
auto OperatorRunner::withErrors(const Call& call) const {
  return withNodeErrors(nodeId_, [&] {
    try {
      return call();
    } catch (const Error& error) {
      if (error.detail("callback") != "the memory reservation") {
        throw;
      }
      const auto* root = state_->pool->root();
      throwMemoryLimit(
          fmt::format(
              "{}. The memory pool {} has a limit of {} bytes, and says: {}",
              error.what(),
              root->name(),
              root->maxCapacity(),
              state_->lastRefusal));
    }
  });
}

OperatorRunner::Signature OperatorRunner::signatureOf(
    const std::string& specJson,
    const std::vector<fv::RowTypePtr>& inputTypes,
    const ChangelogOperatorSettings& settings) {
  return withVeloxErrors([&] {
    const Binding binding(specJson, inputTypes, settings);
    return Signature{binding.importer.type(), binding.description};
  });
}

const fv::RowTypePtr& OperatorRunner::outputType() const {
  return state_->binding.importer.type();
}

const OperatorDescription& OperatorRunner::description() const {
  return state_->binding.description;
}

bool OperatorRunner::canSpill() const {
  return state_->canSpill;
}

void OperatorRunner::push(const StreamElement& element, size_t input) {
  withErrors([&] { state_->push(element, input); });
}

void OperatorRunner::finish(size_t input) {
  withErrors([&] { state_->binding.op.finish(input); });
}

void OperatorRunner::setTime(int64_t epochMillis) {
  withErrors([&] { state_->binding.op.setTime(epochMillis); });
}

StreamElementPtr OperatorRunner::pull() {
  return withErrors([&] { return state_->pull(nodeId_); });
}

int64_t OperatorRunner::watermark() const {
  return withErrors([&] { return state_->binding.op.watermark(); });
}

Checkpoint OperatorRunner::checkpoint(int64_t id, CheckpointFlags flags) {
  return withErrors([&] {
    state_->checkPulled();
    return state_->binding.op.checkpoint(id, flags);
  });
}

void OperatorRunner::confirm(int64_t id) {
  withErrors([&] { state_->binding.op.confirm(id); });
}

std::string OperatorRunner::snapshot(KeyGroupRange groups) const {
  return withErrors([&] {
    state_->checkPulled();
    return state_->binding.op.snapshot(groups);
  });
}

void OperatorRunner::restore(
    KeyGroupRange owned,
    std::string_view chunkOrSnapshot) {
  withErrors([&] { state_->binding.op.restore(owned, chunkOrSnapshot); });
}

std::optional<int64_t> OperatorRunner::restoredCheckpoint() const {
  return withErrors([&] { return state_->binding.op.restoredCheckpoint(); });
}

void OperatorRunner::finishRestore() {
  withErrors([&] { state_->binding.op.finishRestore(); });
}

size_t OperatorRunner::reclaim(size_t targetBytes) {
  const auto freed =
      withErrors([&] { return state_->binding.op.reclaim(targetBytes); });
  charge().releaseSpare();
  return freed;
}

size_t OperatorRunner::reclaimableBytes() const {
  return canSpill() ? charge().chargedBytes() : charge().spareBytes();
}

MemoryCharge& OperatorRunner::charge() const {
  return *state_->charge;
}

size_t OperatorRunner::memoryBytes() const {
  return withErrors([&] { return state_->binding.op.memoryBytes(); });
}

StateSize OperatorRunner::measureState() const {
  return withErrors([&] { return state_->binding.op.measureState(); });
}

Counters OperatorRunner::counters() const {
  return withErrors([&] { return state_->binding.op.counters(); });
}

} // namespace rowkind::velox
