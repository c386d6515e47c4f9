#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/moved_scales.h"
#include "ops/movement.h"
#include "runtime/generic/movement.h"

namespace sprat {
namespace {

// Writes all of `part` into the result, from its element `first`.
void write_block(Program& program, const Slot& part, int64_t first) {
  const Slot result = program.output();
  const Ints sizes = part.type.sizes();
  copy_strided(program, sizes, part, strides_of(sizes), result.view(result.type, first),
               strides_of(result.type.sizes()));
}

Type infer_concat(const Concat& concat, const Operands& in) {
  expect_axis(concat.axis, in[0]);
  Shape shape = in[0].shape;
  for (size_t i = 1; i < in.size(); ++i) {
    expect_rank(in[i], in[0].rank(), "each input");
    expect_same_element(in[0], in[i]);
    for (int64_t axis = 0; axis < in[0].rank(); ++axis) {
      const Dim& size = in[i].shape[axis];
      if (axis == concat.axis) {
        shape[axis] = shape[axis] + size;
      } else if (!may_be_equal(size, shape[axis])) {
        malformed("the shapes {} and {} cannot join along axis {}", to_string(in[0].shape), to_string(in[i].shape),
                  concat.axis);
      } else if (size.is_number() || shape[axis].is_unknown()) {
        shape[axis] = size;
      }
    }
  }
  if (!concat.rescales) return concatenated_type(in.types, concat.axis, shape);
  for (const Type* part : in.types) {
    expect_real(*part);
    expect_one_scale(*part);
  }
  return in[0].with_shape(shape);
}

Kernel rescaling_kernel(ElementType element) {
  switch (element) {
    case ElementType::U8: return SPRAT_KERNEL(sprat_rescale_rows_u8);
    case ElementType::I8: return SPRAT_KERNEL(sprat_rescale_rows_i8);
    case ElementType::I16: return SPRAT_KERNEL(sprat_rescale_rows_i16);
    default: unsupported("inputs of {} cannot be rescaled", to_string(element));
  }
}

void lower_concat(const Concat& concat, Program& program) {
  const Slot result = program.output();
  if (result.type.element_count() == 0) return;
  const int64_t rows = product(std::span(result.type.shape).first(concat.axis)).number();
  int64_t first = 0;
  for (const Slot& part : program.inputs()) {
    const int64_t width = part.type.element_count() / rows;
    if (concat.rescales && !same_storage(part.type, result.type)) {
      expect_same_element(part.type, result.type);
      const float scale = part.type.scale() * (1.0F / result.type.scale());
      program.call(rescaling_kernel(part.type.element),
                   {part, result.view(result.type, first), rows, width, result.type.element_count() / rows, scale,
                    static_cast<float>(-part.type.zero_point()) * scale, result.type.zero_point()});
    } else {
      write_block(program, part, first);
    }
    first += width;
  }
}

Type infer_pad(const Pad& pad, const Operands& in) {
  const Type& input = in[0];
  expect_one_for_each_axis(pad.before.size(), input, "before");
  expect_one_for_each_axis(pad.after.size(), input, "after");
  expect_one_scale(input);
  Shape shape = input.shape;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (pad.before[axis] < 0 || pad.after[axis] < 0) malformed("pads cannot be negative");
    shape[axis] = shape[axis] + pad.before[axis] + pad.after[axis];
    if (pad.mode != PadMode::Constant && input.shape[axis] == 0 && shape[axis] != 0) {
      malformed("an empty axis can only be padded with a constant");
    }
  }
  return input.with_shape(shape);
}

Ints padded_axes(const Attributes& attributes, const Node& /*node*/) {
  const auto& pad = attributes.as<Pad>();
  Ints axes = axis_range(0, std::ssize(pad.before));
  std::erase_if(axes, [&](int64_t axis) { return pad.before[axis] == 0 && pad.after[axis] == 0; });
  return axes;
}

Attributes permute_pad(const Attributes& attributes, const Ints& order) {
  const auto& pad = attributes.as<Pad>();
  return Pad{permuted(pad.before, order), permuted(pad.after, order), pad.mode, pad.value};
}

void lower_pad(const Pad& pad, Program& program) {
  const Slot input = program.input(0), result = program.output();
  const int64_t count = result.type.element_count();
  if (count == 0) return;
  const Ints sizes = result.type.sizes(), strides = strides_of(sizes);
  if (pad.mode == PadMode::Constant) {
    const Slot value = program.constant(Tensor::filled(result.type.with_shape({}), pad.value));
    program.apply_into({result}, Broadcast{result.type.shape}, {value});
  }
  int64_t first = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) first += pad.before[axis] * strides[axis];
  write_block(program, input, first);
  if (pad.mode == PadMode::Constant) return;
  // Corners come right with the last axis that reaches them.
  for (int64_t axis = 0; axis < result.type.rank(); ++axis) {
    if (sizes[axis] == input.type.size(axis)) continue;
    program.call(SPRAT_KERNEL(sprat_fill_margins),
                 {result, count / sizes[axis] / strides[axis], pad.before[axis], input.type.size(axis), pad.after[axis],
                  strides[axis], size_of(result.type.element), static_cast<int>(pad.mode)});
  }
}

}  // namespace

std::span<const std::string_view> enum_names(PadMode /*mode*/) {
  static constexpr std::array<std::string_view, 5> kNames = {"constant", "reflect", "symmetric", "edge", "wrap"};
  return kNames;
}

const Operator Concat::kOperator = define<Concat>({
    .name = "concat",
    .summary = "Joins tensors along one axis.",
    .max_inputs = kAnyCount,
    .infer = infer_concat,
    .traits = +[](const Concat& concat) { return concat.rescales ? Traits{} : kMovesData; },
    .axes = acts_along(&Concat::axis),
    .scales = +[](const Concat& concat) { return concat.rescales ? kOwnScale : kSameScale; },
    .lower = lower_concat,
});

const Operator Pad::kOperator = define<Pad>({
    .name = "pad",
    .summary = "Extends axes with a constant, or with mirrored, repeated or wrapped elements.",
    .infer = infer_pad,
    .traits = +[](const Pad& pad) { return pad.mode == PadMode::Constant ? Traits{} : kMovesData; },
    .axes = {padded_axes, permute_pad},
    .scales = kSameScale,
    .lower = lower_pad,
});

}  // namespace sprat
