#include "pipeline.h"

#include <folly/FileUtil.h>
#include <rowkind/velox/stateful.h>
#include <rowkind/velox/stream_plan_builder.h>
#include <rowkind/velox/stream_task.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>

namespace example {
namespace {

using namespace facebook::velox;
using namespace facebook::velox::stateful;

constexpr int kMessagesPerBatch = 1024;
constexpr int kWaitMillis = 100;
constexpr std::chrono::seconds kCheckpointInterval{5};
/// The first part of a checkpoint. Release 0.1 wrote none.
constexpr std::string_view kCheckpointMark = "task";

volatile std::sig_atomic_t stopRequested = 0;

struct Arguments {
  std::string address;
  std::string topic;
  /// Reads the topic as upserts, which makes repeated messages harmless and
  /// needs no REPLICA IDENTITY FULL.
  bool normalize{false};
  std::string checkpoint;
};

std::optional<Arguments> parse(const std::vector<std::string>& words) {
  if (words.size() < 3) {
    return std::nullopt;
  }
  Arguments arguments{words[1], words[2], false, ""};
  for (size_t i = 3; i < words.size(); ++i) {
    if (words[i] == "--normalize") {
      arguments.normalize = true;
    } else if (words[i] == "--checkpoint" && i + 1 < words.size()) {
      arguments.checkpoint = words[++i];
    } else {
      return std::nullopt;
    }
  }
  return arguments;
}

/// A checkpoint holds a mark, the topic's position and the task's chunks, each
/// behind its length. It is replaced in one step, so its parts always agree.
void writeCheckpoint(
    const std::string& path,
    const std::vector<std::string>& parts) {
  std::string bytes;
  for (const auto& part : parts) {
    bytes += std::to_string(part.size()) + '\n' + part;
  }
  folly::writeFileAtomic(path, bytes, 0644, folly::SyncType::WITH_SYNC);
}

std::vector<std::string> readCheckpoint(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> parts;
  for (size_t size = 0;
       file >> size && size <= std::filesystem::file_size(path);) {
    auto& part = parts.emplace_back(size, '\0');
    file.ignore().read(part.data(), static_cast<std::streamsize>(size));
    VELOX_USER_CHECK(file.good(), "{} is cut short", path);
  }
  VELOX_USER_CHECK_GE(
      parts.size(), 2, "{} is not a checkpoint of this pipeline", path);
  return parts;
}

/// Restores the task, and returns the topic's position.
std::string restore(StreamTask& task, const std::vector<std::string>& parts) {
  const bool hasChunks = parts[0] == kCheckpointMark;
  if (hasChunks) {
    VELOX_USER_CHECK_GT(parts.size(), 2, "The checkpoint has no state");
    for (size_t i = 2; i < parts.size(); ++i) {
      task.restore(parts[i]);
    }
  } else {
    // Release 0.1 wrote the position, and a snapshot of each operator.
    if (parts.size() > 2) {
      task.restoreSnapshot("normalize", parts[1]);
    }
    task.restoreSnapshot("aggregate", parts.back());
  }
  // The file is written at once, so its chunks can say which checkpoint it is.
  task.finishRestore(hasChunks ? TaskCheckpoint::idOf(parts.back()) : 0);
  return parts[hasChunks ? 1 : 0];
}

/// SELECT region, COUNT(*), SUM(price), SUM(weight), MIN(due), MAX(placed),
/// MAX(paid) FROM orders GROUP BY region
core::PlanNodePtr totalsByRegion(bool normalize) {
  const auto orders =
      ROW({"id", "region", "price", "weight", "due", "placed", "paid"},
          {BIGINT(),
           VARCHAR(),
           DECIMAL(10, 2),
           DECIMAL(20, 3),
           DATE(),
           TIMESTAMP(),
           TIMESTAMP()});

  rowkind::DecoderOptions format;
  format.format = "debezium-json";
  format.options["changelog-mode"] = normalize ? "upsert" : "retract";
  auto plan = StreamPlanBuilder().decode("orders", format, orders);
  if (normalize) {
    plan.normalize("normalize", {"id"});
  }

  using rowkind::AggregateFunction;
  plan.aggregate(
      "aggregate",
      {"region"},
      {{AggregateFunction::kCount, std::nullopt, "orders"},
       {AggregateFunction::kSum, "price", "revenue"},
       {AggregateFunction::kSum, "weight", "weight"},
       {AggregateFunction::kMin, "due", "first_due"},
       {AggregateFunction::kMax, "placed", "last_placed"},
       {AggregateFunction::kMax, "paid", "last_paid"}});
  return plan.planNode();
}

/// Processes the messages that have arrived.
void processBatch(Topic& topic, StreamTask& task, PrintSink& print) {
  const Topic::Handler push = [&](auto key, auto value) {
    task.addMessage("orders", value, key);
  };
  int count = 0;
  while (count < kMessagesPerBatch &&
         topic.read(count == 0 ? kWaitMillis : 0, push)) {
    ++count;
  }
  while (const auto element = task.next()) {
    print.addInput(element);
  }

  // Output must be out before the checkpoint that covers it.
  VELOX_USER_CHECK(std::cout.flush().good(), "Cannot write to standard output");
}

void runPipeline(const Arguments& arguments, const OpenTopic& open) {
  StreamTask task(totalsByRegion(arguments.normalize));
  PrintSink print("print", std::cout);
  auto saved = std::filesystem::exists(arguments.checkpoint)
      ? restore(task, readCheckpoint(arguments.checkpoint))
      : "";
  const auto topic = open(arguments.address, arguments.topic, saved);

  auto nextCheckpoint = std::chrono::steady_clock::now();
  int64_t checkpointId = 0;
  for (bool stopping = false; !stopping;) {
    processBatch(*topic, task, print);
    stopping = stopRequested != 0;
    const auto now = std::chrono::steady_clock::now();
    const bool isDue = stopping || now >= nextCheckpoint;
    // A position can move with no message, as over a transaction's marker.
    if (isDue && !arguments.checkpoint.empty() && topic->position() != saved) {
      saved = topic->position();
      std::vector parts{std::string(kCheckpointMark), saved};
      // The one file is replaced each time, so it can build on no other.
      auto checkpoint =
          task.checkpoint(++checkpointId, rowkind::CheckpointFlags::kWhole);
      while (auto chunk = checkpoint.next()) {
        parts.push_back(std::move(chunk->bytes));
      }
      writeCheckpoint(arguments.checkpoint, parts);
      nextCheckpoint = now + kCheckpointInterval;
    }
  }
}

} // namespace

int run(int argc, char** argv, const OpenTopic& open) {
  const auto arguments = parse({argv, argv + argc});
  if (!arguments) {
    std::cerr << "usage: " << argv[0]
              << " ADDRESS TOPIC [--normalize] [--checkpoint FILE]\n";
    return 2;
  }
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int) { stopRequested = 1; });
  }
  try {
    memory::MemoryManager::initialize({});
    runPipeline(*arguments, open);
    return 0;
  } catch (const VeloxException& error) {
    std::cerr << error.message() << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}

} // namespace example
