#pragma once

#include "quantize/settings.h"

namespace sprat {

// A TOML file of options, and of overrides for single layers. docs/quantization.md describes it.
struct Recipe {
  // As they would be typed. A switch is "true" or "false".
  std::map<std::string, std::vector<std::string>> options;
  std::vector<LayerOverride> layers;
};

// Checks the layers, but not the options. Throws Usage, naming the file and line.
Recipe read_recipe(const std::string& path);
std::string to_toml(const Recipe& recipe);

}  // namespace sprat
