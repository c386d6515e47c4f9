#include "ops/size_bounds.h"

#include <algorithm>

#include "support/checked_math.h"

namespace sprat {
namespace {

std::optional<int64_t> least_value(const Dim& size, int64_t least_symbol);

std::optional<int64_t> least_factor(const DimFactor& factor, int64_t least_symbol) {
  if (!factor.symbol.empty()) return least_symbol;
  const std::optional<int64_t> over = least_value(factor.numerator, least_symbol);
  const std::optional<int64_t> under = least_value(factor.denominator, least_symbol);
  if (!over || !under || *over < 0 || *under < 0) return std::nullopt;
  return factor.denominator.is_number() ? *over / *under : 0;
}

std::optional<int64_t> least_value(const Dim& size, int64_t least_symbol) {
  if (size.is_unknown()) return std::nullopt;
  int64_t sum = 0;
  for (const DimTerm& term : size.terms()) {
    if (term.coefficient < 0 && !term.factors.empty()) return std::nullopt;
    int64_t value = term.coefficient;
    for (const DimFactor& factor : term.factors) {
      const std::optional<int64_t> least = least_factor(factor, least_symbol);
      if (!least) return std::nullopt;
      value = checked_multiply(value, *least);
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

// A bound as a place from `first` to `last`.
std::optional<Dim> place_of_bound(const Dim& bound, const Dim& axis_size, const Dim& first, const Dim& last) {
  if (bound.is_number() && bound.number() >= INT32_MAX) return last;
  if (bound.is_number() && bound.number() <= -INT32_MAX) return first;
  const bool from_end = is_at_least(-1, bound, 1);
  if (!from_end && !is_at_least(bound, 0, 1)) return std::nullopt;
  const Dim place = from_end ? bound + axis_size : bound;
  if (is_at_least(place, first, 1) && is_at_least(last, place, 1)) return place;
  if (is_at_least(place, last)) return last;
  if (is_at_least(first, place)) return first;
  return std::nullopt;
}

}  // namespace

bool is_at_least(const Dim& size, const Dim& bound, int64_t least_symbol) {
  if (size.is_number() && bound.is_number()) return size.number() >= bound.number();
  const std::optional<int64_t> least = least_value(size - bound, least_symbol);
  return least && *least >= 0;
}

std::optional<AxisPart> resolve_slice(const Dim& axis_size, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) malformed("a slice has a step of 0");
  step = std::clamp<int64_t>(step, -INT32_MAX, INT32_MAX);
  if (axis_size.is_unknown()) {
    const bool is_whole = step > 0 && start == 0 && is_at_least(end, INT32_MAX);
    return is_whole ? std::optional(AxisPart{0, axis_size}) : std::nullopt;
  }
  const Dim first = step > 0 ? 0 : -1;
  const std::optional<Dim> from = place_of_bound(start, axis_size, first, axis_size + first);
  const std::optional<Dim> to = place_of_bound(end, axis_size, first, axis_size + first);
  if (!from || !to) return std::nullopt;
  const Dim distance = step > 0 ? *to - *from : *from - *to;
  if (is_at_least(0, distance)) return AxisPart{0, 0};
  if (!is_at_least(distance, 0, 1)) return std::nullopt;
  return AxisPart{*from, floor_divide(distance + (std::abs(step) - 1), std::abs(step))};
}

}  // namespace sprat
