#include "driver/recipe_layers.h"

#include <algorithm>

#include "quantize/layer_plan.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

std::vector<const Node*> nodes_with_bodies(const Bodies& graphs) {
  std::vector<const Node*> nodes;
  for (const auto& outer : graphs) {
    for (const Graph* graph : with_bodies(*outer)) std::ranges::copy(graph->nodes(), std::back_inserter(nodes));
  }
  return nodes;
}

// What the table's selector is compared with.
std::vector<std::string> names_for(const LayerOverride& table, const Bodies& graphs) {
  std::vector<std::string> names;
  for (const Node* node : nodes_with_bodies(graphs)) {
    names.push_back(!table.module.empty() ? node->origin().module
                    : table.name.empty()  ? std::string(node->op_name())
                                          : node->name());
  }
  return names;
}

}  // namespace

std::vector<bool> find_layers(std::span<const LayerOverride> tables, const Bodies& graphs) {
  const std::vector<const Node*> nodes = nodes_with_bodies(graphs);
  std::vector<bool> is_found;
  for (const LayerOverride& table : tables)
    is_found.push_back(std::ranges::any_of(nodes, [&](const Node* node) { return selects(table, *node); }));
  return is_found;
}

void expect_layers_exist(std::span<const LayerOverride> tables, const Bodies& graphs,
                         const std::vector<bool>& is_in_source, Notes& notes) {
  const std::vector<bool> is_found = find_layers(tables, graphs);
  for (size_t i = 0; i < tables.size(); ++i) {
    if (is_found[i]) continue;
    const LayerOverride& table = tables[i];
    const std::string selector = table.name + table.pattern + table.module + table.operator_name;
    const std::string subject = fmt::format("layer {} of the recipe ('{}')", i + 1, printable(selector));
    const std::string where_to_look = "`sprat compare` shows the layers that are left after fusing";
    if (!is_in_source.at(i)) {
      const std::string close = suggestion(selector, names_for(table, graphs));
      throw Error(ErrorKind::Usage, subject + " matches no node", close.empty() ? where_to_look : close);
    }
    notes.warn(fmt::format("{} has no effect, as its nodes were fused or removed; {}", subject, where_to_look));
  }
}

}  // namespace sprat
