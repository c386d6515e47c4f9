// Products of vectors and matrices, and distances between them.

#include <algorithm>

#include "compose/einsum.h"
#include "formats/pt2/aten/common.h"
#include "ops/linear.h"

namespace sprat::pt2 {
namespace {

Value* linear_layer(Call& c) {
  Value* weights = c.tensor("weight");
  Value* bias = c.optional_tensor("bias");
  if (weights->rank() == 2 && is_float(c.result_element()) &&
      (bias == nullptr || bias->shape() == Shape{weights->shape()[0]})) {
    return c.b.add(FullyConnected{}, {c.self(), weights, bias});
  }
  Value* y = build::matmul(c.b, c.self(), weights->rank() == 2 ? build::swap_axes(c.b, weights, 0, 1) : weights);
  return bias != nullptr ? build::add(c.b, y, bias) : y;
}

Value* bilinear_layer(Call& c) {
  Value* y = build::einsum(c.b, "...i,oij,...j->...o", {c.tensor("input1"), c.tensor("weight"), c.tensor("input2")});
  return c.has("bias") ? build::add(c.b, y, c.tensor("bias")) : y;
}

// beta * self + alpha * product. With a beta of 0, even NaN in self does not count.
Value* added_to_self(Call& c, Value* product) {
  Value* addend = c.operand(0);
  product = scaled_by(c, "alpha", product);
  return c.fixed_real("beta") == 0.0 ? product : build::add(c.b, product, scaled_by(c, "beta", addend));
}

Value* outer_product(Call& c, int first) {
  return build::mul(c.b, build::unsqueeze(c.b, c.operand(first), {1}), c.operand(first + 1));
}

Value* contraction(Call& c) {
  Value* x = c.operand(0);
  Value* y = c.operand(1);
  const Ints x_axes = c.ints("dims_self");
  const Ints y_axes = c.ints("dims_other");
  if (x_axes.size() != y_axes.size()) malformed("its two lists of axes differ in length");
  std::string x_letters = std::string("abcdefghijkl").substr(0, x->rank());
  std::string y_letters = std::string("mnopqrstuvwx").substr(0, y->rank());
  for (size_t i = 0; i < x_axes.size(); ++i) {
    y_letters[normalize_axis(y_axes[i], y->rank())] = x_letters[normalize_axis(x_axes[i], x->rank())];
  }
  // The letters that appear once make the result, in alphabetical order.
  return build::einsum(c.b, x_letters + "," + y_letters, {x, y});
}

// Whether the result of an equation with one operand has all its letters.
bool sums_nothing(std::string equation) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string operand = equation.substr(0, arrow);
  return std::ranges::all_of(operand, [&](char letter) {
    if (arrow != std::string::npos) return equation.find(letter, arrow) != std::string::npos;
    return letter == '.' || std::ranges::count(operand, letter) == 1;
  });
}

// An equation that only reorders axes or takes diagonals gives a view.
std::vector<Variable*> einstein_sum(Call& c) {
  c.ignore({"path"});
  Session& session = c.scope().session;
  const std::string equation = c.text("equation");
  Values operands = c.tensors("tensors");
  if (c.argument("tensors").items.size() == 1 && sums_nothing(equation)) {
    const View view = {[equation](Builder& b, Value* x) { return build::einsum(b, equation, {x}); }};
    return {&session.variables.emplace_back(c.b, c.scope().variable(c.argument("tensors").items[0]), view)};
  }
  for (Value*& operand : operands) operand = build::cast(c.b, operand, c.result_element());
  return {session.hold(build::einsum(c.b, equation, operands))};
}

Value* cross_product(Call& c) {
  const int64_t axis = c.integer("dim", -1);
  const auto turned = [&](int place, const Ints& order) {
    return build::gather(c.b, c.operand(place), build::ints(c.b, order, ElementType::I32), axis);
  };
  return build::sub(c.b, build::mul(c.b, turned(0, {1, 2, 0}), turned(1, {2, 0, 1})),
                    build::mul(c.b, turned(0, {2, 0, 1}), turned(1, {1, 2, 0})));
}

Value* cosine_similarity(Call& c) {
  const Shape shape = broadcast_shapes(c.tensor(0)->shape(), c.tensor(1)->shape());
  if (shape.empty()) unsupported("on scalars");
  const int64_t axis = c.axis("dim", std::ssize(shape), 1);
  const Normalize to_unit = {NormKind::L2, {axis}, static_cast<float>(c.real("eps", 1e-8))};
  const auto unit = [&](int place) { return c.b.add(to_unit, {build::broadcast(c.b, c.operand(place), shape)}); };
  return build::reduce(c.b, ReduceKind::Sum, build::mul(c.b, unit(0), unit(1)), {axis}, false);
}

Value* all_distances(Call& c) {
  c.ignore({"compute_mode"});
  Value* gaps = build::sub(c.b, build::unsqueeze(c.b, c.tensor(0), {-2}), build::unsqueeze(c.b, c.tensor(1), {-3}));
  return build::squeeze(c.b, vector_norm(c.b, gaps, c.real("p", 2), {-1}), {-1});
}

Value* paired_distances(Call& c) {
  Value* gaps = build::binary(c.b, BinaryKind::Add, build::sub(c.b, c.operand(0), c.operand(1)), c.real("eps", 1e-6));
  Value* distances = vector_norm(c.b, gaps, c.real("p", 2), {-1});
  return c.flag("keepdim") ? distances : build::squeeze(c.b, distances, {-1});
}

}  // namespace

Translations matrix_translations() {
  return {
      {"linear", linear_layer},
      {"bilinear", bilinear_layer},
      {"matmul mm bmm mv dot vdot linalg_matmul",
       [](Call& c) { return build::matmul(c.b, c.operand(0), c.operand(1)); }},
      {"addmm baddbmm addmv", [](Call& c) { return added_to_self(c, build::matmul(c.b, c.operand(1), c.operand(2))); }},
      {"outer ger", [](Call& c) { return outer_product(c, 0); }},
      {"addr", [](Call& c) { return added_to_self(c, outer_product(c, 1)); }},
      {"tensordot", contraction},
      {"einsum", einstein_sum},
      {"linalg_cross", cross_product},
      {"cosine_similarity", cosine_similarity},
      {"cdist _cdist_forward", all_distances},
      {"pairwise_distance", paired_distances},
      // With return_complex=False it gives the pairs that stand for complex numbers here anyway.
      {"stft", [](Call& c) { return find_complex_translation("aten.stft")->value(c); }},
  };
}

}  // namespace sprat::pt2
