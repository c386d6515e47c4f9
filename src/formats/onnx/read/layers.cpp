// Matrix products and normalization layers.

#include "compose/einsum.h"
#include "compose/norms.h"
#include "compose/windows.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "support/checked_math.h"

namespace sprat::onnx {

Value* general_product(Call& c, Value* x, Value* weights, Value* addend) {
  if (x->rank() < 1 || weights->rank() != 2) {
    malformed("it cannot multiply {} by {}", x->type().to_string(), weights->type().to_string());
  }
  const double alpha = c.real("alpha", 1);
  const double beta = c.real("beta", 1);
  if (!is_float(x->type().element) && (alpha != 1 || (beta != 1 && beta != 0))) unsupported("scaled, on integers");
  if (c.flag("transA") && x->rank() > 1) x = build::swap_axes(c.b, x, -1, -2);
  if (beta == 0) addend = nullptr;
  if (addend != nullptr && beta != 1) addend = build::binary(c.b, BinaryKind::Mul, addend, beta);

  const bool outputs_first = c.flag("transB");
  const bool is_layer = is_float(x->type().element) && x->rank() > 1 &&
                        (weights->constant() != nullptr || weights->producer_if<Dequantize>() != nullptr);
  if (is_layer != outputs_first) weights = build::transpose(c.b, weights, {1, 0});
  if (is_layer && alpha == 1 && addend != nullptr && addend->shape() == Shape{weights->shape()[0]}) {
    return c.b.add(FullyConnected{}, {x, weights, addend});
  }
  Value* y = is_layer ? c.b.add(FullyConnected{}, {x, weights}) : build::matmul(c.b, x, weights);
  if (alpha != 1) y = build::binary(c.b, BinaryKind::Mul, y, alpha);
  return addend != nullptr ? build::add(c.b, y, addend) : y;
}

namespace {

Value* read_gemm(Call& c) { return general_product(c, c.input(0), c.input(1), c.optional_input(2)); }
Value* read_mat_mul(Call& c) { return build::matmul(c.b, c.input(0), c.input(1)); }
Value* read_einsum(Call& c) { return build::einsum(c.b, c.text("equation"), c.inputs()); }

float epsilon_of(Call& c) {
  c.ignore({"stash_type"});  // statistics are always taken in f32
  return c.real("epsilon", 1e-5F);
}

// A norm's parameters may be wider than its data.
Value* norm_parameter(Call& c, size_t index) {
  return c.has_input(index) ? build::cast(c.b, c.input(index), c.input(0)->type().element) : nullptr;
}

Value* channels_first_input(Call& c) {
  if (c.input(0)->rank() < 2) unsupported("its input {} has no axis of channels", c.input(0)->type().to_string());
  return c.input(0);
}

Value* read_batch_norm(Call& c) {
  c.ignore({"momentum", "is_test"});
  if (c.flag("training_mode")) unsupported("in training mode");
  if (!c.flag("spatial", true)) unsupported("with statistics for each position");
  return build::batch_norm(c.b, channels_first_input(c), build::cast(c.b, c.input(3), c.input(0)->type().element),
                           build::cast(c.b, c.input(4), c.input(0)->type().element),
                           {norm_parameter(c, 1), norm_parameter(c, 2)}, epsilon_of(c));
}

Value* read_instance_norm(Call& c) {
  return build::instance_norm(c.b, channels_first_input(c), {norm_parameter(c, 1), norm_parameter(c, 2)},
                              epsilon_of(c));
}

Value* read_group_norm(Call& c) {
  Value* x = channels_first_input(c);
  const int64_t groups = c.integer("num_groups");
  // Opset 18 has a scale and a shift for each group.
  const auto for_each_channel = [&](Value* parameter) {
    if (parameter->shape() != Shape{groups}) return parameter;
    const Shape spread = {groups, floor_divide(x->shape()[1], groups)};
    return build::reshape(c.b, build::broadcast(c.b, build::unsqueeze(c.b, parameter, {1}), spread), {-1});
  };
  return build::group_norm(c.b, x, groups, {for_each_channel(c.input(1)), for_each_channel(c.input(2))}, epsilon_of(c));
}

Values read_layer_norm(Call& c) {
  Value* x = c.input(0);
  const int64_t axis = c.axis(x->rank(), -1);
  Value* y = build::layer_norm(c.b, x, axis, {norm_parameter(c, 1), norm_parameter(c, 2)}, epsilon_of(c));
  if (!c.wants_output(1) && !c.wants_output(2)) return {y};

  const Ints axes = axis_range(axis, x->rank());
  Value* wide = build::cast(c.b, x, ElementType::F32);
  Value* spread = build::binary(c.b, BinaryKind::Add, build::variance(c.b, wide, axes), epsilon_of(c));
  return {y, build::reduce(c.b, ReduceKind::Mean, wide, axes), build::unary(c.b, UnaryKind::Rsqrt, spread)};
}

Value* read_rms_norm(Call& c) {
  Value* x = c.input(0);
  return build::rms_norm(c.b, x, c.axis(x->rank(), -1), norm_parameter(c, 1), epsilon_of(c));
}

Value* read_mean_variance_norm(Call& c) {
  Value* x = c.wide_input(0);
  const Ints axes = normalize_axes(c.has("axes") ? c.integers("axes") : Ints{0, 2, 3}, x->rank());
  Value* deviation = build::unary(c.b, UnaryKind::Sqrt, build::variance(c.b, x, axes));
  return c.like_input(build::div(c.b, build::sub(c.b, x, build::reduce(c.b, ReduceKind::Mean, x, axes)),
                                 build::binary(c.b, BinaryKind::Add, deviation, c.real("epsilon", 1e-9F))));
}

Value* read_local_response_norm(Call& c) {
  channels_first_input(c);
  Value* x = c.wide_input(0);
  const int64_t size = checked_int32(c.integer("size"));
  const std::span<const Dim> shape = x->shape();
  Value* squares = build::reshape(c.b, build::mul(c.b, x, x), {shape[0], 1, shape[1], product(shape.subspan(2))});
  const build::Pooling across_channels = {
      {size, 1}, {.pads_before = {(size - 1) / 2, 0}, .pads_after = {size / 2, 0}}, false, true};
  Value* mean = build::reshape(c.b, build::average_pool(c.b, squares, across_channels), x->shape());
  Value* base = build::binary(c.b, BinaryKind::Add, build::binary(c.b, BinaryKind::Mul, mean, c.real("alpha", 1e-4F)),
                              c.real("bias", 1));
  return c.like_input(build::mul(c.b, x, build::binary(c.b, BinaryKind::Pow, base, -c.real("beta", 0.75F))));
}

}  // namespace

Readers layer_readers() {
  return {
      {"Gemm", read_gemm},
      {"MatMul", read_mat_mul},
      {"Einsum", read_einsum},
      {"BatchNormalization", read_batch_norm},
      {"InstanceNormalization", read_instance_norm},
      {"GroupNormalization", read_group_norm},
      {"LayerNormalization", read_layer_norm},
      {"RMSNormalization", read_rms_norm},
      {"SimplifiedLayerNormalization", read_rms_norm},
      {"MeanVarianceNormalization", read_mean_variance_norm},
      {"LRN", read_local_response_norm},
  };
}

}  // namespace sprat::onnx
