/// The bytes of a batch, in which rows enter a stage: from Flink, or across a
/// shuffle. A BatchHeader is followed by
///   a byte with the kind of each row;
///   for each plain column, a byte for each row that is 1 for a null, and then
///     the values, or for text their lengths in four bytes and then the texts;
///   if there are other columns, a binary row of those for each row.
#pragma once

#include <folly/dynamic.h>

#include "row_layout.h"

namespace rowkind::flink {

struct BatchHeader {
  /// One that the receiving subtask owns.
  int32_t keyGroup;
  int32_t numRows;
  /// With the header.
  int32_t numBytes;
};

struct BatchLayout {
  /// `columns` are as the library has translated them. Without `marks`, a
  /// timestamp is wide if its column's precision says so.
  BatchLayout(const folly::dynamic& columns, const folly::dynamic* marks);

  fv::RowTypePtr type;
  /// The indices of the numbers, the texts and the timestamps that are not
  /// wide.
  std::vector<fv::column_index_t> plain;
  /// Those of all others, and the rows that they make.
  std::vector<fv::column_index_t> packed;
  Layout packedRow;
};

inline bool isText(const fv::Type& type) {
  return type.isVarchar() || type.isVarbinary();
}

/// The bytes that a plain column has for each value, or for each text's length.
inline size_t valueBytes(const fv::Type& type) {
  return isText(type) ? sizeof(uint32_t) : elementBytes(type);
}

} // namespace rowkind::flink
