#include <algorithm>

#include "formats/tflite/ggml.h"
#include "formats/tflite/read/operator_reader.h"
#include "ir/axes.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/indexing.h"
#include "ops/movement.h"

// Operators that reshape, join, pad and index.

namespace sprat::tflite {
namespace {

// A complex value has one more axis here than in the file.
Value* reshaped(const OperatorReader& r, Shape shape) {
  if (r.input_tensor(0).type == TensorType::Complex64) shape.emplace_back(2);
  return build::reshape(r.b, r.copied_input(), std::move(shape));
}

Value* read_reshape(const OperatorReader& r) {
  if (!r.has(1) || r.input(1)->rank() != 1 || !is_integer(r.input(1)->type().element)) {
    const Ints& sizes = r.options.ints("shape");
    return reshaped(r, sizes == Ints{0} ? Shape{} : to_shape(sizes));  // old files spell a scalar's shape as [0]
  }
  Shape shape = partly_known(*r.input(1));
  if (!any_unknown(shape)) return reshaped(r, std::move(shape));
  if (r.input_tensor(0).type == TensorType::Complex64) unsupported("its shape is computed at run time");
  std::ranges::replace(shape, Dim(-1), Dim::unknown());
  return r.add(DynamicReshape{shape}, {r.copied_input(), r.input(1)});
}

int64_t file_rank(const OperatorReader& r) {
  return r.input(0)->rank() - (r.input_tensor(0).type == TensorType::Complex64 ? 1 : 0);
}

Value* read_squeeze(const OperatorReader& r) {
  Ints axes = normalize_axes(r.options.ints("axes"), file_rank(r));
  if (r.options.ints("axes").empty()) {
    for (int64_t axis = 0; axis < file_rank(r); ++axis) {
      if (r.input(0)->shape()[axis] == 1) axes.push_back(axis);
    }
    // The file's own rank tells whether the open sizes were meant to stay.
    if (!r.input(0)->type().is_static() && file_rank(r) - std::ssize(axes) != std::ssize(r.output_tensor().shape)) {
      unsupported("the rank of its result depends on an open size");
    }
  }
  return build::squeeze(r.b, r.copied_input(), axes);
}

Value* broadcast_to(const OperatorReader& r, Value* x, Value* sizes) {
  const Shape shape = partly_known(*sizes);
  return any_unknown(shape) ? r.add(DynamicBroadcast{shape}, {x, sizes}) : build::broadcast(r.b, x, shape);
}

Value* shape_of(const OperatorReader& r, ElementType element) { return r.b.add(ShapeOf{element}, {r.input(0)}); }

Value* read_broadcast_args(const OperatorReader& r) {
  const Shape shape = broadcast_shapes(partly_known(*r.input(0)), partly_known(*r.input(1)));
  if (any_unknown(shape)) unsupported("its sizes are computed at run time");
  return build::dims(r.b, shape, r.declared().element);
}

Value* read_transpose(const OperatorReader& r) {
  Ints order = r.ints(1, r.input(0)->rank());
  for (int64_t& axis : order) axis = normalize_axis(axis, r.input(0)->rank());
  return r.add(Transpose{order}, {r.copied_input()});
}

// Only the uint8 kernels rescale their inputs.
Value* read_join(const OperatorReader& r) {
  const Type result = r.declared();
  const bool stacks = r.op.code == Builtin::PACK;
  Concat concat{normalize_axis(r.options.integer("axis"), r.input(0)->rank() + (stacks ? 1 : 0))};
  Values parts = r.inputs();
  for (Value*& part : parts) {
    if (result.element != ElementType::U8 || !result.is_quantized()) part = stored_as(r.b, part, result);
    concat.rescales = concat.rescales || !same_storage(part->type(), result);
    if (stacks) part = build::unsqueeze(r.b, part, {concat.axis});
  }
  if (!r.activation().is_none()) unsupported("it has a fused activation, which the runtimes refuse");
  return r.add(concat, parts);
}

Shape split_sizes(const OperatorReader& r, const Dim& whole) {
  const int64_t count = std::ssize(r.op.outputs);
  if (count == 0) malformed("it has no outputs");
  if (r.op.code != Builtin::SPLIT_V) return Shape(count, floor_divide(whole, count));
  Shape sizes = to_shape(r.ints(1, count));
  Dim rest = whole;
  for (const Dim& size : sizes) rest = size == -1 ? rest : rest - size;
  std::ranges::replace(sizes, Dim(-1), rest);
  return sizes;
}

Values read_split(const OperatorReader& r) {
  const bool unpacks = r.op.code == Builtin::UNPACK;
  Value* x = r.input(r.op.code == Builtin::SPLIT ? 1 : 0);
  const int64_t axis = unpacks ? normalize_axis(r.options.integer("axis"), x->rank())
                               : r.axis_input(r.op.code == Builtin::SPLIT ? 0 : 2, x->rank());
  Values parts = build::split(r.b, x, axis, unpacks ? Shape(r.op.outputs.size(), 1) : split_sizes(r, x->shape()[axis]));
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = stored_as(r.b, unpacks ? build::squeeze(r.b, parts[i], {axis}) : parts[i], r.declared(i));
  }
  return parts;
}

Value* read_pad(const OperatorReader& r) {
  Value* x = r.copied_input();
  const Ints pads = r.ints(1, 2 * x->rank());
  Pad pad;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    pad.before.push_back(pads[2 * axis]);
    pad.after.push_back(pads[2 * axis + 1]);
  }
  if (r.op.code == Builtin::MIRROR_PAD) pad.mode = r.options.flag("mode") ? PadMode::Symmetric : PadMode::Reflect;
  if (r.has(2)) {
    const Tensor* value = stored_as(r.b, r.widened_input(2), x->type())->constant();
    if (value == nullptr || value->element_count() != 1) unsupported("its padding value is not one constant");
    pad.value = value->real_at(0);
  }
  return r.add(pad, {x});
}

