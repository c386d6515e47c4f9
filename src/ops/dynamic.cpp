#include "ops/dynamic.h"

#include <algorithm>
#include <cmath>

#include "ops/define.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "ops/size_bounds.h"
#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {
namespace {

using HostInputs = std::span<const Tensor* const>;
using HostResults = std::vector<Tensor>;

Type size_type(ElementType element, Shape shape) {
  if (!is_integer(element)) malformed("sizes cannot be {}", to_string(element));
  return {element, std::move(shape)};
}

Type infer_dim_values(const DimValues& dims, const Operands&) {
  if (product(dims.shape) != std::ssize(dims.values)) {
    malformed("{} do not fill [{}]", counted(std::ssize(dims.values), "size"), join(dims.shape));
  }
  if (any_unknown(dims.values)) unsupported("a size is needed that depends on the data");
  return size_type(dims.element, to_shape(dims.shape));
}

// `declared` may be empty, to say nothing of the sizes.
Type with_declared_sizes(const Type& data, const Shape& declared, const Type& sizes) {
  expect_indices(sizes);
  expect_rank(sizes, 1, "the sizes");
  if (data.is_quantized() && !data.quantization->per_tensor()) unsupported("the data must have a single scale");
  if (!declared.empty()) {
    expect_size(sizes.shape[0], std::ssize(declared), "the number of sizes");
    return data.with_shape(declared);
  }
  if (!sizes.is_static() || sizes.size(0) > kMaxRank) unsupported("the result's rank is not fixed, or is too high");
  return data.with_shape(Shape(sizes.size(0), Dim::unknown()));
}

HostResults reshape_at_run_time(const DynamicReshape&, HostInputs inputs) {
  Ints sizes = inputs[1]->to_ints();
  const int64_t count = inputs[0]->element_count();
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = 1;
    const int64_t others = product(sizes);
    *rest = others > 0 ? count / others : 0;
  }
  if (product(sizes) != count || std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    malformed("{} cannot become [{}]", to_string(inputs[0]->type().shape), join(inputs[1]->to_ints()));
  }
  return {inputs[0]->reinterpreted(inputs[0]->type().with_shape(to_shape(sizes)))};
}

Type infer_dynamic_slice(const DynamicSlice& slice, const Operands& operands) {
  expect_one_for_each_axis(slice.steps.size(), operands[0], "steps");
  if (contains(slice.steps, 0)) malformed("a step is 0");
  if (!slice.shape.empty()) expect_one_for_each_axis(slice.shape.size(), operands[0], "sizes");
  expect_indices(operands[2]);
  for (const size_t bounds : {1, 2}) expect_shape(operands[bounds], {operands[0].rank()}, "the bounds");
  return with_declared_sizes(operands[0], slice.shape, operands[1]);
}

HostResults slice_at_run_time(const DynamicSlice& slice, HostInputs inputs) {
  const Shape& shape = inputs[0]->type().shape;
  const Ints starts = inputs[1]->to_ints();
  const Ints ends = inputs[2]->to_ints();
  Slice fixed = {.steps = slice.steps};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const AxisPart part =
        resolve_slice(shape[axis], starts.at(axis), ends.at(axis), slice.steps[axis]).value_or(AxisPart{});
    fixed.starts.push_back(part.start);
    fixed.sizes.push_back(part.size);
    if (part.size.number() <= 1) fixed.steps[axis] = 1;
  }
  return {compute(fixed, {*inputs[0]})};
}

Type infer_range(const Range& range, const Operands& operands) {
  for (size_t i = 0; i < 3; ++i) {
    expect_rank(operands[i], 0, "a bound or step");
    expect_same_element(operands[0], operands[i]);
  }
  if (operands[0].is_quantized() || operands[0].element == ElementType::Bool) {
    unsupported("cannot count in {}", operands[0].to_string());
  }
  return operands[0].with_shape({range.length});
}

Tensor integer_range(const Type& scalar, int64_t start, int64_t limit, int64_t step) {
  const int64_t length = std::max<int64_t>(checked_multiply(floor_divide((Dim(start) - limit).number(), step), -1), 0);
  const Type type = scalar.with_shape({length});
  type.validate();
  Ints values(length);
  for (int64_t i = 0; i < length; ++i) values[i] = start + i * step;
  return Tensor::from_ints(type, values);
}

