#include "row_reader.h"

#include <velox/vector/FlatVector.h>

#include <algorithm>

namespace rowkind::flink {
namespace {

/// Where one value lies. A null has no slot.
struct Cell {
  /// The row or the array, from which an offset in the slot counts.
  const char* owner;
  const char* slot;
};

using Cells = std::vector<Cell>;

bool hasBit(const char* bits, size_t index) {
  return (static_cast<uint8_t>(bits[index / 8]) >> (index % 8) & 1) != 0;
}

class RowReader {
 public:
  RowReader(const fv::BufferPtr& bytes, fv::memory::MemoryPool* pool)
      : bytes_(bytes), end_(bytes->as<char>() + bytes->size()), pool_(pool) {}

  fv::RowVectorPtr read(
      const Layout& layout,
      const std::vector<std::string_view>& parts) const {
    std::vector<const char*> rows;
    for (const auto part : parts) {
      for (const char* next = part.data(); next < part.data() + part.size();) {
        const auto length = load<RowLength>(within(next, sizeof(RowLength)));
        rows.push_back(within(next + sizeof(RowLength), length));
        next = rows.back() + length;
      }
    }
    return readStructs(layout, rows, nullptr);
  }

 private:
  const char* within(const char* start, size_t length) const {
    VELOX_USER_CHECK(
        start <= end_ && length <= static_cast<size_t>(end_ - start),
        "A row is damaged, or is not of the type that its table declares");
    return start;
  }

  /// The bytes whose offset and length are in the slot.
  std::string_view bytesOf(const Cell& cell) const {
    const auto length = load<uint32_t>(cell.slot);
    return {within(cell.owner + load<uint32_t>(cell.slot + 4), length), length};
  }

  /// Where each nested value starts, or null for a null.
  std::vector<const char*> startsOf(const Cells& cells) const {
    std::vector<const char*> starts;
    starts.reserve(cells.size());
    for (const auto& cell : cells) {
      starts.push_back(cell.slot ? bytesOf(cell).data() : nullptr);
    }
    return starts;
  }

  static fv::vector_size_t sizeOf(const Cells& cells) {
    return folly::to<fv::vector_size_t>(cells.size());
  }

