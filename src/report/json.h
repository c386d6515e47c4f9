#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sprat {

// A JSON value that is only written. Members keep their order, and numbers that are not finite become null.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Json() = default;
  Json(bool truth) : text_(truth ? "true" : "false") {}
  template <std::integral Integer>
  Json(Integer number) : text_(std::to_string(number)) {}
  Json(float number);
  Json(double number);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : text_("[]") {
    for (const T& item : items) push(item);
  }
  // NOLINTEND(google-explicit-constructor)

  static Json array();
  static Json object();
  Json& push(const Json& item);
  // Adds a member, whose key must be new.
  Json& set(std::string_view key, const Json& value);

  const std::string& text() const { return text_; }

 private:
  Json& append(std::string_view part);

  std::string text_ = "null";
};

}  // namespace sprat
