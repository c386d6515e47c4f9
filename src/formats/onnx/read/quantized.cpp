// Quantized operators, each read as ONNX defines it: dequantize, compute in floats, quantize.

#include "formats/onnx/data_types.h"
#include "formats/onnx/read/operators.h"
#include "formats/onnx/read/scales.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/folding.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat::onnx {
namespace {

ScaleInputs linear_scale_inputs(Call& c) { return {1, 2, c.integer("axis", 1), c.integer("block_size", 0)}; }

Value* read_quantize_linear(Call& c) {
  c.ignore({"saturate", "precision"});
  Type storage = {ElementType::U8};
  if (const int64_t code = c.integer("output_dtype", 0); code != 0) {
    const auto [element, bits] = decode_data_type(code);
    storage = bits == 0 ? Type{element} : storage.with_quantization(element, {{1}, {0}, -1, 0, bits});
  }
  return quantize_value(c, c.input(0), linear_scale_inputs(c), storage);
}

Value* read_dequantize_linear(Call& c) {
  const int64_t code = c.integer("output_dtype", 0);
  return build::cast(c.b, dequantize_input(c, 0, linear_scale_inputs(c)),
                     code != 0 ? decode_element_type(code) : c.input(1)->type().element);
}

Values read_dynamic_quantize_linear(Call& c) {
  Builder& b = c.b;
  Value* x = c.input(0);
  const Ints all = axis_range(0, x->rank());
  Value* low = build::clamp(b, build::reduce(b, ReduceKind::Min, x, all, false), -kInfinity, 0);
  Value* high = build::clamp(b, build::reduce(b, ReduceKind::Max, x, all, false), 0, kInfinity);
  Value* range = build::sub(b, high, low);
  Value* is_flat = build::binary(b, BinaryKind::Equal, range, 0.0);
  Value* scale = build::select(b, is_flat, build::scalar(b, x, 1), build::binary(b, BinaryKind::Div, range, 255.0));
  const auto steps = [&](Value* real) { return build::unary(b, UnaryKind::Round, build::div(b, real, scale)); };
  const auto bytes = [&](Value* whole) { return build::cast(b, build::clamp(b, whole, 0, 255), ElementType::U8); };
  Value* zero_point = steps(build::unary(b, UnaryKind::Neg, low));
  return {bytes(build::add(b, steps(x), zero_point)), scale, bytes(zero_point)};
}

// An i32 bias, whose scale is the input's times the weights'.
Value* dequantize_bias(Call& c, size_t index, double gain = 1) {
  if (!c.has_input(index)) return nullptr;
  Value* scales = build::mul(c.b, build::reshape(c.b, c.input(1), {}), c.input(4));
  scales = build::binary(c.b, BinaryKind::Mul, build::cast(c.b, scales, ElementType::F32), gain);
  return build::mul(c.b, build::cast(c.b, c.input(index), ElementType::F32), scales);
}

Value* read_linear_conv(Call& c) {
  Value* x = dequantize_input(c, 0);
  Value* weights = dequantize_input(c, 3, {4, 5, 0});
  return quantize_value(c, convolve(c, x, weights, dequantize_bias(c, 8)), {6});
}

void expect_one_scale_or_a_vector(Call& c, size_t index) {
  if (c.has_input(index) && c.input(index)->rank() > 1) unsupported("with scales for each matrix of a batch");
}

Value* read_linear_mat_mul(Call& c) {
  for (const size_t index : {1, 4}) expect_one_scale_or_a_vector(c, index);
  Value* x = dequantize_input(c, 0, {1, 2, -2});
  return quantize_value(c, build::matmul(c.b, x, dequantize_input(c, 3, {4, 5, -1})), {6, 7, -2});
}

Value* read_q_gemm(Call& c) {
  Value* x = dequantize_input(c, 0);
  Value* weights = dequantize_input(c, 3, {4, 5, c.flag("transB") ? 0 : 1});
  Value* y = general_product(c, x, weights, dequantize_bias(c, 6, c.real("alpha", 1)));
  return c.has_input(7) ? quantize_value(c, y, {7}) : y;
}

// The input less its zero point, as floats. Constant weights stay compact.
Value* centred_input(Call& c, size_t index, int64_t axis) {
  const size_t zero_point = index + 2;
  expect_one_scale_or_a_vector(c, zero_point);
  Value* x = c.input(index);
  if (c.has_input(zero_point) && c.input(zero_point)->constant() == nullptr) {
    Shape shape = {product(c.input(zero_point)->shape())};
    if (shape[0] != 1) shape.resize(x->rank() - normalize_axis(axis, x->rank()), 1);
    Value* offsets = build::reshape(c.b, build::cast(c.b, c.input(zero_point), ElementType::F32), shape);
    return build::sub(c.b, build::cast(c.b, x, ElementType::F32), offsets);
  }
  const Ints offsets = c.has_input(zero_point) ? c.constant(zero_point).to_ints() : Ints{0};
  return dequantize_as(
      c.b, x,
      {std::vector<float>(offsets.size(), 1), offsets, offsets.size() > 1 ? normalize_axis(axis, x->rank()) : -1});
}

// No target multiplies plain integers quickly, so the sums are taken in floats.
Value* as_integer_sums(Call& c, Value* sums) {
  c.scope().reading().notes.note("MatMulInteger and ConvInteger are computed in f32, which rounds sums beyond 2^24");
  return build::cast(c.b, sums, ElementType::I32);
}

Value* read_mat_mul_integer(Call& c) {
  Value* x = centred_input(c, 0, -2);
  return as_integer_sums(c, build::matmul(c.b, x, centred_input(c, 1, -1)));
}

Value* read_conv_integer(Call& c) {
  Value* x = centred_input(c, 0, 1);
  return as_integer_sums(c, convolve(c, x, centred_input(c, 1, 0), nullptr));
}

// Most of Microsoft's operators take their inputs in threes, then the result's scale and zero point.
Value* quantize_like_input(Call& c, Value* y, size_t scale) {
  return quantize_value(c, y, {scale}, c.stored(0)->type());
}

template <BinaryKind kKind>
Value* read_linear_binary(Call& c) {
  Value* x = dequantize_input(c, 0);
  return quantize_like_input(c, build::binary(c.b, kKind, x, dequantize_input(c, 3)), 6);
}

Value* read_linear_sigmoid(Call& c) {
  return quantize_like_input(c, build::unary(c.b, UnaryKind::Sigmoid, dequantize_input(c, 0)), 3);
}

Value* read_linear_leaky_relu(Call& c) {
  return quantize_like_input(c, c.b.add(Unary{UnaryKind::LeakyRelu, c.real("alpha", 0.01F)}, {dequantize_input(c, 0)}),
                             3);
}

Value* read_linear_softmax(Call& c) {
  const int64_t opset = c.has("axis") ? c.integer("opset") : std::max<int64_t>(c.integer("opset"), 13);
  return quantize_like_input(c, softmax_of_opset(c, dequantize_input(c, 0), opset), 3);
}

template <bool kGlobal>
Value* read_linear_average_pool(Call& c) {
  Value* x = dequantize_input(c, 0);
  const int64_t rank = x->rank();
  if (rank < 3) malformed("{} has no spatial axes", x->type().to_string());
  const Ints order = c.flag("channels_last") ? to_channels_first(rank) : axis_range(0, rank);
  x = build::transpose(c.b, x, order);
  Value* y = kGlobal ? build::reduce(c.b, ReduceKind::Mean, x, axis_range(2, rank)) : pool_average(c, x);
  return quantize_like_input(c, build::transpose(c.b, y, inverse(order)), 3);
}

Value* read_linear_where(Call& c) {
  Value* if_true = dequantize_input(c, 1);
  return quantize_value(c, build::select(c.b, c.input(0), if_true, dequantize_input(c, 4)), {7});
}

Value* read_linear_concat(Call& c) {
  Values parts = {dequantize_input(c, 2)};
  for (size_t i = 5; i < c.input_count(); i += 3) parts.push_back(dequantize_input(c, i));
  return quantize_value(c, build::concat(c.b, parts, c.integer("axis")), {0});
}

// Rows of small integers, each row starting on a byte of its own.
Tensor unpack_rows(Call& c, size_t index, int64_t bits, int64_t rows, int64_t columns) {
  const Tensor& packed = c.constant(index);
  if (packed.type().element != ElementType::U8) unsupported("with zero points that are not integers");
  const Tensor all =
      unpack_narrow({ElementType::U8, {rows, packed.element_count() / rows * (8 / bits)}}, bits, packed.bytes());
  return compute(Slice{{0, 0}, {rows, columns}, {1, 1}}, {all});
}

Value* read_mat_mul_n_bits(Call& c) {
  c.ignore({"accuracy_level"});
  const int64_t bits = c.integer("bits", 4);
  const int64_t outputs = checked_int32(c.integer("N"));
  const int64_t inputs = checked_int32(c.integer("K"));
  const int64_t block = checked_int32(c.integer("block_size"));
  if (outputs < 1 || inputs < 1 || block < 1) malformed("its sizes must be positive");
  if ((bits != 2 && bits != 4 && bits != 8) || c.has_input(4)) unsupported("with {} bits or with group indices", bits);

  Quantization blocks = {c.constant(2).to_reals(), {}, 1, block, bits % 8};
  blocks.zero_points = c.has_input(3) ? unpack_rows(c, 3, bits, outputs, ceil_divide(inputs, block)).to_ints()
                                      : Ints(blocks.scales.size(), 1 << (bits - 1));
  const Tensor stored = unpack_rows(c, 1, bits, outputs, inputs);
  const Type type = stored.type().with_quantization(ElementType::U8, blocks);
  type.validate();
  const auto wide = [&](size_t i) { return c.has_input(i) ? build::cast(c.b, c.input(i), ElementType::F32) : nullptr; };
  Value* y = c.b.add(FullyConnected{}, {wide(0), c.b.constant(stored.reinterpreted(type)), wide(5)});
  return build::cast(c.b, y, c.input(0)->type().element);
}

}  // namespace

