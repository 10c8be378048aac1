#include <rowkind/velox/wrapped_operators.h>
#include <velox/exec/Task.h>

#include <atomic>

#include "operator_keeper.h"
#include "shield_pool.h"

namespace rowkind::velox {
namespace {

/// Ends a StandaloneDriver's pipeline, which is never run. HashAggregation
/// searches its driver for the operators after the source, and fails unless it
/// meets one that is not a filter.
class Placeholder : public fv::exec::SourceOperator, public OperatorKeeper {
 public:
  Placeholder(int32_t id, fv::exec::DriverCtx* ctx)
      : SourceOperator(ctx, fv::ROW({}, {}), id, "placeholder", "Placeholder") {
  }

  fv::RowVectorPtr getOutput() override {
    return nullptr;
  }

  fv::exec::BlockingReason isBlocked(fv::ContinueFuture* /*future*/) override {
    return fv::exec::BlockingReason::kNotBlocked;
  }

  bool isFinished() override {
    return true;
  }
};

/// Velox would take the driver's operators for paused, and close them in the
/// middle of a call. They fail instead when they next need more memory.
struct AbortShield : fv::memory::MemoryReclaimer {
  AbortShield() : MemoryReclaimer(/*priority=*/0) {}

  void abort(
      fv::memory::MemoryPool* /*pool*/,
      const std::exception_ptr& /*error*/) override {}
};

/// Newer versions of Velox have renamed what makes a pipeline's last operator.
template <typename Factory>
auto lastOperatorOf(Factory& factory) -> decltype((factory.consumerSupplier)) {
  return factory.consumerSupplier;
}

template <typename Factory>
auto lastOperatorOf(Factory& factory) -> decltype((factory.operatorSupplier)) {
  return factory.operatorSupplier;
}

/// An argument that a pipeline has no use for. Velox fills the list of the
/// pipeline's dynamic filters, so that one must not be null.
template <typename Parameter>
struct UnusedArgument {
  Parameter value{};
};

template <typename Element>
struct UnusedArgument<std::shared_ptr<std::vector<Element>>> {
  std::shared_ptr<std::vector<Element>> value{
      std::make_shared<std::vector<Element>>()};
};

/// Each version of Velox gives createDriver other parameters after the first.
template <typename... Parameters>
std::shared_ptr<fv::exec::Driver> callCreateDriver(
    fv::exec::DriverFactory& factory,
    std::shared_ptr<fv::exec::Driver> (fv::exec::DriverFactory::*create)(
        std::unique_ptr<fv::exec::DriverCtx>,
        Parameters...),
    std::unique_ptr<fv::exec::DriverCtx> ctx) {
  return (factory.*create)(
      std::move(ctx), UnusedArgument<std::decay_t<Parameters>>().value...);
}

} // namespace

StandaloneDriver::StandaloneDriver(
    const fv::core::PlanNodePtr& plan,
    std::unordered_map<std::string, std::string> config,
    std::shared_ptr<fv::memory::MemoryPool> pool) {
  static std::atomic<uint64_t> numCreated{0};
  const fv::core::PlanNodePtr noRows = std::make_shared<fv::core::ValuesNode>(
      "placeholder.source", std::vector<fv::RowVectorPtr>{});
  // A scan that preloads splits asks the task about drivers that it never made.
  config[fv::core::QueryConfig::kMaxSplitPreloadPerDriver] = "0";
  // A parallel task does nothing until it is started. In newer versions of
  // Velox, a serial one makes drivers at once, and they keep it alive.
  auto task = fv::exec::Task::create(
      fmt::format("rowkind.{}", numCreated++),
      fv::core::PlanFragment(plan ? plan : noRows),
      /*destination=*/0,
      fv::core::QueryCtx::create(
          /*executor=*/nullptr,
          fv::core::QueryConfig(std::move(config)),
          /*connectorConfigs=*/{},
          fv::cache::AsyncDataCache::getInstance(),
          addShieldPool(std::move(pool), std::make_unique<AbortShield>())),
      fv::exec::Task::ExecutionMode::kParallel,
      fv::exec::Consumer{});

  fv::exec::DriverFactory factory{};
  factory.planNodes = {noRows};
  lastOperatorOf(factory) = [](int32_t id, fv::exec::DriverCtx* ctx) {
    return std::make_unique<Placeholder>(id, ctx);
  };
  driver_ = callCreateDriver(
      factory,
      &fv::exec::DriverFactory::createDriver,
      std::make_unique<fv::exec::DriverCtx>(
          std::move(task), 0, 0, fv::exec::kUngroupedGroupId, 0));
}

fv::exec::DriverCtx* StandaloneDriver::ctx() const {
  return driver_->driverCtx();
}

fv::exec::Task& StandaloneDriver::task() const {
  return *driver_->task();
}

} // namespace rowkind::velox
