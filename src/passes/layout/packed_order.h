#pragma once

#include <bitset>
#include <compare>
#include <cstdint>
#include <span>

#include "ir/type.h"

namespace sprat {

using AxisSet = std::bitset<kMaxRank>;
AxisSet unit_axes_of(const Shape& shape);

// An order of axes in one word, for tables that have an entry for each value of a graph.
class PackedOrder {
 public:
  PackedOrder() = default;
  explicit PackedOrder(std::span<const int64_t> order);

  bool empty() const { return digits_ == 0; }
  Ints unpacked() const;
  // As compose() does.
  PackedOrder then(PackedOrder second) const;

  // Equal for two orders that put the data in the same sequence, and so differ by a reshape at most.
  PackedOrder data_order(AxisSet unit_axes) const;
  // Equal for two orders that also give the same shape.
  PackedOrder data_order_and_shape(AxisSet unit_axes) const;

  friend auto operator<=>(PackedOrder, PackedOrder) = default;

 private:
  int size() const;
  int64_t operator[](int64_t place) const;
  void push_back(int64_t axis);

  uint64_t digits_ = 0;  // each axis plus one as a hexadecimal digit, from the lowest up
};

}  // namespace sprat
