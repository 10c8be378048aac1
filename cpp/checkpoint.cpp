#include "rowkind/checkpoint.h"

#include "glue.h"

namespace rowkind {

std::optional<int64_t> Checkpoint::base() const {
  return bridge::toOptional(bridge::call([&] {
    return bridge::open<bridge::Checkpoint>(handle_).base();
  }));
}

std::optional<Chunk> Checkpoint::next() {
  const auto chunk = bridge::call(
      [&] { return bridge::open<bridge::Checkpoint>(handle_).next_chunk(); });
  if (chunk.bytes.empty()) {
    return std::nullopt;
  }
  return Chunk{
      {chunk.key_groups.first, chunk.key_groups.last},
      bridge::toString(chunk.bytes)};
}

} // namespace rowkind