  fv::BufferPtr nullsOf(const Cells& cells) const {
    fv::BufferPtr nulls;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].slot == nullptr) {
        if (!nulls) {
          nulls = fv::allocateNulls(sizeOf(cells), pool_);
        }
        fv::bits::setNull(
            nulls->asMutable<uint64_t>(), static_cast<int32_t>(i));
      }
    }
    return nulls;
  }

  fv::VectorPtr readColumn(const Layout& layout, const Cells& cells) const {
    switch (layout.type->kind()) {
      case fv::TypeKind::BOOLEAN:
        return readBooleans(cells);
      case fv::TypeKind::TINYINT:
        return readNumbers<int8_t>(layout, cells);
      case fv::TypeKind::SMALLINT:
        return readNumbers<int16_t>(layout, cells);
      case fv::TypeKind::INTEGER:
        return readNumbers<int32_t>(layout, cells);
      case fv::TypeKind::BIGINT:
        return readNumbers<int64_t>(layout, cells);
      case fv::TypeKind::REAL:
        return readNumbers<float>(layout, cells);
      case fv::TypeKind::DOUBLE:
        return readNumbers<double>(layout, cells);
      case fv::TypeKind::HUGEINT:
        return readFlat<fv::int128_t>(
            layout, cells, [&](const Cell& cell) { return decimalOf(cell); });
      case fv::TypeKind::TIMESTAMP:
        return readFlat<fv::Timestamp>(layout, cells, [&](const Cell& cell) {
          return timestampOf(cell, layout.isWide);
        });
      case fv::TypeKind::VARCHAR:
      case fv::TypeKind::VARBINARY:
        return readFlat<fv::StringView>(
            layout, cells, [&](const Cell& cell) { return textOf(cell); });
      case fv::TypeKind::ARRAY:
        return readArrays(layout, cells);
      case fv::TypeKind::MAP:
        return readMaps(layout, cells);
      case fv::TypeKind::ROW:
        return readStructs(layout, startsOf(cells), nullsOf(cells));
      case fv::TypeKind::UNKNOWN:
        return fv::BaseVector::createNullConstant(
            layout.type, sizeOf(cells), pool_);
      default:
        VELOX_UNSUPPORTED("Flink has no type {}", layout.type->toString());
    }
  }

  template <typename T, typename ValueOf>
  fv::VectorPtr readFlat(
      const Layout& layout,
      const Cells& cells,
      const ValueOf& valueOf) const {
    auto values = fv::AlignedBuffer::allocate<T>(cells.size(), pool_);
    auto* next = values->template asMutable<T>();
    bool hasNulls = false;
    for (const auto& cell : cells) {
      hasNulls |= cell.slot == nullptr;
      *next++ = cell.slot ? valueOf(cell) : T{};
    }
    std::vector<fv::BufferPtr> strings;
    if constexpr (std::is_same_v<T, fv::StringView>) {
      strings.push_back(bytes_);
    }
    return std::make_shared<fv::FlatVector<T>>(
        pool_,
        layout.type,
        hasNulls ? nullsOf(cells) : nullptr,
        sizeOf(cells),
        std::move(values),
        std::move(strings));
  }

  template <typename T>
  fv::VectorPtr readNumbers(const Layout& layout, const Cells& cells) const {
    return readFlat<T>(
        layout, cells, [](const Cell& cell) { return load<T>(cell.slot); });
  }

  fv::VectorPtr readBooleans(const Cells& cells) const {
    auto vector = fv::BaseVector::create<fv::FlatVector<bool>>(
        fv::BOOLEAN(), sizeOf(cells), pool_);
    for (fv::vector_size_t i = 0; i < vector->size(); ++i) {
      vector->set(i, cells[i].slot != nullptr && *cells[i].slot != 0);
    }
    vector->setNulls(nullsOf(cells));
    return vector;
  }

  fv::StringView textOf(const Cell& cell) const {
    const auto last = load<uint8_t>(cell.slot + kMaxInlineBytes);
    if ((last & kInlineMark) != 0) {
      return {cell.slot, static_cast<int32_t>(last & kMaxInlineBytes)};
    }
    const auto bytes = bytesOf(cell);
    return {bytes.data(), static_cast<int32_t>(bytes.size())};
  }

  /// Its bytes are those of Java's BigInteger, with the greatest first.
  fv::int128_t decimalOf(const Cell& cell) const {
    const auto bytes = bytesOf(cell);
    VELOX_USER_CHECK(
        !bytes.empty() && bytes.size() <= kLongDecimalBytes,
        "A decimal has {} bytes",
        bytes.size());
    fv::uint128_t value =
        static_cast<int8_t>(bytes[0]) < 0 ? ~fv::uint128_t{} : 0;
    for (const char byte : bytes) {
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    return static_cast<fv::int128_t>(value);
  }

  /// A wide one has, in place of a length, the nanoseconds of its millisecond.
  fv::Timestamp timestampOf(const Cell& cell, bool isWide) const {
    if (!isWide) {
      return fv::Timestamp::fromMillis(load<int64_t>(cell.slot));
    }
    const auto* millis = within(cell.owner + load<uint32_t>(cell.slot + 4), 8);
    const auto time = fv::Timestamp::fromMillis(load<int64_t>(millis));
    return {time.getSeconds(), time.getNanos() + load<uint32_t>(cell.slot)};
  }

  fv::RowVectorPtr readStructs(
      const Layout& layout,
      const std::vector<const char*>& rows,
      fv::BufferPtr nulls) const {
    const auto numFields = layout.children.size();
    const auto header = rowHeaderBytes(numFields);
    for (const auto* row : rows) {
      if (row != nullptr) {
        within(row, header + 8 * numFields);
      }
    }
    std::vector<fv::VectorPtr> fields;
    Cells cells(rows.size());
    for (size_t field = 0; field < numFields; ++field) {
      std::transform(rows.begin(), rows.end(), cells.begin(), [&](auto* row) {
        const bool isNull = row == nullptr || hasBit(row, kKindBits + field);
        return Cell{row, isNull ? nullptr : row + header + 8 * field};
      });
      fields.push_back(readColumn(layout.children[field], cells));
    }
    return std::make_shared<fv::RowVector>(
        pool_, layout.type, std::move(nulls), sizeOf(cells), std::move(fields));
  }

  struct Elements {
    fv::BufferPtr offsets;
    fv::BufferPtr sizes;
    fv::VectorPtr values;
  };

  Elements readElements(
      const Layout& element,
      const std::vector<const char*>& arrays) const {
    const auto count = folly::to<fv::vector_size_t>(arrays.size());
    auto offsets = fv::allocateOffsets(count, pool_);
    auto sizes = fv::allocateSizes(count, pool_);
    const auto width = elementBytes(*element.type);
    Cells cells;
    for (fv::vector_size_t i = 0; i < count; ++i) {
      const auto* array = arrays[i];
      offsets->asMutable<fv::vector_size_t>()[i] = sizeOf(cells);
      if (array == nullptr) {
        continue;
      }
      const size_t size = load<uint32_t>(within(array, sizeof(uint32_t)));
      const auto* slots = within(array + arrayHeaderBytes(size), size * width);
      sizes->asMutable<fv::vector_size_t>()[i] =
          static_cast<fv::vector_size_t>(size);
      for (size_t j = 0; j < size; ++j) {
        const bool isNull = hasBit(array + sizeof(uint32_t), j);
        cells.push_back({array, isNull ? nullptr : slots + j * width});
      }
    }
    return {std::move(offsets), std::move(sizes), readColumn(element, cells)};
  }

  fv::VectorPtr readArrays(const Layout& layout, const Cells& cells) const {
    auto elements = readElements(layout.children[0], startsOf(cells));
    return std::make_shared<fv::ArrayVector>(
        pool_,
        layout.type,
        nullsOf(cells),
        sizeOf(cells),
        std::move(elements.offsets),
        std::move(elements.sizes),
        std::move(elements.values));
  }

  /// A map is the length of its array of keys, that array, and one of values.
  fv::VectorPtr readMaps(const Layout& layout, const Cells& cells) const {
    auto keyArrays = startsOf(cells);
    auto valueArrays = keyArrays;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (const auto* map = keyArrays[i]) {
        const auto length = load<uint32_t>(within(map, sizeof(uint32_t)));
        keyArrays[i] = within(map + sizeof(uint32_t), length);
        valueArrays[i] = keyArrays[i] + length;
      }
    }
    auto keys = readElements(layout.children[0], keyArrays);
    auto values = readElements(layout.children[1], valueArrays);
    VELOX_USER_CHECK(
        keys.values->size() == values.values->size(),
        "A map has not as many values as keys");
    return std::make_shared<fv::MapVector>(
        pool_,
        layout.type,
        nullsOf(cells),
        sizeOf(cells),
        std::move(keys.offsets),
        std::move(keys.sizes),
        std::move(keys.values),
        std::move(values.values));
  }

  const fv::BufferPtr& bytes_;
  const char* end_;
  fv::memory::MemoryPool* pool_;
};

} // namespace

fv::RowVectorPtr readRows(
    const Layout& layout,
    const fv::BufferPtr& bytes,
    const std::vector<std::string_view>& parts,
    fv::memory::MemoryPool* pool) {
  return RowReader(bytes, pool).read(layout, parts);
}

} // namespace rowkind::flink
