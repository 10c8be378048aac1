#include <rowkind/velox/wrapped_operators.h>
#include <velox/exec/TableScan.h>

#include "operator_keeper.h"

namespace rowkind::velox {
namespace {

/// Not every Velox has a public way from an operator to its driver.
struct DriverAccess : fv::exec::Operator {
  static fv::exec::Driver* driverOf(const Operator& op) {
    return (op.*&DriverAccess::operatorCtx_)->driver();
  }
};

/// All that TableScan adds to this call, in newer versions of Velox, is a check
/// that its driver owns it.
void initialize(fv::exec::Operator& op) {
  if (dynamic_cast<fv::exec::TableScan*>(&op) != nullptr) {
    op.Operator::initialize();
  } else {
    op.initialize();
  }
}

const std::string& nodeIdOf(const std::unique_ptr<fv::exec::Operator>& op) {
  VELOX_USER_CHECK_NOT_NULL(op, "The operator is a null pointer");
  return op->planNodeId();
}

void waitWhileBlocked(WrappedOperator& op) {
  auto future = fv::ContinueFuture::makeEmpty();
  while (op->isBlocked(&future) != fv::exec::BlockingReason::kNotBlocked) {
    std::move(future).get();
  }
}

std::string_view adviceFor(std::string_view operatorType) {
  const auto mentions = [&](std::string_view word) {
    return operatorType.find(word) != std::string_view::npos;
  };
  if (mentions("Aggregation")) {
    return "Use group_aggregate instead: a ChangelogOperatorNode or a "
           "ChangelogOperator, with GroupAggregateSpec";
  }
  if (mentions("Join") || mentions("HashProbe") || mentions("HashBuild")) {
    return "Use join or temporal_join instead: a ChangelogOperatorNode or a "
           "ChangelogOperator, with JoinSpec or TemporalJoinSpec";
  }
  if (mentions("TopN") || mentions("RowNumber")) {
    return "Use top_n or deduplicate instead: a ChangelogOperatorNode or a "
           "ChangelogOperator, with TopNSpec or DeduplicateSpec";
  }
  return "Use an operator that knows kinds instead, or turn the kinds into "
         "data with to_changelog";
}

} // namespace

WrappedOperator::WrappedOperator(std::unique_ptr<fv::exec::Operator> op)
    : op_(std::move(op)) {}

WrappedOperator::~WrappedOperator() {
  try {
    if (op_->isInitialized()) {
      op_->close();
    }
  } catch (const std::exception& error) {
    LOG(ERROR) << "Closing " << op_->operatorType()
               << " failed: " << error.what();
  }
  if (const auto driver = driver_.lock()) {
    for (auto* other : driver->operators()) {
      if (auto* keeper = dynamic_cast<OperatorKeeper*>(other)) {
        keeper->keep(std::move(op_));
        break;
      }
    }
  }
}

fv::exec::Operator* WrappedOperator::operator->() {
  if (!op_->isInitialized()) {
    if (auto* driver = DriverAccess::driverOf(*op_)) {
      driver_ = driver->weak_from_this();
    }
    initialize(*op_);
  }
  return op_.get();
}

StatefulSourceOperator::StatefulSourceOperator(
    std::unique_ptr<fv::exec::Operator> source)
    : StatefulOperator(nodeIdOf(source), /*numInputs=*/0),
      source_(std::move(source)) {}

fv::exec::BlockingReason StatefulSourceOperator::isBlocked(
    fv::ContinueFuture* future) {
  return source_->isBlocked(future);
}

bool StatefulSourceOperator::isFinished() {
  return source_->isFinished();
}

bool StatefulSourceOperator::advance() {
  checkUsable();
  auto batch = source_->isFinished() ? nullptr : source_->getOutput();
  const bool read = batch != nullptr;
  if (read) {
    emit(StreamRecord::create(nodeId(), std::move(batch)));
  }
  if (source_->isFinished() && !std::exchange(ended_, true)) {
    finishTargets();
  }
  return read;
}

void StatefulSourceOperator::run() {
  while (!ended_) {
    waitWhileBlocked(source_);
    advance();
  }
}

void StatefulSourceOperator::emitWatermark(int64_t epochMillis) {
  emit(std::make_shared<Watermark>(nodeId(), epochMillis));
}

void StatefulSourceOperator::emitWatermarkStatus(bool idle) {
  emit(std::make_shared<WatermarkStatus>(nodeId(), idle));
}

void StatefulSourceOperator::processRecord(
    const StreamRecordPtr& /*record*/,
    size_t /*input*/) {
  VELOX_UNREACHABLE();
}

void checkInsertsOnly(
    const StreamRecord& record,
    const std::string& operatorType) {
  if (record.insertsOnly()) {
    return;
  }
  for (fv::vector_size_t row = 0; row < record.size(); ++row) {
    const auto kind = record.changelog().kindAt(row);
    VELOX_USER_CHECK(
        kind == RowKind::INSERT,
        "{} cannot retract, but row {} of its input has {} {}. {}.",
        operatorType,
        row,
        kRowKindColumnName,
        shortString(kind),
        adviceFor(operatorType));
  }
}

AppendOnlyOperator::AppendOnlyOperator(std::unique_ptr<fv::exec::Operator> op)
    : StatefulOperator(nodeIdOf(op)), op_(std::move(op)) {}

bool AppendOnlyOperator::emitOutput() {
  waitWhileBlocked(op_);
  auto output = op_->getOutput();
  if (!output) {
    return false;
  }
  emit(std::make_shared<StreamRecord>(nodeId(), std::move(output)));
  return true;
}

void AppendOnlyOperator::processRecord(
    const StreamRecordPtr& record,
    size_t /*input*/) {
  checkInsertsOnly(*record, op_->operatorType());
  while (!op_->isFinished() && !op_->needsInput()) {
    emitOutput();
  }
  // An operator such as Limit finishes early, and none expects an empty batch.
  if (op_->isFinished() || record->size() == 0) {
    return;
  }
  waitWhileBlocked(op_);
  markChanged();
  inputPools_.follow(record->pools());
  op_->addInput(record->record());
  while (!op_->isFinished() && emitOutput()) {
  }
}

void AppendOnlyOperator::processEnd(size_t /*input*/) {
  op_->noMoreInput();
  while (!op_->isFinished()) {
    emitOutput();
  }
}

} // namespace rowkind::velox
