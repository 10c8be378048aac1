#include <rowkind/velox/arrow_bridge.h>
#include <rowkind/velox/stateful_operator.h>

#include <algorithm>
#include <ostream>

#include "errors.h"

namespace rowkind::velox {
namespace {

bool holdsTimestamps(const fv::Type& type) {
  for (uint32_t i = 0; i < type.size(); ++i) {
    if (holdsTimestamps(*type.childAt(i))) {
      return true;
    }
  }
  return type.kind() == fv::TypeKind::TIMESTAMP;
}

/// Whether some rows hold a timestamp with digits beyond the microsecond.
bool hasNanos(
    const fv::VectorPtr& vector,
    fv::vector_size_t start,
    fv::vector_size_t size) {
  if (!vector || !holdsTimestamps(*vector->type())) {
    return false;
  }
  const auto& loaded = *vector->loadedVector();
  const auto rowHasNanos = [&](fv::vector_size_t row) {
    if (const auto* times = loaded.as<fv::SimpleVector<fv::Timestamp>>()) {
      return times->valueAt(row).getNanos() % 1'000 != 0;
    }
    const auto* base = loaded.wrappedVector();
    const auto at = loaded.wrappedIndex(row);
    if (const auto* array = base->as<fv::ArrayVector>()) {
      return hasNanos(
          array->elements(), array->offsetAt(at), array->sizeAt(at));
    }
    if (const auto* map = base->as<fv::MapVector>()) {
      return hasNanos(map->mapKeys(), map->offsetAt(at), map->sizeAt(at)) ||
          hasNanos(map->mapValues(), map->offsetAt(at), map->sizeAt(at));
    }
    const auto& fields = base->asUnchecked<fv::RowVector>()->children();
    return std::any_of(fields.begin(), fields.end(), [&](const auto& field) {
      return hasNanos(field, at, 1);
    });
  };
  for (auto row = start; row < std::min(start + size, loaded.size()); ++row) {
    if (!loaded.isNullAt(row) && rowHasNanos(row)) {
      return true;
    }
  }
  return false;
}

/// Printed text does not depend on the unit, so each column takes the one that
/// holds its values: nanoseconds reach only to the year 2262.
TimestampPrecisions precisionToPrint(const fv::RowVector& rows) {
  TimestampPrecisions precision(6);
  for (uint32_t i = 0; i < rows.childrenSize(); ++i) {
    if (hasNanos(rows.childAt(i), 0, rows.size())) {
      precision.byColumn[rows.type()->asRow().nameOf(i)] = 9;
    }
  }
  return precision;
}

} // namespace

PrintSink::PrintSink(
    std::string nodeId,
    std::ostream& out,
    PrintOptions options)
    : StatefulOperator(std::move(nodeId)),
      out_(out),
      options_(std::move(options)) {}

void PrintSink::processRecord(const StreamRecordPtr& record, size_t /*input*/) {
  const auto& rows = *record->record();
  auto precision = precisionToPrint(rows);
  if (!exporter_ || exporter_->type() != rows.type() ||
      precision.byColumn != precision_.byColumn) {
    exporter_ =
        std::make_shared<ArrowExporter>(fv::asRowType(rows.type()), precision);
    precision_ = std::move(precision);
  }
  const auto arrow = exporter_->toArrow(*record, rows.pool());
  out_ << withVeloxErrors([&] { return arrow.print(options_); });
  VELOX_CHECK(
      out_.good(), "Print sink {} cannot write to its stream", nodeId());
}

} // namespace rowkind::velox
