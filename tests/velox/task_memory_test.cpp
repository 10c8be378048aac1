// Tasks under Velox's memory management: the arbitrator, room for vectors, and
// what charging the pool costs.
#include <malloc.h>

#include <fstream>
#include <future>

#include "../../cpp/velox/memory_charge.h"
#include "spill_folder.h"
#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

constexpr int64_t kMegabyte = 1 << 20;
constexpr int kKeysPerMegabyte = 1'000;

fv::RowTypePtr notes() {
  return fv::ROW({"id", "note"}, {fv::BIGINT(), fv::VARCHAR()});
}

/// A megabyte of notes(), whose keys no other `number` has.
StreamRecordPtr megabyteOfNotes(
    int64_t number,
    RowKind kind = RowKind::INSERT) {
  const std::string text(kMegabyte / kKeysPerMegabyte, 'x');
  const auto repeated = [](const fv::VectorPtr& value) {
    return fv::BaseVector::wrapInConstant(kKeysPerMegabyte, 0, value);
  };
  return StreamRecord::create(
      "in",
      row({"id", "note", kRowKindColumnName},
          {distinctKeys(number * kKeysPerMegabyte, kKeysPerMegabyte)
               ->childAt(0),
           repeated(flat<fv::StringView>({fv::StringView(text)})),
           repeated(flat<int8_t>({static_cast<int8_t>(kind)}))}));
}

int64_t countOutput(StreamTask& task) {
  int64_t numRows = 0;
  while (const auto element = task.next()) {
    numRows += dynamic_cast<const StreamRecord&>(*element).size();
  }
  return numRows;
}

/// Returns the number of rows that come out.
int64_t
giveNotes(StreamTask& task, int64_t megabytes, RowKind kind = RowKind::INSERT) {
  int64_t numRows = 0;
  for (int64_t i = 0; i < megabytes; ++i) {
    task.addInput("in", megabyteOfNotes(i, kind));
    numRows += countOutput(task);
  }
  return numRows;
}

Plan latestNotes() {
  return Plan()
      .input("in", notes(), Changelog::kUpsert)
      .normalize("latest", {"id"});
}

/// Each row of the leaf `probe` joins the notes with a negative id, and passes
/// three projections that make it much wider.
Plan notesForEachProbe(Plan source) {
  JoinSpec spec;
  spec.leftKeyColumns = {"one"};
  spec.rightKeyColumns = {"v"};
  return source.project({"id", "note", "if(id < 0, 1, id) AS one"})
      .apply("join", spec, Plan().input("probe", kv()).planNode())
      .project({"rpad(note, 200, 'x') AS a", "k"})
      .project({"concat(k, a) AS b", "a", "k"})
      .project({"concat(b, k) AS c", "b", "a"});
}

class StreamTaskPool : public testing::Test {
 protected:
  void useArbitrator(int64_t capacity) {
    fv::memory::MemoryManagerOptions options;
    options.allocatorCapacity = options.arbitratorCapacity = capacity;
    options.arbitratorKind = "SHARED";
    options.extraArbitratorConfigs = {
        {"memory-pool-initial-capacity", "0B"},
        {"memory-pool-min-reclaim-bytes", "1MB"},
        {"max-memory-arbitration-time", "60s"}};
    manager_ = std::make_unique<fv::memory::MemoryManager>(options);
  }

  StreamTaskSettings spilling(int64_t maxBytes = fv::memory::kMaxMemory) {
    StreamTaskSettings settings;
    settings.pool = (manager_ ? manager_.get() : fv::memory::memoryManager())
                        ->addRootPool(nextId(), maxBytes);
    settings.spillDirectory = folder_.path();
    return settings;
  }

  SpillFolder folder_;
  std::unique_ptr<fv::memory::MemoryManager> manager_;
};

TEST_F(StreamTaskPool, twoTasksShareAnArbitratorOnOneThreadOrOnTwo) {
  useArbitrator(32 * kMegabyte);
  for (const auto launch : {std::launch::deferred, std::launch::async}) {
    std::array tasks{
        taskOf(latestNotes(), spilling()), taskOf(latestNotes(), spilling())};
    for (const auto kind : {RowKind::INSERT, RowKind::DELETE}) {
      auto first =
          std::async(launch, [&] { return giveNotes(tasks[0], 30, kind); });
      auto second =
          std::async(launch, [&] { return giveNotes(tasks[1], 30, kind); });
      EXPECT_EQ(first.get(), 30 * kKeysPerMegabyte);
      EXPECT_EQ(second.get(), 30 * kKeysPerMegabyte);
    }
    for (const auto& task : tasks) {
      EXPECT_GT(task.stats()["latest"].counters.at("spilled_keys"), 0);
      EXPECT_EQ(task.stats()["latest"].counters.at("keys"), 0);
    }
  }
  EXPECT_GT(manager_->arbitrator()->stats().reclaimedUsedBytes, 0);
  EXPECT_EQ(manager_->arbitrator()->stats().numAborted, 0);
}

