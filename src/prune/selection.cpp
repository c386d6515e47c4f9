#include "prune/selection.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace sprat {
namespace {

// With one channel, a depthwise layer or its scales would be taken for another kind.
constexpr int64_t kFewestKept = 2;

// Of two that are alike, the later one goes.
void sort_weakest_first(std::span<Channel> channels, const Importance& importance) {
  std::ranges::sort(channels, {}, [&](Channel channel) { return std::pair(importance[channel], -channel); });
}

// For each channel, the filters that make it, by their place in the list, and once for each time that they do.
std::vector<std::vector<size_t>> makers_of_channels(const Dependencies& found) {
  std::vector<std::vector<size_t>> makers(found.map.channel_limit());
  for (size_t i = 0; i < found.filters.size(); ++i) {
    const Filters& filters = found.filters[i];
    for (const Channel channel : found.map.of(*filters.node, filters.weights, filters.axis)) {
      if (channel != kPinnedChannel && !filters.is_depthwise) makers[channel].push_back(i);
    }
  }
  return makers;
}

// Each axis keeps its most important channel, unless another stays anyway.
std::vector<bool> channels_that_stay(const Dependencies& found, const Importance& importance,
                                     const std::vector<std::vector<size_t>>& makers) {
  std::vector<bool> stays(makers.size());
  for (size_t channel = 0; channel < makers.size(); ++channel) stays[channel] = makers[channel].empty();
  std::vector<Channels> axes = found.map.followed_axes();
  std::ranges::stable_sort(axes, {}, &Channels::size);
  for (Channels& axis : axes) {
    if (std::ranges::any_of(axis, [&](Channel channel) { return stays[channel]; })) continue;
    sort_weakest_first(axis, importance);
    stays[axis.back()] = true;
  }
  return stays;
}

void list_layers(const Dependencies& found, std::vector<ChannelGroup>& groups) {
  std::vector<ChannelGroup*> group_of(found.map.channel_limit());
  for (ChannelGroup& group : groups) {
    for (const Channel channel : group.ranked) group_of[channel] = &group;
  }
  for (const Filters& filters : found.filters) {
    for (const Channel channel : found.map.of(*filters.node, filters.weights, filters.axis)) {
      ChannelGroup* group = group_of[channel];
      if (group != nullptr && (group->layers.empty() || group->layers.back() != filters.node))
        group->layers.push_back(filters.node);
    }
  }
}

}  // namespace

void balance_runs(Dependencies& found, Importance& importance) {
  importance[kPinnedChannel] = std::numeric_limits<double>::infinity();
  // What balances many short runs also balances a few long ones over the same channels.
  std::ranges::stable_sort(found.equal_runs, std::greater(), &EqualRuns::runs);
  ChannelMap& map = found.map;
  for (auto& [channels, runs] : found.equal_runs) {
    const size_t length = channels.size() / runs;
    for (Channel& channel : channels) channel = map.root_of(channel);
    for (size_t first = 0; first < channels.size(); first += length)
      sort_weakest_first(std::span(channels).subspan(first, length), importance);
    for (size_t i = length; i < channels.size(); ++i) {
      const auto [root, other] = std::minmax({map.root_of(channels[i % length]), map.root_of(channels[i])});
      if (root != other) importance[root] += importance[other];
      map.tie(root, other);
    }
  }
}

std::vector<ChannelGroup> group_channels(const Dependencies& found, const Importance& importance, int64_t multiple) {
  const std::vector<std::vector<size_t>> makers = makers_of_channels(found);
  const std::vector<bool> stays = channels_that_stay(found, importance, makers);
  std::map<std::vector<size_t>, Channels> by_makers;
  for (Channel channel = 0; std::cmp_less(channel, makers.size()); ++channel) {
    std::vector<size_t> distinct = makers[channel];
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    if (!distinct.empty()) by_makers[distinct].push_back(channel);
  }
  // Channels are counted as the first layer that makes them has them.
  const auto width_of = [&](Channel channel) { return std::ranges::count(makers[channel], makers[channel][0]); };
  std::vector<ChannelGroup> groups;
  for (auto& [distinct, channels] : by_makers) {
    ChannelGroup& group = groups.emplace_back();
    sort_weakest_first(channels, importance);
    int64_t total = 0, removed = 0;
    for (const Channel channel : channels) total += width_of(channel);
    for (const Channel channel : channels) {
      if (stays[channel]) continue;
      group.ranked.push_back(channel);
      removed += width_of(channel);
      if ((total - removed) % multiple == 0 && total - removed >= kFewestKept)
        group.stops.push_back({group.ranked.size(), static_cast<double>(removed) / static_cast<double>(total)});
    }
    if (group.ranked.empty()) groups.pop_back();
  }
  list_layers(found, groups);
  return groups;
}

}  // namespace sprat
