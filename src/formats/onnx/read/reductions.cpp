#include <algorithm>

#include "compose/norms.h"
#include "compose/positions.h"
#include "compose/run_time_sizes.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"

namespace sprat::onnx {
namespace {

// Before opset 13, Softmax and its kin act on all the axes from theirs on.
template <class Function>
Value* along_softmax_axes(Call& c, Value* x, int64_t opset, const Function& function) {
  const int64_t axis = c.axis(x->rank(), opset < 13 ? 1 : -1);
  const std::span<const Dim> shape = x->shape();
  if (opset >= 13 || product(shape.subspan(axis + 1)) == 1) return function(x, axis);
  Value* rows = build::reshape(c.b, x, {product(shape.first(axis)), product(shape.subspan(axis))});
  return build::reshape(c.b, function(rows, 1), x->shape());
}

}  // namespace

Value* softmax_of_opset(Call& c, Value* x, int64_t opset, bool logarithm) {
  return along_softmax_axes(c, x, opset,
                            [&](Value* rows, int64_t axis) { return c.b.add(Softmax{axis, 1, logarithm}, {rows}); });
}

namespace {

// Gives the reduction with its axes kept.
using Reduction = Value* (*)(Builder&, Value*, const Ints&);

template <Reduction kReduction, bool kIsComposite = false>
Value* read_reduction(Call& c) {
  Value* x = kIsComposite ? c.wide_input(0) : c.input(0);
  Ints axes = c.list("axes", 1).value_or(Ints{});
  if (!c.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x->rank());
  axes = normalize_axes(axes, x->rank());
  Value* result = c.like_input(kReduction(c.b, x, axes));
  return c.flag("keepdims", true) ? result : build::squeeze(c.b, result, axes);
}

template <ReduceKind kKind>
Value* reduce_by(Builder& b, Value* x, const Ints& axes) {
  if (axes.empty()) return x;
  if (x->type().element != ElementType::Bool) return build::reduce(b, kKind, x, axes);
  return build::reduce(b, kKind == ReduceKind::Max ? ReduceKind::Any : ReduceKind::All, x, axes);
}

Value* sum_of_magnitudes(Builder& b, Value* x, const Ints& axes) {
  return reduce_by<ReduceKind::Sum>(b, build::unary(b, UnaryKind::Abs, x), axes);
}

Value* sum_of_squares(Builder& b, Value* x, const Ints& axes) {
  return reduce_by<ReduceKind::Sum>(b, build::mul(b, x, x), axes);
}

Value* euclidean_length(Builder& b, Value* x, const Ints& axes) {
  return build::unary(b, UnaryKind::Sqrt, sum_of_squares(b, x, axes));
}

Value* log_of_sum(Builder& b, Value* x, const Ints& axes) {
  return build::unary(b, UnaryKind::Log, reduce_by<ReduceKind::Sum>(b, x, axes));
}

Value* log_of_exponentials(Builder& b, Value* x, const Ints& axes) {
  return axes.empty() ? x : build::log_sum_exp(b, x, axes);
}

template <ArgKind kKind>
Value* read_arg_reduction(Call& c) {
  Value* x = c.data();
  const int64_t axis = c.axis(x->rank(), 0);
  const bool last = c.flag("select_last_index");
  Value* index = c.b.add(ArgReduce{kKind, axis}, {last ? build::reverse(c.b, x, axis) : x});
  if (last) index = build::sub(c.b, build::dims(c.b, {x->shape()[axis] - 1}), index);
  return c.flag("keepdims", true) ? index : build::squeeze(c.b, index, {axis});
}

Value* read_cum_sum(Call& c) {
  Value* x = c.input(0);
  return c.b.add(CumSum{normalize_axis(c.dim(1).number(), x->rank()), c.flag("exclusive"), c.flag("reverse")}, {x});
}

Values read_top_k(Call& c) {
  c.ignore({"sorted"});
  Value* x = c.input(0);
  const int64_t axis = c.axis(x->rank(), -1);
  const bool largest = c.flag("largest", true);
  if (!c.has("k") && c.input(1)->constant() == nullptr)
    return build::top_k_at_run_time(c.b, x, axis, c.input(1), largest);
  return c.b.add_many(TopK{axis, c.has("k") ? c.integer("k") : c.dim(1).number(), largest}, {x});
}

template <bool kLogarithm>
Value* read_softmax(Call& c) {
  return softmax_of_opset(c, c.input(0), c.opset(), kLogarithm);
}

Value* read_hardmax(Call& c) {
  return along_softmax_axes(c, c.input(0), c.opset(), [&](Value* x, int64_t axis) {
    Value* best = build::squeeze(c.b, c.b.add(ArgReduce{ArgKind::Max, axis}, {x}), {axis});
    return build::cast(c.b, build::one_hot(c.b, best, x->shape()[axis], axis), x->type().element);
  });
}

Value* read_lp_normalization(Call& c) {
  constexpr float kTiny = 1e-30F;  // so that a vector of zeros stays zero
  Value* x = c.wide_input(0);
  const Ints axes = {c.axis(x->rank(), -1)};
  const int64_t p = c.integer("p", 2);
  if (p == 2) return c.like_input(c.b.add(Normalize{NormKind::L2, axes, kTiny}, {x}));
  if (p != 1) malformed("p must be 1 or 2, not {}", p);
  return c.like_input(build::div(c.b, x, build::clamp(c.b, sum_of_magnitudes(c.b, x, axes), kTiny, kInfinity)));
}

template <ReduceKind kKind>
Value* read_global_pool(Call& c) {
  return reduce_by<kKind>(c.b, c.input(0), axis_range(2, std::max<int64_t>(c.input(0)->rank(), 2)));
}

}  // namespace

Readers reduction_readers() {
  return {
      {"ReduceSum", read_reduction<reduce_by<ReduceKind::Sum>>},
      {"ReduceMean", read_reduction<reduce_by<ReduceKind::Mean>>},
      {"ReduceProd", read_reduction<reduce_by<ReduceKind::Product>>},
      {"ReduceMax", read_reduction<reduce_by<ReduceKind::Max>>},
      {"ReduceMin", read_reduction<reduce_by<ReduceKind::Min>>},
      {"ReduceL1", read_reduction<sum_of_magnitudes, true>},
      {"ReduceL2", read_reduction<euclidean_length, true>},
      {"ReduceSumSquare", read_reduction<sum_of_squares, true>},
      {"ReduceLogSum", read_reduction<log_of_sum, true>},
      {"ReduceLogSumExp", read_reduction<log_of_exponentials, true>},
      {"ArgMax", read_arg_reduction<ArgKind::Max>},
      {"ArgMin", read_arg_reduction<ArgKind::Min>},
      {"CumSum", read_cum_sum},
      {"TopK", read_top_k},
      {"Softmax", read_softmax<false>},
      {"LogSoftmax", read_softmax<true>},
      {"Hardmax", read_hardmax},
      {"LpNormalization", read_lp_normalization},
      {"GlobalAveragePool", read_global_pool<ReduceKind::Mean>},
      {"GlobalMaxPool", read_global_pool<ReduceKind::Max>},
  };
}

}  // namespace sprat::onnx
