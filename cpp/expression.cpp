#include "rowkind/expression.h"

#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "bridge/expression.h"
#include "entry.h"
#include "glue.h"

namespace rowkind {
namespace {

struct EvaluatorState {
  std::vector<Evaluator::Function> functions;
  bridge::CallState calls;
  Owned<ArrowSchema> inputSchema;
  Owned<ArrowSchema> outputSchema;
  std::optional<rust::Box<bridge::expression::FieldEvaluator>> evaluator;
};

/// An exception must not unwind through Rust.
bool callFunction(
    void* context,
    size_t function,
    ArrowArray* arguments,
    const ArrowSchema* argumentSchema,
    const ArrowSchema* resultSchema,
    ArrowArray* result) noexcept {
  auto& state = *static_cast<EvaluatorState*>(context);
  try {
    Owned<ArrowArray> owned;
    std::swap(*owned, *arguments);
    auto answer = state.functions[function](
        std::move(owned), argumentSchema, resultSchema);
    std::swap(*answer, *result);
    return true;
  } catch (...) {
    state.calls.thrown = std::current_exception();
    return false;
  }
}

} // namespace

std::string describeExpression(std::string_view spec) {
  return std::string(bridge::call([&] {
    return bridge::expression::describe_expression(bridge::bytes(spec));
  }));
}

Owned<ArrowSchema> exportSqlType(std::string_view type) {
  Owned<ArrowSchema> schema;
  bridge::call([&] {
    bridge::expression::export_type(bridge::bytes(type), schema.get());
  });
  return schema;
}

Evaluator::Evaluator(
    std::string_view spec,
    const std::map<std::string, Function>& functions)
    : handle_(new EvaluatorState, [](void* state) {
        delete static_cast<EvaluatorState*>(state);
      }) {
  auto& state = bridge::open<EvaluatorState>(handle_);
  std::vector<std::string> names;
  for (const auto& [name, function] : functions) {
    names.push_back(name);
    state.functions.push_back(function);
  }
  bridge::call([&] {
    state.evaluator = bridge::expression::new_evaluator(
        bridge::bytes(spec), names, {&state, callFunction});
    (*state.evaluator)
        ->schemas(state.inputSchema.get(), state.outputSchema.get());
  });
}

const ArrowSchema* Evaluator::inputSchema() const {
  return bridge::open<EvaluatorState>(handle_).inputSchema.get();
}

const ArrowSchema* Evaluator::outputSchema() const {
  return bridge::open<EvaluatorState>(handle_).outputSchema.get();
}

Owned<ArrowArray> Evaluator::evaluate(ArrowArray* input, int64_t epochMillis) {
  // A call that is refused here must consume the array too.
  Owned<ArrowArray> owned;
  if (input != nullptr) {
    std::swap(*owned, *input);
    input = owned.get();
  }
  auto& state = bridge::open<EvaluatorState>(handle_);
  const bridge::Entry entry(state.calls, "evaluator");
  Owned<ArrowArray> output;
  try {
    bridge::call([&] {
      (*state.evaluator)->evaluate(input, epochMillis, output.get());
    });
  } catch (const Error&) {
    if (state.calls.thrown) {
      std::rethrow_exception(state.calls.thrown);
    }
    throw;
  }
  return output;
}

} // namespace rowkind