Readers quantized_readers() {
  return {
      {"QuantizeLinear", read_quantize_linear},
      {"DequantizeLinear", read_dequantize_linear},
      {"DynamicQuantizeLinear", read_dynamic_quantize_linear},
      {"QLinearConv", read_linear_conv},
      {"QLinearMatMul", read_linear_mat_mul},
      {"MatMulInteger", read_mat_mul_integer},
      {"ConvInteger", read_conv_integer},
      {"com.microsoft.QuantizeLinear", read_quantize_linear},
      {"com.microsoft.DequantizeLinear", read_dequantize_linear},
      {"com.microsoft.QGemm", read_q_gemm},
      {"com.microsoft.QLinearAdd", read_linear_binary<BinaryKind::Add>},
      {"com.microsoft.QLinearMul", read_linear_binary<BinaryKind::Mul>},
      {"com.microsoft.QLinearSigmoid", read_linear_sigmoid},
      {"com.microsoft.QLinearLeakyRelu", read_linear_leaky_relu},
      {"com.microsoft.QLinearSoftmax", read_linear_softmax},
      {"com.microsoft.QLinearAveragePool", read_linear_average_pool<false>},
      {"com.microsoft.QLinearGlobalAveragePool", read_linear_average_pool<true>},
      {"com.microsoft.QLinearWhere", read_linear_where},
      {"com.microsoft.QLinearConcat", read_linear_concat},
      {"com.microsoft.MatMulNBits", read_mat_mul_n_bits},
  };
}

}  // namespace sprat::onnx
