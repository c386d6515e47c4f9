#include <algorithm>
#include <numeric>

#include "ops/build.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "passes/fuse/channel_orders.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/simplify/axis_selection.h"

// Runs a chain of reshapes, transposes, slices and gathers on a tensor of indices, and looks at where they end up. So
// it does not matter how a shuffle is spelled.
// Limits: an open size must be a plain name. It is tried at one prime value.

namespace sprat {
namespace {

constexpr size_t kLongestChain = 6;
constexpr int64_t kMostIndices = int64_t{1} << 24;
// A longer table of indices would cost more than the transpose.
constexpr int64_t kLongestShuffle = 2048;

bool is_rearrangement(const Node* node) {
  if (node == nullptr) return false;
  return node->is<Reshape>() || node->is<Transpose>() || node->is<Slice>() ||
         (node->is<Gather>() && node->input(1)->constant() != nullptr);
}

// With other users the chain would stay, unless they each pick a part and can be rewritten too.
bool can_be_bypassed(const Value* value) {
  const auto picks = [](const Use& use) { return use.index == 0 && (use.user->is<Slice>() || use.user->is<Gather>()); };
  return value->uses().size() == 1 || std::ranges::all_of(value->uses(), picks);
}

class Chain {
 public:
  // The nodes are listed last first.
  explicit Chain(std::span<const Node* const> nodes) : nodes_(nodes) {}

  Value* source() const { return nodes_.back()->input(0); }
  const Shape& from() const { return source()->shape(); }
  const Shape& to() const { return nodes_.front()->result()->shape(); }

  // False if the sizes cannot be tried.
  bool run() {
    if (!result_ && !bind_sizes()) return false;
    if (result_) return true;
    Shape shape = from();
    for (Dim& size : shape) size = size.substitute(bindings_);
    std::vector<int32_t> numbers(product(shape).number());
    std::iota(numbers.begin(), numbers.end(), 0);
    indices_ = Tensor::of(shape, numbers);
    result_ = indices_;
    for (size_t i = nodes_.size(); i-- > 0;) {
      std::vector<Tensor> inputs = {*result_};
      if (nodes_[i]->is<Gather>()) inputs.push_back(*nodes_[i]->input(1)->constant());
      result_ = compute(nodes_[i]->attributes().substitute(bindings_), inputs);
    }
    return true;
  }

  const Tensor& indices() const { return indices_; }
  const Tensor& result() const { return *result_; }

 private:
  // A trial size that equals a fixed one could be swapped with it unnoticed.
  Ints primes_apart_from_sizes() const {
    Ints primes = {5, 7, 11, 13, 17, 19};
    const auto drop_factors_of = [&](const Shape& shape) {
      for (const Dim& size : shape) {
        if (size.is_number()) std::erase_if(primes, [&](int64_t prime) { return size.number() % prime == 0; });
      }
    };
    drop_factors_of(from());
    for (const Node* node : nodes_) drop_factors_of(node->result()->shape());
    return primes;
  }

  bool bind_sizes() {
    const Ints trial_sizes = primes_apart_from_sizes();
    bindings_.clear();
    Dim count = 1;
    for (const Dim& size : from()) {
      if (!size.substitute(bindings_).is_number()) {
        if (size.symbol_name().empty() || bindings_.size() == trial_sizes.size()) return false;
        bindings_.emplace_back(size.symbol_name(), trial_sizes[bindings_.size()]);
      }
      count = count * size.substitute(bindings_);
    }
    // A reshape that divides an open size, or a cut of one, may not hold at the trial value.
    const auto holds_at_any_size = [&](const Node* node) {
      const Shape& shape = node->result()->shape();
      const auto is_bound = [&](const Dim& size) { return size.substitute(bindings_).is_number(); };
      if (!std::ranges::all_of(shape, is_bound)) return false;
      if (node->is<Reshape>()) return product(shape) == product(node->input(0)->shape());
      if (node->is<Slice>()) return bindings_.empty() || as_axis_selection(*node).has_value();
      return !node->is<Gather>() || as_axis_selection(*node).has_value();
    };
    return count.number() > 0 && count.number() <= kMostIndices && std::ranges::all_of(nodes_, holds_at_any_size);
  }

