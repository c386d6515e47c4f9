#include "compose/run_time_sizes.h"

#include <algorithm>

#include "compose/positions.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "ops/size_arithmetic.h"
#include "support/error.h"

namespace sprat::build {
namespace {

Value* padded_on_axis(Builder& b, Value* x, int64_t axis, int64_t before, int64_t after, double value) {
  Pad pad = {Ints(x->rank()), Ints(x->rank()), PadMode::Constant, value};
  pad.before[axis] = before;
  pad.after[axis] = after;
  return b.add(pad, {x});
}

// A number that the least element of `count` cannot exceed, as in min(100, candidates). INT64_MAX if there is none.
int64_t bound_on_least(const Value* count, int depth = 0) {
  constexpr int kDeepest = 8;
  if (count->constant() != nullptr && count->constant()->element_count() > 0 && is_integer(count->type().element)) {
    return std::ranges::min(count->constant()->to_ints());
  }
  const Node* node = count->producer();
  if (node == nullptr || depth == kDeepest) return INT64_MAX;
  const bool takes_least = (node->is<Binary>() && node->as<Binary>().kind == BinaryKind::Minimum) ||
                           (node->is<Reduce>() && node->as<Reduce>().kind == ReduceKind::Min);
  if (!takes_least && !node->is<Reshape>() && !node->is<Concat>() && !node->is<Cast>()) return INT64_MAX;
  int64_t bound = INT64_MAX;
  for (const Value* input : node->inputs()) bound = std::min(bound, bound_on_least(input, depth + 1));
  return bound;
}

}  // namespace

Shape size_list(const Value& sizes) {
  if (sizes.rank() != 1 || !is_integer(sizes.type().element)) {
    malformed("{} cannot be a list of sizes", sizes.type().to_string());
  }
  const int64_t count = sizes.type().size(0);
  if (count > 2 * kMaxRank) unsupported("a list of {} sizes is too long", count);
  if (std::optional<Shape> known = known_dims(sizes)) return *std::move(known);
  return partly_known_dims(sizes).value_or(Shape(count, Dim::unknown()));
}

Value* size_of_axis(Builder& b, Value* x, int64_t axis) {
  const Dim& size = x->shape()[axis];
  return size.is_unknown() ? take(b, b.add(ShapeOf{}, {x}), 0, axis) : dims(b, {size}, ElementType::I64, true);
}

Value* positions_below(Builder& b, Value* count) {
  if (const std::optional<Shape> known = known_dims(*count)) return iota(b, known->at(0));
  return b.add(Range{}, {scalar(b, count, 0), count, scalar(b, count, 1)});
}

// Each place of the result is gathered from where the mode says.
Value* pad_axis_at_run_time(Builder& b, Value* x, int64_t axis, Value* before, Value* after, PadMode mode,
                            double value) {
  using enum BinaryKind;
  Value* size = size_of_axis(b, x, axis);
  Value* last = binary(b, Sub, size, 1.0);
  Value* places = sub(b, positions_below(b, add(b, add(b, size, before), after)), before);
  if (mode == PadMode::Constant) {
    x = padded_on_axis(b, x, axis, 1, 1, value);
    places = binary(b, Add, binary(b, Minimum, binary(b, Maximum, places, -1.0), size), 1.0);
  } else if (mode == PadMode::Edge) {
    places = binary(b, Minimum, binary(b, Maximum, places, 0.0), last);
  } else if (mode == PadMode::Wrap) {
    places = binary(b, FloorMod, places, size);
  } else {
    Value* period = binary(b, Maximum, add(b, last, last), 1.0);
    places = binary(b, FloorMod, places, period);
    places = binary(b, Minimum, places, sub(b, period, places));
  }
  return gather(b, x, places, axis);
}

Value* tile_at_run_time(Builder& b, Value* x, Value* repeats) {
  const Shape known = size_list(*repeats);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (known[axis] == 1) continue;
    Value* size = size_of_axis(b, x, axis);
    Value* times = take(b, cast(b, repeats, ElementType::I64), 0, axis);
    Value* places = positions_below(b, mul(b, size, times));
    x = gather(b, x, binary(b, BinaryKind::FloorMod, places, size), axis);
  }
  return x;
}

// Takes as many as could be wanted, from an axis padded with elements that come last, and drops the rest.
Values top_k_at_run_time(Builder& b, Value* x, int64_t axis, Value* count, bool largest) {
  const Dim size = x->shape()[axis];
  const int64_t most = std::min(bound_on_least(count), size.is_number() ? size.number() : INT64_MAX);
  if (most > kMaxElements) unsupported("its count and the size of its axis are both only known at run time");
  if (!size.is_number()) x = padded_on_axis(b, x, axis, 0, most, largest ? -kInfinity : kInfinity);
  Values results = b.add_many(TopK{axis, most, largest}, {x});
  Value* kept = positions_below(b, reshape(b, cast(b, count, ElementType::I64), {}));
  for (Value*& result : results) result = gather(b, result, kept, axis);
  return results;
}

}  // namespace sprat::build
