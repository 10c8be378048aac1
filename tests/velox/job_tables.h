/// The table that a sink's changelog leaves, to compare with Flink's.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "support.h"

namespace rowkind::velox::test {

/// Two values have the same text if they have the same bits, or are both NaN.
inline std::string exactText(
    const fv::BaseVector& column,
    fv::vector_size_t row) {
  if (column.isNullAt(row)) {
    return "null";
  }
  const auto& values = *column.wrappedVector();
  const auto at = column.wrappedIndex(row);
  const auto floatText = [](auto value) {
    return std::isnan(value) ? "nan" : fmt::format("{}", value);
  };
  Lines parts;
  if (const auto* doubles = values.as<fv::SimpleVector<double>>()) {
    return floatText(doubles->valueAt(at));
  }
  if (const auto* floats = values.as<fv::SimpleVector<float>>()) {
    return floatText(floats->valueAt(at));
  }
  if (const auto* texts = values.as<fv::SimpleVector<fv::StringView>>()) {
    return '"' + folly::cEscape<std::string>(texts->valueAt(at).str()) + '"';
  }
  if (const auto* times = values.as<fv::SimpleVector<fv::Timestamp>>()) {
    const auto time = times->valueAt(at);
    return fmt::format("{}s+{}ns", time.getSeconds(), time.getNanos());
  }
  if (const auto* array = values.as<fv::ArrayVector>()) {
    for (fv::vector_size_t i = 0; i < array->sizeAt(at); ++i) {
      parts.push_back(exactText(*array->elements(), array->offsetAt(at) + i));
    }
  } else if (const auto* map = values.as<fv::MapVector>()) {
    for (fv::vector_size_t i = 0; i < map->sizeAt(at); ++i) {
      const auto entry = map->offsetAt(at) + i;
      parts.push_back(
          exactText(*map->mapKeys(), entry) + "=" +
          exactText(*map->mapValues(), entry));
    }
    std::sort(parts.begin(), parts.end());
  } else if (const auto* fields = values.as<fv::RowVector>()) {
    for (const auto& field : fields->children()) {
      parts.push_back(exactText(*field, at));
    }
  } else {
    return values.toString(at);
  }
  return "[" + folly::join(", ", parts) + "]";
}

class SinkTable {
 public:
  /// `sink` is an entry of `sinks` in case.json.
  SinkTable(const fv::RowTypePtr& type, const folly::dynamic& sink)
      : names_(type->names()),
        type_(type),
        changelog_(sink["changelog"].asString()),
        ulps_(sink.getDefault("ulps", folly::dynamic::object)) {
    if (changelog_ == "upsert") {
      for (const auto& column : sink["key"]) {
        key_.push_back(type->getChildIdx(column.asString()));
      }
    }
  }

  void apply(const StreamRecord& record) {
    ASSERT_TRUE(record.record()->type()->equivalent(*type_));
    for (fv::vector_size_t row = 0; row < record.size(); ++row) {
      const auto kind = record.changelog().kindAt(row);
      const auto cells = cellsOf(*record.record(), row);
      ASSERT_TRUE(changelog_ != "append" || kind == RowKind::INSERT);
      auto key = key_.empty() ? cells : Lines{};
      for (const auto channel : key_) {
        key.push_back(cells[channel]);
      }
      const bool adds =
          kind == RowKind::INSERT || kind == RowKind::UPDATE_AFTER;
      const auto found = rows_.find(key);
      ASSERT_TRUE(adds || !key_.empty() || found != rows_.end())
          << "A row is retracted that never came: " << folly::join(", ", cells);
      if (found != rows_.end() && (!adds || !key_.empty())) {
        rows_.erase(found);
      }
      if (adds) {
        rows_.emplace(key, cells);
      }
    }
  }

  void expectRows(const fv::RowVector& flinks, const std::set<size_t>& ignored)
      const {
    ASSERT_TRUE(flinks.type()->equivalent(*type_))
        << flinks.type()->toString() << " is not " << type_->toString();
    std::vector<Lines> expected;
    std::vector<Lines> actual;
    expected.reserve(flinks.size());
    for (fv::vector_size_t row = 0; row < flinks.size(); ++row) {
      expected.push_back(cellsOf(flinks, row));
    }
    actual.reserve(rows_.size());
    for (const auto& row : rows_) {
      actual.push_back(row.second);
    }
    for (auto* rows : {&expected, &actual}) {
      for (auto& row : *rows) {
        for (const auto channel : ignored) {
          row[channel].clear();
        }
      }
      std::sort(rows->begin(), rows->end());
    }
    for (size_t row = 0; row < std::min(actual.size(), expected.size());
         ++row) {
      for (size_t i = 0; i < names_.size(); ++i) {
        ASSERT_TRUE(matches(i, actual[row][i], expected[row][i]))
            << "Sorted row " << row << " of " << actual.size() << " (Flink has "
            << expected.size() << ") differs in " << names_[i]
            << "\n  ours:  " << folly::join(", ", actual[row])
            << "\n  Flink: " << folly::join(", ", expected[row]);
      }
    }
    ASSERT_EQ(actual.size(), expected.size());
  }

 private:
  static Lines cellsOf(const fv::RowVector& rows, fv::vector_size_t row) {
    Lines cells;
    for (const auto& column : rows.children()) {
      cells.push_back(exactText(*column, row));
    }
    return cells;
  }

  bool matches(
      size_t channel,
      const std::string& ours,
      const std::string& flinks) const {
    const auto ulps = ulps_.getDefault(names_[channel], 0).asInt();
    if (ours == flinks || ulps == 0 || ours == "null" || flinks == "null") {
      return ours == flinks;
    }
    auto value = folly::to<double>(ours);
    const auto target = folly::to<double>(flinks);
    for (int64_t step = 0; step < ulps; ++step) {
      value = std::nextafter(value, target);
    }
    return value == target;
  }

  Lines names_;
  fv::RowTypePtr type_;
  std::string changelog_;
  folly::dynamic ulps_;
  /// Empty unless the sink takes upserts.
  std::vector<fv::column_index_t> key_;
  /// By that key, or else by the whole row.
  std::multimap<Lines, Lines> rows_;
};

} // namespace rowkind::velox::test
