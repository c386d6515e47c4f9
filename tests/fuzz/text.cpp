#include "ir/text.h"

#include "fuzz/harness.h"
#include "ir/verifier.h"
#include "ops/registry.h"
#include "quantize/recipe.h"
#include "quantize/statistics_file.h"

// The text form of graphs, recipes, and statistics files.
int sprat_fuzz_text(const uint8_t* data, size_t size) {
  using namespace sprat;
  fuzz::allowing_refusal([&] {
    const Bytes file = fuzz::file_from(data, size);
    if (file.text().starts_with("graph")) {
      const std::shared_ptr<Graph> graph = parse_graph(file.text(), find_operator);
      verify(*graph);
      to_text(*graph);
      return;
    }
    const fuzz::ScratchFile scratch(file);
    if (is_statistics_file(scratch.path())) {
      const std::shared_ptr<Graph> graph = parse_graph("graph(%x: f32[1,3]) { return tanh(%x) }", find_operator);
      read_statistics(scratch.path(), *graph, Layout::ChannelsLast);
    } else {
      to_toml(read_recipe(scratch.path()));
    }
  });
  return 0;
}