Value* read_reverse(const OperatorReader& r) {
  Value* x = r.copied_input();
  for (const int64_t axis : normalize_axes(r.ints(1), x->rank())) x = build::reverse(r.b, x, axis);
  return x;
}

Value* as_floats(Builder& b, Value* x) { return x->type().is_quantized() ? b.add(Dequantize{}, {x}) : x; }

Value* read_gather(const OperatorReader& r) {
  Value* indices = r.input(1);
  if (indices->type().element == ElementType::I16) indices = build::cast(r.b, indices, ElementType::I32);
  const int64_t batch_axes = r.options.integer("batch_axes");
  const Gather gather{normalize_axis(r.options.integer("axis"), r.input(0)->rank()),
                      batch_axes < 0 ? batch_axes + indices->rank() : batch_axes};
  if (is_ggml(r.input_tensor(0).type)) return r.add(gather, {as_floats(r.b, r.input(0)), indices});
  return r.add(gather, {r.copied_input(), indices});
}

Value* read_embedding_lookup(const OperatorReader& r) {
  Value* table = r.input(1);
  if (!is_float(r.declared().element) || !table->type().is_quantized())
    return r.add(Gather{}, {r.copied_input(1), r.input(0)});
  if (table->type().quantization->per_tensor()) return r.b.add(Dequantize{}, {r.b.add(Gather{}, {table, r.input(0)})});
  return r.b.add(Gather{}, {r.b.add(Dequantize{}, {table}), r.input(0)});
}

Value* read_scatter(const OperatorReader& r) {
  if (r.declared().is_quantized()) unsupported("only its plain form is known");
  Value* zeros = broadcast_to(r, build::scalar(r.b, r.input(1), 0), r.input(2));
  const ScatterMode mode = zeros->type().element == ElementType::Bool ? ScatterMode::Max : ScatterMode::Add;
  return r.add(ScatterNd{mode}, {zeros, r.input(0), r.input(1)});
}

Value* read_one_move(const OperatorReader& r) {
  using enum Builtin;
  switch (r.op.code) {
    case RESHAPE: return read_reshape(r);
    case SQUEEZE: return read_squeeze(r);
    case EXPAND_DIMS: return build::unsqueeze(r.b, r.copied_input(), {r.axis_input(1, file_rank(r) + 1)});
    case TRANSPOSE: return read_transpose(r);
    case CONCATENATION:
    case PACK: return read_join(r);
    case PAD:
    case PADV2:
    case MIRROR_PAD: return read_pad(r);
    case TILE: return r.add(Tile{r.ints(1)}, {r.copied_input()});
    case REVERSE_V2: return read_reverse(r);
    case BROADCAST_TO: return broadcast_to(r, r.copied_input(), r.input(1));
    case FILL: return broadcast_to(r, r.copied_input(1), r.input(0));
    case ZEROS_LIKE: return broadcast_to(r, build::scalar(r.b, r.copied_input(), 0), shape_of(r, ElementType::I32));
    case SHAPE: return shape_of(r, r.declared().element);
    case RANK: return build::dims(r.b, {r.input(0)->rank()}, ElementType::I32, true);
    case BROADCAST_ARGS: return read_broadcast_args(r);
    case GATHER: return read_gather(r);
    case GATHER_ND: return r.add(GatherNd{}, {r.copied_input(), r.input(1)});
    case EMBEDDING_LOOKUP: return read_embedding_lookup(r);
    case SCATTER_ND: return read_scatter(r);
    case DYNAMIC_UPDATE_SLICE: return r.add(UpdateSlice{}, {r.copied_input(0), r.copied_input(1), r.input(2)});
    default: return nullptr;
  }
}

}  // namespace

std::optional<Values> read_movement(const OperatorReader& r) {
  const Builtin code = r.op.code;
  if (code == Builtin::SPLIT || code == Builtin::SPLIT_V || code == Builtin::UNPACK) return read_split(r);
  return only_result(read_one_move(r));
}

}  // namespace sprat::tflite
