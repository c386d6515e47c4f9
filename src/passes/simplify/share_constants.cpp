#include <algorithm>
#include <unordered_map>

#include "ir/prefetch.h"
#include "passes/pass.h"

namespace sprat {
namespace {

// Most weights differ at their ends, so they need not be read through.
uint64_t glance_at(const Tensor& tensor) {
  constexpr size_t kBytesRead = 64;
  const Bytes& bytes = tensor.bytes();
  const size_t size = std::min(bytes.size(), kBytesRead);
  char ends[2 * kBytesRead];
  bytes.read(0, size, ends);
  bytes.read(bytes.size() - size, size, ends + size);
  return std::hash<std::string_view>()({ends, 2 * size}) + bytes.size();
}

uint64_t hash_with_scales(const Tensor& tensor) {
  const auto& scales = tensor.type().quantization;
  return tensor.hash() + (scales && !scales->scales.empty() ? std::hash<float>()(scales->scales[0]) : 0);
}

Values constants_in(const Graph& graph) {
  std::vector<bool> seen(graph.value_limit());
  Values constants;
  const std::vector<Node*> nodes = graph.nodes();
  for (size_t place = 0; const Node* node : nodes) {
    prefetch_after(nodes, place++);
    for (Value* input : node->inputs()) {
      if (input == nullptr || input->constant() == nullptr || seen[input->id()]) continue;
      seen[input->id()] = true;
      constants.push_back(input);
    }
  }
  return constants;
}

void share_constants(Rewriter& rewriter, const PassContext& /*context*/) {
  const Values constants = constants_in(rewriter.graph());
  std::unordered_map<uint64_t, size_t> lookalikes;
  for (const Value* value : constants) ++lookalikes[glance_at(*value->constant())];

  std::unordered_map<uint64_t, Values> kept;
  for (Value* value : constants) {
    if (lookalikes[glance_at(*value->constant())] == 1) continue;
    Values& candidates = kept[hash_with_scales(*value->constant())];
    const auto twin =
        std::ranges::find_if(candidates, [&](const Value* other) { return *other->constant() == *value->constant(); });
    if (twin == candidates.end()) {
      candidates.push_back(value);
      continue;
    }
    rewriter.rewrite(*value->uses()[0].user, [&] {
      rewriter.replace_uses(*value, **twin);
      return true;
    });
  }
}

}  // namespace

extern const Pass kShareConstants = {
    .name = "share-constants",
    .summary = "Keeps one of each set of equal constants.",
    .groups = {Group::Simplify},
    .position = Position::Last,
    .run = share_constants,
};

}  // namespace sprat
