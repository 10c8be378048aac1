/// Counts what leaves an operator, and the CPU time of its calls.
#pragma once

#include <folly/ScopeGuard.h>
#include <rowkind/velox/stream_task.h>

#include <array>
#include <cstdint>
#include <optional>
#include <random>

namespace rowkind::velox {

/// Reading a thread's CPU time is a system call, which costs as much as the
/// work on a small record. So the meter times a random sample of the inputs,
/// and the cheaper they are, the fewer. Each stands for those it has skipped.
class NodeMeter {
 public:
  /// One of the library's operators counts its rows itself. A single watermark
  /// can be most of its work, so only its records are sampled.
  explicit NodeMeter(bool isOperator) : isOperator_(isOperator) {}

  /// Decides whether the calls for the next input, and its output, are timed.
  void beginInput(bool isRecord) {
    if (isOperator_ && !isRecord) {
      weight_ = 1;
    } else {
      weight_ = --countdown_ == 0 ? takeSample() : 0;
    }
  }

  template <typename Call>
  auto time(const Call& call) {
    if (weight_ == 0) {
      return call();
    }
    const auto stop = folly::makeGuard(
        [this, start = threadNanos()] { addTimeSince(start); });
    return call();
  }

  void noteOutput(const StreamElement& element);

  NodeStats stats() const;

 private:
  /// Returns the sample's weight, and chooses the next one.
  uint64_t takeSample();

  /// This thread's CPU time, to within 50 microseconds.
  static uint64_t threadNanos();
  void addTimeSince(uint64_t start);

  void count(const StreamRecord& record);

  bool isOperator_;
  /// How many inputs the current one stands for; 0 if it is not timed.
  uint64_t weight_{0};
  /// The inputs from the last sample to the next, and those still to come.
  uint64_t gap_{1};
  uint64_t countdown_{1};
  uint64_t numInputs_{0};
  std::minstd_rand random_;
  uint64_t cpuNanos_{0};

  /// By RowKind.
  std::array<uint64_t, 4> rowsOut_{};
  std::optional<int64_t> watermark_;
  bool idle_{false};
};

} // namespace rowkind::velox
