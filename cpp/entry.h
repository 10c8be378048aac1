// The rule for an object that calls the host back: no callback may enter it.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "rowkind/error.h"

namespace rowkind_bridge {

struct CallState {
  bool busy{false};
  /// What a callback has thrown during the call that is under way.
  std::exception_ptr thrown;
};

/// Lives for as long as one call of the object, which Rust has borrowed.
class Entry {
 public:
  Entry(CallState& state, const char* object) : state_(state) {
    if (std::exchange(state_.busy, true)) {
      throw rowkind::Error(
          rowkind::Status::kInvalidArgument,
          std::string("a callback must not call its ") + object);
    }
  }

  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  ~Entry() {
    state_.busy = false;
    if (state_.thrown) {
      state_.thrown = nullptr;
    }
  }

 private:
  CallState& state_;
};

} // namespace rowkind_bridge