Tensor real_range(const Type& scalar, double start, double limit, double step) {
  // In the type's own precision, so that 0.3 / 0.1 comes out as its runtimes have it.
  const double steps = scalar.element == ElementType::F64
                           ? (limit - start) / step
                           : static_cast<float>(limit - start) / static_cast<float>(step);
  if (!(steps <= kMaxElements)) unsupported("a range of {} elements is too long", steps);
  std::vector<double> values(static_cast<size_t>(std::max(std::ceil(steps), 0.0)));
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  if (scalar.element == ElementType::F64) return Tensor::of(values);
  return Tensor::from_reals(scalar.with_shape({std::ssize(values)}), std::vector<float>(values.begin(), values.end()));
}

HostResults range_at_run_time(const Range&, HostInputs inputs) {
  const Type& type = inputs[0]->type();
  if (inputs[2]->real_at(0) == 0) malformed("the step is 0");
  if (is_float(type.element)) {
    return {real_range(type, inputs[0]->real_at(0), inputs[1]->real_at(0), inputs[2]->real_at(0))};
  }
  return {integer_range(type, inputs[0]->to_ints()[0], inputs[1]->to_ints()[0], inputs[2]->to_ints()[0])};
}

HostResults places_not_zero(const NonZero&, HostInputs inputs) {
  const Ints sizes = inputs[0]->type().sizes();
  const Ints strides = strides_of(sizes);
  Ints places;
  int64_t count = 0;
  for (int64_t i = 0; i < inputs[0]->element_count(); ++i) {
    if (inputs[0]->real_at(i) == 0) continue;
    ++count;
    for (size_t axis = 0; axis < sizes.size(); ++axis) places.push_back(i / strides[axis] % sizes[axis]);
  }
  return {Tensor::of({count, std::ssize(sizes)}, places)};
}

}  // namespace

const Operator DimValues::kOperator = define<DimValues>({
    .name = "dim_values",
    .summary = "Open sizes, or arithmetic on them, as a tensor.",
    .min_inputs = 0,
    .infer = infer_dim_values,
    .evaluate =
        [](const DimValues& dims, HostInputs) {
          return HostResults{Tensor::from_ints({dims.element, to_shape(dims.shape)}, to_ints(dims.values))};
        },
});

const Operator ShapeOf::kOperator = define<ShapeOf>({
    .name = "shape_of",
    .summary = "The sizes of a tensor.",
    .infer = [](const ShapeOf& of, const Operands& operands) { return size_type(of.element, {operands[0].rank()}); },
    .scales = kOwnScale,
    .evaluate =
        [](const ShapeOf& of, HostInputs inputs) {
          const Type& type = inputs[0]->type();
          return HostResults{Tensor::from_ints({of.element, {type.rank()}}, type.sizes())};
        },
});

const Operator DynamicReshape::kOperator = define<DynamicReshape>({
    .name = "dynamic_reshape",
    .summary = "Reshapes to sizes that are computed at run time.",
    .min_inputs = 2,
    .data_inputs = 1,
    .infer = [](const DynamicReshape& reshape,
                const Operands& operands) { return with_declared_sizes(operands[0], reshape.shape, operands[1]); },
    .traits = kMovesData,
    .scales = kSameScale,
    .evaluate = reshape_at_run_time,
});

const Operator DynamicBroadcast::kOperator = define<DynamicBroadcast>({
    .name = "dynamic_broadcast",
    .summary = "Broadcasts to sizes that are computed at run time.",
    .min_inputs = 2,
    .data_inputs = 1,
    .infer = [](const DynamicBroadcast& broadcast,
                const Operands& operands) { return with_declared_sizes(operands[0], broadcast.shape, operands[1]); },
    .traits = kMovesData,
    .scales = kSameScale,
    .evaluate =
        [](const DynamicBroadcast&, HostInputs inputs) {
          return HostResults{compute(Broadcast{to_shape(inputs[1]->to_ints())}, {*inputs[0]})};
        },
});

const Operator DynamicSlice::kOperator = define<DynamicSlice>({
    .name = "dynamic_slice",
    .summary = "Slices between bounds that are computed at run time.",
    .min_inputs = 3,
    .data_inputs = 1,
    .infer = infer_dynamic_slice,
    .traits = kMovesData,
    .scales = kSameScale,
    .evaluate = slice_at_run_time,
});

const Operator Range::kOperator = define<Range>({
    .name = "range",
    .summary = "Counts from a start up to a limit.",
    .min_inputs = 3,
    .infer = infer_range,
    .evaluate = range_at_run_time,
});

const Operator NonZero::kOperator = define<NonZero>({
    .name = "non_zero",
    .summary = "The places of the elements that are not zero.",
    .infer = [](const NonZero&,
                const Operands& operands) { return Type{ElementType::I64, {Dim::unknown(), operands[0].rank()}}; },
    .evaluate = places_not_zero,
});

}  // namespace sprat
