#include "ops/movement.h"

#include <algorithm>

#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/moved_scales.h"
#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {
namespace {

template <class Test>
Ints axes_where(const Node& node, Test test) {
  Ints axes = axis_range(0, node.input(0)->rank());
  std::erase_if(axes, [&](int64_t axis) { return !test(axis); });
  return axes;
}

bool is_below(const Dim& a, const Dim& b) {
  const Dim difference = a - b;
  return difference.is_number() && difference.number() < 0;
}

void expect_not_negative(const Shape& sizes, std::string_view role) {
  if (std::ranges::any_of(sizes, [](const Dim& size) { return is_below(size, 0); })) {
    malformed("the {} {} cannot be negative", role, to_string(sizes));
  }
}

// The unknown size among `sizes`, or null.
Dim* lone_unknown(Shape& sizes) {
  if (std::ranges::count_if(sizes, &Dim::is_unknown) > 1) {
    unsupported("more than one size of {} is not known until run time", to_string(sizes));
  }
  const auto found = std::ranges::find_if(sizes, &Dim::is_unknown);
  return found == sizes.end() ? nullptr : &*found;
}

// Fills the result from input 0, which is read with `strides` from its element `first`.
void read_strided(Program& program, const Slot& result, const Ints& strides, int64_t first = 0) {
  const Slot input = program.input(0);
  const Ints sizes = result.type.sizes();
  copy_strided(program, sizes, input.view(input.type, first), strides, result, strides_of(sizes));
}

Type infer_reshape(const Reshape& reshape, const Operands& in) {
  expect_not_negative(reshape.shape, "sizes");
  const Dim count = product(in[0].shape);
  Shape shape = reshape.shape;
  if (Dim* rest = lone_unknown(shape)) {
    *rest = 1;
    const Dim others = product(shape);
    *rest = others == 0 ? Dim(0) : floor_divide(count, others);
  }
  if (!may_be_equal(product(shape), count)) {
    malformed("a tensor of shape {} cannot take the shape {}", to_string(in[0].shape), to_string(reshape.shape));
  }
  return reshaped_type(in[0], shape);
}

Type infer_transpose(const Transpose& transpose, const Operands& in) {
  expect_one_for_each_axis(transpose.order.size(), in[0], "order");
  if (!is_permutation(transpose.order)) malformed("[{}] is not an order of axes", join(transpose.order));
  return transposed_type(in[0], transpose.order);
}

void lower_transpose(const Transpose& transpose, Program& program) {
  read_strided(program, program.output(), permuted(strides_of(program.input(0).type.sizes()), transpose.order));
}

Dim size_to_the_end(const Dim& extent, const Dim& start, int64_t step) {
  const Dim size = floor_divide((step > 0 ? extent : Dim(-1)) - start + step - (step > 0 ? 1 : -1), step);
  return is_below(size, 0) ? Dim(0) : size;
}

Type infer_slice(const Slice& slice, const Operands& in) {
  const Type& input = in[0];
  expect_one_for_each_axis(slice.starts.size(), input, "starts");
  expect_one_for_each_axis(slice.sizes.size(), input, "sizes");
  expect_one_for_each_axis(slice.steps.size(), input, "steps");
  expect_not_negative(slice.sizes, "sizes");
  Slice known = slice;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    const Dim &extent = input.shape[axis], &start = slice.starts[axis];
    const int64_t step = slice.steps[axis];
    if (step == 0) malformed("a step cannot be 0");
    Dim& size = known.sizes[axis];
    if (size.is_unknown()) size = size_to_the_end(extent, start, step);
    if (size == 0 || !size.is_number()) continue;
    for (const Dim& index : {start, start + (size - 1) * step}) {
      if (is_below(index, 0) || is_below(extent - 1, index)) {
        malformed("index {} is outside axis {} of the shape {}", index.to_string(), axis, to_string(input.shape));
      }
    }
  }
  return sliced_type(input, known);
}

Ints sliced_axes(const Attributes& attributes, const Node& node) {
  const auto& slice = attributes.as<Slice>();
  return axes_where(node, [&](int64_t axis) {
    const bool to_the_end = slice.sizes[axis].is_unknown() || slice.sizes[axis] == node.input(0)->shape()[axis];
    return slice.starts[axis] != 0 || slice.steps[axis] != 1 || !to_the_end;
  });
}

Attributes permute_slice(const Attributes& attributes, const Ints& order) {
  const auto& slice = attributes.as<Slice>();
  return Slice{permuted(slice.starts, order), permuted(slice.sizes, order), permuted(slice.steps, order)};
}

void lower_slice(const Slice& slice, Program& program) {
  const Slot result = program.output();
  if (result.type.element_count() == 0) return;
  Ints strides = strides_of(program.input(0).type.sizes());
  int64_t first = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    first += slice.starts[axis].number() * strides[axis];
    if (result.type.shape[axis] != 1) strides[axis] *= slice.steps[axis];
  }
  read_strided(program, result, strides, first);
}

Dim sum_of_sizes(const Shape& sizes) {
  Dim sum = 0;
  for (const Dim& size : sizes) sum = sum + size;
  return sum;
}

