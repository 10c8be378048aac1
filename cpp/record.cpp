#include "rowkind/record.h"

#include "glue.h"

namespace rowkind {

using bridge::bytes;
using bridge::call;
using detail::Access;

std::string_view version() noexcept {
  return bridge::view(bridge::version());
}

std::string_view shortString(RowKind kind) {
  return bridge::view(
      call([&] { return bridge::short_string(static_cast<int8_t>(kind)); }));
}

Record Record::fromMerged(
    std::string_view nodeId,
    ArrowArray* array,
    const ArrowSchema* schema,
    ImportOptions options) {
  return Access::wrap(call([&] {
    return bridge::record_from_merged(
        bytes(nodeId), array, schema, bridge::toBridge(options));
  }));
}

Record Record::fromParts(
    std::string_view nodeId,
    ArrowArray* value,
    const ArrowSchema* valueSchema,
    ArrowArray* kinds,
    const ArrowSchema* kindsSchema,
    ImportOptions options) {
  return Access::wrap(call([&] {
    return bridge::record_from_parts(
        bytes(nodeId),
        value,
        valueSchema,
        kinds,
        kindsSchema,
        bridge::toBridge(options));
  }));
}

ArrowBatch Record::toMerged(MergeOptions options) const {
  ArrowBatch out;
  call([&] {
    Access::open(*this).to_merged(
        options.always, options.flat, out.array.get(), out.schema.get());
  });
  return out;
}

ArrowBatch Record::value() const {
  ArrowBatch out;
  call([&] { Access::open(*this).value(out.array.get(), out.schema.get()); });
  return out;
}

std::vector<RowKind> Record::kinds() const {
  std::vector<RowKind> kinds(size());
  Access::open(*this).copy_kinds(
      {reinterpret_cast<int8_t*>(kinds.data()), kinds.size()});
  return kinds;
}

void Record::readCells(Cell* cells, size_t numCells, RowKind* kinds) const {
  call([&] {
    Access::open(*this).read_cells(
        cells, numCells, reinterpret_cast<int8_t*>(kinds));
  });
}

int64_t Record::size() const {
  return static_cast<int64_t>(Access::open(*this).size());
}

bool Record::appendOnly() const {
  return Access::open(*this).append_only();
}

std::string_view Record::nodeId() const {
  return bridge::view(Access::open(*this).node_id());
}

std::optional<int32_t> Record::key() const {
  const auto key = Access::open(*this).key();
  return key.present ? std::optional(static_cast<int32_t>(key.value))
                     : std::nullopt;
}

std::optional<int64_t> Record::timestamp() const {
  return bridge::toOptional(Access::open(*this).timestamp());
}

Record Record::withTimestamp(std::optional<int64_t> epochMillis) const {
  return Access::wrap(
      Access::open(*this).with_timestamp(bridge::toBridge(epochMillis)));
}

std::string Record::print(const PrintOptions& options) const {
  return bridge::toString(
      call([&] { return Access::open(*this).print(bytes(toJson(options))); }));
}

Schema::Schema(const ArrowSchema* schema)
    : handle_(bridge::share(call([&] { return bridge::new_schema(schema); }))) {
}

Record Schema::importRecord(
    std::string_view nodeId,
    ArrowArray* array,
    ImportOptions options) const {
  // Even a schema that was moved from must consume the array.
  if (!handle_ && array != nullptr && array->release != nullptr) {
    array->release(array);
  }
  return Access::wrap(call([&] {
    return bridge::open<const bridge::Schema>(handle_).import_record(
        bytes(nodeId), array, bridge::toBridge(options));
  }));
}

Owned<ArrowArray> Schema::exportRecord(const Record& record) const {
  Owned<ArrowArray> out;
  call([&] {
    bridge::open<const bridge::Schema>(handle_).export_record(
        Access::open(record), out.get());
  });
  return out;
}

} // namespace rowkind
