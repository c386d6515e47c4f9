#include <algorithm>

#include "driver/quantization.h"
#include "driver/source.h"
#include "quantize/handlers.h"
#include "quantize/recipe.h"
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

}  // namespace

CommandOptions quantization_options() {
  CommandOptions options = {
      {"quantize", "SCHEME", "int8, int16x8, float16 and more; see `sprat list schemes`"},
      {"calibration", "DATA",
       "Samples, a file from `sprat calibrate`, or `random` for a model that is only to be timed"},
      {"effort", "fast|default|high", "How hard the quantizer works; fast is one min/max pass"},
      {"io-type", "TYPE", "Make the inputs and outputs float32, int8, uint8 or int16"},
      {"min-snr", "DB", "Raise layers to 16 bits or float until every output has this signal to noise"},
      {"max-drop", "POINTS", "Likewise, until top-1 on the calibration samples drops by no more than this"},
      {"recipe", "FILE.toml", "Any of these options, and overrides for single layers; flags win"},
  };
  static const auto declared = [] {
    std::vector<std::pair<OptionDeclaration, std::string>> all;
    for (const DeclaredOption& option : declared_options())
      all.emplace_back(option.declaration, option.declaration.syntax());
    return all;
  }();
  for (const auto& [option, syntax] : declared) {
    if (!option.is_for_layers) options.push_back({option.name, syntax, option.help});
  }
  return options + image_options();
}

std::vector<LayerOverride> apply_recipe(Arguments& arguments, const CommandOptions& options) {
  if (!arguments.has("recipe")) return {};
  const std::string path = arguments.text("recipe");
  Recipe recipe = read_recipe(path);
  std::vector<std::string> names;
  for (const CommandOption& option : options) {
    if (option.kind != CommandOption::Kind::Operand && option.name != "recipe") names.emplace_back(option.name);
  }
  about_file(path, [&] {
    for (const auto& [name, values] : recipe.options) {
      if (std::ranges::count(names, name) == 0) {
        throw Error(ErrorKind::Usage, fmt::format("'{}' is not an option of convert", printable(name)),
                    suggestion(name, names));
      }
      if (!arguments.has(name))
        apply_recipe_option(*std::ranges::find(options, name, &CommandOption::name), values, arguments);
    }
  });
  return std::move(recipe.layers);
}

}  // namespace sprat
