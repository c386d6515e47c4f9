#include "formats/pt2/aten/operators.h"

#include <set>

#include "formats/pt2/reader.h"
#include "support/text.h"

namespace sprat::pt2 {
namespace {

using TranslationTable = std::map<std::string, Translation>;

TranslationTable table_of(std::initializer_list<Translations> groups) {
  TranslationTable table;
  for (const Translations& group : groups) {
    for (const Translation& translation : group) {
      for (const std::string& name : split_at(translation.names, ' ')) {
        const bool is_new =
            table.emplace(name.find('.') == std::string::npos ? "aten." + name : name, translation).second;
        if (!is_new) internal_error("{} has two translations", name);
      }
    }
  }
  return table;
}

const TranslationTable& real_table() {
  static const TranslationTable table = table_of({
      activation_translations(),
      arithmetic_translations(),
      control_translations(),
      creation_translations(),
      indexing_translations(),
      layer_translations(),
      matrix_translations(),
      movement_translations(),
      quantization_translations(),
      reduction_translations(),
      scalar_translations(),
      slice_translations(),
      spatial_translations(),
      view_translations(),
  });
  return table;
}

const TranslationTable& complex_table() {
  static const TranslationTable table = table_of({complex_translations()});
  return table;
}

const Translation* find_in(const TranslationTable& table, const std::string& operation) {
  const auto found = table.find(operation);
  return found != table.end() ? &found->second : nullptr;
}

}  // namespace

const Translation* find_translation(const std::string& operation) { return find_in(real_table(), operation); }

const Translation* find_complex_translation(const std::string& operation) {
  return find_in(complex_table(), operation);
}

std::vector<std::string> translated_operations() {
  std::set<std::string> names;
  for (const TranslationTable* table : {&real_table(), &complex_table()}) {
    for (const auto& [name, translation] : *table) names.insert(name);
  }
  return {names.begin(), names.end()};
}

std::string_view reason_against(const std::string& operation) {
  for (const char* prefix : {"aten.rand", "aten.bernoulli", "aten.normal", "aten.uniform", "aten.multinomial"}) {
    if (operation.starts_with(prefix)) return "it draws random numbers; pass them in as an input";
  }
  const bool is_built_in = operation.starts_with("aten.") || operation.starts_with("higher_order.");
  return is_built_in ? "" : "it is not an ATen operator";
}

}  // namespace sprat::pt2
