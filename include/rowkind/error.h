/// The exception that every part of the C++ API throws.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rowkind {

/// Why a call failed. The values are those of the C ABI's rk_status.
enum class Status : int32_t {
  /// The caller's mistake: a wrong spec, schema, option or pointer.
  kInvalidArgument = 1,
  /// A batch, message or snapshot that breaks the rules.
  kInvalidData = 2,
  kUnsupported = 3,
  kLimitExceeded = 4,
  /// A fault in the library. The object that threw it refuses further calls.
  kInternal = 5,
};

/// Except after kInternal, a call that throws has changed nothing.
class Error : public std::runtime_error {
 public:
  using Details = std::map<std::string, std::string, std::less<>>;

  /// A negative `row` means that no single row is to blame.
  Error(
      Status status,
      const std::string& message,
      int64_t row = -1,
      Details details = {});
  Error(const Error&) = default;
  Error& operator=(const Error&) = default;
  ~Error() override;

  Status status() const noexcept {
    return status_;
  }

  /// The first bad row of the batch, if one row is to blame.
  std::optional<int64_t> row() const noexcept {
    return row_ < 0 ? std::nullopt : std::optional<int64_t>(row_);
  }

  /// A fact for programs to read, such as "column", if the error has it.
  /// rk_error_detail in rowkind.h lists them.
  std::optional<std::string> detail(std::string_view name) const;

 private:
  Status status_;
  int64_t row_;
  /// Shared, because copying an exception must not throw.
  std::shared_ptr<const Details> details_;
};

} // namespace rowkind
