#include "outlet.h"

#include <rowkind/key_groups.h>
#include <rowkind/velox/key_groups.h>

#include <numeric>

#include "batch_writer.h"
#include "job/translated_nodes.h"

namespace rowkind::flink {
namespace {

/// A batch ends with the row that passes this size.
constexpr size_t kMaxBatchBytes = size_t{256} << 10;

} // namespace

Outlet::Outlet(const folly::dynamic& edge, OutletSettings settings)
    : settings_(settings), layout_(edge["columns"], nullptr) {
  const auto* keys = edge["partitioning"].get_ptr("columns");
  if (keys == nullptr || settings.numPartitions == 1) {
    return;
  }
  const auto& type = layout_.type;
  std::vector<fv::column_index_t> channels;
  channels.reserve(keys->size());
  for (const auto& name : *keys) {
    channels.push_back(type->getChildIdx(name.getString()));
  }
  const velox::KeyGroupPartitionFunctionSpec spec(
      type,
      std::move(channels),
      {settings.numKeyGroups, velox::translated::precisionOf(edge["columns"])});
  function_ = spec.create(settings.numPartitions, /*localExchange=*/false);
}

std::vector<fv::vector_size_t> Outlet::sorted(const fv::RowVector& rows) {
  std::vector<fv::vector_size_t> order(rows.size());
  const auto only = function_ ? function_->partition(rows, partitions_) : 0;
  if (only) {
    partitions_.assign(rows.size(), *only);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  std::vector<fv::vector_size_t> starts(settings_.numPartitions + 1);
  for (fv::vector_size_t row = 0; row < rows.size(); ++row) {
    ++starts[partitions_[row] + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (fv::vector_size_t row = 0; row < rows.size(); ++row) {
    order[starts[partitions_[row]]++] = row;
  }
  return order;
}

void Outlet::send(const velox::ChangelogRowVector& rows, Send send) {
  const BatchWriter writer(layout_, rows);
  const auto order = sorted(*rows.value());
  for (size_t first = 0, end = 0; first < order.size(); first = end) {
    const auto partition = partitions_[order[first]];
    const auto limit = std::min(order.size(), first + settings_.maxBatchRows);
    size_t numBytes = sizeof(BatchHeader);
    while (end < limit && partitions_[order[end]] == partition &&
           numBytes <= kMaxBatchBytes) {
      numBytes += writer.bytesOf(order[end++]);
    }
    const auto keyGroups = keyGroupRange(
        static_cast<int32_t>(partition),
        settings_.numPartitions,
        settings_.numKeyGroups);
    batch_.resize(std::max(batch_.size(), numBytes));
    auto* bytes = batch_.data();
    store(
        bytes,
        BatchHeader{
            keyGroups.first,
            static_cast<int32_t>(end - first),
            folly::to<int32_t>(numBytes)});
    writer.write({&order[first], end - first}, bytes + sizeof(BatchHeader));
    send({bytes, numBytes});
  }
}

} // namespace rowkind::flink
