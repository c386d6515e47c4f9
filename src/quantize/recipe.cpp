#include "quantize/recipe.h"

#include <toml++/toml.h>

#include "quantize/handlers.h"
#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr int64_t kRecipeVersion = 1;
constexpr std::pair<std::string_view, std::string LayerOverride::*> kLayerKeys[] = {
    {"name", &LayerOverride::name},     {"pattern", &LayerOverride::pattern},
    {"module", &LayerOverride::module}, {"operator", &LayerOverride::operator_name},
    {"scheme", &LayerOverride::scheme},
};

std::string text_of_toml(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  usage_error("line {}: a value must be text, a number, true, false or a list of those", node.source().begin.line);
}

std::vector<std::string> texts_of_toml(const toml::node& node) {
  if (!node.is_array()) return {text_of_toml(node)};
  std::vector<std::string> texts;
  for (const toml::node& item : *node.as_array()) texts.push_back(text_of_toml(item));
  return texts;
}

void set_layer_key(LayerOverride& layer, std::string_view key, const std::string& text) {
  if (key == "scheme") find_scheme(text);
  for (const auto& [name, member] : kLayerKeys) {
    if (name != key) continue;
    layer.*member = text;
    return;
  }
  const std::string setting = setting_text(text);
  check_option(key, setting);
  layer.settings.set(key, setting);
}

LayerOverride layer_from(const toml::node& node) {
  const std::string place = fmt::format("line {}", node.source().begin.line);
  if (!node.is_table()) usage_error("{}: layers are written as [[layer]] tables", place);
  LayerOverride layer;
  for (const auto& [key, value] : *node.as_table()) {
    if (key == "sparsity") continue;
    const std::string text = join(texts_of_toml(value), ",");
    try {
      set_layer_key(layer, key.str(), text);
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", value.source().begin.line));
    }
  }
  if (layer.name.empty() && layer.pattern.empty() && layer.module.empty() && layer.operator_name.empty()) {
    usage_error("{}: a layer needs a name, pattern, module or operator", place);
  }
  return layer;
}

void add_layer(Recipe& recipe, const toml::node& node) {
  const LayerOverride layer = layer_from(node);
  const toml::node* given = node.as_table()->get("sparsity");
  if (given == nullptr || !layer.scheme.empty() || !layer.settings.values().empty()) recipe.layers.push_back(layer);
  if (given == nullptr) return;
  const double sparsity = given->value_or(-1.0);
  if (!(sparsity >= 0 && sparsity < 1))
    usage_error("line {}: a sparsity is a number, at least 0 and less than 1", given->source().begin.line);
  recipe.sparsities.push_back({layer, sparsity});
}

RecipeTable table_from(std::string_view name, const toml::node& node, bool is_repeated) {
  RecipeTable table = {std::string(name), node.source().begin.line, is_repeated};
  for (const auto& [key, value] : *node.as_table()) table.values[std::string(key.str())] = texts_of_toml(value);
  return table;
}

Recipe recipe_from(const toml::table& table) {
  const std::optional<int64_t> version = table["version"].value_exact<int64_t>();
  if (!version) usage_error("a recipe starts with `version = {}`", kRecipeVersion);
  if (*version != kRecipeVersion)
    unsupported("the recipe has version {}, and this Sprat reads {}", *version, kRecipeVersion);
  Recipe recipe;
  for (const auto& [key, value] : table) {
    if (key == "layer") {
      if (!value.is_array()) usage_error("line {}: layers are written as [[layer]] tables", value.source().begin.line);
      for (const toml::node& layer : *value.as_array()) add_layer(recipe, layer);
    } else if (value.is_table()) {
      recipe.tables.push_back(table_from(key.str(), value, false));
    } else if (value.is_array_of_tables()) {
      for (const toml::node& item : *value.as_array()) recipe.tables.push_back(table_from(key.str(), item, true));
    } else if (key != "version") {
      recipe.options[std::string(key.str())] = texts_of_toml(value);
    }
  }
  return recipe;
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    quoted += code < 0x20 || code == 0x7F ? fmt::format("\\u{:04x}", code)
              : c == '"' || c == '\\'     ? std::string{'\\', c}
                                          : std::string{c};
  }
  return quoted + '"';
}

std::string toml_line(const std::string& key, const std::vector<std::string>& values) {
  std::vector<std::string> items;
  for (const std::string& value : values)
    items.push_back(value == "true" || value == "false" ? value : toml_string(value));
  return fmt::format("{} = {}\n", key, items.size() == 1 ? items[0] : "[" + join(items) + "]");
}

}  // namespace

Recipe read_recipe(const std::string& path) {
  const Bytes file = map_file(path);
  try {
    return recipe_from(toml::parse(file.text()));
  } catch (const toml::parse_error& error) {
    usage_error("{}: line {}: {}", path, error.source().begin.line, printable(error.description()));
  } catch (const Error& error) {
    throw error.within(path);
  }
}

std::string to_toml(const Recipe& recipe) {
  std::string text = fmt::format("version = {}\n", kRecipeVersion);
  for (const auto& [name, values] : recipe.options) text += toml_line(name, values);
  for (const RecipeTable& table : recipe.tables) {
    text += table.is_repeated ? "\n[[" + table.name + "]]\n" : "\n[" + table.name + "]\n";
    for (const auto& [key, values] : table.values) text += toml_line(key, values);
  }
  for (const LayerOverride& layer : recipe.layers) {
    text += "\n[[layer]]\n";
    for (const auto& [key, member] : kLayerKeys) {
      if (!(layer.*member).empty()) text += fmt::format("{} = {}\n", key, toml_string(layer.*member));
    }
    for (const auto& [key, value] : layer.settings.values()) text += fmt::format("{} = {}\n", key, toml_string(value));
  }
  return text;
}

}  // namespace sprat
