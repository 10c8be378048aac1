/// Carries records of a few rows as single values. For those, Arrow's structs
/// and Velox's vectors cost several times as much to make as an operator's
/// work. Whatever does not fit goes through the exporter or the importer.
#pragma once

#include <rowkind/cell.h>
#include <rowkind/velox/arrow_bridge.h>
#include <velox/vector/FlatVector.h>

#include <array>
#include <optional>
#include <vector>

#include "arrow/schema.h"

namespace rowkind::velox {

/// How a column's values lie in a flat vector, and in a cell.
struct CellColumn {
  /// None if any of the fields cannot be a cell.
  static std::optional<std::vector<CellColumn>> of(
      const ArrowSchema& schema,
      const fv::RowType& type);

  fv::TypeKind kind;
  size_t veloxBytes;
  /// As in ArrowField.
  int64_t width;
};

/// Reads a record of one row.
class CellReader {
 public:
  CellReader(
      const ArrowExporter& exporter,
      const TimestampPrecisions& precision);

  /// Null if the record must be exported instead, which is also what refuses a
  /// bad one. The cells last until the next call, if the record does.
  const std::vector<Cell>* read(const StreamRecord& record);

 private:
  bool readValue(
      const CellColumn& column,
      const fv::BaseVector& vector,
      size_t channel);

  fv::RowTypePtr type_;
  /// The type of the last record, which fits.
  fv::TypePtr lastType_;
  std::optional<std::vector<CellColumn>> columns_;
  std::vector<int> precisions_;
  std::vector<Cell> cells_;
  /// For each column, its value if that had to be converted.
  std::vector<fv::int128_t> converted_;
};

/// Writes small records into vectors, which it fills again once everyone else
/// has let go of them.
class CellWriter {
 public:
  CellWriter(const ArrowSchema& schema, fv::RowTypePtr type);

  /// Null if the record must be imported instead.
  StreamRecordPtr write(
      const Record& record,
      fv::vector_size_t maxRows,
      const std::string& nodeId,
      fv::memory::MemoryPool* pool);

 private:
  static constexpr fv::vector_size_t kMaxRows = 4;

  struct Vectors {
    fv::RowVectorPtr rows;
    fv::FlatVectorPtr<int8_t> kinds;
  };

  /// Writes `cells_`, and the kinds unless they are null.
  void fill(
      Vectors& vectors,
      const std::vector<CellColumn>& columns,
      fv::vector_size_t size,
      const RowKind* rowKinds,
      fv::memory::MemoryPool* pool) const;

  fv::RowTypePtr type_;
  std::optional<std::vector<CellColumn>> columns_;
  std::vector<Cell> cells_;
  /// For each number of rows, from 1.
  std::array<Vectors, kMaxRows> vectors_;
};

} // namespace rowkind::velox
