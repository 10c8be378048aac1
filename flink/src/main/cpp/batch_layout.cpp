#include "batch_layout.h"

#include "job/translated_nodes.h"

namespace rowkind::flink {
namespace {

size_t countTimestamps(const fv::Type& type) {
  size_t count = type.isTimestamp() ? 1 : 0;
  for (uint32_t i = 0; i < type.size(); ++i) {
    count += countTimestamps(*type.childAt(i));
  }
  return count;
}

std::string marksOf(const folly::dynamic& columns, const fv::RowType& type) {
  std::string marks;
  for (uint32_t i = 0; i < type.size(); ++i) {
    const bool isWide = columns[i].getDefault("precision", 0).asInt() > 3;
    marks.append(countTimestamps(*type.childAt(i)), isWide ? 'w' : '-');
  }
  return marks;
}

} // namespace

BatchLayout::BatchLayout(
    const folly::dynamic& columns,
    const folly::dynamic* marks)
    : type(velox::translated::typeOf(columns)) {
  auto whole =
      Layout::of(type, marks ? marks->getString() : marksOf(columns, *type));
  std::vector<std::string> names;
  std::vector<fv::TypePtr> types;
  for (uint32_t i = 0; i < type->size(); ++i) {
    auto& column = whole.children[i];
    const auto& own = *column.type;
    if (own.isPrimitiveType() && !own.isHugeint() && !own.isUnKnown() &&
        !column.isWide) {
      plain.push_back(i);
      continue;
    }
    packed.push_back(i);
    names.push_back(type->nameOf(i));
    types.push_back(column.type);
    packedRow.children.push_back(std::move(column));
  }
  packedRow.type = fv::ROW(std::move(names), std::move(types));
}

} // namespace rowkind::flink
