#include "ops/linear.h"

#include "ops/define.h"
#include "ops/elementwise.h"
#include "ops/fallbacks.h"
#include "ops/lowering.h"
#include "ops/moved_scales.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/weighted_sums.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

void expect_layer(const Operands& in, int64_t weights_rank) {
  expect_rank(in[1], weights_rank, "the weights");
  expect_weights(in[0], in[1], in.has(2) ? &in[2] : nullptr, in[1].shape[0]);
}

Pair filter_size(const Type& weights) { return {weights.size(1), weights.size(2)}; }

// The result's batch and channels, with the input's height and width.
ImageShape convolved_shape(const Operands& in, int64_t groups, Layout layout) {
  expect_real(in[0]);
  expect_layer(in, 4);
  ImageShape image = ImageShape::of(in[0].shape, layout);
  if (groups < 1 || in[1].size(0) % groups != 0) malformed("{} filters do not make {} groups", in[1].size(0), groups);
  expect_size(image.channels, in[1].shape[3] * groups, "the number of input channels");
  image.channels = in[1].shape[0];
  return image;
}

Type infer_conv(const Conv& op, const Operands& in) {
  ImageShape image = convolved_shape(in, op.groups, op.layout);
  op.window.validate(filter_size(in[1]));
  image.height = op.window.output_size(filter_size(in[1]), 0, image.height);
  image.width = op.window.output_size(filter_size(in[1]), 1, image.width);
  return in[0].with_shape(image.in(op.layout));
}

Type infer_transposed_conv(const TransposedConv& op, const Operands& in) {
  ImageShape image = convolved_shape(in, op.groups, op.layout);
  Window window = op.window;
  for (int64_t& pad : window.pad_after) pad = pad < 0 ? checked_multiply(pad, -1) : pad;
  window.validate(filter_size(in[1]));
  const auto spread = [&](const Dim& size, size_t axis) {
    if (window.same_padding) return size * window.stride[axis];
    const int64_t cropped = op.window.pad_before[axis] + op.window.pad_after[axis];
    return (size - 1) * window.stride[axis] + (window.extent(filter_size(in[1]), axis) - cropped);
  };
  image.height = spread(image.height, 0);
  image.width = spread(image.width, 1);
  return in[0].with_shape(image.in(op.layout));
}

template <class T>
void lower_convolution(const T& op, Program& program) {
  if (lower_between_transposes(op, program)) return;
  WeightedSums layer = {program.input(0), program.input(1), program.input(2), program.output(), op.activation};
  if constexpr (std::is_same_v<T, Conv>) layer.dynamic_range = op.dynamic_range;
  layer.groups = op.groups;
  layer.window = window_records(op.window, filter_size(layer.weights.type), layer.input.type, layer.result.type,
                                std::is_same_v<T, TransposedConv>);
  lower_weighted_sums(layer, program);
}

// Each element of `value` meets the weights of one output channel.
int64_t macs_per_filter(const Value* value, const Node& node) {
  return checked_multiply(nominal_count(value->shape()), nominal_count(std::span(node.input(1)->shape()).subspan(1)));
}

int64_t transposed_conv_macs(const TransposedConv& op, const Node& node) {
  const ImageShape x = ImageShape::of(node.input(0)->shape(), op.layout);
  return checked_multiply(nominal_count(Shape{x.batch, x.height, x.width}), nominal_count(node.input(1)->shape()));
}

Type infer_fully_connected(const FullyConnected& /*op*/, const Operands& in) {
  expect_layer(in, 2);
  Shape shape = in[0].shape;
  if (shape.empty()) malformed("its input is a scalar");
  expect_size(shape.back(), in[1].shape[1], "the input's last size");
  shape.back() = in[1].shape[0];
  return in[0].with_shape(shape);
}

// Such layers are too rare in models to deserve kernels of their own.
bool is_plain_integer_layer(const Type& type) { return is_integer(type.element) && !type.is_quantized(); }

// [..., M, K] and [..., N, K], by way of all their products.
void multiply_and_sum(Program& program, const Slot& a, const Slot& b, const Slot& result) {
  Shape rows = a.type.shape, columns = b.type.shape;
  rows.insert(rows.end() - 1, 1);
  columns.insert(columns.end() - 2, 1);
  const Slot products = program.apply(Binary{BinaryKind::Mul}, {a.reshaped(rows), b.reshaped(columns)});
  copy_elements(program, program.apply(Reduce{ReduceKind::Sum, {products.type.rank() - 1}}, {products}), result);
}

void lower_fully_connected(const FullyConnected& op, Program& program) {
  const Slot weights = program.input(1), bias = program.input(2);
  const int64_t outputs = weights.type.size(0), rows = program.output().type.element_count() / outputs;
  const auto as_rows = [&](const Slot& slot) { return slot.reshaped({rows, slot.type.shape.back()}); };
  const Slot x = as_rows(program.input(0)), y = as_rows(program.output());
  if (!is_plain_integer_layer(x.type)) {
    return lower_weighted_sums({x, weights, bias, y, op.activation, op.dynamic_range}, program);
  }
  const Slot sums = program.scratch(y.type);
  multiply_and_sum(program, x, weights, sums);
  const Slot addend = bias ? bias : program.constant(Tensor::zeros(y.type.with_shape({})));
  program.apply_into({y}, Binary{BinaryKind::Add, op.activation}, {sums, addend});
}

