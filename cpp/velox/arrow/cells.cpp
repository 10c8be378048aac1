#include "arrow/cells.h"

#include <algorithm>
#include <cstring>

#include "arrow/timestamps.h"
#include "errors.h"

namespace rowkind::velox {
namespace {

/// Larger strings are not worth a copy, nor a buffer that is kept.
constexpr size_t kMaxCellBytes = 4096;

bool isUnshared(const fv::BufferPtr& buffer) {
  return !buffer || buffer->isMutable();
}

/// Whether nobody else holds a flat vector of `size` rows, or its values.
template <typename VectorPtr>
bool canOverwrite(const VectorPtr& vector, fv::vector_size_t size) {
  return vector.use_count() == 1 && vector->isFlatEncoding() &&
      vector->size() == size && vector->values() &&
      isUnshared(vector->values()) && isUnshared(vector->nulls());
}

bool canOverwriteRows(const fv::RowVectorPtr& rows, fv::vector_size_t size) {
  return rows.use_count() == 1 && rows->size() == size && !rows->nulls() &&
      std::all_of(
             rows->children().begin(),
             rows->children().end(),
             [&](const auto& child) { return canOverwrite(child, size); });
}

void writeStrings(const Cell* cells, fv::FlatVector<fv::StringView>& vector) {
  size_t needed = 0;
  for (fv::vector_size_t row = 0; row < vector.size(); ++row) {
    needed += fv::StringView::isInline(cells[row].size) ? 0 : cells[row].size;
  }
  const auto& buffers = vector.stringBuffers();
  char* bytes = nullptr;
  if (needed > 0) {
    if (buffers.size() != 1 || !isUnshared(buffers[0]) ||
        buffers[0]->capacity() < needed) {
      vector.setStringBuffers(
          {fv::AlignedBuffer::allocate<char>(needed, vector.pool())});
    }
    buffers[0]->setSize(needed);
    bytes = buffers[0]->asMutable<char>();
  }
  auto* views = vector.values()->asMutable<fv::StringView>();
  for (fv::vector_size_t row = 0; row < vector.size(); ++row) {
    const auto* data = static_cast<const char*>(cells[row].data);
    const auto size = cells[row].size;
    if (!fv::StringView::isInline(size)) {
      data = static_cast<char*>(std::memcpy(bytes, data, size));
      bytes += size;
    }
    views[row] = size > 0 ? fv::StringView(data, static_cast<int32_t>(size))
                          : fv::StringView();
  }
}

void writeCells(
    const CellColumn& column,
    const Cell* cells,
    fv::BaseVector& vector) {
  const auto size = vector.size();
  vector.resetDataDependentFlags(nullptr);
  if (vector.rawNulls() != nullptr) {
    vector.clearAllNulls();
  }
  auto* values = vector.values()->asMutable<char>();
  const bool isString = column.kind == fv::TypeKind::VARCHAR ||
      column.kind == fv::TypeKind::VARBINARY;
  if (isString) {
    writeStrings(cells, *vector.asUnchecked<fv::FlatVector<fv::StringView>>());
  }
  for (fv::vector_size_t row = 0; row < size; ++row) {
    const auto* data = cells[row].data;
    auto* value = values + row * column.veloxBytes;
    if (data == nullptr) {
      vector.setNull(row, true);
    } else if (column.kind == fv::TypeKind::BOOLEAN) {
      fv::bits::setBit(values, row, *static_cast<const char*>(data) != 0);
    } else if (column.kind == fv::TypeKind::TIMESTAMP) {
      *reinterpret_cast<fv::Timestamp*>(value) = importTimestamp(
          folly::loadUnaligned<int64_t>(data), column.width, row);
    } else if (!isString) {
      // The low bytes of a decimal's 16 are the value of a short one.
      std::memset(value, 0, column.veloxBytes);
      std::memcpy(value, data, std::min(column.veloxBytes, cells[row].size));
    }
  }
}

} // namespace

std::optional<std::vector<CellColumn>> CellColumn::of(
    const ArrowSchema& schema,
    const fv::RowType& type) {
  std::vector<CellColumn> columns;
  for (const auto& field : parseSchema(schema, type.children()).children) {
    switch (field.layout) {
      case ArrowLayout::kBoolean:
      case ArrowLayout::kNumber:
      case ArrowLayout::kTimestamp:
        columns.push_back(
            {field.type->kind(), field.type->cppSizeInBytes(), field.width});
        break;
      case ArrowLayout::kBytes:
      case ArrowLayout::kByteViews:
        columns.push_back({field.type->kind(), sizeof(fv::StringView), 0});
        break;
      default:
        return std::nullopt;
    }
  }
  return columns;
}

CellReader::CellReader(
    const ArrowExporter& exporter,
    const TimestampPrecisions& precision)
    : type_(exporter.type()),
      columns_(CellColumn::of(*exporter.schema(), *type_)),
      precisions_(precisionsOf(*type_, precision)),
      cells_(type_->size()),
      converted_(type_->size()) {}

const std::vector<Cell>* CellReader::read(const StreamRecord& record) {
  if (record.size() != 1 || !columns_) {
    return nullptr;
  }
  const auto& columns = *columns_;
  const auto& rows = *record.record();
  if (rows.type() != lastType_) {
    checkRecordType(*rows.type(), *type_);
    lastType_ = rows.type();
  }
  const auto& children = rows.children();
  for (size_t i = 0; i < cells_.size(); ++i) {
    if (!children[i] || !readValue(columns[i], *children[i], i)) {
      return nullptr;
    }
  }
  return &cells_;
}

bool CellReader::readValue(
    const CellColumn& column,
    const fv::BaseVector& vector,
    size_t channel) {
  if (!vector.isFlatEncoding() || vector.typeKind() != column.kind ||
      vector.size() == 0) {
    return false;
  }
  auto& cell = cells_[channel];
  if (vector.rawNulls() && fv::bits::isBitNull(vector.rawNulls(), 0)) {
    cell = {};
    return true;
  }
  const void* value = vector.valuesAsVoid();
  auto& converted = converted_[channel];
  switch (column.kind) {
    case fv::TypeKind::BOOLEAN:
      converted = *static_cast<const uint8_t*>(value) & 1;
      cell = {&converted, 1};
      return true;
    case fv::TypeKind::VARCHAR:
    case fv::TypeKind::VARBINARY: {
      const auto* string = static_cast<const fv::StringView*>(value);
      cell = {string->data(), string->size()};
      return cell.size <= kMaxCellBytes;
    }
    case fv::TypeKind::TIMESTAMP:
      try {
        int64_t count = 0;
        exportTimestamps(
            static_cast<const fv::Timestamp*>(value),
            {1},
            precisions_[channel],
            &count);
        converted = count;
        cell = {&converted, sizeof(count)};
        return true;
      } catch (const Misfit&) {
        return false;
      }
    case fv::TypeKind::BIGINT:
      // In Arrow, a short decimal is wider and a time of day is narrower.
      converted = *static_cast<const int64_t*>(value);
      value = &converted;
      [[fallthrough]];
    default:
      cell = {value, static_cast<size_t>(column.width)};
      return true;
  }
}

CellWriter::CellWriter(const ArrowSchema& schema, fv::RowTypePtr type)
    : type_(std::move(type)),
      columns_(CellColumn::of(schema, *type_)),
      cells_(size_t{kMaxRows} * type_->size()) {}

StreamRecordPtr CellWriter::write(
    const Record& record,
    fv::vector_size_t maxRows,
    const std::string& nodeId,
    fv::memory::MemoryPool* pool) {
  const auto numRows = record.size();
  if (!columns_ || numRows < 1 || numRows > std::min(maxRows, kMaxRows)) {
    return nullptr;
  }
  const auto size = static_cast<fv::vector_size_t>(numRows);
  const auto numCells = size * columns_->size();
  std::array<RowKind, kMaxRows> rowKinds{};
  record.readCells(cells_.data(), numCells, rowKinds.data());
  if (std::any_of(cells_.data(), cells_.data() + numCells, [](Cell cell) {
        return cell.size > kMaxCellBytes;
      })) {
    return nullptr;
  }

  const bool appendOnly = record.appendOnly();
  auto& vectors = vectors_[size - 1];
  try {
    fill(
        vectors, *columns_, size, appendOnly ? nullptr : rowKinds.data(), pool);
  } catch (const fv::VeloxRuntimeError& error) {
    // An import of numbers needs nothing of a pool that the state has filled.
    if (isMemoryLimit(error)) {
      return nullptr;
    }
    throw;
  }
  return std::make_shared<StreamRecord>(
      nodeId,
      ChangelogRowVector::ofChecked(
          vectors.rows, appendOnly ? nullptr : vectors.kinds),
      record.key().value_or(-1),
      record.timestamp());
}

void CellWriter::fill(
    Vectors& vectors,
    const std::vector<CellColumn>& columns,
    fv::vector_size_t size,
    const RowKind* rowKinds,
    fv::memory::MemoryPool* pool) const {
  auto& [rows, kinds] = vectors;
  if (!canOverwriteRows(rows, size)) {
    rows = fv::BaseVector::create<fv::RowVector>(type_, size, pool);
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    writeCells(columns[i], &cells_[i * size], *rows->children()[i]);
  }
  if (rowKinds == nullptr) {
    return;
  }
  if (!canOverwrite(kinds, size)) {
    kinds = fv::BaseVector::create<fv::FlatVector<int8_t>>(
        fv::TINYINT(), size, pool);
  }
  std::memcpy(kinds->values()->asMutable<int8_t>(), rowKinds, size);
}

} // namespace rowkind::velox
