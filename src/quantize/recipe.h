#pragma once

#include "quantize/settings.h"

namespace sprat {

// A table other than [[layer]], with its values as text.
struct RecipeTable {
  std::string name;
  int64_t line = 0;
  // Written as [[name]], so that there may be several.
  bool is_repeated = false;
  std::map<std::string, std::vector<std::string>, std::less<>> values;
};

// The share of their channels that pruning takes from some layers.
struct LayerSparsity {
  LayerOverride layers;
  double sparsity = 0;
};

// A TOML file of options, of overrides for single layers, and of tables. docs/quantization.md describes it.
struct Recipe {
  // As they would be typed. A switch is "true" or "false".
  std::map<std::string, std::vector<std::string>> options;
  std::vector<LayerOverride> layers;
  std::vector<RecipeTable> tables;
  // A [[layer]] that sets nothing else is not among `layers`.
  std::vector<LayerSparsity> sparsities;
};

// Checks the layers, but not the options or tables. Throws Usage, naming the file and line.
Recipe read_recipe(const std::string& path);
std::string to_toml(const Recipe& recipe);

}  // namespace sprat
