#include <algorithm>
#include <unordered_map>
#include <utility>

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

class DistinctConstants {
 public:
  // The earlier one that equals it, or else the value itself, which is then kept.
  Value* first_equal_to(Value* value) {
    const Tensor& tensor = *value->constant();
    const auto [lookalike, is_alone] = unread_.try_emplace(glance_at(tensor), value);
    if (is_alone) return value;
    if (Value* earlier = std::exchange(lookalike->second, nullptr))
      read_[hash_with_scales(*earlier->constant())].push_back(earlier);
    Values& candidates = read_[hash_with_scales(tensor)];
    const auto twin =
        std::ranges::find_if(candidates, [&](const Value* other) { return *other->constant() == tensor; });
    return twin != candidates.end() ? *twin : candidates.emplace_back(value);
  }

 private:
  // By glance; null once a second one has looked the same.
  std::unordered_map<uint64_t, Value*> unread_;
  std::unordered_map<uint64_t, Values> read_;
};

void share_constants(Rewriter& rewriter, const PassContext& /*context*/) {
  DistinctConstants distinct;
  std::vector<bool> seen(rewriter.graph().value_limit());
  const std::vector<Node*> nodes = rewriter.graph().nodes();
  for (size_t place = 0; Node * node : nodes) {
    prefetch_after(nodes, place++);
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      Value* value = node->input(index);
      if (value == nullptr || value->constant() == nullptr || seen[value->id()]) continue;
      seen[value->id()] = true;
      Value* first = distinct.first_equal_to(value);
      if (first == value) continue;
      rewriter.rewrite(*node, [&] {
        rewriter.replace_uses(*value, *first);
        return true;
      });
    }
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
