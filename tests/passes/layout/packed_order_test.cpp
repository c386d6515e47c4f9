#include "passes/layout/packed_order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "ir/axes.h"
#include "passes/match.h"

namespace sprat {
namespace {

TEST(PackedOrder, AgreesWithListsOfAxesAtEveryRank) {
  for (uint32_t seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int64_t rank = seed % (kMaxRank + 1);
    Ints a = axis_range(0, rank), b = a;
    std::ranges::shuffle(a, random);
    std::ranges::shuffle(b, random);
    Shape shape(rank);
    for (Dim& size : shape) size = random() % 3 == 0 ? 2 : 1;
    const AxisSet units = unit_axes_of(shape);
    const PackedOrder packed_a(a), packed_b(b);

    ASSERT_EQ(packed_a.unpacked(), a);
    ASSERT_EQ(packed_a.then(packed_b).unpacked(), compose(a, b));
    ASSERT_EQ(packed_a.data_order(units).unpacked(), without_unit_axes(a, shape));
    ASSERT_EQ(packed_a.data_order_and_shape(units) == packed_b.data_order_and_shape(units),
              without_unit_axes(a, shape) == without_unit_axes(b, shape) && permuted(shape, a) == permuted(shape, b));
  }
}

}  // namespace
}  // namespace sprat
