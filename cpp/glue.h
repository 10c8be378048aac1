// What the API's sources share: conversions to and from the cxx bridge.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "bridge/cpp.h"
#include "bridge/cxx.h"
#include "rowkind/operator.h"
#include "rowkind/record.h"

namespace rowkind_bridge {

/// Throws the rowkind::Error that `Thrown` in src/ffi/thrown.rs wrote.
[[noreturn]] void throwError(std::string_view encoded);

/// Calls into Rust, and turns its errors into rowkind::Error.
template <typename Function>
decltype(auto) call(Function&& function) {
  try {
    return std::forward<Function>(function)();
  } catch (const rust::Error& error) {
    throwError(error.what());
  }
}

template <typename T>
void drop(const void* object) noexcept {
  rust::Box<T>::from_raw(static_cast<T*>(const_cast<void*>(object)));
}

template <typename T>
rowkind::detail::SharedHandle share(rust::Box<T> object) {
  return {static_cast<const void*>(object.into_raw()), drop<T>};
}

template <typename T>
rowkind::detail::UniqueHandle own(rust::Box<T> object) {
  return {object.into_raw(), [](void* owned) { drop<T>(owned); }};
}

/// The object behind a handle.
template <typename T, typename Handle>
T& open(const Handle& handle) {
  if (!handle) {
    throw rowkind::Error(
        rowkind::Status::kInvalidArgument, "the object was moved from");
  }
  return *static_cast<T*>(handle.get());
}

inline rust::Slice<const uint8_t> bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string toString(const rust::Vec<uint8_t>& data) {
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

inline std::string_view view(rust::Str text) {
  return {text.data(), text.size()};
}

inline Import toBridge(rowkind::ImportOptions options) {
  return {options.validateFull, options.copy};
}

inline OptionalNumber toBridge(std::optional<int64_t> number) {
  return {number.has_value(), number.value_or(0)};
}

inline std::optional<int64_t> toOptional(OptionalNumber number) {
  return number.present ? std::optional(number.value) : std::nullopt;
}

rowkind::Counters toCounters(const rust::Vec<Counter>& counters);

} // namespace rowkind_bridge

namespace rowkind {

namespace bridge = rowkind_bridge;

struct detail::Access {
  static Record wrap(rust::Box<bridge::Record> record) {
    return Record(bridge::share(std::move(record)));
  }

  /// Takes over a record that the bridge returned as a pointer.
  static Record wrap(bridge::Record* record) {
    return wrap(rust::Box<bridge::Record>::from_raw(record));
  }

  static const bridge::Record& open(const Record& record) {
    return bridge::open<const bridge::Record>(record.handle_);
  }
};

} // namespace rowkind
