#include "driver/state_table.h"

#include <algorithm>

#include "driver/recipe_options.h"
#include "ops/in_place.h"
#include "stream/cache_writes.h"
#include "stream/capacity.h"
#include "stream/compact_cache.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

std::vector<stream::StatePair> pairs_of(const Graph& graph, const TableReader& table) {
  if (table.has("output")) {
    table.require("input");
    return stream::pairs_named(graph, table.text("input"), table.text("output"));
  }
  std::vector<stream::StatePair> pairs = stream::recognized_pairs(graph);
  std::erase_if(pairs, [&](const stream::StatePair& pair) {
    return table.has("input") && !stream::match_name(table.text("input"), graph.input_ports()[pair.input].name);
  });
  return pairs;
}

// The states that the model came with, such as a module's buffers, that the table is about.
std::vector<size_t> own_states(const Graph& graph, const TableReader& table) {
  std::vector<size_t> states;
  for (size_t i = 0; i < graph.states().size() && table.has("type") && !table.has("output"); ++i) {
    const bool is_cache = writer_in_place(graph, i) != nullptr && is_float(graph.states()[i].initial.type().element);
    if (table.has("input") ? stream::match_name(table.text("input"), graph.states()[i].name).has_value() : is_cache) {
      states.push_back(i);
    }
  }
  return states;
}

}  // namespace

void declare_states(Model& model, const RecipeTable& recipe_table, Notes& notes) {
  const TableReader table(recipe_table, {"input", "output", "initial", "capacity", "type"});
  if (model.graphs.size() > 1) {
    throw Error(ErrorKind::Usage, "[[state]] takes one signature", "pick it with --signature");
  }
  stream::straighten_cache_writes(model.main());
  const std::vector<stream::StatePair> pairs = pairs_of(model.main(), table);
  std::vector<size_t> states = own_states(model.main(), table);
  if (pairs.empty() && states.empty()) {
    table.refuse("input", "matches no cache", "name the two ports with `input` and `output`");
  }
  if (const std::optional<int64_t> capacity = table.count("capacity")) {
    if (pairs.empty()) table.refuse("capacity", "is only for a cache that grows");
    if (*capacity < 2 || *capacity > (1 << 24)) table.refuse("capacity", "must be from 2 to 16,777,216");
    model.graphs[0] = stream::with_capacity(model.main(), pairs, *capacity);
  }
  Graph& graph = model.main();
  for (size_t i = 0; i < pairs.size(); ++i) states.push_back(graph.states().size() + i);
  stream::make_states(graph, pairs, table.real("initial").value_or(0));
  if (!pairs.empty() && !table.has("output")) {
    notes.note(fmt::format("{} became state", counted(std::ssize(pairs), "cache")));
  }
  if (!table.choice("type", {"int8"})) return;
  for (const size_t state : states) {
    try {
      stream::store_as_int8(graph, state);
    } catch (const Error& error) {
      throw Error(error.kind(),
                  fmt::format("the state '{}' cannot be int8: {}", graph.states()[state].name, error.what()),
                  "without `type`, --quantize int8 keeps any state as integers");
    }
  }
}

}  // namespace sprat
