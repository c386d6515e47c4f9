#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace sprat {

// The numbers are the program's exit codes.
enum class ErrorKind : uint8_t { CheckFailed = 1, Usage = 2, Malformed = 3, Unsupported = 4, Internal = 70 };

class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message, std::string hint = {})
      : kind_(kind), message_(std::move(message)), hint_(std::move(hint)) {}

  ErrorKind kind() const { return kind_; }
  const char* what() const noexcept override { return message_.c_str(); }
  // What to try next; may be empty.
  const std::string& hint() const { return hint_; }

  // The same error, as "place: message".
  Error within(std::string_view place) const { return {kind_, fmt::format("{}: {}", place, message_), hint_}; }

 private:
  ErrorKind kind_;
  std::string message_;
  std::string hint_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void usage_error(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorKind::Usage, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorKind::Malformed, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorKind::Unsupported, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void internal_error(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorKind::Internal, format, fmt::make_format_args(args...));
}

}  // namespace sprat
