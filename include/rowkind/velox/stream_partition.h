/// Splits records, with their kinds, between the subtasks of the next operator.
#pragma once

#include <rowkind/specs.h>
#include <rowkind/velox/stateful_operator.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace facebook::velox::core {
class PartitionFunction;
class PartitionFunctionSpec;
} // namespace facebook::velox::core

namespace rowkind::velox {

/// Emits one record for each partition that has rows, with the partition as its
/// key(). Rows keep their order, and records their timestamp.
///
/// With one target for each partition, a record goes to its own, and watermarks
/// go to all. A single target gets everything.
class StreamPartition : public StatefulOperator {
 public:
  /// Sends each row to the subtask that Flink would choose.
  StreamPartition(
      std::string nodeId,
      const fv::RowTypePtr& inputType,
      const PartitionSpec& spec,
      const TimestampPrecisions& precision = {});

  /// Partitions by any of Velox's functions, which sees the data columns.
  StreamPartition(
      std::string nodeId,
      const fv::core::PartitionFunctionSpec& spec,
      int numPartitions);

  ~StreamPartition() override;

 protected:
  void processRecord(const StreamRecordPtr& record, size_t input) override;

  bool isStateless() const override {
    return true;
  }

 private:
  void route(const StreamRecordPtr& part);
  void scatter(const StreamRecord& record);

  std::unique_ptr<fv::core::PartitionFunction> function_;
  uint32_t numPartitions_;
  /// The type that the key columns were looked up in, if they were.
  fv::RowTypePtr inputType_;
  std::vector<uint32_t> partitions_;
  std::vector<fv::vector_size_t> ends_;
};

} // namespace rowkind::velox
