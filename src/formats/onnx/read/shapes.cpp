// Operators that make constants, read sizes, or change only the shape.

#include <algorithm>
#include <cmath>

#include "compose/positions.h"
#include "compose/run_time_sizes.h"
#include "formats/onnx/data_types.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "ops/movement.h"

namespace sprat::onnx {
namespace {

Value* read_constant(Call& c) {
  if (c.has("value_float")) return c.b.constant(Tensor::of<float>({}, {c.real("value_float", 0)}));
  if (c.has("value_floats")) return c.b.constant(Tensor::of(c.reals("value_floats")));
  if (c.has("value_int")) return c.b.constant(Tensor::of<int64_t>({}, {c.integer("value_int")}));
  if (c.has("value_ints")) return build::ints(c.b, c.integers("value_ints"));
  if (c.has("value_string") || c.has("value_strings")) unsupported("it holds strings");
  return c.b.constant(c.tensor(c.has("sparse_value") ? "sparse_value" : "value"));
}

Items read_identity(Call& c) {
  if (!c.has_input(0)) malformed("its input is missing");
  return {c.scope().lookup(c.node().inputs[0])};
}

// Each size on its own, so that the known ones stay known beside one that is not.
Value* sizes_between(Builder& b, Value* x, int64_t start, int64_t end) {
  const Shape wanted(x->shape().begin() + start, x->shape().begin() + end);
  if (!any_unknown(wanted)) return build::dims(b, wanted);
  Value* all = b.add(ShapeOf{}, {x});
  Values parts;
  for (int64_t axis = start; axis < end; ++axis) {
    const Dim& size = x->shape()[axis];
    parts.push_back(size.is_unknown() ? build::slice(b, all, 0, axis, 1) : build::dims(b, {size}));
  }
  return build::concat(b, parts, 0);
}

Value* read_shape(Call& c) {
  Value* x = c.stored(0);
  const int64_t rank = x->rank();
  const auto bound = [&](int64_t place) { return std::clamp<int64_t>(place < 0 ? place + rank : place, 0, rank); };
  const int64_t start = bound(c.integer("start", 0));
  return sizes_between(c.b, x, start, std::max(start, bound(c.integer("end", rank))));
}

Value* read_size(Call& c) {
  Value* x = c.stored(0);
  if (!any_unknown(x->shape())) return build::dims(c.b, {product(x->shape())}, ElementType::I64, true);
  return build::reduce(c.b, ReduceKind::Product, c.b.add(ShapeOf{}, {x}), {0}, false);
}

// The sizes of `x` with ones after them, or with `align_ends` before them, and cut to `rank`.
Value* sizes_at_rank(Builder& b, Value* x, int64_t rank, bool align_ends) {
  Values parts = {sizes_between(b, x, 0, std::min(rank, x->rank()))};
  if (rank > x->rank())
    parts.insert(align_ends ? parts.begin() : parts.end(), build::ints(b, Ints(rank - x->rank(), 1)));
  return build::concat(b, parts, 0);
}

Value* read_reshape(Call& c) {
  Value* x = c.data();
  Value* sizes = build::cast(c.b, c.input(1), ElementType::I64);
  const bool zero_copies = !c.flag("allowzero");
  Shape shape = build::size_list(*sizes);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 || !zero_copies) continue;
    if (axis >= x->shape().size()) malformed("size {} is to be copied from {}", axis, x->type().to_string());
    shape[axis] = x->shape()[axis];
  }
  if (!any_unknown(shape)) return build::reshape(c.b, x, shape);

  std::ranges::replace(shape, Dim(-1), Dim::unknown());
  if (std::ranges::count(shape, Dim::unknown()) == 1 && !any_unknown(x->shape())) {
    std::ranges::replace(shape, Dim::unknown(), Dim(-1));
    return build::reshape(c.b, x, shape);
  }
  if (zero_copies) {
    sizes = build::select(c.b, build::binary(c.b, BinaryKind::Equal, sizes, 0.0),
                          sizes_at_rank(c.b, x, std::ssize(shape), false), sizes);
  }
  return c.b.add(DynamicReshape{shape}, {x, sizes});
}

