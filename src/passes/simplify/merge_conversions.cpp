#include "ops/conversion.h"
#include "ops/folding.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: quantizing a float and dequantizing it again loses precision on purpose, so that pair stays.

namespace sprat {
namespace {

bool holds_every(ElementType wide, ElementType narrow) {
  if (wide == narrow || narrow == ElementType::Bool) return true;
  if (wide == ElementType::Bool || narrow == ElementType::U64) return false;
  if (is_float(wide)) return size_of(wide) > size_of(narrow);
  return !is_float(narrow) && lowest_of(wide) <= lowest_of(narrow) && highest_of(wide) >= highest_of(narrow);
}

// cast(cast(x))  ->  cast(x), if the first loses nothing
bool merge_casts(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.is<Cast>() ? outer.input(0)->producer_if<Cast>() : nullptr;
  if (inner == nullptr) return false;
  const ElementType from = inner->input(0)->type().element;
  const ElementType middle = inner->as<Cast>().to;
  const ElementType to = outer.as<Cast>().to;
  // Floats saturate where integers wrap.
  const bool overflows_alike = is_float(middle) == is_float(from) || is_float(to) || holds_every(to, from);
  if (!holds_every(middle, from) || !overflows_alike) return false;
  rewriter.replace(outer, outer.attributes(), {inner->input(0)});
  return true;
}

bool is_rescaling(const Node* node) { return node != nullptr && (node->is<Quantize>() || node->is<Dequantize>()); }

Tensor convert_as(const Node& node, const Tensor& input) {
  const Tensor* const inputs[] = {&input};
  const Type result = node.result()->type().with_shape(input.type().shape);
  return evaluate(node.attributes(), inputs, {&result, 1}).at(0);
}

// Two conversions of an integer become one, or none, if that gives the same for every stored value.
bool merge_rescalings(Node& outer, Rewriter& rewriter) {
  const Node* inner = is_rescaling(&outer) ? outer.input(0)->producer() : nullptr;
  if (!is_rescaling(inner)) return false;
  Value* x = inner->input(0);
  if (!x->type().is_quantized() || size_of(x->type().element) > 2) return false;
  if (has_scale_for_each_index(x) || has_scale_for_each_index(inner->result()) ||
      has_scale_for_each_index(outer.result())) {
    return false;
  }

  const Ints stored = axis_range(x->type().lowest(), x->type().highest() + 1);
  const Tensor every_value = Tensor::from_ints(x->type().with_shape({std::ssize(stored)}), stored);
  const Tensor wanted = convert_as(outer, convert_as(*inner, every_value));
  if (wanted == every_value) {
    rewriter.replace(outer, x);
    return true;
  }
  // Runtimes requantize in more than one way, and agree only where nothing is rounded.
  const bool rounds = outer.is<Quantize>() && outer.result()->type().scale() != x->type().scale();
  if (rounds || wanted != convert_as(outer, every_value)) return false;
  rewriter.replace(outer, outer.is<Quantize>() ? Attributes(Quantize{}) : outer.attributes(), {x});
  return true;
}

}  // namespace

extern const Pass kMergeConversions = {
    .name = "merge-conversions",
    .summary = "Joins or cancels casts, and quantize and dequantize pairs, where no value changes.",
    .groups = {Group::Simplify},
    .rules = {merge_casts, merge_rescalings},
};

}  // namespace sprat