  std::span<const Node* const> nodes_;
  DimBindings bindings_;
  Tensor indices_;
  std::optional<Tensor> result_;
};

// The indices along `axis` that the result's first line takes, if all other lines take the same.
std::optional<Ints> selection_along(const Chain& chain, int64_t axis) {
  const Ints sizes = chain.indices().type().sizes();
  const int64_t stride = strides_of(sizes)[axis];
  const std::span<const int32_t> result = chain.result().values<int32_t>();
  if (result.empty()) return std::nullopt;
  Ints picked(chain.result().type().size(axis));
  for (size_t i = 0; i < picked.size(); ++i) {
    const int64_t index = result[i * stride];
    picked[i] = index / stride;
    if (index % stride != 0 || picked[i] >= sizes[axis]) return std::nullopt;
  }
  const bool is_same = compute(Gather{.axis = axis}, {chain.indices(), Tensor::of(picked)}) == chain.result();
  return is_same ? std::optional(picked) : std::nullopt;
}

Value* as_axis_shuffle(Chain& chain, Builder& builder) {
  for (int64_t axis = 0; axis < std::ssize(chain.from()); ++axis) {
    const Dim& size = chain.from()[axis];
    Shape others = chain.to();
    others[axis] = size;
    if (others != chain.from() || !size.is_number() || !chain.to()[axis].is_number() || !chain.run()) continue;
    const std::optional<Ints> picked = selection_along(chain, axis);
    if (picked && (is_progression(*picked) || std::ssize(*picked) <= kLongestShuffle)) {
      return add_selection(builder, chain.source(), {axis, *picked});
    }
  }
  return nullptr;
}

// The block size for which `wide` is `deep` with its channels spread over the image.
std::optional<int64_t> block_between(const ImageShape& deep, const ImageShape& wide) {
  if (deep.batch != wide.batch || !deep.channels.is_number() || !wide.channels.is_number()) return std::nullopt;
  for (int64_t block = 2; wide.channels != 0 && wide.channels.number() * block * block <= deep.channels.number();
       ++block) {
    if (wide.channels * block * block == deep.channels && deep.height * block == wide.height &&
        deep.width * block == wide.width) {
      return block;
    }
  }
  return std::nullopt;
}

// Every target has the block-major order. The other becomes that and a gather, which a layer may then absorb.
Value* as_pixel_shuffle(Chain& chain, Builder& builder, Layout layout) {
  const ImageShape from = ImageShape::of(chain.from(), layout);
  const ImageShape to = ImageShape::of(chain.to(), layout);
  const bool spreads = block_between(from, to).has_value();
  const std::optional<int64_t> block = spreads ? block_between(from, to) : block_between(to, from);
  if (!block || !chain.run()) return nullptr;
  const auto shuffle = [&](bool channel_major) {
    return spreads ? Attributes(DepthToSpace{*block, channel_major, layout})
                   : SpaceToDepth{*block, channel_major, layout};
  };
  if (compute(shuffle(false), {chain.indices()}) == chain.result())
    return builder.add(shuffle(false), {chain.source()});
  if (compute(shuffle(true), {chain.indices()}) != chain.result()) return nullptr;

  const Ints order = block_major_channels((spreads ? from : to).channels.number(), *block);
  if (spreads)
    return builder.add(shuffle(false), {add_selection(builder, chain.source(), {channel_axis(layout), order})});
  return add_selection(builder, builder.add(shuffle(false), {chain.source()}), {channel_axis(layout), inverse(order)});
}

Value* as_one_shuffle(Chain chain, Builder& builder) {
  if (chain.from().size() != chain.to().size() || has_scale_for_each_index(chain.source())) return nullptr;
  if (Value* result = as_axis_shuffle(chain, builder)) return result;
  if (chain.from().size() != 4) return nullptr;
  Value* result = as_pixel_shuffle(chain, builder, Layout::ChannelsFirst);
  return result != nullptr ? result : as_pixel_shuffle(chain, builder, Layout::ChannelsLast);
}

bool find_shuffle(Node& node, Rewriter& rewriter) {
  if (!is_rearrangement(&node)) return false;
  std::vector<const Node*> nodes = {&node};
  while (nodes.size() < kLongestChain) {
    const Value* input = nodes.back()->input(0);
    if (!is_rearrangement(input->producer()) || !can_be_bypassed(input)) break;
    nodes.push_back(input->producer());
  }
  // Without a reshape no axis is split, and without a transpose there is nothing to save.
  for (; std::ranges::any_of(nodes, &Node::is<Reshape>) && std::ranges::any_of(nodes, &Node::is<Transpose>);
       nodes.pop_back()) {
    if (Value* shuffled = as_one_shuffle(Chain(nodes), rewriter)) {
      rewriter.replace(node, shuffled);
      return true;
    }
  }
  return false;
}

}  // namespace

extern const Pass kFindShuffles = {
    .name = "find-shuffles",
    .summary = "Replaces reshapes and transposes that amount to a channel or pixel shuffle by that one operator.",
    .groups = {Group::Simplify},
    .after = {"merge-reshapes", "merge-slices"},
    .rules = {find_shuffle},
};

}  // namespace sprat
