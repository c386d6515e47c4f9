// Operators along axes: sums, extremes, moments, norms, scans and sorting.

#include "compose/norms.h"
#include "formats/pt2/aten/common.h"

namespace sprat::pt2 {
namespace {

// The axes that a node's "dim" names, and what its "keepdim" asks for. No axes mean all.
class ReducedAxes {
 public:
  ReducedAxes(Call& c, const Value* x) : b_(c.b), keeps_(c.flag("keepdim")), axes_(c.ints("dim")) {
    axes_ = axes_.empty() || x->rank() == 0 ? axis_range(0, x->rank()) : normalize_axes(axes_, x->rank());
  }

  const Ints& list() const { return axes_; }
  // For a result that has kept the axes.
  Value* finish(Value* kept) const { return keeps_ ? kept : build::squeeze(b_, kept, axes_); }
  Value* reduce(ReduceKind kind, Value* x) const { return finish(build::reduce(b_, kind, x, axes_)); }

 private:
  Builder& b_;
  bool keeps_;
  Ints axes_;
};

template <ReduceKind Kind, ReduceKind OnBools = Kind>
Value* reduction(Call& c) {
  Value* x = c.operand(0);
  return ReducedAxes(c, x).reduce(x->type().element == ElementType::Bool ? OnBools : Kind, x);
}

template <ReduceKind Kind>
Value* truth_reduction(Call& c) {
  Value* x = c.operand(0, ElementType::Bool);
  // Here alone, an empty list of axes means none.
  const ReducedAxes axes(c, x);
  const bool has_no_axes = c.has("dim") && c.ints("dim").empty();
  return build::cast(c.b, has_no_axes ? x : axes.reduce(Kind, x), c.result_element());
}

Value* count_nonzero(Call& c) {
  Value* flags = build::cast(c.b, c.operand(0, ElementType::Bool), ElementType::I64);
  return ReducedAxes(c, flags).reduce(ReduceKind::Sum, flags);
}

template <ArgKind Kind>
Value* index_of_extreme(Call& c) {
  Value* x = c.self();
  if (x->type().element == ElementType::Bool) x = build::cast(c.b, x, ElementType::I32);
  const ReducedAxes axes(c, x);
  if (axes.list().size() == 1) return axes.finish(c.b.add(ArgReduce{Kind, axes.list()[0]}, {x}));
  Value* index = c.b.add(ArgReduce{Kind, 0}, {flattened(c.b, x)});
  return axes.finish(build::reshape(c.b, index, Shape(x->rank(), Dim(1))));
}

// max(x), max(x, dim) with its indices, and max(x, other).
template <ArgKind Kind>
Values extreme(Call& c) {
  constexpr bool kIsMax = Kind == ArgKind::Max;
  if (c.has("other")) return {find_translation(kIsMax ? "aten.maximum" : "aten.minimum")->value(c)};
  Value* values =
      reduction<(kIsMax ? ReduceKind::Max : ReduceKind::Min), (kIsMax ? ReduceKind::Any : ReduceKind::All)>(c);
  if (!c.is_result_used(1)) return {values};
  return {values, index_of_extreme<Kind>(c)};
}

template <bool TakesRoot>
Values moments(Call& c) {
  Value* x = c.self();
  const ReducedAxes axes(c, x);
  Value* spread = build::variance(c.b, x, axes.list(), c.real("correction", c.flag("unbiased", true) ? 1 : 0));
  Values results = {axes.finish(TakesRoot ? build::unary(c.b, UnaryKind::Sqrt, spread) : spread)};
  if (c.is_result_used(1)) results.push_back(axes.reduce(ReduceKind::Mean, x));
  return results;
}

Value* norm_of_order(Call& c, double order) {
  const ReducedAxes axes(c, c.self());
  return axes.finish(vector_norm(c.b, c.operand(0), order, axes.list()));
}

// On two axes, an order names a matrix norm.
Value* vector_or_matrix_norm(Call& c) {
  if (!c.has("ord") || (c.argument("ord").kind == ExportedArgument::Kind::Text && c.text("ord") == "fro")) {
    return norm_of_order(c, 2);
  }
  if (ReducedAxes(c, c.self()).list().size() != 1) unsupported("as a matrix norm other than Frobenius'");
  return norm_of_order(c, c.real("ord"));
}

Value* log_sum_exp(Call& c) {
  const ReducedAxes axes(c, c.self());
  return axes.finish(build::log_sum_exp(c.b, c.operand(0), axes.list()));
}

Value* running_sum(Call& c) {
  const int64_t axis = c.axis("dim", c.self()->rank());
  return c.self()->rank() == 0 ? c.operand(0) : c.b.add(CumSum{axis}, {c.operand(0)});
}

// Each round doubles how many elements every product covers.
Value* running_product(Call& c) {
  Value* x = c.operand(0);
  const int64_t axis = c.axis("dim", x->rank());
  const int64_t size = x->rank() == 0 ? 1 : x->type().size(axis);
  for (int64_t covered = 1; covered < size; covered *= 2) {
    Value* later = build::mul(c.b, build::slice(c.b, x, axis, covered, size - covered),
                              build::slice(c.b, x, axis, 0, size - covered));
    x = build::concat(c.b, {build::slice(c.b, x, axis, 0, covered), later}, axis);
  }
  return x;
}

Value* differences(Call& c) {
  const int64_t axis = normalize_axis(c.integer("dim", -1), c.self()->rank());
  Values parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (c.has(name)) parts.push_back(c.operand(name));
  }
  Value* x = build::concat(c.b, parts, axis);
  const BinaryKind kind = c.result_element() == ElementType::Bool ? BinaryKind::Xor : BinaryKind::Sub;
  const int64_t order = c.integer("n", 1);
  constexpr int64_t kHighestOrder = 64;
  if (order < 1 || order > kHighestOrder) unsupported("of order {}", order);
  for (int64_t i = 0; i < order; ++i) {
    const Dim size = x->shape()[axis] - 1;
    x = build::binary(c.b, kind, build::slice(c.b, x, axis, 1, size), build::python_slice(c.b, x, axis, 0, -1));
  }
  return x;
}

Values first_in_order(Call& c, const TopK& top) {
  Values results = c.b.add_many(top, {at_least_vector(c.b, c.self())});
  for (Value*& result : results) result = scalar_if(c.b, c.self(), result);
  return results;
}

Values top_elements(Call& c) {
  c.ignore({"sorted"});
  return first_in_order(c, {c.axis("dim", c.self()->rank(), -1), c.integer("k"), c.flag("largest", true)});
}

Values sorted_elements(Call& c) {
  c.ignore({"stable"});
  const int64_t axis = c.axis("dim", c.self()->rank(), -1);
  return first_in_order(c, {axis, c.self()->rank() == 0 ? 1 : c.self()->type().size(axis), c.flag("descending")});
}

// The element that sorting would put at `place`, and its index.
Values element_in_order(Call& c, Value* x, const Dim& place) {
  const int64_t axis = c.axis("dim", x->rank(), -1);
  const bool keeps_axis = c.flag("keepdim") && x->rank() > 0;
  Values results = c.b.add_many(TopK{axis, (place + 1).number(), false}, {at_least_vector(c.b, x)});
  for (Value*& result : results) {
    result = keeps_axis ? build::slice(c.b, result, axis, place, 1) : build::take(c.b, result, axis, place);
  }
  return results;
}

// Of two middle elements, the lower.
Values median_element(Call& c) {
  Value* x = c.has("dim") ? c.self() : flattened(c.b, c.self());
  const Dim size = x->rank() == 0 ? 1 : x->shape()[c.axis("dim", x->rank(), -1)];
  return element_in_order(c, x, floor_divide(size - 1, 2));
}

}  // namespace

