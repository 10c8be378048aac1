#include "arrow/exporter.h"

#include <rowkind/velox/arrow_bridge.h>
#include <velox/vector/FlatVector.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "arrow/array_tree.h"
#include "arrow/rows.h"
#include "arrow/schema.h"
#include "arrow/string_views.h"
#include "arrow/timestamps.h"
#include "errors.h"
#include "time_types.h"

namespace rowkind::velox {
namespace {

using fv::vector_size_t;

/// Asking whether a type is a decimal takes a dynamic_cast, which this saves.
bool isPlainBigint(const fv::Type& type) {
  static const fv::TypePtr kBigint = fv::BIGINT();
  return &type == kBigint.get();
}

/// Exports the columns of one batch as plain arrays.
class BatchExporter {
 public:
  BatchExporter(ArrayTree& tree, fv::memory::MemoryPool* pool)
      : tree_(tree), pool_(pool), mapper_(pool) {}

  void addColumn(
      ArrowArray& out,
      const fv::Type& type,
      const fv::BaseVector& vector,
      vector_size_t size,
      int precision,
      StringLayout strings) {
    precision_ = precision;
    add(out, type, &vector, {size}, nullptr, strings);
  }

  /// `field`, if there is one, gives the layout of strings and the unit of
  /// timestamps, at this level and below.
  void add(
      ArrowArray& out,
      const fv::Type& type,
      const fv::BaseVector* vector,
      Rows rows,
      const ArrowField* field,
      StringLayout strings = StringLayout::kFlat) {
    if (field && field->layout == ArrowLayout::kByteViews) {
      strings = StringLayout::kViews;
    } else if (field && field->layout == ArrowLayout::kTimestamp) {
      precision_ = digitsOf(field->width);
    }
    out.length = rows.size;
    if (type.kind() == fv::TypeKind::UNKNOWN) {
      out.null_count = rows.size;
      return;
    }
    vector = mapper_.unwrap(type, vector, rows);
    if (vector && !rows.indices && canShare(type, *vector, rows.size)) {
      return share(out, *vector);
    }
    if (vector) {
      rows = mapper_.withNulls(rows, *vector);
    }
    if (strings == StringLayout::kViews && isString(type)) {
      exportStringViews(vector, rows, pool_, tree_, out);
    } else {
      addValues(out, type, vector, rows, field);
    }
    out.null_count = rows.numNulls;
    if (rows.numNulls > 0) {
      out.buffers[0] =
          tree_.hold(makeBits(rows, [](auto /*row*/) { return true; }));
    }
  }

 private:
  static const ArrowField* childOf(const ArrowField* field, size_t index) {
    return field ? &field->children[index] : nullptr;
  }

  static int digitsOf(int64_t unitsPerSecond) {
    return unitsPerSecond == 1 ? 0 : 3 + digitsOf(unitsPerSecond / 1000);
  }

  template <typename T>
  fv::BufferPtr allocate(size_t size) const {
    return fv::AlignedBuffer::allocate<T>(size, pool_);
  }

  /// Whether a vector's values are laid out as Arrow's, and are all there.
  static bool canShare(
      const fv::Type& type,
      const fv::BaseVector& vector,
      vector_size_t size) {
    if (!vector.isFlatEncoding()) {
      return false;
    }
    const auto fits = [&](size_t bytes) {
      return vector.values() && vector.values()->capacity() >= bytes;
    };
    switch (type.kind()) {
      case fv::TypeKind::BOOLEAN:
        return fits(fv::bits::nbytes(size));
      case fv::TypeKind::BIGINT:
        return (isPlainBigint(type) ||
                (!type.isShortDecimal() && !isMillisTime(type))) &&
            fits(size * sizeof(int64_t));
      case fv::TypeKind::TIMESTAMP:
      case fv::TypeKind::VARCHAR:
      case fv::TypeKind::VARBINARY:
        return false;
      default:
        return fits(size * type.cppSizeInBytes());
    }
  }

