#include "outlet.h"

#include <rowkind/key_groups.h>
#include <rowkind/velox/key_groups.h>

#include <numeric>

#include "job/translated_nodes.h"
#include "row_writer.h"

namespace rowkind::flink {
namespace {

struct BatchHeader {
  int32_t keyGroup;
  int32_t numRows;
};

/// A batch ends with the row that passes this size.
constexpr size_t kMaxBatchBytes = size_t{256} << 10;

} // namespace

Outlet::Outlet(const folly::dynamic& edge, OutletSettings settings)
    : settings_(settings),
      layout_(
          Layout::of(
              velox::translated::typeOf(edge["columns"]),
              std::nullopt)) {
  const auto* keys = edge["partitioning"].get_ptr("columns");
  if (keys == nullptr || settings.numPartitions == 1) {
    return;
  }
  const auto type = fv::asRowType(layout_.type);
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
  struct Batch {
    uint32_t partition;
    size_t start;
    int32_t numRows{0};
  };
  const RowWriter writer(layout_, rows);
  std::vector<Batch> batches;
  std::vector<size_t> offsets(rows.size());
  size_t end = 0;
  for (const auto row : sorted(*rows.value())) {
    if (batches.empty() || batches.back().partition != partitions_[row] ||
        batches.back().numRows == settings_.maxBatchRows ||
        end - batches.back().start > kMaxBatchBytes) {
      batches.push_back({partitions_[row], end});
      end += sizeof(BatchHeader);
    }
    ++batches.back().numRows;
    offsets[row] = end;
    end += writer.bytesOf(row);
  }

  std::string bytes(end, '\0');
  std::vector<char*> places(offsets.size());
  for (size_t row = 0; row < offsets.size(); ++row) {
    places[row] = bytes.data() + offsets[row];
  }
  writer.write(places);
  for (size_t i = 0; i < batches.size(); ++i) {
    const auto& [partition, start, numRows] = batches[i];
    const auto keyGroups = keyGroupRange(
        static_cast<int32_t>(partition),
        settings_.numPartitions,
        settings_.numKeyGroups);
    store(&bytes[start], BatchHeader{keyGroups.first, numRows});
    const auto next = i + 1 < batches.size() ? batches[i + 1].start : end;
    send({&bytes[start], next - start});
  }
}

} // namespace rowkind::flink
