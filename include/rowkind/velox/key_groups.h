/// Flink's partitioning by key group, as a partition function of Velox.
#pragma once

#include <rowkind/operator_spec.h>
#include <rowkind/velox/fwd.h>
#include <velox/core/PlanNode.h>

#include <memory>
#include <string>
#include <vector>

namespace rowkind::velox {

struct KeyGroupOptions {
  /// The number of key groups, from 1 to 32,768.
  int maxParallelism{OperatorSpec::kDefaultMaxParallelism};
  /// Must be that of Flink's schema. Up to 3 digits, Flink hashes a TIMESTAMP
  /// differently, so a wrong precision sends keys away from their state.
  TimestampPrecisions timestampPrecision;
};

/// Sends each row to the partition whose number is the subtask that Flink's
/// `keyBy` would choose. For LocalPartition, PartitionedOutput and
/// StreamPartition.
///
/// Only the key columns are read, in any encoding, so the input may be in the
/// merged form or not.
class KeyGroupPartitionFunctionSpec : public fv::core::PartitionFunctionSpec {
 public:
  /// Refuses a channel that `inputType` lacks, a key type that cannot be
  /// hashed (OPAQUE, FUNCTION), and an option out of its range.
  KeyGroupPartitionFunctionSpec(
      fv::RowTypePtr inputType,
      std::vector<fv::column_index_t> keyChannels,
      KeyGroupOptions options = {});

  /// `localExchange` makes no difference: state is kept by key group, so a
  /// driver must get whole groups just as a task does.
  std::unique_ptr<fv::core::PartitionFunction> create(
      int numPartitions,
      bool localExchange) const override;

  std::string toString() const override;

  folly::dynamic serialize() const override;

  static fv::core::PartitionFunctionSpecPtr deserialize(
      const folly::dynamic& object,
      void* context);

  /// Lets Velox deserialize plans that hold this spec.
  static void registerSerDe();

 private:
  const fv::RowTypePtr inputType_;
  const std::vector<fv::column_index_t> keyChannels_;
  const KeyGroupOptions options_;
};

} // namespace rowkind::velox
