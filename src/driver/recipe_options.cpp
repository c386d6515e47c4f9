#include "driver/recipe_options.h"

#include <algorithm>

#include "support/about_file.h"
#include "support/text.h"

namespace sprat {
namespace {

void apply_recipe_option(const CommandOption& option, const std::vector<std::string>& values, Arguments& arguments) {
  using enum CommandOption::Kind;
  if (option.kind == Flag) {
    if (values != std::vector<std::string>{"true"} && values != std::vector<std::string>{"false"})
      usage_error("{} must be true or false", option.name);
    if (values[0] == "true") arguments.set(option.name, {});
    return;
  }
  if (values.empty() || std::ranges::count(values, "") > 0) usage_error("{} is given an empty value", option.name);
  if (option.kind == Value && values.size() > 1) usage_error("{} takes one value", option.name);
  arguments.set(option.name, values);
}

std::vector<std::string> options_for_recipes() {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (command.name != "convert" && command.name != "prune") continue;
    for (const CommandOption& option : command.options) {
      if (option.kind != CommandOption::Kind::Operand && option.name != "recipe") names.emplace_back(option.name);
    }
  }
  return names;
}

}  // namespace

Arguments with_recipe(const Command& command, Arguments typed) {
  if (!typed.has("recipe")) return typed;
  const std::string path = typed.text("recipe");
  typed.set_recipe(read_recipe(path));
  const std::vector<std::string> known = options_for_recipes();
  about_file(path, [&] {
    for (const auto& [name, values] : typed.recipe().options) {
      if (std::ranges::count(known, name) == 0) {
        throw Error(ErrorKind::Usage, fmt::format("'{}' is not an option of convert", printable(name)),
                    suggestion(name, known));
      }
      const auto option = std::ranges::find(command.options, name, &CommandOption::name);
      const bool is_for_convert = command.name != "convert" && (name == "output" || name == "report");
      if (option != command.options.end() && !is_for_convert && !typed.has(name))
        apply_recipe_option(*option, values, typed);
    }
  });
  return typed;
}

TableReader::TableReader(const RecipeTable& table, const std::vector<std::string>& keys) : table_(&table) {
  for (const auto& [key, values] : table.values) {
    if (std::ranges::count(keys, key) == 0)
      refuse("'" + printable(key) + "'", "is not a setting", suggestion(key, keys));
  }
}

std::vector<std::string> TableReader::texts(std::string_view key) const {
  return has(key) ? table_->values.find(key)->second : std::vector<std::string>{};
}

std::string TableReader::text(std::string_view key) const {
  const std::vector<std::string> values = texts(key);
  if (has(key) && values.size() != 1) refuse(key, "takes one value");
  return values.empty() ? "" : values[0];
}

std::vector<double> TableReader::reals(std::string_view key) const {
  std::vector<double> numbers;
  for (const std::string& item : texts(key)) {
    const std::optional<double> number = real_in(item);
    if (!number) refuse(key, fmt::format("takes a number, not '{}'", printable(item)));
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<int64_t> TableReader::counts(std::string_view key) const {
  std::vector<int64_t> numbers;
  for (const std::string& item : texts(key)) {
    const std::optional<int64_t> number = count_in(item);
    if (!number) refuse(key, fmt::format("takes a whole number of 0 or more, not '{}'", printable(item)));
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<double> TableReader::real(std::string_view key) const {
  if (has(key) && texts(key).size() != 1) refuse(key, "takes one number");
  return has(key) ? std::optional(reals(key)[0]) : std::nullopt;
}

std::optional<int64_t> TableReader::count(std::string_view key) const {
  if (has(key) && texts(key).size() != 1) refuse(key, "takes one number");
  return has(key) ? std::optional(counts(key)[0]) : std::nullopt;
}

std::optional<bool> TableReader::flag(std::string_view key) const {
  const std::optional<size_t> place = choice(key, {"false", "true"});
  return place ? std::optional(*place == 1) : std::nullopt;
}

std::optional<size_t> TableReader::choice(std::string_view key, const std::vector<std::string>& choices) const {
  if (!has(key)) return std::nullopt;
  const std::string value = text(key);
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) refuse(key, fmt::format("cannot be '{}'", printable(value)), suggestion(value, choices));
  return found - choices.begin();
}

void TableReader::require(std::string_view key) const {
  if (!has(key)) refuse(key, "must be given");
}

void TableReader::refuse(std::string_view key, std::string_view problem, std::string hint) const {
  throw Error(ErrorKind::Usage, fmt::format("[{}] at line {}: {} {}", table_->name, table_->line, key, problem),
              std::move(hint));
}

}  // namespace sprat
