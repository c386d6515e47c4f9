// For accelerators, which have no loops. A loop whose count depends on the data, or is large, stays for the CPU.

#include "ops/control.h"
#include "ops/folding.h"
#include "passes/legalize/remedy.h"

namespace sprat::legalize {
namespace {

constexpr size_t kMostUnrolledNodes = 8192;
constexpr int kMostUnrolledSteps = 1024;

// The loop's steps in a row, as a graph that takes the loop's inputs. Null if they cannot be counted.
std::shared_ptr<Graph> steps_in_a_row(const Node& loop) {
  auto graph = std::make_shared<Graph>();
  FoldingBuilder b(*graph);
  Values carried;
  for (const Value* input : loop.inputs()) {
    Value* argument = graph->add_input({fmt::format("in{}", carried.size())}, input->type());
    carried.push_back(input->constant() != nullptr ? b.constant(*input->constant(), input->name()) : argument);
  }
  for (int step = 0; step <= kMostUnrolledSteps && graph->node_count() <= kMostUnrolledNodes; ++step) {
    const Tensor* goes_on = b.inline_graph(*loop.bodies()[0], carried)[0]->constant();
    if (goes_on == nullptr) break;
    if (goes_on->real_at(0) == 0) {
      for (Value* value : carried) graph->add_output({fmt::format("out{}", graph->outputs().size())}, value);
      graph->remove_dead_nodes();
      return graph;
    }
    carried = b.inline_graph(*loop.bodies()[1], carried);
  }
  return nullptr;
}

bool unroll_loop(Node& node, Rewriter& rewriter, const PassContext& context) {
  if (!node.is<While>() || limits_of(context.target).has_loops) return false;
  const std::shared_ptr<Graph> steps = steps_in_a_row(node);
  if (steps == nullptr) return false;
  rewriter.replace(node, rewriter.inline_graph(*steps, node.inputs()));
  return true;
}

}  // namespace

extern const Pass kUnrollLoops = {
    .name = "unroll-loops",
    .summary = "Writes out the steps of short counted loops, for targets that have no loops.",
    .groups = {Group::Legalize},
    .rules = {unroll_loop},
};

}  // namespace sprat::legalize
