/// Runs a plan inside an operator of a Velox fork that has its own
/// facebook::velox::stateful.
#pragma once

#include <folly/json.h>
#include <rowkind/velox/stream_task.h>
#include <velox/common/encode/Base64.h>

#include <functional>

namespace rk = rowkind::velox;

/// The fork's operator calls one of these methods from each of its own.
///
/// In bigo-sg/velox, records and watermarks reach your subclass of its
/// StatefulOperator, and checkpoints reach the exec::Operator inside that. Let
/// the inner one own the bridge: StatefulOperator has no virtual destructor.
struct ForkBridge {
  /// Names the state in a checkpoint, so it must stay the same after a restart.
  std::string operatorId;
  rk::StreamTask task;
  /// Turns an element into the fork's, and passes it to the next operator.
  std::function<void(const rk::StreamElementPtr&)> emit;

  /// For a fork whose record has its kinds beside its columns.
  template <typename ForkRecord>
  void feed(const std::string& leaf, const ForkRecord& record) {
    add(leaf,
        record,
        rk::ChangelogRowVector(record.record(), record.rowKind()));
  }

  /// For a fork whose record has only columns, as in the branch gluten-0530 of
  /// bigo-sg/velox. The last column of a changelog is $row_kind.
  template <typename ForkRecord>
  void feedMerged(const std::string& leaf, const ForkRecord& record) {
    add(leaf,
        record,
        *rk::ChangelogRowVector::fromMergedRowVector(record.record()));
  }

  void feedWatermark(const std::string& leaf, int64_t epochMillis) {
    task.addInput(leaf, std::make_shared<rk::Watermark>(leaf, epochMillis));
    drain();
  }

  void feedStatus(const std::string& leaf, bool idle) {
    task.addInput(leaf, std::make_shared<rk::WatermarkStatus>(leaf, idle));
    drain();
  }

  /// Call it before the first record, and then from a periodic timer.
  void setTime(int64_t epochMillis) {
    task.setTime(epochMillis);
    drain();
  }

  /// This emits what windows still hold. The fork's task fails if output
  /// reaches it this late, so first send the greatest watermark, as Flink does.
  void finish(const std::string& leaf) {
    task.finish(leaf);
    drain();
  }

  /// The fork's checkpoint is one list of JSON texts for all operators of a
  /// chain. This is our entry in it. The fork keeps no earlier list, so the
  /// state is written whole.
  std::string snapshotState(int64_t checkpointId) {
    task.flushInput();
    drain();
    auto state =
        task.checkpoint(checkpointId, rowkind::CheckpointFlags::kWhole);
    folly::dynamic chunks = folly::dynamic::array;
    while (const auto chunk = state.next()) {
      chunks.push_back(rk::fv::encoding::Base64::encode(chunk->bytes));
    }
    return folly::toJson(
        folly::dynamic::object("rowkind", operatorId)(
            "checkpointId", checkpointId)("chunks", std::move(chunks)));
  }

  /// Takes that list. After a change of parallelism, it must have the entries
  /// of all former subtasks.
  void restoreState(const std::vector<std::string>& entries) {
    std::optional<int64_t> checkpointId;
    for (const auto& text : entries) {
      const auto entry = folly::parseJson(text);
      if (entry.getDefault("rowkind", nullptr) != operatorId) {
        continue;
      }
      checkpointId = entry["checkpointId"].asInt();
      for (const auto& chunk : entry["chunks"]) {
        task.restore(rk::fv::encoding::Base64::decode(chunk.getString()));
      }
    }
    VELOX_USER_CHECK(
        checkpointId, "The checkpoint has no state of {}", operatorId);
    task.finishRestore(*checkpointId);
  }

  template <typename ForkRecord>
  void add(
      const std::string& leaf,
      const ForkRecord& record,
      const rk::ChangelogRowVector& rows) {
    const auto timestamp = record.hasTimestamp()
        ? std::optional<int64_t>(record.timestamp())
        : std::nullopt;
    task.addInput(
        leaf,
        std::make_shared<rk::StreamRecord>(
            record.nodeId(), rows, record.key(), timestamp));
    drain();
  }

  /// One input may give any number of outputs.
  void drain() {
    while (const auto element = task.next()) {
      emit(element);
    }
  }
};
