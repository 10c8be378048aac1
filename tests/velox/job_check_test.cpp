// The plan check along a job's edges. The crate tests the rules themselves.
#include <rowkind/velox/job.h>

#include "task_plans.h"

namespace rowkind::velox::test {
namespace {

/// Adds a stage that joins the output of the last to a table, by `column`.
void addJoinStage(JobGraph& job, const std::string& column, ColumnNames key) {
  const auto last = job.stages.back();
  const auto id = column + "_id";
  const auto table = Plan().input(column + "s", fv::ROW({id}, {fv::BIGINT()}));
  const auto leaf = [](const std::string& name, const auto& source) {
    return Plan().input(name, source->outputType(), Changelog::kRetract);
  };
  JoinSpec spec;
  spec.leftKeyColumns = {column};
  spec.rightKeyColumns = {id};
  spec.leftUniqueKey = std::move(key);
  const auto join =
      leaf("by_" + column, last.plan)
          .apply(column, spec, leaf("by_" + id, table.planNode()).planNode());
  job.stages.push_back({id, table.planNode()});
  job.stages.push_back({column, join.planNode()});
  job.edges.push_back(
      {last.id, column, "by_" + column, Partitioning::kHash, {column}});
  job.edges.push_back({id, column, "by_" + id, Partitioning::kHash, {id}});
}

TEST(JobCheckTest, refusesKeysThatAShuffleHasPutOutOfOrder) {
  const auto type = fv::ROW(
      {"id", "customer", "product"},
      {fv::BIGINT(), fv::BIGINT(), fv::BIGINT()});
  const auto orders = Plan().input("orders", type, Changelog::kRetract, {"id"});
  JobGraph once{{{"read", orders.planNode()}}};
  addJoinStage(once, "customer", {"id"});
  EXPECT_NO_THROW(Job{once});

  auto twice = once;
  addJoinStage(twice, "product", {"id"});
  expectRefused(
      [&] { const Job job(twice); },
      {"Node product", "left_unique_key (id)", "(customer)", "by_customer"});
  twice = once;
  addJoinStage(twice, "product", {});
  EXPECT_NO_THROW(Job{twice});

  const auto joined = withoutRowKind(once.stages.back().plan->outputType());
  once.sinks.push_back({"out", "customer", joined, {"id"}});
  expectRefused(
      [&] { const Job job(once); }, {"Table out", "upsert_materialize"});
}

TEST(JobCheckTest, aTaskLeavesToItsJobWhatOnlyOtherStagesShow) {
  const auto expectOnlyInJob = [](const JobGraph& graph,
                                  const std::string& stage,
                                  const Lines& refusal) {
    const Job job(graph);
    const auto& plan = job.stage(stage).plan;
    auto settings = job.taskSettings(stage, 0, 2);
    EXPECT_NO_THROW(StreamTask(plan, settings));
    settings.isInCheckedJob = false;
    expectRefused([&] { StreamTask(plan, settings); }, refusal);
  };

  // An earlier stage shows that the leaf's key and the join's are the same.
  const auto copied =
      pairs(Changelog::kRetract, {"k"}).project({"k", "k AS copy"}).planNode();
  JoinSpec spec;
  spec.leftKeyColumns = spec.leftUniqueKey = {"k"};
  spec.rightKeyColumns = {"j"};
  const auto join =
      Plan()
          .input("later", copied->outputType(), Changelog::kRetract, {"copy"})
          .apply("join", spec, others());
  expectOnlyInJob(
      {{{"copied", copied}, {"joined", join.planNode(), /*isSingle=*/true}},
       {{"copied", "joined", "later", Partitioning::kSingle}}},
      "joined",
      {"left_unique_key (k)"});

  // A later stage drops the column in which a retraction would differ.
  const auto noisy =
      pairs().compute("noise", FlinkExpr::call("RAND", "DOUBLE")).planNode();
  const auto quiet =
      Plan()
          .input("later", noisy->outputType(), Changelog::kRetract)
          .project({"k", "v"});
  expectOnlyInJob(
      {{{"noisy", noisy}, {"quiet", quiet.planNode()}},
       {{"noisy", "quiet", "later", Partitioning::kForward}}},
      "noisy",
      {"RAND()", "not deterministic"});
}

TEST(JobCheckTest, refusesAWindowOnAnotherColumnThanTheSourcesTime) {
  const auto type = fv::ROW({"ts", "paid"}, {fv::BIGINT(), fv::BIGINT()});
  const auto jobOn = [&](const std::string& column) {
    TemporalSortSpec sort;
    sort.timeColumn = column;
    const auto plan = Plan().input("in", type).apply("sort", sort);
    JobGraph job{{{"all", plan.planNode(), /*isSingle=*/true}}};
    job.sources.push_back({"events", "all", "in", type});
    job.sources[0].watermarks.emplace().timeColumn = "ts";
    return Job(job);
  };
  EXPECT_NO_THROW(jobOn("ts"));
  expectRefused([&] { jobOn("paid"); }, {"Node sort", "watermark of paid"});
}

} // namespace
} // namespace rowkind::velox::test