Translations reduction_translations() {
  using R = ReduceKind;
  return {
      {"sum", reduction<R::Sum, R::Any>},
      {"mean", reduction<R::Mean>},
      {"prod", reduction<R::Product, R::All>},
      {"amax", reduction<R::Max, R::Any>},
      {"amin", reduction<R::Min, R::All>},
      {"aminmax", [](Call& c) { return Values{reduction<R::Min, R::All>(c), reduction<R::Max, R::Any>(c)}; }},
      {"any", truth_reduction<R::Any>},
      {"all", truth_reduction<R::All>},
      {"count_nonzero", count_nonzero},
      {"max", extreme<ArgKind::Max>},
      {"min", extreme<ArgKind::Min>},
      {"argmax", index_of_extreme<ArgKind::Max>},
      {"argmin", index_of_extreme<ArgKind::Min>},
      {"var var_mean", moments<false>},
      {"std std_mean", moments<true>},
      {"linalg_vector_norm", [](Call& c) { return norm_of_order(c, c.real("ord", 2)); }},
      {"norm frobenius_norm", [](Call& c) { return norm_of_order(c, c.real("p", 2)); }},
      {"linalg_norm", vector_or_matrix_norm},
      {"logsumexp", log_sum_exp},
      {"cumsum", running_sum},
      {"cumprod", running_product},
      {"diff", differences},
      {"topk", top_elements},
      {"sort", sorted_elements},
      {"kthvalue", [](Call& c) { return element_in_order(c, c.self(), c.dim("k") - 1); }},
      {"median", median_element},
      {"argsort", [](Call& c) { return sorted_elements(c).at(1); }},
  };
}

}  // namespace sprat::pt2
