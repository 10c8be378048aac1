/// A lookup join as a step of a StreamTask.
#pragma once

#include <folly/small_vector.h>
#include <rowkind/velox/lookup_join.h>
#include <velox/expression/Expr.h>

#include <memory>
#include <vector>

#include "task/fan_out_steps.h"

namespace rowkind::velox::task {

/// It asks the host once for each record. A row's copies are its matches and,
/// in a left join, a padded one that counts only if no match is emitted.
class LookupStep : public FanOutStep {
 public:
  LookupStep(
      const StreamLookupJoinNode& node,
      const StreamTaskSettings& settings,
      TaskMemory& memory,
      fv::core::QueryCtx* queryCtx);

 private:
  std::vector<int64_t> countCopies(const fv::RowVector& input) override;

  std::vector<fv::VectorPtr> columnsOf(
      const fv::RowVector& input,
      const Copies& copies) override;

  StreamRecordPtr keepSome(StreamRecordPtr record, const Copies& copies)
      override;

  /// Fills `keyOfRow_`, `matches_` and `found_` for a record.
  void lookUp(const fv::RowVector& input);

  /// The same, with one of the readers in lookup_keys.h.
  template <typename Keys>
  void lookUpBy(const fv::RowVector& input);

  /// Applies `calc` to rows of the table. `keys` has each one's place in
  /// `matches_`.
  void addMatches(fv::RowVectorPtr rows, const std::vector<size_t>& keys);

  /// Deselects the rows for which a condition is not true.
  void narrow(
      fv::exec::ExprSet& condition,
      const fv::RowVector& input,
      fv::SelectivityVector& rows);

  std::vector<fv::VectorPtr> evaluate(
      fv::exec::ExprSet& expressions,
      const fv::RowVector& input,
      const fv::SelectivityVector& rows);

  /// The host's answer; null if it has no rows.
  fv::RowVectorPtr ask(const fv::RowVectorPtr& keys) const;

  /// Where the match for each copy lies in `found_`, or -1 for a padded one.
  std::vector<fv::vector_size_t> placesOf(const Copies& copies) const;

  fv::RowVectorPtr keysOf(
      const fv::RowVector& rows,
      const std::vector<fv::column_index_t>& channels) const;

  /// A flat copy of some rows, in this step's pool.
  fv::RowVectorPtr copyOf(
      const fv::RowVector& rows,
      const std::vector<fv::vector_size_t>& indices) const;

  LookupJoinOptions options_;
  LookupFunction function_;
  std::vector<fv::column_index_t> keyChannels_;
  std::vector<fv::column_index_t> tableKeyChannels_;
  fv::RowTypePtr keyType_;
  /// Velox's expressions keep parts of their input for later batches.
  HeldPools inputPools_;
  fv::core::ExecCtx execCtx_;
  /// Each is null if the node has no such expressions.
  std::unique_ptr<fv::exec::ExprSet> filter_;
  std::unique_ptr<fv::exec::ExprSet> projections_;
  std::unique_ptr<fv::exec::ExprSet> condition_;

  /// For each row of the record, its place in `matches_`.
  std::vector<size_t> keyOfRow_;
  /// For each key, its rows in `found_`. The first stands for keys with a null.
  std::vector<folly::small_vector<fv::vector_size_t, 1>> matches_;
  /// The columns that the matches add to the output; none if there is no match.
  std::vector<fv::VectorPtr> found_;
  /// Whether a match was emitted of the row with which the last piece ended.
  bool hasMatched_{false};
};

} // namespace rowkind::velox::task
