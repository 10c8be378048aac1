#include "rowkind/operator.h"

#include <exception>
#include <memory>

#include "entry.h"
#include "glue.h"

namespace rowkind {
namespace {

/// A function of the host, and the place for what it throws.
template <typename Function>
struct Callback {
  Function function;
  std::exception_ptr* thrown;

  /// An exception must not unwind through Rust.
  template <typename Body>
  static bool run(void* context, const Body& body) noexcept {
    const auto& callback = *static_cast<Callback*>(context);
    try {
      body(callback.function);
      return true;
    } catch (const MemoryRefusal&) {
      *callback.thrown = nullptr;
      return false;
    } catch (...) {
      *callback.thrown = std::current_exception();
      return false;
    }
  }
};

bool evaluate(void* context, ArrowArray* candidates, uint64_t* bits) noexcept {
  return Callback<JoinConditionBits>::run(context, [&](const auto& condition) {
    Owned<ArrowArray> rows;
    std::swap(*rows, *candidates);
    condition(std::move(rows), bits);
  });
}

/// An empty condition stays empty.
JoinConditionBits toBits(JoinCondition condition) {
  if (!condition) {
    return nullptr;
  }
  return [condition = std::move(condition)](auto rows, uint64_t* bits) {
    const auto count = static_cast<size_t>(rows->length);
    const auto results = condition(std::move(rows));
    if (results.size() != count) {
      throw Error(
          Status::kInvalidArgument,
          "the join condition gave " + std::to_string(results.size()) +
              " results for " + std::to_string(count) + " rows");
    }
    for (size_t row = 0; row < count; ++row) {
      bits[row / 64] |= static_cast<uint64_t>(results[row]) << row % 64;
    }
  };
}

bool reserve(void* context, size_t totalBytes) noexcept {
  return Callback<MemoryReservation>::run(
      context, [&](const auto& reservation) { reservation(totalBytes); });
}

/// The Rust operator, declared last so that its callbacks outlive it.
struct State {
  explicit State(rust::Box<bridge::Operator> built) : op(std::move(built)) {}

  template <typename Function>
  std::unique_ptr<Callback<Function>> adopt(Function function) {
    if (!function) {
      throw Error(Status::kInvalidArgument, "the callback is empty");
    }
    return std::make_unique<Callback<Function>>(
        Callback<Function>{std::move(function), &calls.thrown});
  }

