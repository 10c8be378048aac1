/// The one interface to every operator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rowkind/checkpoint.h"
#include "rowkind/operator_spec.h"
#include "rowkind/record.h"

namespace rowkind {

/// A promise that no row at or before this time will follow.
struct Watermark {
  int64_t epochMillis;
};

/// An idle input does not hold back the watermark.
enum class WatermarkStatus { kIdle, kActive };

using Element = std::variant<Record, Watermark, WatermarkStatus>;

using Counters = std::map<std::string, uint64_t, std::less<>>;

/// What an operator's state holds, in memory and on disk.
struct StateSize {
  /// The rows of each input. A value of an aggregate call and a slice of a
  /// window count as rows too, and a key that has only numbers counts as one.
  std::vector<uint64_t> rows;
  /// The key that has the most rows, as `[1, a]`, or else empty.
  std::string largestKey;
  uint64_t largestKeyRows{0};
};

/// Gets candidate rows, with the left columns and then the right, and tells for
/// each whether the condition holds.
using JoinCondition =
    std::function<std::vector<bool>(Owned<ArrowArray> candidates)>;

/// A JoinCondition that answers without a loop over the rows. `bits` has enough
/// words for one bit a row, all zero. Set bit `row % 64` of word `row / 64`
/// where the condition holds.
using JoinConditionBits =
    std::function<void(Owned<ArrowArray> candidates, uint64_t* bits)>;

/// Called with the most bytes that the state may need, before it grows. Throw
/// to refuse; the operator may then spill and ask for less. It is also called
/// when the state needs less than before, and that call cannot be refused. If
/// the spilling helps, the call succeeds, and otherwise the same exception
/// comes out.
using MemoryReservation = std::function<void(size_t totalBytes)>;

/// What a MemoryReservation throws to leave the words to the operator. If the
/// call fails, it then throws an Error with Status::kLimitExceeded, which names
/// the size and any one key that is too large.
struct MemoryRefusal : std::exception {};

/// Push input, then pull output until there is none. An operator belongs to one
/// thread at a time. A call that throws has changed nothing; if a callback
/// threw, that very exception comes out of the call.
class Operator {
 public:
  /// Each input's schema may be given with or without $row_kind.
  Operator(
      std::string_view specJson,
      const std::vector<const ArrowSchema*>& inputs);

  /// Takes any struct of specs.h.
  Operator(
      const OperatorSpec& spec,
      const std::vector<const ArrowSchema*>& inputs)
      : Operator(toJson(spec), inputs) {}

  /// Call before the first push.
  void setJoinCondition(JoinCondition condition);

  /// As setJoinCondition().
  void setJoinConditionBits(JoinConditionBits condition);

  /// Call before the first push.
  void setMemoryReservation(MemoryReservation reservation);

  void push(const Record& record, size_t input = 0);

  /// Pushes a record of one row, with a cell for each data column, at a small
  /// part of the cost of an import. Strings must be declared as views.
  void pushRow(
      const std::vector<Cell>& cells,
      RowKind kind,
      std::optional<int64_t> epochMillis = std::nullopt,
      size_t input = 0);

  void push(Watermark watermark, size_t input = 0);

  void push(WatermarkStatus status, size_t input = 0);

  /// Passes on what another operator emitted.
  void push(const Element& element, size_t input = 0);

  /// Ends an input, which acts as the greatest watermark. `validate` throws
  /// here if the last `-U` never got its `+U`.
  void finish(size_t input = 0);

  /// Sets the processing time, which may make output. A lower time than before
  /// is ignored. An operator that needs the time refuses a push until it has
  /// it.
  void setTime(int64_t epochMillis);

  /// The next element of the output, if one is ready. Output is built as it is
  /// pulled, so pass each element on before you pull the next.
  std::optional<Element> pull();

  /// The event time that the operator has reached; the least int64_t at first.
  int64_t watermark() const;

  /// Freezes the state. Ids must rise, and all output must have been pulled.
  Checkpoint checkpoint(
      int64_t id,
      CheckpointFlags flags = CheckpointFlags::kDelta);

  /// Says that a checkpoint is stored, so that later deltas may build on it.
  void confirm(int64_t id);

  /// The state of a range of key groups. All output must have been pulled.
  std::string snapshot(KeyGroupRange groups) const;

  /// Loads what a snapshot or a chunk holds of the key groups that this
  /// operator owns. Call it for each, before the first push: first the chunks
  /// of a whole checkpoint, then those of each delta, in their order.
  void restore(KeyGroupRange owned, std::string_view snapshot);

  /// During a restore, the id of the checkpoint that all restored key groups
  /// have reached; none for snapshots. If it is below the id that you stored,
  /// the last delta is missing.
  std::optional<int64_t> restoredCheckpoint() const;

  /// Reports a missing chunk now, rather than at the first push.
  void finishRestore();

  /// Moves state to the spill directory until about `targetBytes` are free, and
  /// returns the bytes freed. Without such a directory it frees nothing.
  size_t reclaim(size_t targetBytes);

  /// What a planner needs to know of the inputs and the output, as JSON.
  /// rk_operator_describe in rowkind.h lists its fields.
  std::string describe() const;

  /// The data columns of the output.
  Owned<ArrowSchema> outputSchema() const;

  /// The bytes that the state holds in memory.
  size_t memoryBytes() const;

  /// Reads all of the state, and so takes about as long as a snapshot.
  StateSize measureState() const;

  /// Rows in and out by kind, and rows dropped.
  Counters counters() const;

 private:
  detail::UniqueHandle handle_;
};

} // namespace rowkind