  void share(ArrowArray& out, const fv::BaseVector& vector) {
    auto* buffers = tree_.addBuffers(out, 2);
    out.null_count = fv::BaseVector::countNulls(
        vector.nulls(), static_cast<vector_size_t>(out.length));
    buffers[0] = out.null_count > 0 ? tree_.hold(vector.nulls()) : nullptr;
    buffers[1] = tree_.hold(vector.values());
  }

  template <typename Test>
  fv::BufferPtr makeBits(const Rows& rows, Test test) const {
    auto buffer = allocate<uint64_t>(fv::bits::nwords(rows.size));
    auto* words = buffer->asMutable<uint64_t>();
    for (int64_t first = 0; first < rows.size; first += 64) {
      const auto count = std::min<int64_t>(64, rows.size - first);
      uint64_t word = 0;
      for (int bit = 0; bit < count; ++bit) {
        const auto row = rows.at(static_cast<vector_size_t>(first + bit));
        word |= uint64_t{row != Rows::kNull && test(row)} << bit;
      }
      words[first / 64] = word;
    }
    return buffer;
  }

  template <typename T>
  static const T* valuesOf(const fv::BaseVector* vector) {
    return vector ? static_cast<const T*>(vector->valuesAsVoid()) : nullptr;
  }

  /// Sets the children, and all buffers but the validity bitmap.
  void addValues(
      ArrowArray& out,
      const fv::Type& type,
      const fv::BaseVector* vector,
      const Rows& rows,
      const ArrowField* field) {
    switch (type.kind()) {
      case fv::TypeKind::VARCHAR:
      case fv::TypeKind::VARBINARY:
        return addStrings(out, vector, rows);
      case fv::TypeKind::ROW:
        return addFields(out, type, vector, rows, field);
      case fv::TypeKind::ARRAY:
      case fv::TypeKind::MAP:
        return addElements(out, type, vector, rows, field);
      default:
        tree_.addBuffers(out, 2)[1] =
            tree_.hold(gatherFixedWidth(type, vector, rows));
    }
  }

  fv::BufferPtr gatherFixedWidth(
      const fv::Type& type,
      const fv::BaseVector* vector,
      const Rows& rows) const {
    switch (type.kind()) {
      case fv::TypeKind::BOOLEAN:
        return makeBits(rows, [bits = valuesOf<uint64_t>(vector)](auto row) {
          return fv::bits::isBitSet(bits, row);
        });
      case fv::TypeKind::TINYINT:
        return gather<int8_t>(vector, rows);
      case fv::TypeKind::SMALLINT:
        return gather<int16_t>(vector, rows);
      case fv::TypeKind::INTEGER:
        return gather<int32_t>(vector, rows);
      case fv::TypeKind::BIGINT:
        if (isMillisTime(type)) {
          return gather<int64_t, int32_t>(vector, rows);
        }
        return type.isShortDecimal()
            ? gather<int64_t, fv::int128_t>(vector, rows)
            : gather<int64_t>(vector, rows);
      case fv::TypeKind::HUGEINT:
        return gather<fv::int128_t>(vector, rows);
      case fv::TypeKind::REAL:
        return gather<float>(vector, rows);
      case fv::TypeKind::DOUBLE:
        return gather<double>(vector, rows);
      case fv::TypeKind::TIMESTAMP: {
        auto counts = allocate<int64_t>(rows.size);
        exportTimestamps(
            valuesOf<fv::Timestamp>(vector),
            rows,
            precision_,
            counts->asMutable<int64_t>());
        return counts;
      }
      default:
        VELOX_UNREACHABLE("The schema admits no {}", type.toString());
    }
  }

  template <typename From, typename To = From>
  fv::BufferPtr gather(const fv::BaseVector* vector, const Rows& rows) const {
    auto buffer = allocate<To>(rows.size);
    rows.gather(
        buffer->template asMutable<To>(),
        [values = valuesOf<From>(vector)](auto row) {
          return static_cast<To>(values[row]);
        });
    return buffer;
  }

