#include "plan/placement.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "support/checked_math.h"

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
      if (offset < high) offset = round_up(high, block.alignment);
    }
    result.offsets[index] = offset;
    result.bytes = std::max(result.bytes, offset + block.bytes);
  }
  return result;
}

// Narrows the range of each block's offset, wherever a rule leaves it only one side of another block. So it finds how
// far a chain of outputs, which each start a little below their inputs, must move down.
bool Placement::may_fit(int64_t bytes) const {
  std::vector<int64_t> lowest(blocks_.size(), 0), highest;
  for (const Block& block : blocks_) highest.push_back(bytes - block.bytes);
  constexpr int kMostRounds = 64;
  bool has_changed = true;
  for (int round = 0; round < kMostRounds && has_changed; ++round) {
    has_changed = false;
    for (size_t turn = 0; turn < blocks_.size(); ++turn) {
      const size_t index = round % 2 == 0 ? turn : blocks_.size() - 1 - turn;
      int64_t &low = lowest[index], &high = highest[index];
      const std::pair before(low, high);
      for (const Rule& rule : blocks_[index].rules) {
        const int64_t below = highest[rule.other] + rule.low, above = lowest[rule.other] + rule.high;
        if (below < low) low = std::max(low, above);
        if (above > high) high = std::min(high, below);
      }
      if (low > high) return false;
      has_changed |= before != std::pair(low, high);
    }
  }
  return true;
}

int64_t Placement::lower_bound(int64_t known) const {
  if (may_fit(known)) return known;
  int64_t too_few = known, step = 64;
  while (!may_fit(too_few + step)) {
    too_few += step;
    step *= 2;
  }
  while (step > 1) {
    step /= 2;
    if (!may_fit(too_few + step)) too_few += step;
  }
  return too_few + 1;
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
