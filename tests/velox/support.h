/// What the adapter's tests share. A changelog is written as lines of text: the
/// kind, then the values, as in `+I a 1` and `-D null 2`.
#pragma once

#include <gtest/gtest.h>
#include <rowkind/velox/plan_nodes.h>
#include <rowkind/velox/stateful.h>
#include <velox/vector/FlatVector.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "test_files.h"

namespace rowkind::velox::test {

using Lines = std::vector<std::string>;
using Records = std::vector<StreamRecordPtr>;

fv::memory::MemoryPool* pool();

/// Expects a VeloxUserError whose message holds every one of `parts`.
void expectRefused(const std::function<void()>& call, const Lines& parts);

template <typename T>
fv::FlatVectorPtr<T> flat(
    const std::vector<std::optional<T>>& values,
    const fv::TypePtr& type = fv::CppToType<T>::create()) {
  auto vector =
      fv::BaseVector::create<fv::FlatVector<T>>(type, values.size(), pool());
  for (fv::vector_size_t row = 0; row < vector->size(); ++row) {
    if (const auto& value = values[row]) {
      vector->set(row, *value);
    } else {
      vector->setNull(row, true);
    }
  }
  return vector;
}

fv::BufferPtr indices(const std::vector<fv::vector_size_t>& values);

fv::VectorPtr dictionary(
    const fv::VectorPtr& values,
    const std::vector<fv::vector_size_t>& rows);

/// A vector that gives `values` when it is first read.
fv::VectorPtr lazy(const fv::VectorPtr& values);

/// Its size is that of the first column.
fv::RowVectorPtr row(
    std::vector<std::string> names,
    std::vector<fv::VectorPtr> columns);

/// The merged form, with flat kinds. `type` holds the data columns, which may
/// be VARCHAR, INTEGER, BIGINT and TIMESTAMP (written in milliseconds).
fv::RowVectorPtr table(const fv::RowTypePtr& type, const Lines& lines);

/// The same as a record.
StreamRecordPtr record(const fv::RowTypePtr& type, const Lines& lines);

/// The reverse of record().
Lines lines(const StreamRecord& record);
Lines lines(const Records& records);

/// What Flink's print sink would write.
Lines printed(const Records& records);

/// The merged form of a record, in batches of at most `size` rows.
std::vector<fv::RowVectorPtr> batchesOf(
    const StreamRecord& record,
    fv::vector_size_t size);

/// Ends a chain and keeps what arrives.
class Collector : public StatefulOperator {
 public:
  Collector() : StatefulOperator("collector") {}

  /// What has arrived since the last call: rows, `watermark 5`, `idle`,
  /// `active` and `end`.
  Lines take() {
    return std::exchange(log_, {});
  }

  Records records;

 protected:
  void processRecord(const StreamRecordPtr& record, size_t input) override;
  void processWatermark(const StreamElementPtr& element, size_t input) override;
  void processEnd(size_t input) override;

 private:
  Lines log_;
};

/// Parses an SQL expression over the columns of `type`.
fv::core::TypedExprPtr expression(
    const std::string& sql,
    const fv::RowTypePtr& type);

/// A plan node id that has not been used.
std::string nextId();

fv::core::PlanNodePtr values(std::vector<fv::RowVectorPtr> batches);

/// Velox's own `SELECT key, sum(column) AS total GROUP BY key`, for a BIGINT.
std::shared_ptr<const fv::core::AggregationNode> plainSum(
    const fv::core::PlanNodePtr& source,
    const std::string& key,
    const std::string& column);

/// A LocalPartition by Flink's key groups.
fv::core::PlanNodePtr keyBy(
    const fv::core::PlanNodePtr& source,
    const std::vector<std::string>& keys,
    const TimestampPrecisions& precision = {});

struct TaskOptions {
  /// 0 runs the task serially, on the caller's thread.
  int numDrivers{0};
  std::unordered_map<std::string, std::string> config{};
  std::shared_ptr<fv::memory::MemoryPool> queryPool{};
};

/// A Velox task and its output.
struct Query {
  /// Makes the task, without running it.
  explicit Query(const fv::core::PlanNodePtr& plan, TaskOptions options = {});
  ~Query();

  /// Runs the task to its end, and returns copies of its batches.
  Records run();

  std::shared_ptr<fv::exec::Task> task;

 private:
  int numDrivers_;
  std::mutex mutex_;
  Records output_;
};

} // namespace rowkind::velox::test
