#include "task/chunk_header.h"

#include <folly/json.h>
#include <rowkind/velox/fwd.h>

namespace rowkind::velox::task {
namespace {

constexpr int64_t kChunkVersion = 2;

} // namespace

std::string ChunkHeader::text() const {
  folly::json::serialization_opts options;
  options.sort_keys = true;
  return folly::json::serialize(
             folly::dynamic::array(
                 "rowkind task",
                 kChunkVersion,
                 nodeId,
                 checkpointId,
                 fv::ISerializable::serialize(statefulNodeIds),
                 lineage),
             options) +
      '\n';
}

ChunkHeader ChunkHeader::take(std::string_view& chunk) {
  const auto end = chunk.find('\n');
  int64_t version = 0;
  ChunkHeader header;
  try {
    const auto fields = folly::parseJson(chunk.substr(0, end));
    version = fields.at(1).getInt();
    header.nodeId = fields.at(2).getString();
    header.checkpointId = fields.at(3).getInt();
    if (version == 2) {
      for (const auto& id : fields.at(4)) {
        header.statefulNodeIds.push_back(id.getString());
      }
      header.lineage = fields.at(5);
    }
  } catch (const std::exception&) {
    version = 0;
  }
  VELOX_USER_CHECK(
      version > 0 && end != std::string_view::npos,
      "These bytes are damaged, or no chunk of a StreamTask's checkpoint. For "
      "the snapshot of a single operator, use restoreSnapshot().");
  VELOX_USER_CHECK(
      version <= kChunkVersion,
      "The chunk has version {}, and needs a later release of rowkind",
      version);
  chunk.remove_prefix(end + 1);
  return header;
}

} // namespace rowkind::velox::task
