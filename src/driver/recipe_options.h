#pragma once

#include "driver/command.h"
#include "quantize/recipe.h"

// How a recipe reaches a command.

namespace sprat {

// Reads --recipe, if it is given, and fills in the command's options that the user did not type. One recipe serves
// every command, so options of the others are passed over, and only convert takes the names of files to write.
Arguments with_recipe(const Command& command, Arguments typed);

// Reads the values of one table, such as [sound]. Everything throws Usage, naming the table and the key.
class TableReader {
 public:
  // Refuses keys that are not among `keys`. The table must outlive it.
  TableReader(const RecipeTable& table, const std::vector<std::string>& keys);

  bool has(std::string_view key) const { return table_->values.contains(key); }
  // Empty if the key is absent.
  std::string text(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  std::vector<double> reals(std::string_view key) const;
  std::vector<int64_t> counts(std::string_view key) const;

  std::optional<double> real(std::string_view key) const;
  // A whole number that is not negative.
  std::optional<int64_t> count(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  // The value's place among `choices`.
  std::optional<size_t> choice(std::string_view key, const std::vector<std::string>& choices) const;

  void require(std::string_view key) const;
  // "[sound] at line 3: hop must be above 0"
  [[noreturn]] void refuse(std::string_view key, std::string_view problem, std::string hint = {}) const;

 private:
  const RecipeTable* table_;
};

}  // namespace sprat
