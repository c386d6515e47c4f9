#include "passes/fuse_qdq.h"

#include <algorithm>

#include "ops/conversion.h"
#include "passes/match.h"
#include "passes/optimizer.h"
#include "passes/qdq/rules.h"
#include "support/text.h"

namespace sprat {
namespace {

template <class Test>
int64_t count_nodes_where(const Model& model, Test test) {
  int64_t count = 0;
  for (const auto& main : model.graphs) {
    for (const Graph* graph : with_bodies(*main)) count += std::ranges::count_if(graph->nodes(), test);
  }
  return count;
}

// Passes that show which operator stands between two conversions, and leave the conversions alone.
void uncover_operators(Model& model, const Target& target, Notes& notes) {
  constexpr std::string_view kNames[] = {"remove-dead-code",  "keep-weights-compact",  "remove-no-ops",
                                         "merge-conversions", "recognize-activations", "matmul-to-fully-connected",
                                         "remove-duplicates"};
  std::vector<const Pass*> passes = all_passes();
  std::erase_if(passes, [&](const Pass* pass) { return std::ranges::count(kNames, pass->name) == 0; });
  Optimizer({}, target, notes, passes).optimize(model);
}

// Kernels for signed bytes are the fast ones, but take only weights that are centred on zero.
bool needs_unsigned_kernel(const Node* node) {
  if (!node->traits().has_weights || !node->input(1)->type().is_quantized()) return false;
  const Type& weights = node->input(1)->type();
  const Ints& zero_points = weights.quantization->zero_points;
  return weights.element == ElementType::U8 && std::ranges::count(zero_points, 128) != std::ssize(zero_points);
}

bool is_float_layer_on_integers(const Node* node) {
  return node->traits().has_weights && node->input(0)->producer_if<Dequantize>() != nullptr;
}

}  // namespace

bool fuse_qdq(Model& model, const Target& target, Notes& notes) {
  if (count_nodes_where(model, [](const Node* node) { return quantizes_floats(*node); }) == 0) return false;
  uncover_operators(model, target, notes);
  const bool prefers_signed = count_nodes_where(model, needs_unsigned_kernel) == 0;

  RewriteCount count;
  bool rounds_otherwise = false;
  for (const auto& main : model.graphs) {
    for (Graph* graph : with_bodies(*main)) {
      if (prefers_signed) make_inner_bytes_signed(*graph);
      Rewriter(*graph, count).apply([&](Node& node, Rewriter& rewriter) {
        if (sink_dequantize(node, rewriter)) return true;
        if (!hoist_quantize(node, rewriter) && !fuse_between_conversions(node, rewriter, target, prefers_signed)) {
          return false;
        }
        return rounds_otherwise = true;
      });
    }
  }
  if (rounds_otherwise) {
    notes.note(
        "the model's quantized operators now compute in integers, with its own scales; they can round a step away");
  }
  if (const int64_t left = count_nodes_where(model, is_float_layer_on_integers); left > 0) {
    notes.note(fmt::format("floats remain in {}, where the model gives no scale for the weights or the result",
                           counted(left, "layer")));
  }
  return rounds_otherwise;
}

}  // namespace sprat
