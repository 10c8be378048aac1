#include "batch_reader.h"

#include <velox/vector/FlatVector.h>

#include <algorithm>

#include "row_reader.h"

namespace rowkind::flink {
namespace {

/// What is still to be read of one batch.
struct Unread {
  const char* take(size_t length) {
    VELOX_USER_CHECK_LE(length, bytes.size(), "A batch is damaged");
    const auto* start = bytes.data();
    bytes.remove_prefix(length);
    return start;
  }

  std::string_view bytes;
  fv::vector_size_t numRows{0};
};

class BatchReader {
 public:
  BatchReader(const fv::BufferPtr& bytes, fv::memory::MemoryPool* pool)
      : bytes_(bytes), pool_(pool) {
    Unread all{{bytes->as<char>(), bytes->size()}};
    while (!all.bytes.empty()) {
      const auto header = load<BatchHeader>(all.take(sizeof(BatchHeader)));
      const auto length = header.numBytes - sizeof(BatchHeader);
      VELOX_USER_CHECK_LE(
          static_cast<size_t>(header.numRows), length, "A batch is damaged");
      batches_.push_back({{all.take(length), length}, header.numRows});
      size_ += header.numRows;
    }
  }

  velox::ChangelogRowVector read(const BatchLayout& layout) {
    auto kinds = readKinds();
    std::vector<fv::VectorPtr> columns(layout.type->size());
    for (const auto column : layout.plain) {
      columns[column] = readColumn(layout.type->childAt(column));
    }
    if (!layout.packed.empty()) {
      std::vector<std::string_view> rows;
      rows.reserve(batches_.size());
      for (const auto& batch : batches_) {
        rows.push_back(batch.bytes);
      }
      const auto packed = readRows(layout.packedRow, bytes_, rows, pool_);
      VELOX_USER_CHECK_EQ(packed->size(), size_, "A batch is damaged");
      for (uint32_t i = 0; i < layout.packed.size(); ++i) {
        columns[layout.packed[i]] = packed->childAt(i);
      }
    }
    return velox::ChangelogRowVector(
        std::make_shared<fv::RowVector>(
            pool_, layout.type, nullptr, size_, std::move(columns)),
        std::move(kinds));
  }

 private:
  /// Null if all rows are inserts.
  fv::SimpleVectorPtr<int8_t> readKinds() {
    auto kinds = flat<int8_t>(fv::TINYINT(), nullptr, copyValues<int8_t>);
    const auto* first = kinds->rawValues();
    return std::count(first, first + size_, 0) == size_ ? nullptr : kinds;
  }

  fv::BufferPtr readNulls() {
    fv::BufferPtr nulls;
    fv::vector_size_t first = 0;
    for (auto& batch : batches_) {
      const auto* flags = batch.take(batch.numRows);
      if (std::memchr(flags, 1, batch.numRows) != nullptr) {
        nulls = nulls ? nulls : fv::allocateNulls(size_, pool_);
        auto* bits = nulls->asMutable<uint64_t>();
        for (fv::vector_size_t row = 0; row < batch.numRows; ++row) {
          fv::bits::setNull(bits, first + row, flags[row] != 0);
        }
      }
      first += batch.numRows;
    }
    return nulls;
  }

  template <typename T>
  static void copyValues(Unread& batch, T* values) {
    const auto length = batch.numRows * sizeof(T);
    std::memcpy(values, batch.take(length), length);
  }

  static void copyTimestamps(Unread& batch, fv::Timestamp* values) {
    const auto* millis = batch.take(batch.numRows * sizeof(int64_t));
    for (fv::vector_size_t row = 0; row < batch.numRows; ++row) {
      values[row] = fv::Timestamp::fromMillis(
          load<int64_t>(millis + row * sizeof(int64_t)));
    }
  }

  static void viewTexts(Unread& batch, fv::StringView* values) {
    const auto* lengths = batch.take(batch.numRows * sizeof(uint32_t));
    for (fv::vector_size_t row = 0; row < batch.numRows; ++row) {
      const auto length = load<uint32_t>(lengths + row * sizeof(uint32_t));
      values[row] = {batch.take(length), static_cast<int32_t>(length)};
    }
  }

  template <typename T>
  fv::FlatVectorPtr<T> flat(
      const fv::TypePtr& type,
      fv::BufferPtr nulls,
      void (*readValues)(Unread&, T*)) {
    auto values = fv::AlignedBuffer::allocate<T>(size_, pool_);
    auto* next = values->template asMutable<T>();
    for (auto& batch : batches_) {
      readValues(batch, next);
      next += batch.numRows;
    }
    return std::make_shared<fv::FlatVector<T>>(
        pool_,
        type,
        std::move(nulls),
        size_,
        std::move(values),
        std::vector<fv::BufferPtr>(isText(*type) ? 1 : 0, bytes_));
  }

  fv::VectorPtr readBooleans(fv::BufferPtr nulls) {
    auto values = fv::AlignedBuffer::allocate<bool>(size_, pool_, false);
    auto* bits = values->asMutable<uint64_t>();
    uint32_t next = 0;
    for (auto& batch : batches_) {
      const auto* flags = batch.take(batch.numRows);
      for (fv::vector_size_t row = 0; row < batch.numRows; ++row, ++next) {
        bits[next / 64] |= static_cast<uint64_t>(flags[row] != 0) << next % 64;
      }
    }
    return std::make_shared<fv::FlatVector<bool>>(
        pool_,
        fv::BOOLEAN(),
        std::move(nulls),
        size_,
        std::move(values),
        std::vector<fv::BufferPtr>());
  }

  fv::VectorPtr readColumn(const fv::TypePtr& type) {
    auto nulls = readNulls();
    switch (type->kind()) {
      case fv::TypeKind::BOOLEAN:
        return readBooleans(std::move(nulls));
      case fv::TypeKind::TINYINT:
        return flat(type, std::move(nulls), copyValues<int8_t>);
      case fv::TypeKind::SMALLINT:
        return flat(type, std::move(nulls), copyValues<int16_t>);
      case fv::TypeKind::INTEGER:
        return flat(type, std::move(nulls), copyValues<int32_t>);
      case fv::TypeKind::BIGINT:
        return flat(type, std::move(nulls), copyValues<int64_t>);
      case fv::TypeKind::REAL:
        return flat(type, std::move(nulls), copyValues<float>);
      case fv::TypeKind::DOUBLE:
        return flat(type, std::move(nulls), copyValues<double>);
      case fv::TypeKind::TIMESTAMP:
        return flat(type, std::move(nulls), copyTimestamps);
      default:
        return flat(type, std::move(nulls), viewTexts);
    }
  }

  const fv::BufferPtr& bytes_;
  fv::memory::MemoryPool* pool_;
  std::vector<Unread> batches_;
  fv::vector_size_t size_{0};
};

} // namespace

velox::ChangelogRowVector readBatches(
    const BatchLayout& layout,
    const fv::BufferPtr& batches,
    fv::memory::MemoryPool* pool) {
  return BatchReader(batches, pool).read(layout);
}

} // namespace rowkind::flink
