#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sprat::plan {

// Offsets for blocks of memory that must keep out of each other's way.
class Placement {
 public:
  // Blocks with a later `time` are tried lower, since outputs overlap inputs from below.
  size_t add_block(int64_t bytes, int64_t alignment, int64_t time);
  // The offset of `a` less that of `b` may not lie strictly between `low` and `high`.
  void forbid(size_t a, size_t b, int64_t low, int64_t high);

  struct Result {
    std::vector<int64_t> offsets;
    int64_t bytes = 0;
  };
  // Searches for a fixed time, or until the blocks fit in `enough` bytes.
  Result solve(int64_t enough) const;
  // No placement is smaller than this, given that none is smaller than `known`.
  int64_t lower_bound(int64_t known) const;

 private:
  struct Rule {
    size_t other;
    int64_t low, high;
  };
  struct Block {
    int64_t bytes, alignment, time;
    std::vector<Rule> rules;
  };

  Result lowest_first(const std::vector<size_t>& order) const;
  bool may_fit(int64_t bytes) const;

  std::vector<Block> blocks_;
  int64_t rule_count_ = 0;
};

}  // namespace sprat::plan
