#include "rowkind/slices.h"

#include "bridge/velox.h"
#include "glue.h"

namespace rowkind::slices {

namespace rust_side = bridge::slices;
using bridge::call;

std::optional<size_t> findKindColumn(
    const std::vector<std::string>& names,
    bool lastIsInt8,
    const std::string& lastType) {
  const bool found = call(
      [&] { return rust_side::ends_with_kinds(names, lastIsInt8, lastType); });
  return found ? std::optional(names.size() - 1) : std::nullopt;
}

void checkKindCount(size_t numKinds, size_t numRows) {
  call([&] { rust_side::check_kind_count(numKinds, numRows); });
}

void checkRows(const uint64_t* nulls, size_t numRows) {
  call([&] { rust_side::check_rows(nulls, numRows); });
}

bool checkKinds(const int8_t* kinds, const uint64_t* nulls, size_t numRows) {
  return call([&] { return rust_side::check_kinds(kinds, nulls, numRows); });
}

bool checkKinds(
    const int8_t* kinds,
    size_t numKinds,
    const int32_t* indices,
    const uint64_t* nulls,
    size_t numRows) {
  return call([&] {
    return rust_side::check_dictionary_kinds(
        kinds, numKinds, indices, nulls, numRows);
  });
}

void mendUpdates(int8_t* kinds, const uint8_t* kept, size_t numRows) {
  call([&] { rust_side::mend_updates(kinds, kept, numRows); });
}

void checkParallelism(int64_t parallelism, int64_t maxParallelism) {
  call([&] { rust_side::check_parallelism(parallelism, maxParallelism); });
}

void assignSubtasks(
    const std::vector<KeyVector>& vectors,
    size_t numKeys,
    int64_t parallelism,
    int64_t maxParallelism,
    uint32_t* subtasks,
    size_t numRows) {
  call([&] {
    rust_side::assign_subtasks(
        vectors.data(),
        vectors.size(),
        numKeys,
        parallelism,
        maxParallelism,
        subtasks,
        numRows);
  });
}

} // namespace rowkind::slices
