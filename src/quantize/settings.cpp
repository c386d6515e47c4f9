#include "quantize/settings.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr std::string_view kAutomatic = "auto";

std::optional<double> parse_setting_number(std::string_view text) {
  double number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc() || end != text.data() + text.size() || !std::isfinite(static_cast<float>(number)))
    return std::nullopt;
  return number;
}

std::optional<Interval> parse_setting_interval(std::string_view text) {
  const std::vector<std::string> parts = split_at(text, ',');
  if (parts.size() != 2) return std::nullopt;
  const std::optional<double> low = parse_setting_number(parts[0]), high = parse_setting_number(parts[1]);
  if (!low || !high || *low >= *high) return std::nullopt;
  return Interval{static_cast<float>(*low), static_cast<float>(*high)};
}

bool suits(const OptionDeclaration& option, std::string_view text) {
  using Kind = OptionDeclaration::Kind;
  if (option.kind == Kind::Interval) return parse_setting_interval(text).has_value();
  if (option.kind == Kind::Choice) {
    const std::vector<std::string> choices = split_at(option.choices, '|');
    return std::find(choices.begin(), choices.end(), text) != choices.end();
  }
  const std::optional<double> number = parse_setting_number(text);
  return number && *number >= option.least && *number <= option.most &&
         (option.kind == Kind::Real || *number == std::trunc(*number));
}

}  // namespace

std::string OptionDeclaration::syntax() const {
  if (kind == Kind::Interval) return "LOW,HIGH";
  return kind == Kind::Choice ? std::string(choices) : fmt::format("{}..{}", least, most);
}

void OptionDeclaration::check(std::string_view text) const {
  if (text != kAutomatic && !suits(*this, text))
    usage_error("{} must be {}, not '{}'", name, syntax(), printable(text));
}

std::string setting_text(const std::string& text) { return text == "true" ? "on" : text == "false" ? "off" : text; }

void Settings::set_all(const Settings& other) {
  for (const auto& [name, text] : other.values_) values_[name] = text;
}

std::string_view Settings::text(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : kAutomatic;
}

std::string_view Settings::choice(std::string_view name, std::string_view automatic) const {
  return text(name) == kAutomatic ? automatic : text(name);
}

std::optional<double> Settings::number(std::string_view name) const { return parse_setting_number(text(name)); }
std::optional<Interval> Settings::interval(std::string_view name) const { return parse_setting_interval(text(name)); }

}  // namespace sprat
