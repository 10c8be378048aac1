#include "batch_writer.h"

#include "row_writer.h"

namespace rowkind::flink {
namespace {

template <typename ValueAt>
char* storeEach(BatchWriter::Rows rows, char* out, const ValueAt& valueAt) {
  for (const auto row : rows) {
    const auto value = valueAt(row);
    store(out, value);
    out += sizeof(value);
  }
  return out;
}

/// A null has the default value.
template <typename T, typename Convert>
char* storeValues(
    const fv::DecodedVector& column,
    BatchWriter::Rows rows,
    char* out,
    const Convert& convert) {
  if constexpr (!std::is_same_v<T, bool>) {
    if (column.isIdentityMapping() && !column.mayHaveNulls()) {
      return storeEach(rows, out, [&, values = column.data<T>()](auto row) {
        return convert(values[row]);
      });
    }
  }
  return storeEach(rows, out, [&](auto row) {
    return convert(column.isNullAt(row) ? T{} : column.valueAt<T>(row));
  });
}

template <typename T>
char* storeNumbers(
    const fv::DecodedVector& column,
    BatchWriter::Rows rows,
    char* out) {
  return storeValues<T>(column, rows, out, [](T value) { return value; });
}

std::string_view textAt(
    const fv::DecodedVector& column,
    fv::vector_size_t row) {
  if (column.isNullAt(row)) {
    return "";
  }
  const auto& text = column.data<fv::StringView>()[column.index(row)];
  return {text.data(), text.size()};
}

char* storeTexts(
    const fv::DecodedVector& column,
    BatchWriter::Rows rows,
    char* out) {
  auto* texts = out + rows.size() * sizeof(uint32_t);
  storeEach(rows, out, [&](auto row) {
    const auto text = textAt(column, row);
    texts += text.copy(texts, text.size());
    return static_cast<uint32_t>(text.size());
  });
  return texts;
}

char* storeColumn(
    const fv::DecodedVector& column,
    BatchWriter::Rows rows,
    char* out) {
  if (column.mayHaveNulls()) {
    storeEach(rows, out, [&](auto row) { return column.isNullAt(row); });
  } else {
    std::memset(out, 0, rows.size());
  }
  out += rows.size();
  switch (column.base()->typeKind()) {
    case fv::TypeKind::BOOLEAN:
      return storeNumbers<bool>(column, rows, out);
    case fv::TypeKind::TINYINT:
      return storeNumbers<int8_t>(column, rows, out);
    case fv::TypeKind::SMALLINT:
      return storeNumbers<int16_t>(column, rows, out);
    case fv::TypeKind::INTEGER:
      return storeNumbers<int32_t>(column, rows, out);
    case fv::TypeKind::BIGINT:
      return storeNumbers<int64_t>(column, rows, out);
    case fv::TypeKind::REAL:
      return storeNumbers<float>(column, rows, out);
    case fv::TypeKind::DOUBLE:
      return storeNumbers<double>(column, rows, out);
    case fv::TypeKind::TIMESTAMP:
      return storeValues<fv::Timestamp>(
          column, rows, out, [](auto time) { return millisOf(time); });
    default:
      return storeTexts(column, rows, out);
  }
}

} // namespace

BatchWriter::BatchWriter(
    const BatchLayout& layout,
    const velox::ChangelogRowVector& rows)
    : layout_(layout), rows_(rows), plain_(layout.plain.size()) {
  size_t fixedBytes = sizeof(velox::RowKind);
  for (const auto column : layout.plain) {
    fixedBytes += sizeof(bool) + valueBytes(*layout.type->childAt(column));
  }
  bytes_.assign(rows.size(), fixedBytes);
  for (size_t i = 0; i < plain_.size(); ++i) {
    const auto& vector = *rows.value()->childAt(layout.plain[i]);
    plain_[i].decode(vector);
    if (isText(*vector.type())) {
      for (fv::vector_size_t row = 0; row < rows.size(); ++row) {
        bytes_[row] += textAt(plain_[i], row).size();
      }
    }
  }
  if (!layout.packed.empty()) {
    pack();
  }
}

void BatchWriter::pack() {
  const auto& whole = *rows_.value();
  std::vector<fv::VectorPtr> columns;
  columns.reserve(layout_.packed.size());
  for (const auto column : layout_.packed) {
    columns.push_back(whole.childAt(column));
  }
  packed_.emplace(
      std::make_shared<fv::RowVector>(
          whole.pool(),
          layout_.packedRow.type,
          nullptr,
          whole.size(),
          std::move(columns)));
  const auto bytes = measureRows(layout_.packedRow, *packed_->value());
  for (size_t row = 0; row < bytes.size(); ++row) {
    bytes_[row] += bytes[row];
  }
}

void BatchWriter::write(Rows rows, char* out) const {
  out = storeEach(rows, out, [&](auto row) { return rows_.kindAt(row); });
  for (const auto& column : plain_) {
    out = storeColumn(column, rows, out);
  }
  if (packed_) {
    const auto bytes =
        writeRows(layout_.packedRow, *packed_, {rows.begin(), rows.end()});
    bytes.copy(out, bytes.size());
  }
}

} // namespace rowkind::flink
