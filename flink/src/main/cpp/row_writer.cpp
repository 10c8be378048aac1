#include "row_writer.h"

#include <velox/vector/ComplexVector.h>
#include <velox/vector/DecodedVector.h>

#include <limits>
#include <numeric>

namespace rowkind::flink {
namespace {

/// Indices into a vector. A value within a null has kNoRow.
using Rows = std::vector<fv::vector_size_t>;
constexpr fv::vector_size_t kNoRow = -1;

/// Where one value goes. A null has no slot.
struct Place {
  /// The row or the array, from which an offset in the slot counts.
  char* owner;
  char* slot;
  /// For what does not fit the slot.
  char* rest;

  void pointToRest(size_t length) const {
    store(slot, static_cast<uint32_t>(length));
    store(slot + 4, static_cast<uint32_t>(rest - owner));
  }
};

using Places = std::vector<Place>;

void setBit(char* bits, size_t index) {
  bits[index / 8] = static_cast<char>(bits[index / 8] | 1 << (index % 8));
}

void writeText(const Place& place, const fv::StringView& text) {
  if (text.size() <= kMaxInlineBytes) {
    std::memcpy(place.slot, text.data(), text.size());
    store(
        place.slot + kMaxInlineBytes,
        static_cast<uint8_t>(kInlineMark | text.size()));
  } else {
    std::memcpy(place.rest, text.data(), text.size());
    place.pointToRest(text.size());
  }
}

/// As Java's BigInteger: the fewest bytes that hold the sign, greatest first.
void writeDecimal(const Place& place, fv::int128_t value) {
  const auto magnitude = value < 0 ? ~value : value;
  size_t length = 1;
  while ((magnitude >> (8 * length - 1)) != 0) {
    ++length;
  }
  for (size_t i = 0; i < length; ++i) {
    place.rest[i] = static_cast<char>(value >> (8 * (length - 1 - i)));
  }
  place.pointToRest(length);
}

void writeTimestamp(const Place& place, fv::Timestamp time, bool isWide) {
  store(isWide ? place.rest : place.slot, millisOf(time));
  if (isWide) {
    place.pointToRest(time.getNanos() % kNanosInMilli);
  }
}

/// Some values of one vector, and the bytes that each needs beyond its slot.
class Column {
 public:
  Column(const Layout& layout, const fv::BaseVector& vector, Rows rows)
      : layout_(layout), decoded_(vector), rows_(std::move(rows)) {
    if (decoded_.mayHaveNulls()) {
      for (auto& row : rows_) {
        row = row == kNoRow || decoded_.isNullAt(row) ? kNoRow : row;
      }
    }
    measure();
  }

  size_t restBytes(size_t i) const {
    return restBytes_.empty() ? 0 : restBytes_[i];
  }

  /// Writes each struct that has a start.
  void writeStructs(const std::vector<char*>& starts) const {
    const auto header = rowHeaderBytes(children_.size());
    Places places(starts.size());
    for (size_t i = 0; i < starts.size(); ++i) {
      if (auto* row = starts[i]) {
        places[i] = {row, nullptr, row + header + 8 * children_.size()};
      }
    }
    for (size_t field = 0; field < children_.size(); ++field) {
      const auto& child = *children_[field];
      for (size_t i = 0; i < starts.size(); ++i) {
        const bool isNull = child.rows_[i] == kNoRow;
        places[i].slot = isNull ? nullptr : starts[i] + header + 8 * field;
        if (isNull && starts[i] != nullptr) {
          setBit(starts[i], kKindBits + field);
        }
      }
      child.write(places);
      for (size_t i = 0; i < child.restBytes_.size(); ++i) {
        places[i].rest += child.restBytes_[i];
      }
    }
  }

 private:
  template <typename BytesOf>
  void measureEach(const BytesOf& bytesOf) {
    restBytes_.resize(rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      restBytes_[i] = rows_[i] == kNoRow ? 0 : roundUp(bytesOf(i), 8);
    }
  }

  void measure() {
    switch (layout_.type->kind()) {
      case fv::TypeKind::HUGEINT:
        return measureEach([](size_t) { return kLongDecimalBytes; });
      case fv::TypeKind::TIMESTAMP:
        if (layout_.isWide) {
          measureEach([](size_t) { return sizeof(int64_t); });
        }
        return;
      case fv::TypeKind::VARCHAR:
      case fv::TypeKind::VARBINARY:
        return measureEach([&](size_t i) {
          const size_t size = textAt(i).size();
          return size <= kMaxInlineBytes ? 0 : size;
        });
      case fv::TypeKind::ARRAY:
      case fv::TypeKind::MAP:
        addElements();
        return measureEach([&](size_t i) { return collectionBytes(i); });
      case fv::TypeKind::ROW:
        return measureStructs();
      default:
        return;
    }
  }

