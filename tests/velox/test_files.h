/// Reads the tests' files, above all those of ../shared.
#pragma once

#include <folly/dynamic.h>
#include <gtest/gtest.h>
#include <rowkind/record.h>
#include <rowkind/velox/stream_element.h>

#include <string>
#include <vector>

#define SKIP_WITHOUT_SHARED()               \
  if (!::rowkind::velox::test::hasShared()) \
  GTEST_SKIP() << "../shared is absent"

namespace rowkind::velox::test {

std::string readFile(const std::string& path);

/// Whether ../shared is there. With CI=true, this throws if it is not.
bool hasShared();

/// Paths are relative to ../shared.
std::string readShared(const std::string& path);

/// The names in a directory, sorted.
std::vector<std::string> listShared(const std::string& path);

/// Builds an Arrow batch from JSON that mirrors the C Data Interface's structs,
/// as layouts.py writes it. Buffers are in hexadecimal.
Record recordOfLayout(const folly::dynamic& layout);

/// All rows of an Arrow stream.
Record readArrowRecord(const std::string& path);
StreamRecordPtr readArrows(const std::string& path);

/// The precision of each timestamp column of an Arrow stream.
TimestampPrecisions readPrecision(const std::string& path);

} // namespace rowkind::velox::test