  /// Arrow's offsets for values of the given sizes, which the tree holds.
  template <typename SizeOf>
  const int32_t* makeOffsets(const Rows& rows, SizeOf sizeOf) {
    auto buffer = allocate<int32_t>(size_t{1} + rows.size);
    auto* offsets = buffer->asMutable<int32_t>();
    int64_t total = offsets[0] = 0;
    for (vector_size_t i = 0; i < rows.size; ++i) {
      const auto row = rows.at(i);
      total += row == Rows::kNull ? 0 : static_cast<int64_t>(sizeOf(row));
      if (total > std::numeric_limits<int32_t>::max()) {
        throw Misfit(
            i,
            "the batch holds more than 2^31 bytes or elements up to here: send "
            "smaller batches");
      }
      offsets[i + 1] = static_cast<int32_t>(total);
    }
    tree_.hold(std::move(buffer));
    return offsets;
  }

  void
  addStrings(ArrowArray& out, const fv::BaseVector* vector, const Rows& rows) {
    const auto* strings = valuesOf<fv::StringView>(vector);
    const auto* offsets =
        makeOffsets(rows, [&](auto row) { return strings[row].size(); });
    auto buffer = allocate<char>(offsets[rows.size]);
    auto* bytes = buffer->asMutable<char>();
    for (vector_size_t i = 0; i < rows.size; ++i) {
      if (const auto size = offsets[i + 1] - offsets[i]; size > 0) {
        std::memcpy(bytes + offsets[i], strings[rows.at(i)].data(), size);
      }
    }
    auto* buffers = tree_.addBuffers(out, 3);
    buffers[1] = offsets;
    buffers[2] = tree_.hold(std::move(buffer));
  }

  void addFields(
      ArrowArray& out,
      const fv::Type& type,
      const fv::BaseVector* vector,
      const Rows& rows,
      const ArrowField* field) {
    const auto* row = static_cast<const fv::RowVector*>(vector);
    tree_.addBuffers(out, 1);
    auto* fields = tree_.addChildren(out, type.size());
    for (uint32_t i = 0; i < type.size(); ++i) {
      const bool present = row != nullptr && i < row->childrenSize();
      const auto* child = present ? row->childAt(i).get() : nullptr;
      add(fields[i], *type.childAt(i), child, rows, childOf(field, i));
    }
  }

  void addElements(
      ArrowArray& out,
      const fv::Type& type,
      const fv::BaseVector* vector,
      const Rows& rows,
      const ArrowField* field) {
    const auto* lists = static_cast<const fv::ArrayVectorBase*>(vector);
    const auto* offsets =
        makeOffsets(rows, [&](auto row) { return lists->sizeAt(row); });
    tree_.addBuffers(out, 2)[1] = offsets;
    const Rows elements{
        offsets[rows.size], allocate<vector_size_t>(offsets[rows.size])};
    auto* indices = elements.indices->asMutable<vector_size_t>();
    for (vector_size_t i = 0; i < rows.size; ++i) {
      if (offsets[i + 1] > offsets[i]) {
        std::iota(
            indices + offsets[i],
            indices + offsets[i + 1],
            lists->offsetAt(rows.at(i)));
      }
    }

    auto& child = *tree_.addChildren(out, 1);
    try {
      if (type.kind() == fv::TypeKind::ARRAY) {
        const auto* array = static_cast<const fv::ArrayVector*>(vector);
        const auto* items = array ? array->elements().get() : nullptr;
        add(child, *type.childAt(0), items, elements, childOf(field, 0));
      } else {
        const auto* map = static_cast<const fv::MapVector*>(vector);
        addEntries(child, type, map, elements, childOf(field, 0));
      }
    } catch (Misfit& misfit) {
      const auto* end =
          std::upper_bound(offsets, offsets + rows.size, misfit.position);
      misfit.position = static_cast<vector_size_t>(end - offsets) - 1;
      throw;
    }
  }

