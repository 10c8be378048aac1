/// A place for the state that a test moves to disk.
#pragma once

#include <velox/common/base/Exceptions.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace rowkind::velox::test {

/// An empty folder, which is removed with this.
class SpillFolder {
 public:
  SpillFolder()
      : path_(std::filesystem::temp_directory_path() / "rowkind-XXXXXX") {
    VELOX_CHECK_NOT_NULL(mkdtemp(path_.data()));
  }

  SpillFolder(const SpillFolder&) = delete;
  SpillFolder& operator=(const SpillFolder&) = delete;

  ~SpillFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const {
    return path_;
  }

 private:
  std::string path_;
};

} // namespace rowkind::velox::test