  bridge::CallState calls;
  std::unique_ptr<Callback<JoinConditionBits>> condition;
  std::unique_ptr<Callback<MemoryReservation>> reservation;
  rust::Box<bridge::Operator> op;
};

/// Calls the Rust operator. If a callback made it fail, throws what that threw.
template <typename Function>
decltype(auto) with(const detail::UniqueHandle& handle, Function&& function) {
  auto& state = bridge::open<State>(handle);
  const bridge::Entry entry(state.calls, "operator");
  try {
    return bridge::call(
        [&] { return std::forward<Function>(function)(*state.op); });
  } catch (const Error& error) {
    if (state.calls.thrown && error.detail("callback")) {
      std::rethrow_exception(state.calls.thrown);
    }
    throw;
  }
}

detail::UniqueHandle build(
    std::string_view specJson,
    const std::vector<const ArrowSchema*>& inputs) {
  auto op = bridge::call([&] {
    return bridge::new_operator(
        bridge::bytes(specJson), inputs.data(), inputs.size());
  });
  return {new State(std::move(op)), [](void* state) {
            delete static_cast<State*>(state);
          }};
}

} // namespace

Operator::Operator(
    std::string_view specJson,
    const std::vector<const ArrowSchema*>& inputs)
    : handle_(build(specJson, inputs)) {}

void Operator::setJoinCondition(JoinCondition condition) {
  setJoinConditionBits(toBits(std::move(condition)));
}

void Operator::setJoinConditionBits(JoinConditionBits condition) {
  auto& state = bridge::open<State>(handle_);
  auto callback = state.adopt(std::move(condition));
  with(handle_, [&](auto& op) {
    op.set_join_condition({callback.get(), evaluate});
  });
  state.condition = std::move(callback);
}

void Operator::setMemoryReservation(MemoryReservation reservation) {
  auto& state = bridge::open<State>(handle_);
  auto callback = state.adopt(std::move(reservation));
  with(handle_, [&](auto& op) {
    op.set_memory_reservation({callback.get(), reserve});
  });
  state.reservation = std::move(callback);
}

void Operator::push(const Record& record, size_t input) {
  with(
      handle_, [&](auto& op) { op.push(input, detail::Access::open(record)); });
}

void Operator::pushRow(
    const std::vector<Cell>& cells,
    RowKind kind,
    std::optional<int64_t> epochMillis,
    size_t input) {
  with(handle_, [&](auto& op) {
    op.push_row(
        input,
        cells.data(),
        cells.size(),
        static_cast<int8_t>(kind),
        bridge::toBridge(epochMillis));
  });
}

void Operator::push(Watermark watermark, size_t input) {
  with(handle_, [&](auto& op) {
    op.push_watermark(input, watermark.epochMillis);
  });
}

void Operator::push(WatermarkStatus status, size_t input) {
  with(handle_, [&](auto& op) {
    op.push_status(input, status == WatermarkStatus::kIdle);
  });
}

void Operator::push(const Element& element, size_t input) {
  std::visit([&](const auto& value) { push(value, input); }, element);
}

void Operator::finish(size_t input) {
  with(handle_, [&](auto& op) { op.finish(input); });
}

void Operator::setTime(int64_t epochMillis) {
  with(handle_, [&](auto& op) { op.set_time(epochMillis); });
}

std::optional<Element> Operator::pull() {
  const auto pulled = with(handle_, [](auto& op) { return op.pull(); });
  switch (pulled.what) {
    case bridge::Pulled::Record:
      return detail::Access::wrap(pulled.record);
    case bridge::Pulled::Watermark:
      return Watermark{pulled.watermark};
    case bridge::Pulled::Idle:
      return WatermarkStatus::kIdle;
    case bridge::Pulled::Active:
      return WatermarkStatus::kActive;
    case bridge::Pulled::Nothing:
      break;
  }
  return std::nullopt;
}

int64_t Operator::watermark() const {
  return with(handle_, [](auto& op) { return op.watermark(); });
}

Checkpoint Operator::checkpoint(int64_t id, CheckpointFlags flags) {
  return Checkpoint(bridge::own(with(handle_, [&](auto& op) {
    return op.checkpoint(id, static_cast<uint32_t>(flags));
  })));
}

void Operator::confirm(int64_t id) {
  with(handle_, [&](auto& op) { op.confirm(id); });
}

std::string Operator::snapshot(KeyGroupRange groups) const {
  return bridge::toString(with(handle_, [&](auto& op) {
    return op.snapshot(groups.first, groups.last);
  }));
}

void Operator::restore(KeyGroupRange owned, std::string_view snapshot) {
  with(handle_, [&](auto& op) {
    op.restore(owned.first, owned.last, bridge::bytes(snapshot));
  });
}

std::optional<int64_t> Operator::restoredCheckpoint() const {
  return bridge::toOptional(
      with(handle_, [](auto& op) { return op.restored_checkpoint(); }));
}

void Operator::finishRestore() {
  with(handle_, [](auto& op) { op.finish_restore(); });
}

size_t Operator::reclaim(size_t targetBytes) {
  return with(handle_, [&](auto& op) { return op.reclaim(targetBytes); });
}

std::string Operator::describe() const {
  const auto json = with(handle_, [](auto& op) { return op.describe(); });
  return {json.data(), json.size()};
}

Owned<ArrowSchema> Operator::outputSchema() const {
  Owned<ArrowSchema> out;
  with(handle_, [&](auto& op) { op.output_schema(out.get()); });
  return out;
}

size_t Operator::memoryBytes() const {
  return with(handle_, [](auto& op) { return op.memory_bytes(); });
}

StateSize Operator::measureState() const {
  const auto size = with(handle_, [](auto& op) { return op.measure_state(); });
  return {
      {size.rows.begin(), size.rows.end()},
      std::string(size.largest_key),
      size.largest_key_rows};
}

Counters Operator::counters() const {
  return bridge::toCounters(
      with(handle_, [](auto& op) { return op.counters(); }));
}

} // namespace rowkind
