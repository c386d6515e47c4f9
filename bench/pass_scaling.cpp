// Times the whole optimizer on chains of 1,200, 12,000 and 120,000 nodes, and fails if ten times the nodes take more
// than 15 times as long. An argument picks one chain by name, and a second sets the largest size.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <stdexcept>

#include "ir/text.h"
#include "ir/verifier.h"
#include "ops/registry.h"
#include "passes/optimizer.h"

namespace sprat {
namespace {

constexpr double kMostGrowth = 15;
constexpr size_t kRounds = 3;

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

double seconds_to_optimize(const Chain& chain, size_t nodes) {
  Model model = chain_of(chain, nodes);
  Notes notes;
  const std::clock_t start = std::clock();
  Optimizer({}, find_target(Format::Tflite, ""), notes).optimize(model);
  const std::clock_t end = std::clock();
  verify(model);
  return static_cast<double>(end - start) / CLOCKS_PER_SEC;
}

// As in a real job, no run inherits the heap that another one left.
double seconds_in_new_process(const Chain& chain, size_t nodes) {
  int ends[2];
  if (pipe(ends) != 0) throw std::runtime_error("no pipe could be made");
  std::fflush(stdout);
  double seconds = 0;
  if (fork() == 0) {
    seconds = seconds_to_optimize(chain, nodes);
    _exit(write(ends[1], &seconds, sizeof seconds) > 0 ? 0 : 1);
  }
  close(ends[1]);
  const bool has_ended_well = read(ends[0], &seconds, sizeof seconds) > 0;
  close(ends[0]);
  wait(nullptr);
  if (!has_ended_well) throw std::runtime_error(fmt::format("the run on {} nodes failed", nodes));
  return seconds;
}

// Ten runs of each size for one of the next, so that all do equal work.
constexpr std::array<size_t, 3> kRepeats = {100, 10, 1};

// A shared machine's speed changes from second to second, and best times would come from different moments. So the
// sizes are closely interleaved, with the largest in the middle of each round, and every run counts.
std::array<double, 3> mean_seconds(const Chain& chain, size_t most_nodes) {
  std::array<double, 3> means = {};
  const auto run = [&](size_t size) {
    means[size] +=
        seconds_in_new_process(chain, most_nodes / kRepeats[size]) / static_cast<double>(kRepeats[size] * kRounds);
  };
  for (size_t turn = 0; turn < kRounds * kRepeats[0]; ++turn) {
    run(0);
    if (turn % 10 == 4) run(1);
    if (turn % 100 == 49) run(2);
  }
  return means;
}

bool scales_linearly(const Chain& chain, size_t most_nodes) {
  const std::array<double, 3> means = mean_seconds(chain, most_nodes);
  bool is_linear = true;
  for (size_t i = 0; i < kRepeats.size(); ++i) {
    const std::string growth = i > 0 ? fmt::format("{:.1f}x", means[i] / means[i - 1]) : "";
    fmt::print("{:14} {:7} nodes {:9.1f} ms {:>7}\n", chain.name, most_nodes / kRepeats[i], means[i] * 1000, growth);
    is_linear = is_linear && (i == 0 || means[i] <= kMostGrowth * means[i - 1]);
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
