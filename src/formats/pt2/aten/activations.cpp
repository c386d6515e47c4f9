// Activation functions and softmax.

#include "compose/attention.h"
#include "compose/norms.h"
#include "formats/pt2/aten/common.h"

namespace sprat::pt2 {
namespace {

Value* activate(Builder& b, Value* x, UnaryKind kind, double alpha = 0, double beta = 0) {
  return b.add(Unary{kind, static_cast<float>(alpha), static_cast<float>(beta)}, {x});
}

template <UnaryKind Kind>
Value* activation(Call& c) {
  return activate(c.b, c.operand(0), Kind);
}

Value* scaled_unless_one(Builder& b, Value* x, double factor) {
  return factor == 1 ? x : build::binary(b, BinaryKind::Mul, x, factor);
}

// scale * x above zero, and scale * alpha * (exp(input_scale * x) - 1) below.
Value* general_elu(Builder& b, Value* x, double alpha, double scale, double input_scale) {
  if (input_scale <= 0) unsupported("with an input scale that is not positive");
  Value* y = activate(b, scaled_unless_one(b, x, input_scale), UnaryKind::Elu, alpha * input_scale);
  return scaled_unless_one(b, y, scale / input_scale);
}

Value* gelu(Call& c) {
  const std::string form = c.text("approximate", "none");
  if (form != "none" && form != "tanh") malformed("'{}' is no approximation of GELU", form);
  return activate(c.b, c.self(), form == "tanh" ? UnaryKind::GeluTanh : UnaryKind::Gelu);
}

Value* softplus(Call& c) {
  const double beta = c.real("beta", 1);
  const double threshold = c.real("threshold", 20);
  Value* scaled = scaled_unless_one(c.b, c.self(), beta);
  Value* smooth = scaled_unless_one(c.b, activate(c.b, scaled, UnaryKind::Softplus), 1 / beta);
  // From here on, softplus(x) rounds to x anyway.
  constexpr double kLinearInFloat = 15;
  if (threshold >= kLinearInFloat) return smooth;
  return build::select(c.b, build::binary(c.b, BinaryKind::Greater, scaled, threshold), c.self(), smooth);
}

Value* log_sigmoid(Call& c) {
  return activate(c.b, activate(c.b, activate(c.b, c.self(), UnaryKind::Neg), UnaryKind::Softplus), UnaryKind::Neg);
}

Value* prelu(Call& c) {
  Value* x = c.self();
  Value* slope = c.tensor("weight");
  if (slope->rank() == 1) slope = x->rank() < 2 ? build::reshape(c.b, slope, {}) : build::along_channels(c.b, slope, x);
  return build::binary(c.b, BinaryKind::Prelu, x, slope);
}

Value* randomized_relu(Call& c) {
  if (c.flag("training")) refuse_training_mode();
  c.ignore({"noise"});
  return activate(c.b, c.self(), UnaryKind::LeakyRelu, (c.real("lower", 1.0 / 8) + c.real("upper", 1.0 / 3)) / 2);
}

Value* thresholded(Call& c) {
  Value* is_low = build::binary(c.b, BinaryKind::LessEqual, c.self(), c.operand("threshold"));
  return build::select(c.b, is_low, c.operand("value"), c.self());
}

Value* hard_shrink(Call& c) {
  Value* is_small = build::binary(c.b, BinaryKind::LessEqual, activation<UnaryKind::Abs>(c), c.real("lambd", 0.5));
  return build::select(c.b, is_small, build::scalar(c.b, c.self(), 0), c.self());
}

Value* soft_shrink(Call& c) {
  const double lambda = c.real("lambd", 0.5);
  return build::sub(c.b, c.self(), build::clamp(c.b, c.self(), -lambda, lambda));
}

Value* gated_linear_unit(Call& c) {
  Value* x = at_least_vector(c.b, c.self());
  const int64_t axis = c.axis("dim", x->rank(), -1);
  const Values halves = build::split(c.b, x, axis, Shape(2, floor_divide(x->shape()[axis], 2)));
  return build::mul(c.b, halves[0], activate(c.b, halves[1], UnaryKind::Sigmoid));
}

template <bool Logarithm>
Value* softmax(Call& c) {
  c.ignore({"half_to_float"});
  Value* x = c.operand(0);
  Value* y = c.b.add(Softmax{.axis = c.axis("dim", x->rank()), .logarithm = Logarithm}, {at_least_vector(c.b, x)});
  return scalar_if(c.b, x, y);
}

}  // namespace

Translations activation_translations() {
  using U = UnaryKind;
  return {
      {"relu", [](Call& c) { return build::clamp(c.b, c.self(), 0, kInfinity); }},
      {"relu6", [](Call& c) { return build::clamp(c.b, c.self(), 0, 6); }},
      {"hardtanh", [](Call& c) { return build::clamp(c.b, c.self(), c.real("min_val", -1), c.real("max_val", 1)); }},
      {"leaky_relu", [](Call& c) { return activate(c.b, c.self(), U::LeakyRelu, c.real("negative_slope", 0.01)); }},
      {"prelu _prelu_kernel", prelu},
      {"rrelu rrelu_with_noise", randomized_relu},
      {"rrelu_with_noise_functional", [](Call& c) { return Values{randomized_relu(c), c.tensor("noise")}; }},
      {"sigmoid special_expit", activation<U::Sigmoid>},
      {"silu", activation<U::Silu>},
      {"mish", activation<U::Mish>},
      {"gelu", gelu},
      {"hardswish", activation<U::HardSwish>},
      {"hardsigmoid", [](Call& c) { return activate(c.b, c.self(), U::HardSigmoid, 1.0 / 6, 0.5); }},
      {"elu",
       [](Call& c) {
         return general_elu(c.b, c.self(), c.real("alpha", 1), c.real("scale", 1), c.real("input_scale", 1));
       }},
      {"celu", [](Call& c) { return general_elu(c.b, c.self(), c.real("alpha", 1), 1, 1 / c.real("alpha", 1)); }},
      {"selu", [](Call& c) { return general_elu(c.b, c.self(), 1.6732632423543772, 1.0507009873554805, 1); }},
      {"softplus", softplus},
      {"log_sigmoid log_sigmoid_forward", log_sigmoid},
      {"threshold", thresholded},
      {"hardshrink", hard_shrink},
      {"softshrink", soft_shrink},
      {"glu", gated_linear_unit},
      {"softmax _softmax special_softmax", softmax<false>},
      {"log_softmax _log_softmax", softmax<true>},
      {"_safe_softmax", [](Call& c) { return build::safe_softmax(c.b, c.operand(0), c.integer("dim")); }},
  };
}

}  // namespace sprat::pt2
