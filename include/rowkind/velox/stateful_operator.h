/// The base of all operators that the adapter runs, and the two sinks that end
/// a chain of them.
#pragma once

#include <rowkind/options.h>
#include <rowkind/velox/stream_element.h>

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace rowkind::velox {

class ArrowExporter;
struct Wiring;
class StatefulOperator;
using StatefulOperatorPtr = std::shared_ptr<StatefulOperator>;

/// A link in a chain. It handles each element at once, on the caller's thread,
/// and hands its output to its targets before addInput() returns.
///
/// If an element is refused before it has changed any operator or reached a
/// sink, the chain goes on. Otherwise it is half applied: every operator of the
/// chain then refuses all further calls, and the host restores a new chain.
class StatefulOperator {
 public:
  explicit StatefulOperator(std::string nodeId, size_t numInputs = 1);

  StatefulOperator(const StatefulOperator&) = delete;
  StatefulOperator& operator=(const StatefulOperator&) = delete;
  virtual ~StatefulOperator();

  const std::string& nodeId() const {
    return nodeId_;
  }

  /// Sends this operator's output to the given input of `target`, too. An input
  /// that several operators feed gets the least of their active watermarks.
  void addTarget(StatefulOperatorPtr target, size_t input = 0);

  /// Makes an operator, adds it as a target and returns it.
  template <typename Next, typename... Args>
  Next& then(Args&&... args) {
    auto next = std::make_shared<Next>(std::forward<Args>(args)...);
    addTarget(next);
    return *next;
  }

  /// Stands for one stream. Give each upstream subtask an operator of its own
  /// that feeds this one, so that its watermarks count apart.
  void addInput(const StreamElementPtr& element, size_t input = 0);

  /// Sets the processing time of this operator and of all that follow it.
  void setTime(int64_t epochMillis);

  /// Says that an input has ended. When all have, so does the targets' input.
  void finish(size_t input = 0);

 protected:
  virtual void processRecord(const StreamRecordPtr& record, size_t input) = 0;

  /// Handles a Watermark or a WatermarkStatus. The default passes it on.
  virtual void processWatermark(const StreamElementPtr& element, size_t input);

  /// Emits whatever is due at the new processing time.
  virtual void processTime(int64_t /*epochMillis*/) {}

  /// Emits what was held back for an input that has ended.
  virtual void processEnd(size_t /*input*/) {}

  /// Whether an element leaves no trace here, so that it can be given again
  /// after a later operator has refused it.
  virtual bool isStateless() const {
    return false;
  }

  /// Says that the current call has changed this operator, even if it fails
  /// before it emits anything.
  void markChanged();

  /// Throws if the chain has failed halfway through an element.
  void checkUsable() const;

  /// Hands an element to every target.
  void emit(const StreamElementPtr& element);

  /// Hands an element to one target.
  void emitTo(size_t target, const StreamElementPtr& element);

  void finishTargets();

  size_t numTargets() const;

  /// Output may also wait until it is pulled, so that whoever runs the operator
  /// decides how much of it exists at once. After each call above, the elements
  /// of queueOutput() go first, and then those of pullOutput() until it is
  /// null.
  void queueOutput(StreamElementPtr element);

  virtual StreamElementPtr pullOutput() {
    return nullptr;
  }

  /// Forgets what pullOutput() has yet to give of an element that was refused.
  virtual void discardOutput() {}

  /// Hands on the output that waits, from outside those calls.
  void emitQueued();

 private:
  friend class Scheduler;

  std::string nodeId_;
  std::unique_ptr<Wiring> wiring_;
};

/// Hands each element to a function. Lazy columns are left to that function,
/// which must load those it keeps: a scan's expire with its next batch.
class FunctionSink : public StatefulOperator {
 public:
  using Callback = std::function<void(const StreamElementPtr&)>;

  FunctionSink(std::string nodeId, Callback callback)
      : StatefulOperator(std::move(nodeId)), callback_(std::move(callback)) {}

 protected:
  void processRecord(const StreamRecordPtr& record, size_t /*input*/) override {
    callback_(record);
  }

  void processWatermark(const StreamElementPtr& element, size_t /*input*/)
      override {
    callback_(element);
  }

 private:
  Callback callback_;
};

/// Writes each row as Flink's print sink does: `+I[a, 1]`.
class PrintSink : public StatefulOperator {
 public:
  /// `out` must outlive the sink.
  PrintSink(std::string nodeId, std::ostream& out, PrintOptions options = {});

 protected:
  void processRecord(const StreamRecordPtr& record, size_t input) override;

 private:
  std::ostream& out_;
  PrintOptions options_;
  std::shared_ptr<ArrowExporter> exporter_;
  TimestampPrecisions precision_;
};

} // namespace rowkind::velox
