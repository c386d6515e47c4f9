#include <cmath>

#include "compose/attention.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "passes/fuse/mask_flags.h"
#include "passes/match.h"
#include "passes/pass.h"

// Exporters spell attention with a guard, which looks for rows of scores that are all minus infinity and gives zeros
// there. LiteRT's sums are never infinite, nor are integers, so the guard must look at the mask instead, or at the
// flags that it was made from. As for attention that comes whole, the products themselves are taken to be finite.

namespace sprat {
namespace {

// A Bool value, or its opposite.
struct Flags {
  const Node* source;
  bool is_negated;
};

Flags behind_negations(const Value* flags) {
  Flags found = {flags->producer(), false};
  while (is_unary(found.source, UnaryKind::Not)) found = {found.source->input(0)->producer(), !found.is_negated};
  return found;
}

bool is_minus_infinity(const Value* value) { return uniform_value(value) == -kInfinity; }

// Whether the flags are true, rather than false, where the scores are minus infinity. Empty if they say something else.
std::optional<bool> marks_hidden_scores(const Value* value, const Value* scores) {
  const auto [test, is_negated] = behind_negations(value);
  const bool is_equal = is_binary(test, BinaryKind::Equal);
  if (!is_equal && !is_binary(test, BinaryKind::NotEqual)) return std::nullopt;
  const size_t side = test->input(0) == scores ? 0 : 1;
  const Value* other = test->input(1 - side);
  if (test->input(side) != scores || !is_minus_infinity(other) || !fits_within(other, scores)) return std::nullopt;
  return is_equal != is_negated;
}

// Likewise for the rows that are minus infinity all through, where the softmax is NaN.
std::optional<bool> marks_hidden_rows(const Value* value, const Node& softmax) {
  const auto [test, is_negated] = behind_negations(value);
  const Value* weights = softmax.result();
  if (is_binary(test, BinaryKind::NotEqual) && test->input(0) == weights && test->input(1) == weights)
    return !is_negated;

  const Reduce* reduce = test != nullptr ? test->get_if<Reduce>() : nullptr;
  if (reduce == nullptr || reduce->axes != Ints{weights->rank() - 1}) return std::nullopt;
  const std::optional<bool> marks_hidden = marks_hidden_scores(test->input(0), softmax.input(0));
  if (!marks_hidden || reduce->kind != (*marks_hidden ? ReduceKind::All : ReduceKind::Any)) return std::nullopt;
  return *marks_hidden != is_negated;
}

bool is_product_of_matrices(const Value* value) {
  while (const Node* node = value->producer()) {
    // A bias could be a mask.
    if (node->is<MatMul>() || node->is<FullyConnected>()) return node->input(2) == nullptr;
    const std::optional<ConstantOperation> scaling = as_constant_operation(node);
    const double factor = scaling ? uniform_value(scaling->constant).value_or(0) : 0;
    if (node->is<Reshape>() || node->is<Transpose>()) {
      value = node->input(0);
    } else if (factor != 0 && std::isfinite(factor) &&
               (scaling->kind == BinaryKind::Mul ||
                (scaling->kind == BinaryKind::Div && !scaling->constant_is_first))) {
      value = scaling->x;
    } else {
      break;
    }
  }
  return false;
}

// The Bool value that an added mask was made from, if there is one.
Value* plainest_form_of(Value* mask) {
  const Node* choice = mask->producer_if<Select>();
  const bool is_made_of_flags = choice != nullptr && uniform_value(choice->input(1)) == 0 &&
                                is_minus_infinity(choice->input(2)) && choice->input(0)->shape() == mask->shape();
  return is_made_of_flags ? choice->input(0) : mask;
}

// The softmax whose hidden rows this node turns to zeros, or null.
Node* guarded_softmax(const Node& node) {
  if (!node.is<Select>() || !is_f32(node.result())) return nullptr;
  for (const size_t side : {1, 2}) {
    Node* softmax = node.input(side)->producer_if<Softmax>();
    if (softmax == nullptr || uniform_value(node.input(3 - side)) != 0) continue;
    const Value* weights = softmax->result();
    const bool is_plain = softmax->attributes() == Softmax{.axis = weights->rank() - 1};
    if (!is_plain || weights->rank() < 2 || weights->shape() != node.result()->shape()) continue;
    if (marks_hidden_rows(node.input(0), *softmax) == (side == 2)) return softmax;
  }
  return nullptr;
}

// A reshape that only regroups the rows, or null.
const Node* regrouping_behind(const Value* scores) {
  const Node* reshape = scores->producer_if<Reshape>();
  if (reshape == nullptr || reshape->input(0)->rank() < 2) return nullptr;
  const Dim& length = scores->shape().back();
  return !length.is_unknown() && reshape->input(0)->shape().back() == length ? reshape : nullptr;
}

bool recognize_masked_softmax(Node& node, Rewriter& rewriter, const PassContext& context) {
  const Node* softmax = guarded_softmax(node);
  if (softmax == nullptr || !context.options.allows_rewrites_of(2)) return false;
  if (is_product_of_matrices(softmax->input(0))) {
    rewriter.replace(node, softmax->result());
    return true;
  }
  const Node* view = regrouping_behind(softmax->input(0));
  const Node* sum = (view != nullptr ? view : softmax)->input(0)->producer();
  if (!is_binary(sum, BinaryKind::Add)) return false;
  const size_t side = is_product_of_matrices(sum->input(0)) ? 0 : 1;
  Value *scores = sum->input(side), *mask = sum->input(1 - side);
  if (!is_product_of_matrices(scores) || scores->shape() != sum->result()->shape()) return false;

  // Each part keeps its name, for recipes.
  rewriter.set_origin(sum->shared_origin());
  const build::MaskedScores masked = build::mask_scores(rewriter, scores, {.mask = plainest_form_of(mask)});
  rewriter.set_origin(softmax->shared_origin());
  Value* weights = rewriter.add(Softmax{.axis = scores->rank() - 1}, {masked.scores});
  rewriter.set_origin(node.shared_origin());
  weights = masked.with_hidden_rows_zeroed(rewriter, weights);
  rewriter.replace(node, view != nullptr ? add_like(rewriter, *view, with_first_input(*view, weights)) : weights);
  return true;
}

bool test_flags_instead_of_mask(Node& node, Rewriter& rewriter, const PassContext& context) {
  const bool is_equal = is_binary(&node, BinaryKind::Equal);
  if ((!is_equal && !is_binary(&node, BinaryKind::NotEqual)) || !context.options.allows_rewrites_of(2)) return false;
  const Value* mask = node.input(0);
  if (mask->constant() != nullptr || !is_minus_infinity(node.input(1)) || !fits_within(node.input(1), mask))
    return false;
  Value* visible = visible_parts_of(rewriter, mask);
  if (visible == nullptr) return false;
  rewriter.replace(node, is_equal ? rewriter.add(Unary{UnaryKind::Not}, {visible}) : visible);
  return true;
}

}  // namespace

extern const Pass kRecognizeMaskedSoftmax = {
    .name = "recognize-masked-softmax",
    .summary = "Finds the guard of spelled-out attention against fully masked rows, and moves it to the mask.",
    .groups = {Group::Fuse},
    .before = {"matmul-to-fully-connected", "fold-scale-and-shift"},
    .is_required = true,
    .rules = {recognize_masked_softmax, test_flags_instead_of_mask},
};

}  // namespace sprat
