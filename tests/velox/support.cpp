#include "support.h"

#include <folly/executors/CPUThreadPoolExecutor.h>
#include <rowkind/velox/key_groups.h>
#include <velox/exec/Task.h>
#include <velox/parse/Expressions.h>
#include <velox/parse/ExpressionsParser.h>

#include <sstream>

namespace rowkind::velox::test {
namespace {

class FixedLoader : public fv::VectorLoader {
 public:
  explicit FixedLoader(fv::VectorPtr values) : values_(std::move(values)) {}

 protected:
  /// Like a scan, it loads only the rows that are asked for.
  void loadInternal(
      fv::RowSet rows,
      fv::ValueHook* /*hook*/,
      fv::vector_size_t resultSize,
      fv::VectorPtr* result) override {
    if (static_cast<fv::vector_size_t>(rows.size()) == values_->size()) {
      *result = values_;
      return;
    }
    *result = fv::BaseVector::create(values_->type(), resultSize, pool());
    for (fv::vector_size_t row = 0; row < resultSize; ++row) {
      (*result)->setNull(row, true);
    }
    for (const auto row : rows) {
      (*result)->copy(values_.get(), row, row, 1);
    }
  }

 private:
  fv::VectorPtr values_;
};

void setFromText(
    fv::BaseVector& column,
    fv::vector_size_t row,
    const std::string& text) {
  if (text == "null") {
    column.setNull(row, true);
  } else if (column.type()->isVarchar()) {
    column.asFlatVector<fv::StringView>()->set(row, fv::StringView(text));
  } else if (column.type()->isTimestamp()) {
    column.asFlatVector<fv::Timestamp>()->set(
        row, fv::Timestamp::fromMillis(std::stoll(text)));
  } else if (column.type()->isInteger()) {
    column.asFlatVector<int32_t>()->set(row, std::stoi(text));
  } else {
    column.asFlatVector<int64_t>()->set(row, std::stoll(text));
  }
}

std::string textOf(const fv::BaseVector& column, fv::vector_size_t row) {
  if (column.isNullAt(row)) {
    return "null";
  }
  if (const auto* times = column.as<fv::SimpleVector<fv::Timestamp>>()) {
    return std::to_string(times->valueAt(row).toMillis());
  }
  return column.wrappedVector()->toString(column.wrappedIndex(row));
}

/// A record that no longer depends on the pools of the task that made it.
StreamRecordPtr copyOf(const fv::RowVectorPtr& batch) {
  EXPECT_GT(batch->size(), 0);
  batch->loadedVector();
  auto copy = fv::BaseVector::create<fv::RowVector>(
      batch->type(), batch->size(), pool());
  copy->copy(batch.get(), 0, 0, batch->size());
  return StreamRecord::create("task", std::move(copy));
}

} // namespace

fv::memory::MemoryPool* pool() {
  // It is never freed, since the vectors of static test data outlive main().
  static const auto* kPool =
      new auto(fv::memory::memoryManager()->addLeafPool("test"));
  return kPool->get();
}

void expectRefused(const std::function<void()>& call, const Lines& parts) {
  try {
    call();
    ADD_FAILURE() << "Nothing was refused; expected: "
                  << folly::join(" ... ", parts);
  } catch (const fv::VeloxUserError& error) {
    for (const auto& part : parts) {
      EXPECT_NE(error.message().find(part), std::string::npos)
          << "'" << part << "' is not in: " << error.message();
    }
  }
}

fv::BufferPtr indices(const std::vector<fv::vector_size_t>& values) {
  auto buffer = fv::allocateIndices(values.size(), pool());
  std::copy(
      values.begin(), values.end(), buffer->asMutable<fv::vector_size_t>());
  return buffer;
}

fv::VectorPtr dictionary(
    const fv::VectorPtr& values,
    const std::vector<fv::vector_size_t>& rows) {
  return fv::BaseVector::wrapInDictionary(
      nullptr, indices(rows), rows.size(), values);
}

fv::VectorPtr lazy(const fv::VectorPtr& values) {
  return std::make_shared<fv::LazyVector>(
      pool(),
      values->type(),
      values->size(),
      std::make_unique<FixedLoader>(values));
}

fv::RowVectorPtr row(
    std::vector<std::string> names,
    std::vector<fv::VectorPtr> columns) {
  std::vector<fv::TypePtr> types;
  types.reserve(columns.size());
  for (const auto& column : columns) {
    types.push_back(column->type());
  }
  const auto size = columns.at(0)->size();
  return std::make_shared<fv::RowVector>(
      pool(),
      fv::ROW(std::move(names), std::move(types)),
      nullptr,
      size,
      std::move(columns));
}

fv::RowVectorPtr table(const fv::RowTypePtr& type, const Lines& lines) {
  static const std::map<std::string, int8_t> kKinds{
      {"+I", 0}, {"-U", 1}, {"+U", 2}, {"-D", 3}};
  auto merged = fv::BaseVector::create<fv::RowVector>(
      withRowKind(type), lines.size(), pool());
  for (fv::vector_size_t row = 0; row < merged->size(); ++row) {
    Lines words;
    folly::split(' ', lines[row], words);
    merged->children().back()->asFlatVector<int8_t>()->set(
        row, kKinds.at(words.at(0)));
    for (uint32_t i = 0; i < type->size(); ++i) {
      setFromText(*merged->childAt(i), row, words.at(i + 1));
    }
  }
  return merged;
}

StreamRecordPtr record(const fv::RowTypePtr& type, const Lines& lines) {
  return StreamRecord::create("test", table(type, lines));
}

Lines lines(const StreamRecord& record) {
  Lines result;
  for (fv::vector_size_t row = 0; row < record.size(); ++row) {
    auto& line =
        result.emplace_back(shortString(record.changelog().kindAt(row)));
    for (const auto& column : record.record()->children()) {
      line += " " + textOf(*column->loadedVector(), row);
    }
  }
  return result;
}

Lines lines(const Records& records) {
  Lines result;
  for (const auto& record : records) {
    const auto more = lines(*record);
    result.insert(result.end(), more.begin(), more.end());
  }
  return result;
}

Lines printed(const Records& records) {
  std::stringstream text;
  PrintSink sink("print", text);
  for (const auto& record : records) {
    sink.addInput(record);
  }
  Lines result;
  for (std::string line; std::getline(text, line);) {
    result.push_back(line);
  }
  return result;
}

std::vector<fv::RowVectorPtr> batchesOf(
    const StreamRecord& record,
    fv::vector_size_t size) {
  const auto merged = record.toMergedRowVector();
  std::vector<fv::RowVectorPtr> batches;
  for (fv::vector_size_t start = 0; start < merged->size(); start += size) {
    batches.push_back(
        std::static_pointer_cast<fv::RowVector>(
            merged->slice(start, std::min(size, merged->size() - start))));
  }
  return batches;
}

void Collector::processRecord(const StreamRecordPtr& record, size_t /*input*/) {
  const auto more = lines(*record);
  log_.insert(log_.end(), more.begin(), more.end());
  records.push_back(record);
}

void Collector::processWatermark(
    const StreamElementPtr& element,
    size_t /*input*/) {
  if (element->isWatermark()) {
    log_.push_back(
        fmt::format(
            "watermark {}",
            static_cast<const Watermark&>(*element).timestamp()));
  } else {
    log_.emplace_back(
        static_cast<const WatermarkStatus&>(*element).idle() ? "idle"
                                                             : "active");
  }
}

void Collector::processEnd(size_t /*input*/) {
  log_.emplace_back("end");
}

fv::core::TypedExprPtr expression(
    const std::string& sql,
    const fv::RowTypePtr& type) {
  return fv::core::Expressions::inferTypes(
      fv::parse::parseExpr(sql, {}), type, pool());
}

std::string nextId() {
  static int next = 0;
  return std::to_string(next++);
}

fv::core::PlanNodePtr values(std::vector<fv::RowVectorPtr> batches) {
  return std::make_shared<fv::core::ValuesNode>(nextId(), std::move(batches));
}

std::shared_ptr<const fv::core::AggregationNode> plainSum(
    const fv::core::PlanNodePtr& source,
    const std::string& key,
    const std::string& column) {
  const auto field = [&](const std::string& name) {
    return std::make_shared<const fv::core::FieldAccessTypedExpr>(
        source->outputType()->findChild(name), name);
  };
  fv::core::AggregationNode::Aggregate sum;
  sum.call = std::make_shared<fv::core::CallTypedExpr>(
      fv::BIGINT(), std::vector<fv::core::TypedExprPtr>{field(column)}, "sum");
  sum.rawInputTypes = {fv::BIGINT()};
  return std::make_shared<fv::core::AggregationNode>(
      nextId(),
      fv::core::AggregationNode::Step::kSingle,
      std::vector{field(key)},
      std::vector<fv::core::FieldAccessTypedExprPtr>{},
      Lines{"total"},
      std::vector{sum},
      /*ignoreNullKeys=*/false,
      source);
}

fv::core::PlanNodePtr keyBy(
    const fv::core::PlanNodePtr& source,
    const std::vector<std::string>& keys,
    const TimestampPrecisions& precision) {
  std::vector<fv::column_index_t> channels;
  channels.reserve(keys.size());
  for (const auto& key : keys) {
    channels.push_back(source->outputType()->getChildIdx(key));
  }
  KeyGroupOptions options;
  options.timestampPrecision = precision;
  return std::make_shared<fv::core::LocalPartitionNode>(
      nextId(),
      fv::core::LocalPartitionNode::Type::kRepartition,
      /*scaleWriter=*/false,
      std::make_shared<KeyGroupPartitionFunctionSpec>(
          source->outputType(), channels, options),
      std::vector{source});
}

Query::Query(const fv::core::PlanNodePtr& plan, TaskOptions options)
    : numDrivers_(options.numDrivers) {
  static folly::CPUThreadPoolExecutor threads(4);
  // Under UBSan, GCC 12 miscompiles a cast to a virtual base within `?:`.
  folly::Executor& executor = threads;
  const bool serial = numDrivers_ == 0;
  const fv::exec::Consumer keep =
      [this](const fv::RowVectorPtr& batch, auto... /*others*/) {
        if (batch) {
          const std::lock_guard lock(mutex_);
          output_.push_back(copyOf(batch));
        }
        return fv::exec::BlockingReason::kNotBlocked;
      };
  task = fv::exec::Task::create(
      "task" + nextId(),
      fv::core::PlanFragment(plan),
      /*destination=*/0,
      fv::core::QueryCtx::create(
          serial ? nullptr : &executor,
          fv::core::QueryConfig(std::move(options.config)),
          {},
          nullptr,
          options.queryPool),
      serial ? fv::exec::Task::ExecutionMode::kSerial
             : fv::exec::Task::ExecutionMode::kParallel,
      serial ? nullptr : keep);
}

// NOLINTNEXTLINE(bugprone-exception-escape): that would rightly end the tests.
Query::~Query() {
  task->requestCancel().wait();
  auto deleted = task->taskDeletionFuture();
  task.reset();
  EXPECT_TRUE(std::move(deleted).wait(std::chrono::seconds(60)))
      << "The task was never freed";
}

Records Query::run() {
  if (numDrivers_ > 0) {
    task->start(numDrivers_);
    task->taskCompletionFuture().wait();
    if (task->error()) {
      std::rethrow_exception(task->error());
    }
  }
  while (task->isRunning()) {
    auto future = fv::ContinueFuture::makeEmpty();
    if (const auto batch = task->next(&future)) {
      output_.push_back(copyOf(batch));
    } else if (future.valid()) {
      future.wait();
    }
  }
  return output_;
}

} // namespace rowkind::velox::test
