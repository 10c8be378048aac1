#include <rowkind/velox/key_groups.h>
#include <rowkind/velox/stream_partition.h>

#include "errors.h"

namespace rowkind::velox {
namespace {

KeyGroupPartitionFunctionSpec keyGroupSpec(
    const fv::RowTypePtr& type,
    const PartitionSpec& spec,
    const TimestampPrecisions& precision) {
  std::vector<fv::column_index_t> channels;
  for (const auto& name : spec.keyColumns) {
    const auto channel = type->getChildIdxIfExists(name);
    VELOX_USER_CHECK(
        channel.has_value(),
        "The key column {} is not in {}",
        name,
        type->toString());
    channels.push_back(*channel);
  }
  KeyGroupOptions keyGroups;
  keyGroups.maxParallelism = spec.maxParallelism;
  keyGroups.timestampPrecision = precision;
  return {type, std::move(channels), keyGroups};
}

} // namespace

StreamPartition::StreamPartition(
    std::string nodeId,
    const fv::RowTypePtr& inputType,
    const PartitionSpec& spec,
    const TimestampPrecisions& precision)
    : StreamPartition(
          std::move(nodeId),
          keyGroupSpec(withoutRowKind(inputType), spec, precision),
          spec.parallelism) {
  inputType_ = withoutRowKind(inputType);
}

StreamPartition::StreamPartition(
    std::string nodeId,
    const fv::core::PartitionFunctionSpec& spec,
    int numPartitions)
    : StatefulOperator(std::move(nodeId)), numPartitions_(numPartitions) {
  VELOX_USER_CHECK_GT(numPartitions, 0, "The parallelism must be at least 1");
  function_ = spec.create(numPartitions, /*localExchange=*/false);
}

StreamPartition::~StreamPartition() = default;

void StreamPartition::processRecord(
    const StreamRecordPtr& record,
    size_t /*input*/) {
  VELOX_USER_CHECK(
      numTargets() <= 1 || numTargets() == numPartitions_,
      "StreamPartition {} has {} targets: it needs one, or one for each of its "
      "{} partitions",
      nodeId(),
      numTargets(),
      numPartitions_);
  if (inputType_) {
    checkRecordType(*record->record()->type(), *inputType_);
  }
  if (record->size() == 0) {
    return;
  }

  auto only = function_->partition(*record->record(), partitions_);
  if (!only && record->size() == 1) {
    only = partitions_.at(0);
  }
  if (only) {
    route(record->withRows(
        nodeId(), static_cast<int>(*only), record->changelog()));
  } else {
    scatter(*record);
  }
}

void StreamPartition::route(const StreamRecordPtr& part) {
  VELOX_CHECK_LT(
      static_cast<uint32_t>(part->key()), numPartitions_, "No such partition");
  if (numTargets() > 0) {
    emitTo(numTargets() == 1 ? 0 : part->key(), part);
  }
}

void StreamPartition::scatter(const StreamRecord& record) {
  const auto size = record.size();
  VELOX_CHECK_GE(partitions_.size(), static_cast<size_t>(size));
  const uint32_t* partitions = partitions_.data();
  uint32_t highest = 0;
  for (fv::vector_size_t row = 0; row < size; ++row) {
    highest = std::max(highest, partitions[row]);
  }
  VELOX_CHECK_LT(highest, numPartitions_, "No such partition");

  // A counting sort, into one buffer that all partitions share.
  ends_.assign(highest + 1, 0);
  auto* ends = ends_.data();
  for (fv::vector_size_t row = 0; row < size; ++row) {
    ++ends[partitions[row]];
  }
  fv::vector_size_t start = 0;
  for (auto& end : ends_) {
    start += std::exchange(end, start);
  }
  auto* pool = record.record()->pool();
  const auto sorted =
      fv::AlignedBuffer::allocate<fv::vector_size_t>(size, pool);
  auto* rows = sorted->asMutable<fv::vector_size_t>();
  for (fv::vector_size_t row = 0; row < size; ++row) {
    rows[ends[partitions[row]]++] = row;
  }

  start = 0;
  for (uint32_t partition = 0; partition <= highest; ++partition) {
    if (const auto count = ends[partition] - start; count > 0) {
      const auto indices =
          fv::Buffer::slice<fv::vector_size_t>(sorted, start, count, pool);
      route(
          record.select(nodeId(), static_cast<int>(partition), indices, count));
    }
    start = ends[partition];
  }
}

} // namespace rowkind::velox
