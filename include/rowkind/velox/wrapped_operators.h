/// Velox's own operators, unchanged, as links of a chain.
#pragma once

#include <rowkind/velox/stateful_operator.h>
#include <velox/common/future/VeloxPromise.h>
#include <velox/core/ITypedExpr.h>

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace facebook::velox::core {
class FilterNode;
class PlanNode;
class ProjectNode;
} // namespace facebook::velox::core

namespace facebook::velox::exec {
enum class BlockingReason;
class Driver;
struct DriverCtx;
class Operator;
class Task;
} // namespace facebook::velox::exec

namespace rowkind::velox {

/// The DriverCtx that Velox's operators need, for an engine that drives a chain
/// itself and has none. It must outlive the operators. If Velox's arbitrator
/// aborts the pool, they stay open, and fail when the pool next has to grow.
class StandaloneDriver {
 public:
  /// `plan` must hold each TableScanNode that is to get splits. `config` is a
  /// QueryConfig, and `pool` the query's root pool, if it needs a limit.
  explicit StandaloneDriver(
      const std::shared_ptr<const fv::core::PlanNode>& plan = nullptr,
      std::unordered_map<std::string, std::string> config = {},
      std::shared_ptr<fv::memory::MemoryPool> pool = nullptr);

  fv::exec::DriverCtx* ctx() const;

  /// Takes the splits of the plan's scans. The task itself is never run.
  fv::exec::Task& task() const;

 private:
  std::shared_ptr<fv::exec::Driver> driver_;
};

/// Owns an operator, initializes it on first use and closes it at the end.
///
/// Velox's memory arbitrator can reach an operator for as long as its driver
/// lives. A StandaloneDriver therefore keeps the closed operator. With a driver
/// of your own, destroy the driver first, or at the same time.
class WrappedOperator {
 public:
  explicit WrappedOperator(std::unique_ptr<fv::exec::Operator> op);
  WrappedOperator(const WrappedOperator&) = delete;
  WrappedOperator& operator=(const WrappedOperator&) = delete;
  ~WrappedOperator();

  fv::exec::Operator* operator->();

 private:
  std::unique_ptr<fv::exec::Operator> op_;
  std::weak_ptr<fv::exec::Driver> driver_;
};

/// Starts a chain with any source, such as TableScan or Values. A batch with
/// `$row_kind` gives a changelog record, and one without an append-only record.
class StatefulSourceOperator : public StatefulOperator {
 public:
  explicit StatefulSourceOperator(std::unique_ptr<fv::exec::Operator> source);

  bool needsInput() const {
    return false;
  }

  fv::exec::BlockingReason isBlocked(fv::ContinueFuture* future);

  bool isFinished();

  /// Reads one batch, if one is ready, and returns whether it did. Once the
  /// source has finished, this ends the input of the targets. As with any Velox
  /// operator, ask isBlocked() before each call.
  bool advance();

  /// Advances until the source has finished, and waits while it is blocked.
  void run();

  /// Sends a watermark down the chain, after the rows read so far.
  void emitWatermark(int64_t epochMillis);

  /// Tells the chain that this source is idle, or active again.
  void emitWatermarkStatus(bool idle);

 protected:
  /// Never called: a source has no input.
  void processRecord(const StreamRecordPtr& record, size_t input) override;

 private:
  WrappedOperator source_;
  bool ended_{false};
};

/// Refuses a record with any kind but `+I`, naming `operatorType` as the one
/// that cannot retract, and the operator to use instead.
void checkInsertsOnly(
    const StreamRecord& record,
    const std::string& operatorType);

/// Guards an operator that knows nothing of kinds, such as HashAggregation. It
/// gets the data columns of records whose rows are all `+I`, and its output is
/// append-only. Any other record is refused before it reaches the operator.
class AppendOnlyOperator : public StatefulOperator {
 public:
  explicit AppendOnlyOperator(std::unique_ptr<fv::exec::Operator> op);

 protected:
  void processRecord(const StreamRecordPtr& record, size_t input) override;
  void processEnd(size_t input) override;

 private:
  /// Waits until the operator is not blocked, and emits its next batch if any.
  bool emitOutput();

  /// The operator may keep any of its input.
  HeldPools inputPools_;
  WrappedOperator op_;
};

/// A filter and projections over the data columns of a changelog.
struct FilterProjectOptions {
  /// Takes the expressions of existing nodes. Either may be null.
  static FilterProjectOptions of(
      const std::shared_ptr<const fv::core::FilterNode>& filter,
      const std::shared_ptr<const fv::core::ProjectNode>& project);

  /// The data columns of the output.
  fv::RowTypePtr outputType(const fv::RowTypePtr& inputType) const;

  /// Null keeps every row.
  fv::core::TypedExprPtr filter;

  /// The output's names and expressions. Without them, all columns pass.
  using Projections =
      std::vector<std::pair<std::string, fv::core::TypedExprPtr>>;
  std::optional<Projections> projections;

  /// Mends the update pairs that the filter splits: a `-U` that loses its `+U`
  /// becomes `-D`, and a `+U` that loses its `-U` becomes `+I`. Off, kinds stay
  /// as they are, as in Flink's Calc. A pair may span two batches. In a
  /// StreamTask, a `-U` waits for its `+U` only while more input is queued, so
  /// no row waits outside a checkpoint.
  bool mendUpdates{false};
};

/// Runs Velox's FilterProject so that each surviving row keeps its kind.
class StatefulFilterProject : public StatefulOperator {
 public:
  StatefulFilterProject(
      const std::string& nodeId,
      fv::exec::DriverCtx* ctx,
      const fv::RowTypePtr& inputType,
      const FilterProjectOptions& options);

  ~StatefulFilterProject() override;

  /// With `mendUpdates`, a batch's last row waits for its `+U` if it is a `-U`.
  /// This emits it as `-D`, and makes that `+U` a `+I`. Call it before a
  /// checkpoint; a watermark and the end of input do the same.
  void flush();

 protected:
  void processRecord(const StreamRecordPtr& record, size_t input) override;
  void processWatermark(const StreamElementPtr& element, size_t input) override;
  void processEnd(size_t input) override;
  bool isStateless() const override;

  /// The rows that pass, with their kinds as they are; null if there are none.
  StreamRecordPtr evaluate(const StreamRecord& record);

  /// As flush(), but the row waits until it is pulled.
  void queueHeldRow();

 private:
  class Mender;

  fv::RowTypePtr inputType_;
  /// Velox's expressions keep parts of their input for later batches.
  HeldPools inputPools_;
  /// The operator as the user gave it, for records that hold only inserts.
  WrappedOperator plain_;
  /// The same with one more column, which passes through.
  WrappedOperator carrying_;
  std::unique_ptr<Mender> mender_;
};

} // namespace rowkind::velox
