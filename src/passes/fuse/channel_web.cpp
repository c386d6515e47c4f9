#include "passes/fuse/channel_web.h"

#include <algorithm>
#include <unordered_map>

#include "ir/prefetch.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "ops/spatial.h"
#include "passes/fuse/layer.h"
#include "passes/match.h"

namespace sprat {
namespace {

// A dynamic range is measured over all channels, so removing one would change the others.
bool has_dynamic_range(const Node& node) {
  if (node.is<Conv>()) return node.as<Conv>().dynamic_range != DynamicRange::Off;
  return node.is<FullyConnected>() && node.as<FullyConnected>().dynamic_range != DynamicRange::Off;
}

// Whether each channel of the result comes from the same channel of the inputs alone.
bool keeps_channels_apart(const Node& node, int64_t axis) {
  if (node.results().size() != 1) return false;
  if (node.traits().has_weights) {
    return is_editable_layer(&node) && is_channelwise_layer(node) && !has_dynamic_range(node) &&
           channel_axis(node) == axis;
  }
  if (node.is<Pool>() || node.is<Resize>()) return channel_axis(node) == axis;
  return node.op().axes && node.op().data_inputs >= node.inputs().size() &&
         !contains(node.op().axes.acts_along(node.attributes(), node), axis);
}

class WebFinder {
 public:
  WebFinder(Node& layer, std::vector<bool>& seen) : seen_(seen) {
    web_.channels = layer.input(1)->type().size(0);
    add({layer.result(), channel_axis(layer)});
  }

  std::optional<ChannelWeb> find() {
    // It goes on after a failure, so that no other layer of the web searches it again.
    for (size_t i = 0; i < web_.members.size(); ++i) visit(ChannelWeb::Member(web_.members[i]));
    const auto feeds_the_web = [&](const Node* reader) { return axes_.contains(reader->result()->id()); };
    if (!is_closed_ || std::ranges::any_of(web_.readers, feeds_the_web)) return std::nullopt;
    std::ranges::sort(web_.members, {}, [](const ChannelWeb::Member& member) {
      return std::pair(!mixes_channels(member.value->producer()), member.value->producer()->id());
    });
    return std::move(web_);
  }

 private:
  void add(const ChannelWeb::Member& member) {
    const auto [entry, is_new] = axes_.try_emplace(member.value->id(), member.axis);
    is_closed_ &= entry->second == member.axis && member.value->shape()[member.axis] == web_.channels &&
                  !has_scale_for_each_index(member.value);
    if (!is_new) return;
    seen_.resize(std::max(seen_.size(), member.value->id() + 1));
    seen_[member.value->id()] = true;
    web_.members.push_back(member);
  }

  void visit(const ChannelWeb::Member& member) {
    prefetcher_.arrive_at(*member.value);
    Node* producer = member.value->producer();
    if (mixes_channels(producer)) {
      is_closed_ &= channel_axis(*producer) == member.axis;
    } else {
      is_closed_ &= producer != nullptr && add_inputs(*producer, member.axis);
    }
    for (const Use& use : member.value->uses()) {
      if (mixes_channels(use.user)) {
        is_closed_ &= channel_axis(*use.user) == member.axis;
        web_.readers.push_back(use.user);
      } else {
        is_closed_ &= add_result(*use.user, member);
      }
    }
  }

  bool add_inputs(const Node& node, int64_t axis) {
    if (node.is<Transpose>() || node.is<Reshape>()) {
      const auto source = node.is<Transpose>()
                              ? node.as<Transpose>().order[axis]
                              : axis_after_reshape(node.result()->shape(), axis, node.input(0)->shape());
      if (source) add({node.input(0), *source});
      return source.has_value();
    }
    if (!keeps_channels_apart(node, axis)) return false;
    for (Value* input : node.inputs()) {
      if (input == nullptr || input->constant() != nullptr) continue;
      if (input->rank() != node.result()->rank()) return false;
      add({input, axis});
    }
    return true;
  }

  bool add_result(const Node& node, const ChannelWeb::Member& input) {
    std::optional<int64_t> axis;
    if (node.is<Transpose>()) {
      axis = inverse(node.as<Transpose>().order)[input.axis];
    } else if (node.is<Reshape>()) {
      axis = axis_after_reshape(input.value->shape(), input.axis, node.result()->shape());
    } else if (keeps_channels_apart(node, input.axis) && node.result()->rank() == input.value->rank()) {
      axis = input.axis;
    }
    if (axis) add({node.result(), *axis});
    return axis.has_value();
  }

  std::vector<bool>& seen_;
  ChannelWeb web_;
  std::unordered_map<size_t, int64_t> axes_;
  bool is_closed_ = true;
  SearchPrefetcher prefetcher_;
};

}  // namespace

bool mixes_channels(const Node* node) {
  return is_editable_layer(node) && groups_of(*node) == 1 && !has_dynamic_range(*node);
}

std::optional<ChannelWeb> channel_web_of(Node& layer, std::vector<bool>& seen) { return WebFinder(layer, seen).find(); }

Attributes with_channel_count(const Node& node, int64_t axis, int64_t channels) {
  if (const auto* reshape = node.get_if<Reshape>()) {
    Reshape narrowed = *reshape;
    narrowed.shape[axis] = channels;
    return narrowed;
  }
  if (const auto* slice = node.get_if<Slice>()) {
    Slice narrowed = *slice;
    narrowed.sizes[axis] = channels;
    return narrowed;
  }
  if (const auto* conv = node.get_if<Conv>()) {
    Conv narrowed = *conv;
    narrowed.groups = channels;
    return narrowed;
  }
  return node.attributes();
}

}  // namespace sprat
