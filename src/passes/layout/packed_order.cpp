#include "passes/layout/packed_order.h"

#include <bit>

namespace sprat {
namespace {

constexpr int kDigitBits = 4;
constexpr uint64_t kHighestDigit = 15;
constexpr int64_t kAnyUnitAxis = kMaxRank;
static_assert(kAnyUnitAxis + 1 <= kHighestDigit);

}  // namespace

AxisSet unit_axes_of(const Shape& shape) {
  AxisSet axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) axes.set(axis, shape[axis] == 1);
  return axes;
}

PackedOrder::PackedOrder(std::span<const int64_t> order) {
  for (const int64_t axis : order) push_back(axis);
}

Ints PackedOrder::unpacked() const {
  Ints order(size());
  for (int place = 0; place < size(); ++place) order[place] = (*this)[place];
  return order;
}

PackedOrder PackedOrder::then(PackedOrder second) const {
  PackedOrder both;
  for (int place = 0; place < second.size(); ++place) both.push_back((*this)[second[place]]);
  return both;
}

PackedOrder PackedOrder::data_order(AxisSet unit_axes) const {
  PackedOrder order;
  for (int place = 0; place < size(); ++place) {
    if (!unit_axes[(*this)[place]]) order.push_back((*this)[place]);
  }
  return order;
}

PackedOrder PackedOrder::data_order_and_shape(AxisSet unit_axes) const {
  PackedOrder order;
  for (int place = 0; place < size(); ++place)
    order.push_back(unit_axes[(*this)[place]] ? kAnyUnitAxis : (*this)[place]);
  return order;
}

int PackedOrder::size() const { return (static_cast<int>(std::bit_width(digits_)) + kDigitBits - 1) / kDigitBits; }

int64_t PackedOrder::operator[](int64_t place) const {
  return static_cast<int64_t>(digits_ >> (place * kDigitBits) & kHighestDigit) - 1;
}

void PackedOrder::push_back(int64_t axis) { digits_ |= static_cast<uint64_t>(axis + 1) << (size() * kDigitBits); }

}  // namespace sprat
