// Times the whole optimizer on chains of 1,200, 12,000 and 120,000 nodes, and fails if ten times the nodes take more
// than 15 times as long. An argument picks one chain by name, and a second sets the largest size.

#include <algorithm>
#include <cmath>
#include <ctime>

#include "ir/text.h"
#include "ir/verifier.h"
#include "ops/registry.h"
#include "passes/optimizer.h"

namespace sprat {
namespace {

constexpr double kMostGrowth = 15;

// A link goes from %x to %y, both f32[1,4,4,4].
struct Chain {
  std::string_view name;
  std::string_view link;
};

constexpr Chain kChains[] = {
    {"convolutions", R"(
      %a = conv(%x, f32[4,1,1,4] random(1)) {layout = nchw}
      %y = relu(add(mul(%a, f32[4,1,1] random(2)), f32[4,1,1] random(3))))"},
    {"residuals", "%y = add(%x, tanh(conv(%x, f32[4,1,1,4] random(1)) {layout = nchw}))"},
    {"transposes", "%y = transpose(tanh(transpose(%x) {order = [0,2,3,1]})) {order = [0,3,1,2]}"},
    {"reshapes", "%y = reshape(tanh(reshape(%x) {shape = [4,16]})) {shape = [1,4,4,4]}"},
    {"arithmetic", "%y = add(mul(%x, f32[] {-1}), f32[] {0.5})"},
    {"duplicates", "%y = add(sin(%x), sin(%x))"},
    {"splits", R"(
      %a, %b = split(%x) {axis = 1, sizes = [2,2]}
      %y = concat(tanh(%a), tanh(%b)) {axis = 1})"},
};

Model chain_of(const Chain& chain, size_t nodes) {
  const auto link = parse_graph(fmt::format("graph(%x: f32[1,4,4,4]) {{ {} return %y }}", chain.link), find_operator);
  const auto graph = std::make_shared<Graph>();
  Builder builder(*graph);
  Values ends = {graph->add_input({"x"}, link->inputs()[0]->type())};
  while (graph->node_count() < nodes) ends = builder.inline_graph(*link, ends);
  graph->add_output({"y"}, ends[0]);
  return {.graphs = {graph}};
}

// The least processor time of a few runs; one long run is steady enough.
double seconds_to_optimize(const Chain& chain, size_t nodes) {
  const int runs = nodes < 50'000 ? 3 : 1;
  double best = HUGE_VAL;
  for (int run = 0; run < runs; ++run) {
    Model model = chain_of(chain, nodes);
    Notes notes;
    const std::clock_t start = std::clock();
    Optimizer({}, find_target(Format::Tflite, ""), notes).optimize(model);
    best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    verify(model);
  }
  return best;
}

bool scales_linearly(const Chain& chain, size_t most_nodes) {
  bool is_linear = true;
  double previous = 0;
  for (const size_t nodes : {most_nodes / 100, most_nodes / 10, most_nodes}) {
    const double seconds = seconds_to_optimize(chain, nodes);
    const std::string growth = previous > 0 ? fmt::format("{:.1f}x", seconds / previous) : "";
    fmt::print("{:14} {:7} nodes {:9.1f} ms {:>7}\n", chain.name, nodes, seconds * 1000, growth);
    is_linear = is_linear && (previous == 0 || seconds <= kMostGrowth * previous);
    previous = seconds;
  }
  return is_linear;
}

}  // namespace
}  // namespace sprat

int main(int argc, char** argv) try {
  const size_t most_nodes = argc > 2 ? std::stoul(argv[2]) : 120'000;
  bool all_linear = true;
  for (const sprat::Chain& chain : sprat::kChains) {
    if (argc < 2 || chain.name == argv[1]) all_linear &= sprat::scales_linearly(chain, most_nodes);
  }
  return all_linear ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