std::vector<Type> infer_split(const Split& split, const Operands& in) {
  const Type& input = in[0];
  expect_axis(split.axis, input);
  if (split.sizes.empty()) malformed("it needs at least one part");
  Shape sizes = split.sizes;
  if (Dim* rest = lone_unknown(sizes)) {
    *rest = 0;
    *rest = input.shape[split.axis] - sum_of_sizes(sizes);
  }
  expect_not_negative(sizes, "sizes");
  expect_size(sum_of_sizes(sizes), input.shape[split.axis], "the sum of the parts");
  std::vector<Type> results;
  Slice part = {Shape(input.rank(), 0), input.shape, Ints(input.rank(), 1)};
  for (const Dim& size : sizes) {
    part.sizes[split.axis] = size;
    results.push_back(sliced_type(input, part));
    part.starts[split.axis] = part.starts[split.axis] + size;
  }
  return results;
}

void lower_split(const Split& split, Program& program) {
  const Ints strides = strides_of(program.input(0).type.sizes());
  int64_t first = 0;
  for (const Slot& result : program.outputs()) {
    read_strided(program, result, strides, first);
    first += result.type.size(split.axis) * strides[split.axis];
  }
}

Type infer_broadcast(const Broadcast& broadcast, const Operands& in) {
  expect_not_negative(broadcast.shape, "sizes");
  Shape shape = broadcast.shape;
  const Shape own = raised_to_rank(in[0].shape, std::ssize(shape));
  const auto fits = [](const Dim& from, const Dim& to) { return from == 1 || may_be_equal(from, to); };
  if (!std::ranges::equal(own, shape, fits)) {
    malformed("the shape {} does not broadcast to {}", to_string(in[0].shape), to_string(shape));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is_unknown()) continue;
    if (own[axis] == 1) unsupported("a size to broadcast to is not known until run time");
    shape[axis] = own[axis];
  }
  if (shape != in[0].shape) expect_one_scale(in[0]);
  return in[0].with_shape(shape);
}

void lower_broadcast(const Broadcast& /*broadcast*/, Program& program) {
  const Slot result = program.output();
  read_strided(program, result, broadcast_strides(program.input(0).type, result.type.sizes()));
}

Type infer_tile(const Tile& tile, const Operands& in) {
  expect_one_for_each_axis(tile.repeats.size(), in[0], "repeats");
  expect_not_negative(to_shape(tile.repeats), "repeats");
  expect_one_scale(in[0]);
  Shape shape = in[0].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * tile.repeats[axis];
  return in[0].with_shape(shape);
}

Ints tiled_axes(const Attributes& attributes, const Node& node) {
  return axes_where(node, [&](int64_t axis) { return attributes.as<Tile>().repeats[axis] != 1; });
}

Attributes permute_tile(const Attributes& attributes, const Ints& order) {
  return Tile{permuted(attributes.as<Tile>().repeats, order)};
}

// Each axis becomes two, of which the outer does not move in the input.
void lower_tile(const Tile& tile, Program& program) {
  const Ints own_sizes = program.input(0).type.sizes(), own_strides = strides_of(own_sizes);
  Ints sizes, strides;
  for (size_t axis = 0; axis < own_sizes.size(); ++axis) {
    sizes.insert(sizes.end(), {tile.repeats[axis], own_sizes[axis]});
    strides.insert(strides.end(), {0, own_strides[axis]});
  }
  read_strided(program, program.output().reshaped(to_shape(sizes)), strides);
}

}  // namespace

const Operator Reshape::kOperator = define<Reshape>({
    .name = "reshape",
    .summary = "Gives the same elements another shape.",
    .infer = infer_reshape,
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = [](const Reshape&, Program& program) { copy_elements(program, program.input(0), program.output()); },
});

const Operator Transpose::kOperator = define<Transpose>({
    .name = "transpose",
    .summary = "Reorders the axes.",
    .infer = infer_transpose,
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = lower_transpose,
});

const Operator Slice::kOperator = define<Slice>({
    .name = "slice",
    .summary = "Takes evenly spaced entries of each axis.",
    .infer = infer_slice,
    .traits = kMovesData,
    .axes = {sliced_axes, permute_slice},
    .scales = kSameScale,
    .lower = lower_slice,
});

const Operator Split::kOperator = define<Split>({
    .name = "split",
    .summary = "Cuts one axis into parts.",
    .infer_many = infer_split,
    .traits = kMovesData,
    .axes = acts_along(&Split::axis),
    .scales = kSameScale,
    .lower = lower_split,
});

const Operator Broadcast::kOperator = define<Broadcast>({
    .name = "broadcast",
    .summary = "Repeats axes of size 1 to fill a shape.",
    .infer = infer_broadcast,
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = lower_broadcast,
});

const Operator Tile::kOperator = define<Tile>({
    .name = "tile",
    .summary = "Repeats the whole tensor along each axis.",
    .infer = infer_tile,
    .traits = kMovesData,
    .axes = {tiled_axes, permute_tile},
    .scales = kSameScale,
    .lower = lower_tile,
});

}  // namespace sprat
