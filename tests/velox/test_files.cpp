#include "test_files.h"

#include <folly/FileUtil.h>
#include <folly/String.h>
#include <folly/json.h>
#include <rowkind/velox/arrow_bridge.h>

#include <algorithm>
#include <filesystem>
#include <list>

#include "support.h"

namespace rowkind::velox::test {
namespace {

folly::dynamic readLayout(const std::string& path) {
  return folly::parseJson(
      readFile(std::filesystem::path(ROWKIND_LAYOUTS_DIR) / path));
}

/// The Arrow structs of a layout, which live as long as this does.
struct Structs {
  explicit Structs(const folly::dynamic& layout)
      : format(layout["format"].asString()),
        name(layout.getDefault("name", "").asString()) {
    for (const auto& hex : layout["buffers"]) {
      buffers.push_back(
          hex.isNull()
              ? nullptr
              : bytes.emplace_back(folly::unhexlify(hex.asString())).data());
    }
    for (const auto& child :
         layout.getDefault("children", folly::dynamic::array)) {
      auto& structs = nested.emplace_back(child);
      schemas.push_back(&structs.schema);
      arrays.push_back(&structs.array);
    }
    if (const auto values = layout.getDefault("dictionary", nullptr);
        !values.isNull()) {
      auto& structs = nested.emplace_back(values);
      schema.dictionary = &structs.schema;
      array.dictionary = &structs.array;
    }
    schema.format = format.c_str();
    schema.name = name.c_str();
    schema.flags = layout.getDefault("flags", ARROW_FLAG_NULLABLE).asInt();
    schema.n_children = array.n_children = static_cast<int64_t>(arrays.size());
    schema.children = schemas.data();
    schema.release = [](ArrowSchema* self) { self->release = nullptr; };
    array.length = layout["length"].asInt();
    array.offset = layout.getDefault("offset", 0).asInt();
    array.null_count = layout.getDefault("null_count", -1).asInt();
    array.n_buffers = static_cast<int64_t>(buffers.size());
    array.buffers = buffers.data();
    array.children = arrays.data();
    array.release = [](ArrowArray* self) {
      delete static_cast<Structs*>(self->private_data);
      self->release = nullptr;
    };
  }

  std::string format;
  std::string name;
  std::list<std::string> bytes;
  std::list<Structs> nested;
  std::vector<const void*> buffers;
  std::vector<ArrowSchema*> schemas;
  std::vector<ArrowArray*> arrays;
  ArrowSchema schema{};
  ArrowArray array{};
};

} // namespace

std::string readFile(const std::string& path) {
  std::string bytes;
  VELOX_CHECK(folly::readFile(path.c_str(), bytes), "Cannot read {}", path);
  return bytes;
}

bool hasShared() {
  const bool found = std::filesystem::is_directory(ROWKIND_SHARED_DIR);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes the environment.
  const char* ci = std::getenv("CI");
  VELOX_CHECK(
      found || ci == nullptr || std::string_view(ci) != "true",
      "CI must have the test files in {}",
      ROWKIND_SHARED_DIR);
  return found;
}

std::string readShared(const std::string& path) {
  return readFile(std::filesystem::path(ROWKIND_SHARED_DIR) / path);
}

Lines listShared(const std::string& path) {
  Lines names;
  for (const auto& entry : std::filesystem::directory_iterator(
           std::filesystem::path(ROWKIND_SHARED_DIR) / path)) {
    names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

Record recordOfLayout(const folly::dynamic& layout) {
  auto* structs = new Structs(layout);
  ArrowArray array = structs->array;
  array.private_data = structs;
  // The array is released with the record, and the schema only borrowed.
  const Structs borrowed(layout);
  return Record::fromMerged("arrow", &array, &borrowed.schema);
}

Record readArrowRecord(const std::string& path) {
  return recordOfLayout(readLayout(path));
}

StreamRecordPtr readArrows(const std::string& path) {
  return fromArrow(readArrowRecord(path), pool());
}

TimestampPrecisions readPrecision(const std::string& path) {
  TimestampPrecisions precision;
  const auto layout = readLayout(path);
  for (const auto& column : layout["children"]) {
    if (const auto& format = column["format"].getString();
        format.rfind("ts", 0) == 0) {
      precision.byColumn[column["name"].asString()] =
          3 * std::string("smun").find(format[2]);
    }
  }
  return precision;
}

} // namespace rowkind::velox::test
