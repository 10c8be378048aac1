#include <rowkind/velox/job.h>

#include <set>

#include "job/check_job.h"
#include "job/table_columns.h"
#include "node_kinds.h"

namespace rowkind::velox {
namespace {

/// The host need not know which of the table's columns the plan has kept.
LookupFunction lookupOf(const JobLookup& lookup, const LookupFunction& host) {
  VELOX_USER_CHECK(
      host != nullptr,
      "The job looks rows up in the table {}, so give it a function for that "
      "table in `lookups`",
      lookup.table);
  return [host, type = lookup.type](const fv::RowVectorPtr& keys) {
    const auto rows = host(keys);
    return rows ? pickColumns(rows, type) : nullptr;
  };
}

} // namespace

Job::Job(JobGraph graph) : graph_(std::move(graph)) {
  VELOX_USER_CHECK(!stages().empty(), "A job needs at least one stage");
  for (size_t i = 0; i < stages().size(); ++i) {
    const auto& stage = stages()[i];
    VELOX_USER_CHECK_NOT_NULL(stage.plan, "Stage {} has no plan", stage.id);
    VELOX_USER_CHECK(
        stageIndices_.emplace(stage.id, i).second,
        "Two stages have the id {}",
        stage.id);
    addNodes(i, stage.plan);
  }
  addSourcesAndSinks();
  checkShape();
  checkJob(graph_);
}

void Job::addNodes(size_t stage, const fv::core::PlanNodePtr& node) {
  const auto [known, isNew] = nodes_.try_emplace(node->id(), stage, node);
  VELOX_USER_CHECK(
      known->second.first == stage,
      "The stages {} and {} both have a node {}",
      stages()[known->second.first].id,
      stages()[stage].id,
      node->id());
  if (isNew) {
    for (const auto& source : node->sources()) {
      addNodes(stage, source);
    }
  }
}

void Job::addSourcesAndSinks() {
  std::set<std::string> fed;
  std::set<std::string> read;
  const auto feed = [&](const std::string& leaf) {
    VELOX_USER_CHECK(
        fed.insert(leaf).second,
        "The leaf {} is fed twice. Give each stream a leaf, and unite them.",
        leaf);
  };
  for (const auto& edge : edges()) {
    feed(edge.leaf);
    read.insert(edge.from);
  }
  for (const auto& source : sources()) {
    feed(source.leaf);
  }
  for (const auto& sink : sinks()) {
    read.insert(stage(sink.stage).id);
  }
  for (const auto& [id, entry] : nodes_) {
    const auto& [index, node] = entry;
    const auto* decoder = as<MessageDecoderNode>(*node);
    if ((decoder || as<StreamInputNode>(*node)) && fed.count(id) == 0) {
      graph_.sources.push_back(
          {id,
           stages()[index].id,
           id,
           withoutRowKind(node->outputType()),
           decoder ? decoder->precision() : TimestampPrecisions()});
    }
  }
  for (const auto& stage : stages()) {
    if (read.count(stage.id) == 0) {
      graph_.sinks.push_back(
          {stage.id, stage.id, withoutRowKind(stage.plan->outputType())});
    }
  }
}

void Job::checkShape() {
  for (const auto& edge : edges()) {
    checkEdge(edge);
  }
  for (const auto& source : sources()) {
    VELOX_USER_CHECK(
        stageOf(source.leaf) == &stage(source.stage),
        "Stage {} has no leaf {}, for the table {}",
        source.stage,
        source.leaf,
        source.table);
    VELOX_USER_CHECK_NOT_NULL(
        source.type, "The table {} has no type", source.table);
  }
  for (const auto& lookup : lookups()) {
    VELOX_USER_CHECK_NOT_NULL(
        lookup.type, "The table {} has no type", lookup.table);
  }
}

void Job::checkEdge(const JobEdge& edge) const {
  const auto& from = stage(edge.from);
  const auto& to = stage(edge.to);
  const auto name = fmt::format("The edge from {} to {}", from.id, to.id);
  VELOX_USER_CHECK(
      &from < &to, "{} must lead to a later stage in the list", name);

  const auto given = withoutRowKind(from.plan->outputType());
  const auto taken = withoutRowKind(leafOf(edge).outputType());
  VELOX_USER_CHECK(
      given->equivalent(*taken),
      "{} carries {}, but the leaf {} takes {}",
      name,
      given->toString(),
      edge.leaf,
      taken->toString());

  const bool hashes = edge.partitioning == Partitioning::kHash;
  VELOX_USER_CHECK(
      hashes != edge.keyColumns.empty(),
      "{} needs key columns if it is kHash, and none otherwise",
      name);
  for (const auto& key : edge.keyColumns) {
    VELOX_USER_CHECK(
        taken->containsChild(key),
        "{} has the key column {}, which is not in {}",
        name,
        key,
        taken->toString());
  }
  VELOX_USER_CHECK(
      edge.partitioning != Partitioning::kSingle || to.isSingle,
      "{} is kSingle, so the stage that it feeds must be single",
      name);
  VELOX_USER_CHECK(
      edge.partitioning != Partitioning::kForward ||
          from.isSingle == to.isSingle,
      "{} is kForward, so both stages must be single, or neither",
      name);
}

const JobStage& Job::stage(const std::string& id) const {
  const auto found = stageIndices_.find(id);
  VELOX_USER_CHECK(found != stageIndices_.end(), "The job has no stage {}", id);
  return stages()[found->second];
}

const JobStage* Job::stageOf(const std::string& nodeId) const {
  const auto found = nodes_.find(nodeId);
  return found == nodes_.end() ? nullptr : &stages()[found->second.first];
}

std::set<std::string> Job::statefulNodeIds() const {
  std::set<std::string> ids;
  for (const auto& [id, entry] : nodes_) {
    const auto* op = as<ChangelogOperatorNode>(*entry.second);
    if (op && op->description().stateful) {
      ids.insert(id);
    }
  }
  return ids;
}

const JobSource& Job::source(const std::string& table) const {
  std::set<std::string> tables;
  for (const auto& source : sources()) {
    if (source.table == table) {
      return source;
    }
    tables.insert(source.table);
  }
  VELOX_USER_FAIL(
      "The job reads no table {}. It reads: {}",
      table,
      folly::join(", ", tables));
}

const StreamInputNode& Job::leafOf(const JobEdge& edge) const {
  const auto* leaf = stageOf(edge.leaf) == &stage(edge.to)
      ? as<StreamInputNode>(*nodes_.at(edge.leaf).second)
      : nullptr;
  VELOX_USER_CHECK_NOT_NULL(
      leaf, "Stage {} has no StreamInputNode {}", edge.to, edge.leaf);
  return *leaf;
}

int32_t Job::numSubtasks(const std::string& stageId, int32_t parallelism)
    const {
  VELOX_USER_CHECK(
      parallelism >= 1 && parallelism <= maxParallelism(),
      "The parallelism is {}, but must be from 1 to the job's {} key groups",
      parallelism,
      maxParallelism());
  return stage(stageId).isSingle ? 1 : parallelism;
}

StreamTaskSettings Job::taskSettings(
    const std::string& stageId,
    int32_t subtask,
    int32_t parallelism,
    StreamTaskSettings settings) const {
  settings.subtask = subtask;
  settings.parallelism = numSubtasks(stageId, parallelism);
  settings.maxParallelism = maxParallelism();
  settings.functions.insert(graph_.functions.begin(), graph_.functions.end());
  const auto own = settings.lookups;
  for (const auto& lookup : lookups()) {
    const auto found = own.find(lookup.table);
    settings.lookups[lookup.id] =
        lookupOf(lookup, found == own.end() ? lookup.function : found->second);
  }
  settings.isInCheckedJob = true;
  for (const auto& edge : edges()) {
    settings.upstreamPlans[edge.leaf] = stage(edge.from).plan;
    if (edge.to == stageId) {
      settings.numChannels[edge.leaf] =
          edge.partitioning == Partitioning::kForward
          ? 1
          : numSubtasks(edge.from, parallelism);
    }
  }
  return settings;
}

} // namespace rowkind::velox
