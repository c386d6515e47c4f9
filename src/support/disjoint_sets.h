#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace sprat {

// Sets of the numbers from 0 up. The smallest member of a set stands for it.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t size() const { return parents_.size(); }
  // A new number, in a set of its own.
  int32_t add() { return parents_.emplace_back(static_cast<int32_t>(parents_.size())); }

  int32_t root_of(int32_t member) const {
    while (parents_[member] != member) member = parents_[member];
    return member;
  }

  void join(int32_t first, int32_t second) {
    const auto [root, other] = std::minmax({root_of(first), root_of(second)});
    parents_[other] = parents_[first] = parents_[second] = root;
  }

 private:
  std::vector<int32_t> parents_;
};

}  // namespace sprat
