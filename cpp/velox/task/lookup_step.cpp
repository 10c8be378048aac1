#include "task/lookup_step.h"

#include <velox/vector/DecodedVector.h>

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "errors.h"
#include "task/lookup_keys.h"

namespace rowkind::velox::task {
namespace {

const LookupFunction& lookupFunctionOf(
    const std::string& table,
    const StreamTaskSettings& settings) {
  const auto found = settings.lookups.find(table);
  VELOX_USER_CHECK(
      found != settings.lookups.end() && found->second,
      "The setting lookups has no function for the table {}",
      table);
  return found->second;
}

} // namespace

LookupStep::LookupStep(
    const StreamLookupJoinNode& node,
    const StreamTaskSettings& settings,
    TaskMemory& memory,
    fv::core::QueryCtx* queryCtx)
    : FanOutStep(node, settings, memory),
      options_(node.options()),
      function_(lookupFunctionOf(options_.table, settings)),
      execCtx_(pool_, queryCtx) {
  std::vector<fv::TypePtr> types;
  for (size_t i = 0; i < options_.keys.size(); ++i) {
    const auto& table = *options_.tableType;
    keyChannels_.push_back(channelOf(options_.keys[i]));
    tableKeyChannels_.push_back(table.getChildIdx(options_.tableKeys[i]));
    types.push_back(table.childAt(tableKeyChannels_.back()));
  }
  keyType_ = fv::ROW(ColumnNames(options_.tableKeys), std::move(types));
  const auto compile = [&](const std::vector<fv::core::TypedExprPtr>& all) {
    return std::make_unique<fv::exec::ExprSet>(all, &execCtx_);
  };
  filter_ = options_.calc.filter ? compile({options_.calc.filter}) : nullptr;
  condition_ = options_.condition ? compile({options_.condition}) : nullptr;
  if (const auto& projections = options_.calc.projections) {
    std::vector<fv::core::TypedExprPtr> expressions;
    for (const auto& projection : *projections) {
      expressions.push_back(projection.second);
    }
    projections_ = compile(expressions);
  }
}

std::vector<int64_t> LookupStep::countCopies(const fv::RowVector& input) {
  memory_.withRoom([&] { lookUp(input); });
  std::vector<int64_t> countOfKey;
  countOfKey.reserve(matches_.size());
  for (const auto& matches : matches_) {
    const bool mayBePadded =
        options_.joinType == JoinType::kLeft && (condition_ || matches.empty());
    countOfKey.push_back(
        static_cast<int64_t>(matches.size()) + (mayBePadded ? 1 : 0));
  }
  std::vector<int64_t> counts(keyOfRow_.size());
  std::transform(
      keyOfRow_.begin(), keyOfRow_.end(), counts.begin(), [&](auto key) {
        return countOfKey[key];
      });
  return counts;
}

void LookupStep::lookUp(const fv::RowVector& input) {
  const auto isOne = [&](const fv::TypePtr& type) {
    return keyType_->size() == 1 && *keyType_->childAt(0) == *type;
  };
  if (isOne(fv::BIGINT())) {
    lookUpBy<ScalarKeys<int64_t>>(input);
  } else if (isOne(fv::INTEGER())) {
    lookUpBy<ScalarKeys<int32_t>>(input);
  } else if (isOne(fv::VARCHAR())) {
    lookUpBy<ScalarKeys<fv::StringView>>(input);
  } else {
    lookUpBy<AnyKeys>(input);
  }
}

template <typename Keys>
void LookupStep::lookUpBy(const fv::RowVector& input) {
  found_.clear();
  keyOfRow_.assign(input.size(), 0);
  const auto columns = keysOf(input, keyChannels_);
  const Keys keys(*columns);
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<typename Keys::Key, size_t, typename Keys::Hash>
      numbers(input.size(), &arena);
  std::vector<fv::vector_size_t> distinct;
  for (fv::vector_size_t row = 0; row < input.size(); ++row) {
    if (!keys.hasNull(row)) {
      const auto [entry, isNew] =
          numbers.try_emplace(keys.at(row), numbers.size() + 1);
      keyOfRow_[row] = entry->second;
      if (isNew) {
        distinct.push_back(row);
      }
    }
  }
  matches_.assign(distinct.size() + 1, {});

  const auto answer =
      distinct.empty() ? nullptr : ask(copyOf(*columns, distinct));
  if (!answer) {
    return;
  }
  const auto answerColumns = keysOf(*answer, tableKeyChannels_);
  const Keys answerKeys(*answerColumns);
  std::vector<fv::vector_size_t> wanted;
  std::vector<size_t> wantedKeys;
  for (fv::vector_size_t row = 0; row < answer->size(); ++row) {
    const auto entry = answerKeys.hasNull(row)
        ? numbers.end()
        : numbers.find(answerKeys.at(row));
    if (entry != numbers.end()) {
      wanted.push_back(row);
      wantedKeys.push_back(entry->second);
    }
  }
  // After the copy, the host may change its vectors or free their pool.
  if (!wanted.empty()) {
    addMatches(copyOf(*answer, wanted), wantedKeys);
  }
}

void LookupStep::addMatches(
    fv::RowVectorPtr rows,
    const std::vector<size_t>& keys) {
  fv::SelectivityVector passing(rows->size());
  if (filter_) {
    narrow(*filter_, *rows, passing);
  }
  std::vector<fv::vector_size_t> kept;
  passing.applyToSelected([&](fv::vector_size_t row) {
    matches_[keys[row]].push_back(static_cast<fv::vector_size_t>(kept.size()));
    kept.push_back(row);
  });
  if (kept.empty()) {
    return;
  }
  if (kept.size() < keys.size()) {
    rows = copyOf(*rows, kept);
  }
  found_ = projections_
      ? evaluate(*projections_, *rows, fv::SelectivityVector(rows->size()))
      : rows->children();
}

void LookupStep::narrow(
    fv::exec::ExprSet& condition,
    const fv::RowVector& input,
    fv::SelectivityVector& rows) {
  if (!rows.hasSelections()) {
    return;
  }
  const auto results = evaluate(condition, input, rows);
  const fv::DecodedVector answers(*results[0], rows);
  for (auto row = rows.begin(); row < rows.end(); ++row) {
    rows.setValid(
        row,
        rows.isValid(row) && !answers.isNullAt(row) &&
            answers.valueAt<bool>(row));
  }
  rows.updateBounds();
}

std::vector<fv::VectorPtr> LookupStep::evaluate(
    fv::exec::ExprSet& expressions,
    const fv::RowVector& input,
    const fv::SelectivityVector& rows) {
  std::vector<fv::VectorPtr> results(expressions.size());
  fv::exec::EvalCtx context(&execCtx_, &expressions, &input);
  expressions.eval(rows, context, results);
  return results;
}

fv::RowVectorPtr LookupStep::ask(const fv::RowVectorPtr& keys) const {
  auto rows = function_(keys);
  if (!rows) {
    return nullptr;
  }
  const auto& type = *options_.tableType;
  VELOX_USER_CHECK(
      *rows->type() == type,
      "The lookup in {} returned {}, where it must return {}",
      options_.table,
      rows->type()->toString(),
      type.toString());
  VELOX_USER_CHECK(
      fv::BaseVector::countNulls(rows->nulls(), rows->size()) == 0,
      "The lookup in {} returned a row that is null as a whole",
      options_.table);
  for (uint32_t i = 0; i < type.size(); ++i) {
    const auto column = i < rows->childrenSize() ? rows->childAt(i) : nullptr;
    VELOX_USER_CHECK(
        column && column->type()->equivalent(*type.childAt(i)) &&
            column->size() >= rows->size(),
        "The lookup in {} returned too few values, or those of another type, "
        "in column {}",
        options_.table,
        type.nameOf(i));
  }
  rows->loadedVector();
  return rows;
}

fv::RowVectorPtr LookupStep::keysOf(
    const fv::RowVector& rows,
    const std::vector<fv::column_index_t>& channels) const {
  std::vector<fv::VectorPtr> columns;
  columns.reserve(channels.size());
  for (const auto channel : channels) {
    columns.push_back(
        fv::BaseVector::loadedVectorShared(rows.childAt(channel)));
  }
  return std::make_shared<fv::RowVector>(
      pool_, keyType_, nullptr, rows.size(), std::move(columns));
}

fv::RowVectorPtr LookupStep::copyOf(
    const fv::RowVector& rows,
    const std::vector<fv::vector_size_t>& indices) const {
  const auto size = static_cast<fv::vector_size_t>(indices.size());
  auto copy = fv::BaseVector::create<fv::RowVector>(rows.type(), size, pool_);
  copy->copy(&rows, fv::SelectivityVector(size), indices.data());
  return copy;
}

std::vector<fv::vector_size_t> LookupStep::placesOf(
    const Copies& copies) const {
  const auto* rows = copies.rows->as<fv::vector_size_t>();
  std::vector<fv::vector_size_t> places(copies.size);
  for (fv::vector_size_t i = 0; i < copies.size; ++i) {
    const auto& matches = matches_[keyOfRow_[rows[i]]];
    const auto number = static_cast<size_t>(copies.numbers[i]);
    places[i] = number < matches.size() ? matches[number] : -1;
  }
  return places;
}

std::vector<fv::VectorPtr> LookupStep::columnsOf(
    const fv::RowVector& input,
    const Copies& copies) {
  std::vector<fv::VectorPtr> columns;
  columns.reserve(outputType_->size());
  for (const auto& column : input.children()) {
    columns.push_back(repeat(column, copies));
  }
  const auto places = placesOf(copies);
  for (const auto& column : found_) {
    columns.push_back(pick(column, places));
  }
  padWithNulls(columns, copies);
  return columns;
}

StreamRecordPtr LookupStep::keepSome(
    StreamRecordPtr record,
    const Copies& copies) {
  if (!condition_) {
    return record;
  }
  const auto places = placesOf(copies);
  fv::SelectivityVector matching(copies.size);
  for (fv::vector_size_t i = 0; i < copies.size; ++i) {
    matching.setValid(i, places[i] >= 0);
  }
  matching.updateBounds();
  inputPools_.follow(record->pools());
  narrow(*condition_, *record->record(), matching);

  const auto indices = fv::allocateIndices(copies.size, pool_);
  fv::vector_size_t size = 0;
  bool hasMatched = hasMatched_;
  for (fv::vector_size_t i = 0; i < copies.size; ++i) {
    hasMatched = hasMatched && copies.numbers[i] > 0;
    if (places[i] < 0 ? !hasMatched : matching.isValid(i)) {
      indices->asMutable<fv::vector_size_t>()[size++] = i;
      hasMatched = true;
    }
  }
  auto kept = size > 0 ? record->select(nodeId(), record->key(), indices, size)
                       : nullptr;
  hasMatched_ = hasMatched;
  return kept;
}

} // namespace rowkind::velox::task