Shape leading_axes(const Type& matrices) { return {matrices.shape.begin(), matrices.shape.end() - 2}; }

// Of each matrix, after the transpose if there is one.
const Dim& row_count(const Type& type, bool transposed) { return type.shape[type.rank() - (transposed ? 1 : 2)]; }
const Dim& column_count(const Type& type, bool transposed) { return row_count(type, !transposed); }

Type infer_mat_mul(const MatMul& op, const Operands& in) {
  if (in[0].rank() < 2 || in[1].rank() < 2) malformed("both inputs must have rank 2 or more");
  expect_weights(in[0], in[1], nullptr, {});
  expect_size(row_count(in[1], op.transpose_b), column_count(in[0], op.transpose_a), "the second input's inner size");
  Shape shape = broadcast_shapes(leading_axes(in[0]), leading_axes(in[1]));
  shape.insert(shape.end(), {row_count(in[0], op.transpose_a), column_count(in[1], op.transpose_b)});
  return in[0].with_shape(shape);
}

Slot transposed_matrices(Program& program, const Slot& slot) {
  Ints order = axis_range(0, slot.type.rank());
  std::swap(order[order.size() - 2], order.back());
  return program.apply(Transpose{order}, {slot});
}

Slot broadcast_matrices(Program& program, const Slot& slot, Shape leading) {
  if (product(leading_axes(slot.type)) == product(leading)) return slot;
  leading.insert(leading.end(), slot.type.shape.end() - 2, slot.type.shape.end());
  return program.apply(Broadcast{leading}, {slot});
}

// It is a fully connected layer, with a set of weights for each matrix of the second input.
void lower_mat_mul(const MatMul& op, Program& program) {
  Slot a = program.input(0), b = program.input(1);
  const Slot y = program.output();
  if (has_many_scales(a.type) || has_many_scales(y.type) || (has_many_scales(b.type) && b.type.rank() > 2)) return;
  if (op.transpose_a) a = transposed_matrices(program, a);
  if (!op.transpose_b) b = transposed_matrices(program, b);
  if (is_plain_integer_layer(a.type)) return multiply_and_sum(program, a, b, y);

  const Shape leading = leading_axes(y.type);
  const bool is_shared = product(leading_axes(b.type)) == 1;
  a = broadcast_matrices(program, a, leading);
  if (!is_shared) b = broadcast_matrices(program, b, leading);
  const Dim columns = y.type.shape.back(), depth = a.type.shape.back();
  const int64_t rows = y.type.element_count() / columns.number();
  WeightedSums layer = {a.reshaped({rows, depth}), b.reshaped({columns, depth}), {}, y.reshaped({rows, columns})};
  layer.weight_sets = is_shared ? 1 : product(leading).number();
  const size_t calls = program.calls().size();
  lower_weighted_sums(layer, program);
  // The calls that moved the operands hide from Program that there was no kernel.
  if (program.calls().size() == calls && !lower_in_wider_types(op, program)) {
    unsupported("there is no matmul kernel for {}", to_string(a.type.element));
  }
}

int64_t mat_mul_macs(const MatMul& op, const Node& node) {
  const Shape depth = {column_count(node.input(0)->type(), op.transpose_a)};
  return checked_multiply(nominal_count(node.result()->shape()), nominal_count(depth));
}

}  // namespace

std::span<const std::string_view> enum_names(DynamicRange /*kind*/) {
  static constexpr std::string_view kNames[] = {"off", "symmetric", "asymmetric"};
  return kNames;
}

const Operator Conv::kOperator = define<Conv>({
    .name = "conv",
    .summary = "Convolves images with filters, in groups or depthwise.",
    .min_inputs = 2,
    .max_inputs = 3,
    .data_inputs = 1,
    .infer = infer_conv,
    .traits = kHasWeights,
    .scales = kOwnScale,
    .lower = lower_convolution<Conv>,
    .macs = [](const Conv&, const Node& node) { return macs_per_filter(node.result(), node); },
});

const Operator TransposedConv::kOperator = define<TransposedConv>({
    .name = "transposed_conv",
    .summary = "Spreads each pixel over a window of the result, weighted by filters.",
    .min_inputs = 2,
    .max_inputs = 3,
    .data_inputs = 1,
    .infer = infer_transposed_conv,
    .traits = kHasWeights,
    .scales = kOwnScale,
    .lower = lower_convolution<TransposedConv>,
    .macs = transposed_conv_macs,
});

const Operator FullyConnected::kOperator = define<FullyConnected>({
    .name = "fully_connected",
    .summary = "Multiplies the last axis by a matrix of weights, and adds a bias.",
    .min_inputs = 2,
    .max_inputs = 3,
    .data_inputs = 1,
    .infer = infer_fully_connected,
    .traits = kHasWeights,
    .scales = kOwnScale,
    .lower = lower_fully_connected,
    .macs = [](const FullyConnected&, const Node& node) { return macs_per_filter(node.result(), node); },
});

const Operator MatMul::kOperator = define<MatMul>({
    .name = "matmul",
    .summary = "Multiplies batches of matrices.",
    .min_inputs = 2,
    .infer = infer_mat_mul,
    .scales = kOwnScale,
    .lower = lower_mat_mul,
    .macs = mat_mul_macs,
});

}  // namespace sprat
