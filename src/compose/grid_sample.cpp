#include "compose/grid_sample.h"

#include "compose/positions.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "support/error.h"

namespace sprat::build {
namespace {

// One of the elements that a place reads. A null weight is 1.
struct GridTap {
  Value* index = nullptr;
  Value* weight = nullptr;
};

Value* scaled_and_shifted(Builder& b, Value* x, double scale, double shift) {
  return binary(b, BinaryKind::Add, binary(b, BinaryKind::Mul, x, scale), shift);
}

Value* joint_weight(Builder& b, Value* first, Value* second) {
  if (first == nullptr || second == nullptr) return first != nullptr ? first : second;
  return mul(b, first, second);
}

// Brings a place on an axis of that size inside it, by reflection if that is asked for.
Value* brought_inside(Builder& b, Value* place, double size, const GridSampling& sampling) {
  const double start = sampling.align_corners ? 0 : -0.5;
  const double span = sampling.align_corners ? size - 1 : size;
  if (sampling.outside == GridSampling::Outside::Reflection && span > 0) {
    Value* phase = binary(b, BinaryKind::FloorMod, binary(b, BinaryKind::Sub, place, start), 2 * span);
    place = scaled_and_shifted(b, unary(b, UnaryKind::Abs, binary(b, BinaryKind::Sub, phase, span)), -1, start + span);
  }
  return clamp(b, place, 0, size - 1);
}

// Keys' kernel with a = -0.75, at a distance below 1, or from 1 to 2 if `far`.
Value* cubic_grid_weight(Builder& b, Value* distance, bool far) {
  constexpr double kA = -0.75;
  Value* sum = far ? scaled_and_shifted(b, distance, kA, -5 * kA) : scaled_and_shifted(b, distance, kA + 2, -kA - 3);
  sum = mul(b, sum, distance);
  if (far) sum = binary(b, BinaryKind::Add, sum, 8 * kA);
  return binary(b, BinaryKind::Add, mul(b, sum, distance), far ? -4 * kA : 1);
}

// The indices are still real, and may lie outside.
std::vector<GridTap> taps_around(Builder& b, Value* place, GridSampling::Mode mode) {
  if (mode == GridSampling::Mode::Nearest) return {{unary(b, UnaryKind::Round, place)}};
  Value* below = unary(b, UnaryKind::Floor, place);
  Value* fraction = sub(b, place, below);
  Value* rest = sub(b, scalar(b, place, 1), fraction);
  const auto plus = [&](Value* x, double offset) { return binary(b, BinaryKind::Add, x, offset); };
  if (mode == GridSampling::Mode::Linear) return {{below, rest}, {plus(below, 1), fraction}};
  return {{plus(below, -1), cubic_grid_weight(b, plus(fraction, 1), true)},
          {below, cubic_grid_weight(b, fraction, false)},
          {plus(below, 1), cubic_grid_weight(b, rest, false)},
          {plus(below, 2), cubic_grid_weight(b, plus(rest, 1), true)}};
}

// The indices are i32, already times `stride`.
std::vector<GridTap> grid_axis_taps(Builder& b, Value* coordinate, double size, double stride,
                                    const GridSampling& sampling) {
  const bool zeros = sampling.outside == GridSampling::Outside::Zeros;
  const bool cubic = sampling.mode == GridSampling::Mode::Cubic;
  Value* place = scaled_and_shifted(b, coordinate, (sampling.align_corners ? size - 1 : size) / 2, (size - 1) / 2);
  if (!zeros && !cubic) place = brought_inside(b, place, size, sampling);

  std::vector<GridTap> taps = taps_around(b, place, sampling.mode);
  for (GridTap& tap : taps) {
    Value* inside = cubic ? brought_inside(b, tap.index, size, sampling) : clamp(b, tap.index, 0, size - 1);
    if (zeros) {
      Value* counts = cast(b, binary(b, BinaryKind::Equal, inside, tap.index), place->type().element);
      tap.weight = joint_weight(b, tap.weight, counts);
    }
    tap.index = cast(b, inside, ElementType::I32);
    if (stride != 1) tap.index = binary(b, BinaryKind::Mul, tap.index, stride);
  }
  return taps;
}

std::vector<GridTap> every_pair(Builder& b, const std::vector<GridTap>& first, const std::vector<GridTap>& second) {
  if (first.empty()) return second;
  std::vector<GridTap> pairs;
  for (const GridTap& one : first) {
    for (const GridTap& other : second) {
      pairs.push_back({add(b, one.index, other.index), joint_weight(b, one.weight, other.weight)});
    }
  }
  return pairs;
}

}  // namespace

Value* grid_sample(Builder& b, Value* x, Value* grid, const GridSampling& sampling) {
  const int64_t axes = x->rank() - 2;
  if (axes < 1 || grid->rank() < 2 || grid->shape().back() != Dim(axes)) {
    malformed("{} is no grid for {}", grid->type().to_string(), x->type().to_string());
  }
  if (axes > 3) unsupported("grid sampling works on up to 3 spatial axes, not {}", axes);
  const Ints sizes = to_ints(std::span(x->shape()).subspan(2));
  const Ints strides = strides_of(sizes);
  const Dim batch = x->shape()[0];
  const Dim channels = x->shape()[1];
  Shape result_shape(grid->shape().begin(), grid->shape().end() - 1);
  Value* places = reshape(b, grid, {batch, product(std::span(result_shape).subspan(1)), axes});

  std::vector<GridTap> taps;
  for (int64_t axis = 0; axis < axes; ++axis) {
    Value* coordinate = take(b, places, 2, axes - 1 - axis);
    taps = every_pair(b, taps, grid_axis_taps(b, coordinate, sizes[axis], strides[axis], sampling));
  }

  // With channels last, a tap reads whole pixels.
  Value* pixels = reshape(b, transpose(b, x, to_channels_last(x->rank())), {batch, product(sizes), channels});
  Value* sum = nullptr;
  for (const GridTap& tap : taps) {
    Value* term = b.add(Gather{.axis = 1, .batch_axes = 1}, {pixels, tap.index});
    if (tap.weight != nullptr) term = mul(b, term, unsqueeze(b, cast(b, tap.weight, x->type().element), {2}));
    sum = sum != nullptr ? add(b, sum, term) : term;
  }
  result_shape.push_back(channels);
  return transpose(b, reshape(b, sum, result_shape), to_channels_first(std::ssize(result_shape)));
}

Value* affine_grid(Builder& b, Value* theta, const Ints& sizes, bool align_corners) {
  const int64_t axes = std::ssize(sizes);
  if (axes < 1 || theta->rank() != 3) malformed("{} is no affine transform", theta->type().to_string());
  const Type plane = {theta->type().element, to_shape(sizes)};
  plane.validate();

  Values columns;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const auto size = static_cast<double>(sizes[axis]);
    const double step = size > 1 ? 2 / (align_corners ? size - 1 : size) : 0;
    Shape along(axes - axis, Dim(1));
    along[0] = sizes[axis];
    Value* line = scaled_and_shifted(b, iota(b, sizes[axis], plane.element), step, -step * (size - 1) / 2);
    columns.push_back(broadcast(b, reshape(b, line, along), plane.shape));
  }
  columns.push_back(filled(b, plane, 1));
  Value* base = reshape(b, stack(b, columns, -1), {1, product(sizes), axes + 1});

  Shape shape = plane.shape;
  shape.insert(shape.begin(), theta->shape()[0]);
  shape.emplace_back(axes);
  return reshape(b, b.add(MatMul{.transpose_b = true}, {base, theta}), shape);
}

}  // namespace sprat::build
