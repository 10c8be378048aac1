#include "runtime/node_meter.h"

#include <velox/common/process/ProcessBase.h>
#include <velox/vector/FlatVector.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace rowkind::velox {

uint64_t NodeMeter::takeSample() {
  // A sample costs up to 2 µs, which this keeps below 1% of the node's time.
  constexpr uint64_t kNanosPerSample = 200'000;
  constexpr uint64_t kMaxMeanGap = 1024;
  constexpr uint64_t kInputsTimedAtFirst = 64;
  numInputs_ += gap_;
  const auto meanGap = numInputs_ < kInputsTimedAtFirst
      ? 1
      : std::clamp<uint64_t>(
            kNanosPerSample / (cpuNanos_ / numInputs_ + 1), 1, kMaxMeanGap);
  // A fixed gap could fall in step with a pattern in the input.
  countdown_ = 1 + random_() % (2 * meanGap - 1);
  return std::exchange(gap_, countdown_);
}

uint64_t NodeMeter::threadNanos() {
  using Clock = std::chrono::steady_clock;
  // So soon after a reading, the wall clock stands in for the system call.
  constexpr std::chrono::microseconds kRecent{50};
  thread_local Clock::time_point readAt;
  thread_local uint64_t reading = 0;
  if (const std::chrono::nanoseconds since = Clock::now() - readAt;
      since < kRecent) {
    return reading + since.count();
  }
  reading = fv::process::threadCpuNanos();
  readAt = Clock::now();
  return reading;
}

void NodeMeter::addTimeSince(uint64_t start) {
  cpuNanos_ += weight_ * (std::max(threadNanos(), start) - start);
}

void NodeMeter::noteOutput(const StreamElement& element) {
  if (element.isRecord()) {
    if (!isOperator_) {
      count(static_cast<const StreamRecord&>(element));
    }
  } else if (element.isWatermark()) {
    const auto time = static_cast<const Watermark&>(element).timestamp();
    watermark_ = std::max(watermark_.value_or(time), time);
  } else {
    idle_ = static_cast<const WatermarkStatus&>(element).idle();
  }
}

void NodeMeter::count(const StreamRecord& record) {
  const auto size = record.size();
  if (record.insertsOnly()) {
    rowsOut_[static_cast<size_t>(RowKind::INSERT)] += size;
    return;
  }
  if (size == 1 || !record.rowKind()->isFlatEncoding()) {
    for (fv::vector_size_t row = 0; row < size; ++row) {
      ++rowsOut_[record.rowKind()->valueAt(row)];
    }
    return;
  }
  // A pass for each kind is vectorized, and so faster than one for all.
  const auto* kinds =
      record.rowKind()->asUnchecked<fv::FlatVector<int8_t>>()->rawValues();
  for (size_t kind = 0; kind < rowsOut_.size(); ++kind) {
    uint32_t rows = 0;
    for (fv::vector_size_t row = 0; row < size; ++row) {
      rows += kinds[row] == static_cast<int8_t>(kind) ? 1 : 0;
    }
    rowsOut_[kind] += rows;
  }
}

NodeStats NodeMeter::stats() const {
  NodeStats stats;
  stats.counters = {
      {"rows_out_insert", rowsOut_[0]},
      {"rows_out_update_before", rowsOut_[1]},
      {"rows_out_update_after", rowsOut_[2]},
      {"rows_out_delete", rowsOut_[3]}};
  stats.watermark = watermark_;
  stats.idle = idle_;
  stats.cpuNanos = cpuNanos_;
  return stats;
}

} // namespace rowkind::velox