TEST_F(StreamTaskPool, anOperatorThatOwesOutputSpillsOnceThatIsTaken) {
  useArbitrator(256 * kMegabyte);
  auto settings = spilling();
  settings.maxOutputRows = 10;
  auto task = taskOf(latestNotes(), settings);
  giveNotes(task, 10);
  task.addInput("in", megabyteOfNotes(10));
  ASSERT_NE(task.next(), nullptr);

  std::async(std::launch::async, [&] { return manager_->shrinkPools(); }).get();
  EXPECT_LT(settings.pool->usedBytes(), 5 * kMegabyte);
  EXPECT_EQ(countOutput(task), kKeysPerMegabyte - 10);
  EXPECT_LT(task.stats()["latest"].memoryBytes, 5 * kMegabyte);
  EXPECT_EQ(giveNotes(task, 11, RowKind::DELETE), 11 * kKeysPerMegabyte);
  giveNotes(task, 5);
  EXPECT_GE(settings.pool->usedBytes(), task.stats()["latest"].memoryBytes);
}

/// Runs a function in the middle of whichever operator first reads the column.
class InterruptingLoader : public fv::VectorLoader {
 public:
  explicit InterruptingLoader(std::function<void()> interrupt)
      : interrupt_(std::move(interrupt)) {}

 protected:
  void loadInternal(
      fv::RowSet /*rows*/,
      fv::ValueHook* /*hook*/,
      fv::vector_size_t /*resultSize*/,
      fv::VectorPtr* result) override {
    std::async(std::launch::async, interrupt_).get();
    *result = flat<int64_t>({1});
  }

 private:
  std::function<void()> interrupt_;
};

TEST_F(StreamTaskPool, anAbortLetsARunningOperatorEndItsCall) {
  const auto input = Plan().input("in", notes(), Changelog::kUpsert);
  for (const auto& plan :
       {latestNotes(),
        Plan(input)
            .project({"id * 2 AS id", "note"})
            .normalize("latest", {"id"})}) {
    const auto settings = spilling();
    auto task = taskOf(plan, settings);
    giveNotes(task, 5);
    const auto abort = [&] {
      try {
        VELOX_MEM_POOL_ABORTED("The arbitrator gave up");
      } catch (const fv::VeloxRuntimeError&) {
        settings.pool->abort(std::current_exception());
      }
    };
    const auto id = std::make_shared<fv::LazyVector>(
        pool(), fv::BIGINT(), 1, std::make_unique<InterruptingLoader>(abort));
    task.addInput(
        "in",
        StreamRecord::create(
            "in", row({"id", "note"}, {id, flat<fv::StringView>({"new"})})));
    try {
      countOutput(task);
      ADD_FAILURE() << "The task went on";
    } catch (const fv::VeloxRuntimeError& error) {
      EXPECT_EQ(error.errorCode(), "MEM_ABORTED") << error.message();
    }
    EXPECT_THROW(task.checkpoint(1), fv::VeloxRuntimeError);
    EXPECT_LT(settings.pool->usedBytes(), 2 * kMegabyte);
    EXPECT_EQ(task.stats().count("latest"), 1);
  }
}

TEST_F(StreamTaskPool, stateMakesRoomForVectorsAlsoAfterARestore) {
  constexpr int kMatches = 70'000;
  const auto plan = notesForEachProbe(Plan().input("in", notes()));
  const auto probe = [](StreamTask& task) {
    task.addInput("probe", record(kv(), {"+I a 1"}));
    return countOutput(task);
  };
  auto task = taskOf(plan, spilling(64 * kMegabyte));
  task.addInput(
      "in",
      StreamRecord::create(
          "in",
          row({"id", "note"},
              {distinctKeys(-kMatches, kMatches)->childAt(0),
               fv::BaseVector::wrapInConstant(
                   kMatches, 0, flat<fv::StringView>({"short"}))})));
  giveNotes(task, 70);
  EXPECT_EQ(probe(task), kMatches + 1);

  const auto settings = spilling(64 * kMegabyte);
  auto restored = restoredCopy(task, plan, settings);
  EXPECT_EQ(probe(restored), kMatches + 1);
  EXPECT_LE(settings.pool->peakBytes(), 64 * kMegabyte);
}

int64_t residentBytes() {
  int64_t numPages = 0;
  std::ifstream("/proc/self/statm") >> numPages >> numPages;
  return numPages * getpagesize();
}

TEST_F(StreamTaskPool, chargingThePoolTakesNoResidentMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "The address sanitizer keeps freed memory resident";
#endif
  malloc_trim(0);
  const auto before = residentBytes();
  auto task = taskOf(latestNotes());
  giveNotes(task, 100);
  const auto state = task.stats()["latest"].memoryBytes;
  ASSERT_GT(state, 100 * kMegabyte);
  EXPECT_LT(residentBytes() - before, state + state / 4);
}

TEST_F(StreamTaskPool, aBatchsReservationComesFromASpareThatCanBeTakenBack) {
  const auto root =
      fv::memory::memoryManager()->addRootPool(nextId(), 256 * kMegabyte);
  const auto leaf = root->addLeafChild("state");
  MemoryCharge charge(leaf.get(), /*leavesRoom=*/true);
  const auto batch = [&] {
    charge.resize(18 * kMegabyte);
    charge.resize(10 * kMegabyte);
  };
  batch();
  const auto numAllocs = leaf->stats().numAllocs;
  batch();
  EXPECT_EQ(leaf->stats().numAllocs, numAllocs);
  charge.releaseSpare();
  EXPECT_LT(leaf->usedBytes(), 11 * kMegabyte);

  MemoryCharge other(leaf.get(), /*leavesRoom=*/false);
  other.resize(210 * kMegabyte);
  batch();
  EXPECT_LT(charge.spareBytes(), 5 * kMegabyte);
}

} // namespace
} // namespace rowkind::velox::test
