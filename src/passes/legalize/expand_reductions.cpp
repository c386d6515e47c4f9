// Operators along axes that the target lacks, or has only in a narrower form.

#include <bit>
#include <cmath>
#include <numbers>

#include "compose/taps.h"
#include "ops/linear.h"
#include "ops/microscale.h"
#include "ops/signal.h"
#include "ops/sound.h"
#include "passes/legalize/remedy.h"
#include "passes/legalize/term.h"

namespace sprat::legalize {
namespace {

bool has_norm_kernel(const Node& node, const Normalize& norm, const Target& target) {
  const Type& x = node.input(0)->type();
  if (x.is_quantized()) return true;
  if (norm.axes != Ints{x.rank() - 1} || x.rank() > 4) return false;
  if (norm.kind == NormKind::Rms)
    return has_builtin(target, "RMS_NORM", number_of(x)) && x.rank() >= 3 && x.shape.back().is_number();
  return norm.kind == NormKind::L2 && norm.epsilon == kL2Epsilon && !lacks_kernel(node, target);
}

Values log_softmax_from_parts(const Site& site) {
  const auto& softmax = site.node.as<Softmax>();
  const auto along = [&](ReduceKind kind, const Term& x) {
    return Term{site.b, build::reduce(site.b, kind, x.value, {softmax.axis})};
  };
  const Term given{site.b, site.x()};
  const Term x = softmax.beta == 1 ? given : given * softmax.beta;
  const Term shifted = x - along(ReduceKind::Max, x);
  return {(shifted - along(ReduceKind::Sum, shifted(UnaryKind::Exp))(UnaryKind::Log)).value};
}

// Reverses the order of all values without overflowing, and undoes itself.
Value* mirrored(Builder& b, Value* x) {
  return build::unary(b, is_float(x->type().element) ? UnaryKind::Neg : UnaryKind::Not, x);
}

Values smallest_from_largest(const Site& site) {
  TopK top = site.node.as<TopK>();
  top.largest = true;
  const Values results = site.b.add_many(top, {mirrored(site.b, site.x())});
  return {mirrored(site.b, results[0]), results[1]};
}

Values minimum_from_maximum(const Site& site) {
  return {
      mirrored(site.b, site.b.add(Reduce{ReduceKind::Max, site.node.as<Reduce>().axes}, {mirrored(site.b, site.x())}))};
}

Values truth_from_extremes(const Site& site) {
  const auto& reduce = site.node.as<Reduce>();
  const Reduce extreme{reduce.kind == ReduceKind::Any ? ReduceKind::Max : ReduceKind::Min, reduce.axes};
  return {(Term{site.b, site.b.add(extreme, {build::cast(site.b, site.x(), ElementType::F32)})} > 0.5).value};
}

// Multiplies the halves of an axis until one element is left.
Values product_by_halving(const Site& site) {
  Builder& b = site.b;
  Value* x = site.x();
  for (const int64_t axis : site.node.as<Reduce>().axes) {
    for (int64_t size = x->type().size(axis); size > 1; size = x->type().size(axis)) {
      Values parts = {
          build::mul(b, build::slice(b, x, axis, 0, size / 2), build::slice(b, x, axis, size / 2, size / 2))};
      if (size % 2 == 1) parts.push_back(build::slice(b, x, axis, size - 1, 1));
      x = build::concat(b, parts, axis);
    }
  }
  return {x};
}

Values fourier_as_product(const Site& site) {
  const int64_t length = site.x()->shape().back().number();
  const int64_t bins = length / 2 + 1;
  build::expect_small_table(2 * bins * length);
  std::vector<float> waves(2 * bins * length);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t place = 0; place < length; ++place) {
      const double angle =
          2 * std::numbers::pi * static_cast<double>(bin * place % length) / static_cast<double>(length);
      waves[2 * bin * length + place] = static_cast<float>(std::cos(angle));
      waves[(2 * bin + 1) * length + place] = static_cast<float>(-std::sin(angle));
    }
  }
  Value* sums = site.b.add(FullyConnected{}, {site.x(), site.b.constant(Tensor::of({2 * bins, length}, waves))});
  return {build::reshape(site.b, sums, site.result().shape)};
}

Remedy diagnose_reduce(const Node& node, ReduceKind kind) {
  const Type& x = node.input(0)->type();
  if (!x.is_static() || x.element_count() == 0) return nullptr;
  if (kind == ReduceKind::Any || kind == ReduceKind::All) return truth_from_extremes;
  if (kind == ReduceKind::Min && x.element == ElementType::F32) return minimum_from_maximum;
  return kind == ReduceKind::Product ? product_by_halving : nullptr;
}

Remedy diagnose_reduction(const Node& node, const Target& target) {
  if (const auto* norm = node.get_if<Normalize>()) return has_norm_kernel(node, *norm, target) ? nullptr : decompose;
  // Frames of integers wait for the front end that they belong to.
  if (node.is<Frames>()) return is_float(node.result()->type().element) ? decompose : nullptr;
  if (node.is<Microscale>()) return target.format == Format::Circle ? nullptr : decompose;
  if (node.input(0) == nullptr || node.input(0)->type().is_quantized()) return nullptr;
  if (const auto* softmax = node.get_if<Softmax>()) {
    return softmax->logarithm && (softmax->beta != 1 || lacks_kernel(node, target)) ? log_softmax_from_parts : nullptr;
  }
  if (const auto* top = node.get_if<TopK>()) return top->largest ? nullptr : smallest_from_largest;
  if (const auto* reduce = node.get_if<Reduce>())
    return lacks_kernel(node, target) ? diagnose_reduce(node, reduce->kind) : nullptr;
  if (!node.is<Rfft>() || !node.input(0)->shape().back().is_number()) return nullptr;
  const auto length = static_cast<uint64_t>(node.input(0)->shape().back().number());
  return !std::has_single_bit(length) || length < 2 || lacks_kernel(node, target) ? fourier_as_product : nullptr;
}

}  // namespace

extern const LegalizingPass kExpandReductions = legalizing_pass<diagnose_reduction>(
    "expand-reductions",
    "Builds the norms, reductions and Fourier transforms that the target lacks from smaller operators.");

}  // namespace sprat::legalize
