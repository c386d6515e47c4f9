#include "helpers/graphs.h"

#include <gtest/gtest.h>

#include "execute/agreement.h"
#include "ir/verifier.h"
#include "ops/registry.h"
#include "support/text.h"

namespace sprat {

std::shared_ptr<Graph> graph_from(std::string_view text) {
  std::shared_ptr<Graph> graph = parse_graph(text, find_operator);
  verify(*graph);
  return graph;
}

Model model_from(std::string_view text) { return {.graphs = {graph_from(text)}}; }

std::string operators_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node* node : graph.nodes()) names.emplace_back(node->op_name());
  return join(names, " ");
}

void expect_same_answers(const Graph& reference, const Graph& candidate) {
  constexpr size_t kSamples = 3;
  const Agreement agreement = compare_graphs(reference, candidate, random_samples(reference, kSamples));
  EXPECT_EQ(agreement.left_out, "");
  EXPECT_TRUE(agreement.same_answers) << "output '" << agreement.worst_output << "' agrees to "
                                      << agreement.signal_to_noise_db << " dB between\n"
                                      << to_text(reference) << "and\n"
                                      << to_text(candidate);
}

}  // namespace sprat