  void addEntries(
      ArrowArray& out,
      const fv::Type& type,
      const fv::MapVector* map,
      const Rows& rows,
      const ArrowField* field) {
    out.length = rows.size;
    tree_.addBuffers(out, 1);
    auto* fields = tree_.addChildren(out, 2);
    auto& keys = fields[0];
    const auto* mapKeys = map ? map->mapKeys().get() : nullptr;
    add(keys, *type.childAt(0), mapKeys, rows, childOf(field, 0));
    if (keys.null_count > 0) {
      const auto* valid = keys.n_buffers > 0
          ? static_cast<const uint64_t*>(keys.buffers[0])
          : nullptr;
      vector_size_t first = 0;
      while (valid != nullptr && fv::bits::isBitSet(valid, first)) {
        ++first;
      }
      throw Misfit(first, "a map has a null key");
    }
    const auto* values = map ? map->mapValues().get() : nullptr;
    add(fields[1], *type.childAt(1), values, rows, childOf(field, 1));
  }

  ArrayTree& tree_;
  fv::memory::MemoryPool* pool_;
  RowMapper mapper_;
  /// That of the column which is being exported.
  int precision_{0};
};

} // namespace

Owned<ArrowArray> exportColumns(
    const ArrowField& schema,
    const std::vector<fv::VectorPtr>& columns,
    const Rows& rows,
    fv::memory::MemoryPool* pool) {
  Owned<ArrowArray> array;
  auto& tree = ArrayTree::plant(*array);
  tree.pools.add(pool);
  array->length = rows.size;
  tree.addBuffers(*array, 1);
  auto* children = tree.addChildren(*array, columns.size());
  BatchExporter exporter(tree, pool);
  for (uint32_t i = 0; i < columns.size(); ++i) {
    const auto& field = schema.children[i];
    try {
      exporter.add(children[i], *field.type, columns[i].get(), rows, &field);
    } catch (const Misfit& misfit) {
      VELOX_USER_FAIL(
          "Column {}: {}", schema.type->asRow().nameOf(i), misfit.what());
    }
  }
  return array;
}

ArrowExporter::ArrowExporter(
    const fv::RowTypePtr& type,
    const TimestampPrecisions& precision,
    StringLayout strings)
    : type_(withoutRowKind(type)),
      precisions_(precisionsOf(*type_, precision)),
      strings_(strings),
      arrowSchema_(makeSchema(*type_, precisions_, strings)),
      valueSchema_(importSchema(schema(), /*withRowKind=*/false)),
      mergedSchema_(importSchema(schema(), /*withRowKind=*/true)) {}

Record ArrowExporter::toArrow(
    const StreamRecord& record,
    fv::memory::MemoryPool* pool) const {
  const auto& value = *record.record();
  checkRecordType(*value.type(), *type_);
  const auto size = record.size();
  const auto numColumns = type_->size();

  Owned<ArrowArray> array;
  auto& tree = ArrayTree::plant(*array);
  tree.pools = record.pools();
  tree.pools.add(pool);
  array->length = size;
  tree.addBuffers(*array, 1);
  auto* columns =
      tree.addChildren(*array, numColumns + (record.appendOnly() ? 0 : 1));
  BatchExporter exporter(tree, pool);
  for (uint32_t i = 0; i < numColumns; ++i) {
    const auto& column = value.childAt(i);
    VELOX_USER_CHECK_NOT_NULL(
        column, "Column {} has no vector", type_->nameOf(i));
    try {
      exporter.addColumn(
          columns[i],
          *type_->childAt(i),
          *column,
          size,
          precisions_[i],
          strings_);
    } catch (const Misfit& misfit) {
      VELOX_USER_FAIL(
          "Column {}, row {}: {}",
          type_->nameOf(i),
          misfit.position,
          misfit.what());
    }
  }
  if (!record.appendOnly()) {
    const auto& kinds = *record.rowKind();
    exporter.addColumn(
        columns[numColumns], *kinds.type(), kinds, size, 0, strings_);
  }

  return withVeloxErrors([&] {
    const auto& schema = record.appendOnly() ? valueSchema_ : mergedSchema_;
    auto result = schema.importRecord(record.nodeId(), array.get());
    return record.hasTimestamp() ? result.withTimestamp(record.timestamp())
                                 : result;
  });
}

Record toArrow(
    const StreamRecord& record,
    const TimestampPrecisions& precision) {
  const auto& value = *record.record();
  return ArrowExporter(fv::asRowType(value.type()), precision)
      .toArrow(record, value.pool());
}

} // namespace rowkind::velox
