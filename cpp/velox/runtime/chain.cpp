#include "runtime/chain.h"

#include <velox/common/base/Exceptions.h>

namespace rowkind::velox {

void Chain::join(Chain& other) {
  checkUsable();
  other.checkUsable();
  auto& all = whole();
  if (auto& part = other.whole(); &part != &all) {
    all.changed_ = all.changed_ || part.changed_;
    all.depth_ += part.depth_;
    part.joined_ = all.shared_from_this();
  }
}

void Chain::noteFailure() {
  auto& all = whole();
  if (!all.changed_ || all.failure_) {
    return;
  }
  try {
    throw;
  } catch (const facebook::velox::VeloxException& error) {
    all.failure_ = error.message();
  } catch (const std::exception& error) {
    all.failure_ = error.what();
  } catch (...) {
    all.failure_ = "an exception that is no std::exception";
  }
}

void Chain::refuse(const std::string& cause) {
  VELOX_USER_FAIL(
      "This host, task or chain has failed halfway. Make a new one, and "
      "restore it from the last checkpoint. The cause was: {}",
      cause);
}

} // namespace rowkind::velox
