#include "passes/layout/min_cut.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace sprat {
namespace {

// Sets of vertices are bit masks.
struct Payment {
  uint32_t vertices;
  bool is_for_any;
  int64_t cost;
};

int64_t cost_of(uint32_t chosen, const std::vector<Payment>& payments) {
  int64_t total = 0;
  for (const auto& [vertices, is_for_any, cost] : payments) {
    if (is_for_any ? (chosen & vertices) != 0 : (chosen & vertices) != vertices) total += cost;
  }
  return total;
}

uint32_t best_of_all_sets(int count, const std::vector<Payment>& payments) {
  const auto rank = [&](uint32_t set) { return std::pair(cost_of(set, payments), std::popcount(set)); };
  uint32_t best = 0;
  for (uint32_t set = 1; set < 1U << count; ++set) {
    if (rank(set) < rank(best)) best = set;
  }
  return best;
}

uint32_t chosen_by_cut(int count, const std::vector<Payment>& payments) {
  MinCut cut;
  std::vector<MinCut::Vertex> all(count);
  for (MinCut::Vertex& vertex : all) vertex = cut.add_vertex();
  for (const Payment& payment : payments) {
    std::vector<MinCut::Vertex> some;
    for (int i = 0; i < count; ++i) {
      if ((payment.vertices >> i & 1) != 0) some.push_back(all[i]);
    }
    if (payment.is_for_any) {
      cut.pay_if_any_chosen(some, payment.cost);
    } else {
      cut.pay_unless_all_chosen(some, payment.cost);
    }
  }
  const std::vector<bool> is_chosen = cut.solve();
  uint32_t set = 0;
  for (int i = 0; i < count; ++i) set |= is_chosen[all[i]] ? 1U << i : 0;
  return set;
}

TEST(MinCut, ChoosesTheSmallestOfTheCheapestSets) {
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
    const int count = 1 + static_cast<int>(below(7));
    std::vector<Payment> payments(below(14));
    for (Payment& payment : payments) {
      const uint32_t some = below(1U << count);
      payment = {some & below(1U << count), below(2) == 0, 1 + below(4)};
    }
    ASSERT_EQ(chosen_by_cut(count, payments), best_of_all_sets(count, payments)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sprat