  const fv::StringView& textAt(size_t i) const {
    return decoded_.data<fv::StringView>()[decoded_.index(rows_[i])];
  }

  void addChild(const fv::VectorPtr& vector, const Rows& rows) {
    children_.push_back(
        std::make_unique<Column>(
            layout_.children[children_.size()], *vector, rows));
  }

  void measureStructs() {
    auto rows = rows_;
    if (!decoded_.isIdentityMapping()) {
      for (auto& row : rows) {
        row = row == kNoRow ? kNoRow : decoded_.index(row);
      }
    }
    const auto numFields = layout_.children.size();
    measureEach(
        [&](size_t) { return rowHeaderBytes(numFields) + 8 * numFields; });
    // A constant null has no vector below it.
    const auto* structs = decoded_.base()->as<fv::RowVector>();
    for (size_t field = 0; structs != nullptr && field < numFields; ++field) {
      addChild(structs->childAt(field), rows);
      const auto& bytes = children_.back()->restBytes_;
      for (size_t i = 0; i < bytes.size(); ++i) {
        restBytes_[i] += bytes[i];
      }
    }
  }

  void addElements() {
    const auto* lists = decoded_.base()->as<fv::ArrayVectorBase>();
    Rows elements;
    firstElements_ = {0};
    for (const auto row : rows_) {
      if (row != kNoRow) {
        const auto index = decoded_.index(row);
        for (fv::vector_size_t j = 0; j < lists->sizeAt(index); ++j) {
          elements.push_back(lists->offsetAt(index) + j);
        }
      }
      firstElements_.push_back(elements.size());
    }
    if (const auto* arrays = decoded_.base()->as<fv::ArrayVector>()) {
      addChild(arrays->elements(), elements);
    } else if (const auto* maps = decoded_.base()->as<fv::MapVector>()) {
      addChild(maps->mapKeys(), elements);
      addChild(maps->mapValues(), elements);
    }
  }

  /// The header and the slots of an array of this column's values.
  size_t fixedArrayBytes(size_t size) const {
    return roundUp(
        arrayHeaderBytes(size) + size * elementBytes(*layout_.type), 8);
  }

  /// Of an array, or of the keys or the values of a map.
  size_t arrayBytes(const Column& elements, size_t i) const {
    auto bytes =
        elements.fixedArrayBytes(firstElements_[i + 1] - firstElements_[i]);
    for (auto j = firstElements_[i]; j < firstElements_[i + 1]; ++j) {
      bytes += elements.restBytes(j);
    }
    return bytes;
  }

  size_t collectionBytes(size_t i) const {
    return arrayBytes(*children_[0], i) +
        (layout_.type->isMap() ? sizeof(uint32_t) + arrayBytes(*children_[1], i)
                               : 0);
  }

