/// Flink's binary format of rows, arrays and maps, in which rows leave for
/// Flink. A row or an array has a bit for each null, then a slot for each
/// value, and then the values that do not fit their slots.
#pragma once

#include <rowkind/velox/fwd.h>
#include <velox/type/Type.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace rowkind::flink {

namespace fv = facebook::velox;

/// Each row follows its length.
using RowLength = uint32_t;

/// A row's first byte is its kind, and its null bits follow.
constexpr size_t kKindBits = 8;
/// Text of up to this many bytes lies in its slot, whose last byte is then the
/// length with kInlineMark.
constexpr size_t kMaxInlineBytes = 7;
constexpr uint8_t kInlineMark = 0x80;
constexpr size_t kLongDecimalBytes = 16;

/// A Velox type, with what only Flink's type says about its bytes.
struct Layout {
  /// `marks` has a character for each timestamp in the type, depth first: `w`
  /// if it is wide.
  static Layout of(const fv::TypePtr& type, std::string_view marks);

  fv::TypePtr type;
  /// A timestamp of more than 3 digits does not fit its slot.
  bool isWide{false};
  std::vector<Layout> children{};
};

/// The size of a slot in an array.
size_t elementBytes(const fv::Type& type);

constexpr uint64_t kNanosInMilli = 1'000'000;

/// Unsigned, since the second of the least millisecond is less than any long.
inline uint64_t millisOf(fv::Timestamp time) {
  return static_cast<uint64_t>(time.getSeconds()) * 1'000 +
      time.getNanos() / kNanosInMilli;
}

constexpr size_t roundUp(size_t bytes, size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/// Where a row's slots start.
constexpr size_t rowHeaderBytes(size_t numFields) {
  return roundUp(kKindBits + numFields, 64) / 8;
}

/// Where an array's slots start. Its first four bytes are its size.
constexpr size_t arrayHeaderBytes(size_t size) {
  return sizeof(uint32_t) + roundUp(size, 32) / 8;
}

template <typename T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <typename T>
void store(char* bytes, T value) {
  std::memcpy(bytes, &value, sizeof(T));
}

} // namespace rowkind::flink
