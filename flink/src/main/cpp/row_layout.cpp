#include "row_layout.h"

namespace rowkind::flink {
namespace {

Layout takeLayout(const fv::TypePtr& type, std::string_view& marks) {
  Layout layout{type};
  for (uint32_t i = 0; i < type->size(); ++i) {
    layout.children.push_back(takeLayout(type->childAt(i), marks));
  }
  if (type->isTimestamp()) {
    VELOX_CHECK(
        !marks.empty(), "Flink's type has fewer timestamps than Velox's");
    layout.isWide = marks.front() == 'w';
    marks.remove_prefix(1);
  }
  return layout;
}

} // namespace

Layout Layout::of(const fv::TypePtr& type, std::string_view marks) {
  auto layout = takeLayout(type, marks);
  VELOX_CHECK(
      marks.empty(),
      "Flink's type has more timestamps than {}",
      type->toString());
  return layout;
}

size_t elementBytes(const fv::Type& type) {
  switch (type.kind()) {
    case fv::TypeKind::BOOLEAN:
    case fv::TypeKind::TINYINT:
      return 1;
    case fv::TypeKind::SMALLINT:
      return 2;
    case fv::TypeKind::INTEGER:
    case fv::TypeKind::REAL:
      return 4;
    default:
      return 8;
  }
}

} // namespace rowkind::flink
