/// One of the library's operators on Velox vectors, driven step by step.
#pragma once

#include <rowkind/operator.h>
#include <rowkind/specs.h>
#include <rowkind/velox/operator_description.h>
#include <rowkind/velox/stream_element.h>

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace facebook::velox::core {
class ITypedExpr;
class QueryCtx;
} // namespace facebook::velox::core

namespace rowkind::velox {

class MemoryCharge;
class SharedOperator;

/// What an operator needs to know of Velox and of its host, beside its spec.
struct ChangelogOperatorSettings {
  TimestampPrecisions timestampPrecision;
  /// Larger output is cut into several records.
  fv::vector_size_t maxOutputRows{
      std::numeric_limits<fv::vector_size_t>::max()};
  /// A join's further condition, over the columns of both inputs. A restore is
  /// refused if it is new, gone or changed, unless the spec allows that. A
  /// column that it reads must have a name that no other has.
  std::shared_ptr<const fv::core::ITypedExpr> joinCondition;
  /// Holds the configuration that the condition is evaluated under. Optional.
  std::shared_ptr<fv::core::QueryCtx> queryCtx;
  /// These two replace the spec's fields, if the operator has state.
  std::optional<KeyGroupRange> keyGroups{};
  std::optional<std::string> spillDirectory{};
  /// Gives a plan node in Velox's Task the processing time, in milliseconds
  /// since the epoch. The default is the system's clock. It is not serialized.
  std::function<int64_t()> clock{};
};

/// Push an element, then pull until there is none: output is built as it is
/// pulled. The state is charged to `pool`.
///
/// A push that is refused, also by the pool's limit, changes nothing. Errors
/// are Velox's exceptions, and name the node.
class OperatorRunner {
 public:
  /// Each input type may end with `$row_kind`.
  OperatorRunner(
      std::string nodeId,
      const std::string& specJson,
      const std::vector<fv::RowTypePtr>& inputTypes,
      fv::memory::MemoryPool* pool,
      const ChangelogOperatorSettings& settings = {});

  OperatorRunner(const OperatorRunner&) = delete;
  OperatorRunner& operator=(const OperatorRunner&) = delete;
  ~OperatorRunner();

  struct Signature {
    /// The data columns of the output.
    fv::RowTypePtr outputType;
    OperatorDescription description;
  };

  /// Checks a spec against its inputs, without running it.
  static Signature signatureOf(
      const std::string& specJson,
      const std::vector<fv::RowTypePtr>& inputTypes,
      const ChangelogOperatorSettings& settings = {});

  /// The data columns of the output.
  const fv::RowTypePtr& outputType() const;

  const OperatorDescription& description() const;

  /// Whether the operator has a spill directory.
  bool canSpill() const;

  /// Takes a StreamRecord, a Watermark or a WatermarkStatus.
  void push(const StreamElement& element, size_t input = 0);

  /// Ends an input, which acts as the greatest watermark.
  void finish(size_t input = 0);

  /// Sets the processing time, which may make output.
  void setTime(int64_t epochMillis);

  /// The next element of the output, or null. If the pool refuses the memory
  /// for it, the next call tries the same element again.
  StreamElementPtr pull();

  /// The event time that the operator has reached; the least int64_t at first.
  int64_t watermark() const;

  /// These are as in rowkind::Operator. All output must have been pulled before
  /// a checkpoint or a snapshot.
  Checkpoint checkpoint(
      int64_t id,
      CheckpointFlags flags = CheckpointFlags::kDelta);
  void confirm(int64_t id);
  std::string snapshot(KeyGroupRange groups) const;
  void restore(KeyGroupRange owned, std::string_view chunkOrSnapshot);
  std::optional<int64_t> restoredCheckpoint() const;
  void finishRestore();
  size_t reclaim(size_t targetBytes);
  size_t memoryBytes() const;
  StateSize measureState() const;
  Counters counters() const;

  /// The most that reclaim() could give back to the pool. Any thread may ask.
  size_t reclaimableBytes() const;

 private:
  friend class SharedOperator;

  struct Binding;
  struct State;

  MemoryCharge& charge() const;

  /// Turns what a call of the state throws into an error of this node.
  template <typename Call>
  auto withErrors(const Call& call) const;

  std::string nodeId_;
  std::unique_ptr<State> state_;
};

} // namespace rowkind::velox