  template <typename Write>
  static void writeEach(const Places& places, const Write& write) {
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i].slot != nullptr) {
        write(places[i], i);
      }
    }
  }

  template <typename T>
  void writeNumbers(const Places& places) const {
    writeEach(places, [&](const Place& place, size_t i) {
      store(place.slot, decoded_.valueAt<T>(rows_[i]));
    });
  }

  void write(const Places& places) const {
    switch (layout_.type->kind()) {
      case fv::TypeKind::BOOLEAN:
        return writeNumbers<bool>(places);
      case fv::TypeKind::TINYINT:
        return writeNumbers<int8_t>(places);
      case fv::TypeKind::SMALLINT:
        return writeNumbers<int16_t>(places);
      case fv::TypeKind::INTEGER:
        return writeNumbers<int32_t>(places);
      case fv::TypeKind::BIGINT:
        return writeNumbers<int64_t>(places);
      case fv::TypeKind::REAL:
        return writeNumbers<float>(places);
      case fv::TypeKind::DOUBLE:
        return writeNumbers<double>(places);
      case fv::TypeKind::HUGEINT:
        return writeEach(places, [&](const Place& place, size_t i) {
          writeDecimal(place, decoded_.valueAt<fv::int128_t>(rows_[i]));
        });
      case fv::TypeKind::TIMESTAMP:
        return writeEach(places, [&](const Place& place, size_t i) {
          writeTimestamp(
              place, decoded_.valueAt<fv::Timestamp>(rows_[i]), layout_.isWide);
        });
      case fv::TypeKind::VARCHAR:
      case fv::TypeKind::VARBINARY:
        return writeEach(places, [&](const Place& place, size_t i) {
          writeText(place, textAt(i));
        });
      case fv::TypeKind::ARRAY:
      case fv::TypeKind::MAP:
      case fv::TypeKind::ROW:
        return writeNested(places);
      case fv::TypeKind::UNKNOWN:
        return;
      default:
        VELOX_UNSUPPORTED("Flink has no type {}", layout_.type->toString());
    }
  }

  void writeNested(const Places& places) const {
    if (children_.size() < layout_.children.size()) {
      return;
    }
    const bool isRow = layout_.type->isRow();
    std::vector<char*> starts(places.size());
    writeEach(places, [&](const Place& place, size_t i) {
      place.pointToRest(isRow ? restBytes_[i] : collectionBytes(i));
      starts[i] = place.rest;
    });
    if (isRow) {
      return writeStructs(starts);
    }
    if (layout_.type->isArray()) {
      return writeArrays(*children_[0], starts);
    }
    // A map is the length of its array of keys, that array, and one of values.
    auto values = starts;
    writeEach(places, [&](const Place& place, size_t i) {
      const auto keyBytes = arrayBytes(*children_[0], i);
      store(place.rest, static_cast<uint32_t>(keyBytes));
      starts[i] += sizeof(uint32_t);
      values[i] = starts[i] + keyBytes;
    });
    writeArrays(*children_[0], starts);
    writeArrays(*children_[1], values);
  }

  void writeArrays(const Column& elements, const std::vector<char*>& starts)
      const {
    const auto width = elementBytes(*elements.layout_.type);
    Places places(elements.rows_.size());
    for (size_t i = 0; i < starts.size(); ++i) {
      auto* array = starts[i];
      if (array == nullptr) {
        continue;
      }
      const auto first = firstElements_[i];
      const auto size = firstElements_[i + 1] - first;
      store(array, static_cast<uint32_t>(size));
      auto* slots = array + arrayHeaderBytes(size);
      auto* rest = array + elements.fixedArrayBytes(size);
      for (size_t j = 0; j < size; ++j) {
        if (elements.rows_[first + j] == kNoRow) {
          setBit(array + sizeof(uint32_t), j);
        } else {
          places[first + j] = {array, slots + j * width, rest};
          rest += elements.restBytes(first + j);
        }
      }
    }
    elements.write(places);
  }

  const Layout& layout_;
  fv::DecodedVector decoded_;
  /// Nulls have kNoRow.
  Rows rows_;
  /// Empty if every value fits its slot.
  std::vector<size_t> restBytes_;
  std::vector<std::unique_ptr<Column>> children_;
  /// For each array or map and for the end, where its elements start.
  std::vector<size_t> firstElements_;
};

Rows rowsBetween(fv::vector_size_t first, fv::vector_size_t end) {
  Rows rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

size_t totalBytes(const Column& structs, size_t numRows) {
  size_t numBytes = numRows * sizeof(RowLength);
  for (size_t i = 0; i < numRows; ++i) {
    numBytes += structs.restBytes(i);
  }
  return numBytes;
}

/// `structs` has the chosen rows.
std::string writeMeasured(
    const Column& structs,
    const velox::ChangelogRowVector& rows,
    const Rows& chosen) {
  const auto numBytes = totalBytes(structs, chosen.size());
  VELOX_USER_CHECK_LE(
      numBytes,
      std::numeric_limits<int32_t>::max(),
      "A row has more bytes than Flink can hold");
  std::string bytes(numBytes, '\0');
  std::vector<char*> starts(chosen.size());
  auto* next = bytes.data();
  for (size_t i = 0; i < chosen.size(); ++i) {
    store(next, static_cast<RowLength>(structs.restBytes(i)));
    starts[i] = next + sizeof(RowLength);
    store(starts[i], rows.kindAt(chosen[i]));
    next = starts[i] + structs.restBytes(i);
  }
  structs.writeStructs(starts);
  return bytes;
}

} // namespace

std::vector<size_t> measureRows(
    const Layout& layout,
    const fv::RowVector& rows) {
  const Column structs(layout, rows, rowsBetween(0, rows.size()));
  std::vector<size_t> bytes(rows.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = sizeof(RowLength) + structs.restBytes(i);
  }
  return bytes;
}

std::string writeRows(
    const Layout& layout,
    const velox::ChangelogRowVector& rows,
    const std::vector<fv::vector_size_t>& chosen) {
  return writeMeasured(Column(layout, *rows.value(), chosen), rows, chosen);
}

void writeAllRows(
    const Layout& layout,
    const velox::ChangelogRowVector& rows,
    folly::FunctionRef<void(std::string_view)> send) {
  constexpr size_t kMaxPieceBytes = size_t{2} << 20;
  const auto all = rowsBetween(0, rows.size());
  const Column structs(layout, *rows.value(), all);
  if (totalBytes(structs, all.size()) <= kMaxPieceBytes) {
    return send(writeMeasured(structs, rows, all));
  }
  for (fv::vector_size_t first = 0, end = 0; first < rows.size(); first = end) {
    for (size_t bytes = 0; end < rows.size() && bytes < kMaxPieceBytes; ++end) {
      bytes += structs.restBytes(end);
    }
    send(writeRows(layout, rows, rowsBetween(first, end)));
  }
}

} // namespace rowkind::flink
