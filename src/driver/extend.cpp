#include "driver/extend.h"

#include <algorithm>

#include "driver/front_tables.h"
#include "driver/recipe_options.h"
#include "driver/state_table.h"
#include "stream/cache_writes.h"
#include "support/about_file.h"
#include "support/text.h"

namespace sprat {
namespace {

struct Extension {
  std::string_view table;
  void (*apply)(Model&, const RecipeTable&, Notes&);
};

// In the order in which they are applied, whatever their order in the file.
const std::vector<Extension> kExtensions = {
    // Anchors follow from the size of the model's own input, which [picture] changes.
    {"detection", apply_detection_table},
    {"picture", apply_picture_table},
    {"sound", apply_sound_table},
    {"state", declare_states},
};

}  // namespace

void extend_model(Model& model, const Arguments& arguments, Notes& notes) {
  const std::vector<RecipeTable>& tables = arguments.recipe().tables;
  for (const auto& graph : model.graphs) {
    if (!graph->states().empty()) stream::straighten_cache_writes(*graph);
  }
  about_file(arguments.text("recipe"), [&] {
    std::vector<std::string> known = {"layer"};
    for (const Extension& extension : kExtensions) known.emplace_back(extension.table);
    for (const RecipeTable& table : tables) {
      if (std::ranges::count(known, table.name) > 0) continue;
      throw Error(ErrorKind::Usage, fmt::format("line {}: there is no table '{}'", table.line, printable(table.name)),
                  suggestion(table.name, known));
    }
    for (const Extension& extension : kExtensions) {
      for (const RecipeTable& table : tables) {
        if (table.name == extension.table) extension.apply(model, table, notes);
      }
    }
  });
}

}  // namespace sprat