Value* read_flatten(Call& c) {
  Value* x = c.data();
  const int64_t given = c.integer("axis", 1);
  const int64_t axis = given == x->rank() ? given : normalize_axis(given, x->rank());
  const std::span<const Dim> shape = x->shape();
  return build::reshape(c.b, x, {product(shape.first(axis)), product(shape.subspan(axis))});
}

Value* read_squeeze(Call& c) {
  Value* x = c.data();
  Ints axes = c.list("axes", 1).value_or(Ints{});
  if (axes.empty()) {
    // Whether an open size is 1 would decide the rank.
    const Ints sizes = x->type().sizes();
    axes = axis_range(0, x->rank());
    std::erase_if(axes, [&](int64_t axis) { return sizes[axis] != 1; });
  }
  return build::squeeze(c.b, x, axes);
}

Value* read_unsqueeze(Call& c) { return build::unsqueeze(c.b, c.data(), c.list("axes", 1).value_or(Ints{})); }

Value* read_expand(Call& c) {
  Value* x = c.data();
  const Shape given = build::size_list(*c.input(1));
  const Shape shape = broadcast_shapes(x->shape(), given);
  if (!any_unknown(shape)) return build::broadcast(c.b, x, shape);

  Value* sizes = build::cast(c.b, c.input(1), ElementType::I64);
  if (given.size() < shape.size())
    sizes = build::concat(c.b, {build::ints(c.b, Ints(shape.size() - given.size(), 1)), sizes}, 0);
  sizes = build::select(c.b, build::binary(c.b, BinaryKind::Equal, sizes, 1.0),
                        sizes_at_rank(c.b, x, std::ssize(shape), true), sizes);
  return c.b.add(DynamicBroadcast{shape}, {x, sizes});
}

Value* read_constant_of_shape(Call& c) {
  const Tensor given = c.has("value") ? c.tensor("value") : Tensor::of<float>({0});
  Value* element = c.b.constant(given.reinterpreted(given.type().with_shape({})));
  const Shape shape = build::size_list(*c.input(0));
  return any_unknown(shape) ? c.b.add(DynamicBroadcast{shape}, {element, c.input(0)})
                            : build::broadcast(c.b, element, shape);
}

Value* read_range(Call& c) {
  c.ignore({"stash_type"});
  Values bounds;
  for (size_t i = 0; i < 3; ++i) bounds.push_back(build::reshape(c.b, c.input(i), {}));
  Range range;
  if (std::ranges::all_of(bounds, [](const Value* bound) { return bound->constant() != nullptr; })) {
    const double length = std::ceil((c.number(1) - c.number(0)) / c.number(2));
    if (!(length <= kMaxElements)) unsupported("a range of {} elements", length);
    range.length = static_cast<int64_t>(std::max(length, 0.0));
  } else if (std::ranges::all_of(bounds, [](const Value* bound) { return known_dims(*bound).has_value(); }) &&
             c.dim(2).is_number()) {
    const int64_t step = c.dim(2).number();
    range.length = floor_divide(c.dim(1) - c.dim(0) + step - (step > 0 ? 1 : -1), step);
  }
  return c.b.add(range, bounds);
}

Value* read_eye_like(Call& c) {
  const Type& like = c.stored(0)->type();
  if (like.rank() != 2) malformed("its input must be a matrix, not {}", like.to_string());
  Value* diagonal = c.b.constant(Tensor::of<int64_t>({}, {c.integer("k", 0)}));
  return build::cast(c.b, build::band_mask(c.b, like.shape[0], like.shape[1], build::Band::Diagonal, diagonal),
                     c.has("dtype") ? decode_element_type(c.integer("dtype")) : like.element);
}

}  // namespace

Readers shape_readers() {
  return {
      {"Constant", read_constant}, {"Identity", read_identity},
      {"Shape", read_shape},       {"Size", read_size},
      {"Reshape", read_reshape},   {"Flatten", read_flatten},
      {"Squeeze", read_squeeze},   {"Unsqueeze", read_unsqueeze},
      {"Expand", read_expand},     {"ConstantOfShape", read_constant_of_shape},
      {"Range", read_range},       {"EyeLike", read_eye_like},
  };
}

}  // namespace sprat::onnx
