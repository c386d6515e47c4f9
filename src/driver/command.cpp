#include "driver/command.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "quantize/recipe.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number = 0;
  const char* last = std::to_address(text.end());
  const auto [end, problem] = std::from_chars(std::to_address(text.begin()), last, number);
  return problem == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

}  // namespace

CommandOptions operator+(CommandOptions first, const CommandOptions& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<double> real_in(std::string_view text) {
  const std::optional<double> number = whole_text_as<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<int64_t> count_in(std::string_view text) {
  const std::optional<int64_t> number = whole_text_as<int64_t>(text);
  return number && *number >= 0 ? number : std::nullopt;
}

double parse_real(std::string_view option, std::string_view text) {
  const std::optional<double> number = real_in(text);
  if (!number) usage_error("--{} takes a number, not '{}'", option, text);
  return *number;
}

int64_t parse_count(std::string_view option, std::string_view text) {
  const std::optional<int64_t> number = count_in(text);
  if (!number) usage_error("--{} takes a whole number of 0 or more, not '{}'", option, text);
  return *number;
}

const Recipe& Arguments::recipe() const {
  static const Recipe none;
  return recipe_ ? *recipe_ : none;
}

void Arguments::set_recipe(Recipe recipe) { recipe_ = std::make_shared<Recipe>(std::move(recipe)); }

std::vector<std::string> Arguments::all(std::string_view name) const {
  return has(name) ? values_.find(name)->second : std::vector<std::string>{};
}

std::string Arguments::text(std::string_view name) const {
  const std::vector<std::string> values = all(name);
  return values.empty() ? "" : values.back();
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const std::string& value : all(name)) {
    for (std::string& item : split_at(value, ',')) items.push_back(std::move(item));
  }
  return items;
}

std::optional<double> Arguments::real(std::string_view name) const {
  return has(name) ? std::optional(parse_real(name, text(name))) : std::nullopt;
}

std::optional<int64_t> Arguments::count(std::string_view name) const {
  return has(name) ? std::optional(parse_count(name, text(name))) : std::nullopt;
}

std::optional<int64_t> Arguments::byte_size(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const std::string size = lowercase(text(name));
  const size_t unit_at = std::min(size.find_first_of("kmb"), size.size());
  const std::string unit = size.substr(unit_at);
  const std::optional<double> number = whole_text_as<double>(size.substr(0, unit_at));
  const double factor = unit.empty() || unit == "b"                    ? 1
                        : unit == "k" || unit == "kb" || unit == "kib" ? 1 << 10
                        : unit == "m" || unit == "mb" || unit == "mib" ? 1 << 20
                                                                       : 0;
  const double bytes = number.value_or(0) * factor;
  if (!(bytes >= 1 && bytes < 1e15))
    usage_error("--{} takes a size such as 65536, 64K or 2M, not '{}'", name, text(name));
  return static_cast<int64_t>(bytes);
}

std::optional<size_t> Arguments::choice(std::string_view name, const std::vector<std::string>& choices) const {
  if (!has(name)) return std::nullopt;
  const auto found = std::ranges::find(choices, text(name));
  if (found != choices.end()) return found - choices.begin();
  throw Error(ErrorKind::Usage, fmt::format("'{}' is not a choice for {}", text(name), name),
              suggestion(text(name), choices));
}

}  // namespace sprat
