#include "ops/moved_scales.h"

#include "ops/define.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

[[noreturn]] void refuse_moved_scales(const Type& input) {
  unsupported("the scales along axis {} of a tensor of shape {} cannot follow its elements", input.quantization->axis,
              to_string(input.shape));
}

// The sizes of the array that the scales form.
Ints sizes_of_scales(const Type& type) {
  const Quantization& parameters = *type.quantization;
  Ints grid = parameters.block_size > 0 ? type.sizes() : Ints(type.rank(), 1);
  grid.at(parameters.axis) = ceil_divide(type.size(parameters.axis), std::max<int64_t>(parameters.block_size, 1));
  return grid;
}

// The result's scales are those that a walk with `strides` meets in the input's, from `first`.
Type with_walked_scales(const Type& input, const Shape& shape, int64_t axis, const Ints& sizes, const Ints& strides,
                        int64_t first) {
  Ints places(product(sizes), first);
  for (int64_t at = 0; at < std::ssize(places); ++at) {
    int64_t rest = at;
    for (size_t i = sizes.size(); i-- > 0; rest /= sizes[i]) places[at] += rest % sizes[i] * strides[i];
  }
  const Quantization& old = *input.quantization;
  Quantization moved = {permuted(old.scales, places), permuted(old.zero_points, places), axis, old.block_size,
                        old.bits};
  if (old.observed_min.size() == old.scales.size() && old.observed_max.size() == old.scales.size()) {
    moved.observed_min = permuted(old.observed_min, places);
    moved.observed_max = permuted(old.observed_max, places);
  }
  return input.with_shape(shape).with_quantization(input.element, std::move(moved));
}

Type with_scale_axis(const Type& input, const Shape& shape, int64_t axis) {
  Quantization moved = *input.quantization;
  moved.axis = axis;
  return input.with_shape(shape).with_quantization(input.element, std::move(moved));
}

}  // namespace

bool has_many_scales(const Type& type) { return type.is_quantized() && !type.quantization->per_tensor(); }

void expect_one_scale(const Type& type) {
  if (has_many_scales(type)) refuse_moved_scales(type);
}

void expect_same_storage_to_mix(const Type& a, const Type& b) {
  expect_same_element(a, b);
  if (!same_storage(a, b)) malformed("{} and {} must have the same scale", a.to_string(), b.to_string());
}

Type reshaped_type(const Type& input, const Shape& shape) {
  if (!has_many_scales(input) || input.shape == shape) return input.with_shape(shape);
  const Quantization& parameters = *input.quantization;
  const auto after = [](const Shape& all, int64_t axis) { return product(std::span(all).subspan(axis + 1)); };
  const Dim size = input.shape[parameters.axis], stride = after(input.shape, parameters.axis);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == size && after(shape, axis) == stride && !stride.is_unknown()) {
      return with_scale_axis(input, shape, axis);
    }
  }
  if (parameters.block_size > 0 || !all_numbers(shape) || !input.is_static() || input.element_count() == 0) {
    refuse_moved_scales(input);
  }
  if (size == 1) return with_scale_axis(input, shape, -1);

  // The axis may have merged with its neighbours, which repeats its scales.
  const int64_t run = size.number() * stride.number();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t inner = after(shape, axis).number(), whole = inner * shape[axis].number();
    if (stride.number() % inner != 0 || whole % run != 0) continue;
    return with_walked_scales(input, shape, axis, {whole / run, size.number(), stride.number() / inner}, {0, 1, 0}, 0);
  }
  refuse_moved_scales(input);
}

Type transposed_type(const Type& input, const Ints& order) {
  const Shape shape = permuted(input.shape, order);
  if (!has_many_scales(input)) return input.with_shape(shape);
  const Ints grid = sizes_of_scales(input);
  return with_walked_scales(input, shape, inverse(order)[input.quantization->axis], permuted(grid, order),
                            permuted(strides_of(grid), order), 0);
}

Type sliced_type(const Type& input, const Slice& slice) {
  if (!has_many_scales(input)) return input.with_shape(slice.sizes);
  const Quantization& parameters = *input.quantization;
  Ints grid = sizes_of_scales(input), strides = strides_of(grid);
  int64_t first = 0;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (axis != parameters.axis && parameters.block_size == 0) continue;
    const int64_t block = axis == parameters.axis ? std::max<int64_t>(parameters.block_size, 1) : 1;
    const int64_t start = slice.starts[axis].number(), size = slice.sizes[axis].number();
    if (block > 1 && (start % block != 0 || slice.steps[axis] != 1)) refuse_moved_scales(input);
    grid[axis] = ceil_divide(size, block);
    if (size > 0) first += start / block * strides[axis];
    if (size > 1) strides[axis] *= slice.steps[axis];
  }
  return with_walked_scales(input, slice.sizes, parameters.axis, grid, strides, first);
}

Type concatenated_type(std::span<const Type* const> parts, int64_t axis, const Shape& shape) {
  const Type& first = *parts[0];
  if (has_many_scales(first) && first.quantization->block_size > 0) refuse_moved_scales(first);
  if (!has_many_scales(first) || first.quantization->axis != axis) {
    for (const Type* part : parts) expect_same_storage_to_mix(first, *part);
    return first.with_shape(shape);
  }
  Quantization joined = {.axis = axis, .bits = first.quantization->bits};
  for (const Type* part : parts) {
    expect_same_element(first, *part);
    const Quantization* own = part->quantization.get();
    if (own == nullptr || own->axis != axis || own->block_size > 0 || own->bits != joined.bits) {
      refuse_moved_scales(first);
    }
    joined.scales.insert(joined.scales.end(), own->scales.begin(), own->scales.end());
    joined.zero_points.insert(joined.zero_points.end(), own->zero_points.begin(), own->zero_points.end());
  }
  return first.with_shape(shape).with_quantization(first.element, std::move(joined));
}

Type type_keeping_axis(const Type& input, const Shape& shape, int64_t from, int64_t to) {
  if (!has_many_scales(input)) return input.with_shape(shape);
  if (input.quantization->axis != from || input.quantization->block_size > 0) refuse_moved_scales(input);
  return with_scale_axis(input, shape, to);
}

}  // namespace sprat
