#include "plan/placement.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "plan/workload.h"

namespace sprat::plan {

size_t Placement::add_block(int64_t bytes, int64_t alignment, int64_t time) {
  blocks_.push_back({bytes, alignment, time, {}});
  return blocks_.size() - 1;
}

void Placement::forbid(size_t a, size_t b, int64_t low, int64_t high) {
  if (low >= high) return;
  blocks_[a].rules.push_back({b, low, high});
  blocks_[b].rules.push_back({a, -high, -low});
  ++rule_count_;
}

// Gives each block in turn the lowest offset that the earlier ones allow.
Placement::Result Placement::lowest_first(const std::vector<size_t>& order) const {
  Result result{std::vector<int64_t>(blocks_.size(), -1), 0};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t index : order) {
    const Block& block = blocks_[index];
    taken.clear();
    for (const Rule& rule : block.rules) {
      const int64_t other = result.offsets[rule.other];
      if (other >= 0) taken.emplace_back(other + rule.low, other + rule.high);
    }
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [low, high] : taken) {
      if (offset <= low) break;
      if (offset < high) offset = align_up(high, block.alignment);
    }
    result.offsets[index] = offset;
    result.bytes = std::max(result.bytes, offset + block.bytes);
  }
  return result;
}

Placement::Result Placement::solve(int64_t enough) const {
  std::vector<size_t> latest(blocks_.size());
  std::iota(latest.begin(), latest.end(), 0);
  std::ranges::stable_sort(latest, std::greater{}, [&](size_t index) { return blocks_[index].time; });
  std::vector<size_t> order = latest;
  std::ranges::stable_sort(order, std::greater{}, [&](size_t index) { return blocks_[index].bytes; });

  Result best = lowest_first(order);
  const auto keep_if_no_worse = [&](const std::vector<size_t>& candidate) {
    Result result = lowest_first(candidate);
    if (result.bytes > best.bytes) return;
    best = std::move(result);
    order = candidate;
  };
  keep_if_no_worse(latest);

  // Moves the highest block, or one near it in the rules, to another turn.
  constexpr int64_t kWork = 1'500'000;
  const int64_t tries = std::min<int64_t>(kWork / (rule_count_ + std::ssize(blocks_) + 1), 2000);
  std::minstd_rand random;
  for (int64_t attempt = 0; attempt < tries && best.bytes > enough; ++attempt) {
    size_t moved = 0;
    while (best.offsets[moved] + blocks_[moved].bytes < best.bytes) ++moved;
    for (size_t hops = random() % 5; hops > 0 && !blocks_[moved].rules.empty(); --hops) {
      moved = blocks_[moved].rules[random() % blocks_[moved].rules.size()].other;
    }
    std::vector<size_t> candidate = order;
    std::erase(candidate, moved);
    candidate.insert(candidate.begin() + static_cast<int64_t>(random() % order.size()), moved);
    keep_if_no_worse(candidate);
  }
  return best;
}

}  // namespace sprat::plan
