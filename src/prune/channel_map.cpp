#include "prune/channel_map.h"

#include "passes/constants.h"
#include "quantize/layer_plan.h"

namespace sprat {

Channels ChannelMap::fresh(const Dim& count) {
  if (!count.is_number() || count.number() > kLongestPrunedAxis) return {};
  Channels channels(count.number());
  for (Channel& channel : channels) channel = sets_.add();
  return channels;
}

Channels ChannelMap::follow(const Node& node, size_t input, int64_t axis) {
  const Value& value = *node.input(input);
  const Tensor* constant = constant_behind(&value);
  const auto [entry, is_new] = inputs_.try_emplace({node.id(), input, axis});
  if (is_new && constant == nullptr) entry->second = of(value, axis);
  if (is_new && constant != nullptr && !has_block_scales(constant->type())) entry->second = fresh(value.shape()[axis]);
  return entry->second;
}

void ChannelMap::give(const Value& value, int64_t axis, Channels channels) {
  const Type& type = value.type();
  const bool has_own_scales = type.is_quantized() && (type.quantization->axis == axis || has_block_scales(type));
  // An axis of one may be broadcast or dropped, and no rule expects channels there.
  const bool fits = channels.size() > 1 && type.shape[axis] == std::ssize(channels);
  if (has_own_scales || !fits) return pin(channels);
  values_[{value.id(), axis}] = std::move(channels);
}

void ChannelMap::tie(const Channels& first, const Channels& second) {
  if (first.size() != second.size()) {
    pin(first);
    pin(second);
    return;
  }
  for (size_t i = 0; i < first.size(); ++i) tie(first[i], second[i]);
}

void ChannelMap::pin(const Channels& channels) {
  for (const Channel channel : channels) tie(channel, kPinnedChannel);
}

void ChannelMap::pin_the_rest(const Node& node) {
  for (size_t input = 0; input < node.inputs().size(); ++input) {
    const Value* value = node.input(input);
    for (int64_t axis = 0; value != nullptr && axis < value->rank(); ++axis) {
      if (!inputs_.contains({node.id(), input, axis})) pin(of(*value, axis));
    }
  }
}

Channels ChannelMap::roots_of(Channels channels) const {
  for (Channel& channel : channels) channel = root_of(channel);
  return channels;
}

Channels ChannelMap::of(const Value& value, int64_t axis) const {
  const auto found = values_.find({value.id(), axis});
  return found == values_.end() ? Channels{} : roots_of(found->second);
}

Channels ChannelMap::of(const Node& node, size_t input, int64_t axis) const {
  const auto found = inputs_.find({node.id(), input, axis});
  return found == inputs_.end() ? Channels{} : roots_of(found->second);
}

std::vector<Channels> ChannelMap::followed_axes() const {
  std::vector<Channels> all;
  for (const auto& [place, channels] : inputs_) {
    if (!channels.empty()) all.push_back(roots_of(channels));
  }
  return all;
}

}  // namespace sprat
