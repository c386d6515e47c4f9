#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "report/json.h"
#include "support/notes.h"

// Commands as data. The command line, recipes and the manual all take their options from here.

namespace sprat {

struct Recipe;

struct CommandOption {
  enum class Kind : uint8_t {
    Value,     // --name VALUE, at most once
    Repeated,  // --name VALUE, any number of times
    Several,   // --name VALUE VALUE...
    Flag,      // --name
    Operand,   // a bare word; always required
  };

  // Without dashes.
  std::string_view name;
  // What stands for the value in the help: "FILE".
  std::string_view placeholder;
  std::string_view help;
  Kind kind = Kind::Value;
  bool is_required = false;
  char letter = 0;
};

using CommandOptions = std::vector<CommandOption>;
CommandOptions operator+(CommandOptions first, const CommandOptions& second);

// What the user gave, as text. The readers throw Usage, naming the option, for a value that does not parse.
class Arguments {
 public:
  // A flag is set with no values.
  void set(std::string_view name, std::vector<std::string> values) { values_[std::string(name)] = std::move(values); }

  bool has(std::string_view name) const { return values_.contains(name); }
  // Empty if it was not given.
  std::string text(std::string_view name) const;
  std::vector<std::string> all(std::string_view name) const;
  // All the values, each cut at its commas.
  std::vector<std::string> list(std::string_view name) const;
  std::optional<double> real(std::string_view name) const;
  // A whole number that is not negative.
  std::optional<int64_t> count(std::string_view name) const;
  // "65536", "64K" or "2M".
  std::optional<int64_t> byte_size(std::string_view name) const;
  // The value's place among `choices`.
  std::optional<size_t> choice(std::string_view name, const std::vector<std::string>& choices) const;

  // Empty without --recipe.
  const Recipe& recipe() const;
  void set_recipe(Recipe recipe);

 private:
  std::shared_ptr<const Recipe> recipe_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

// Nothing unless the whole text is a finite number, or a whole number of 0 or more.
std::optional<double> real_in(std::string_view text);
std::optional<int64_t> count_in(std::string_view text);
// Both throw Usage, naming the option.
double parse_real(std::string_view option, std::string_view text);
int64_t parse_count(std::string_view option, std::string_view text);

// What goes to stdout, in both forms.
struct Outcome {
  std::string text;
  Json json;
  // If not empty, the result is still shown, then this as an error, and the exit code is 1.
  std::string failure;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  CommandOptions options;
  Outcome (*run)(const Arguments&, Notes&) = nullptr;
};

// Each is made by a function in commands/, and listed in commands.cpp.
std::span<const Command> all_commands();

}  // namespace sprat
