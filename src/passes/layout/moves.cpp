#include "passes/layout/moves.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "passes/constants.h"
#include "passes/fuse/layer.h"
#include "passes/layout/reshape_orders.h"
#include "passes/legalize/legalize.h"
#include "passes/match.h"

namespace sprat {
namespace {

bool is_data_input(const Node& node, size_t index) {
  return node.input(index) != nullptr && index < (node.is<Gather>() ? 1 : node.op().data_inputs);
}

std::optional<Attributes> permuted_attributes(const Node& node, const Ints& order) {
  if (const auto* broadcast = node.get_if<Broadcast>()) return Broadcast{permuted(broadcast->shape, order)};
  if (const auto* gather = node.get_if<Gather>()) {
    if (gather->batch_axes != 0 || node.input(1)->rank() != 1) return std::nullopt;
    return Gather{.axis = inverse(order)[gather->axis], .wraps = gather->wraps};
  }
  if (!node.op().axes || node.attributes().find<Layout>() != nullptr) return std::nullopt;
  return node.op().axes.permute(node.attributes(), order);
}

bool can_adapt_operands(const Node& node, const Ints& order) {
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    if (!is_data_input(node, index) || follows_move(node, index)) continue;
    const Value* input = node.input(index);
    if (has_block_scales(input->type())) return false;
    if (input->constant() != nullptr) continue;
    const Shape raised = raised_to_rank(input->shape(), std::ssize(order));
    if (count_open_sizes(raised) > 1 || !std::ranges::is_sorted(without_unit_axes(order, raised))) return false;
  }
  return true;
}

// A target may take an operator along some axes only.
bool stays_legal(const Node& node, const Attributes& moved, const Ints& order, const Target& target) {
  if (node.traits().elementwise || needs_legalizing(node, target)) return true;
  const auto moved_type = [&](const Value* value) {
    return value->type().with_shape(permuted(raised_to_rank(value->shape(), std::ssize(order)), order));
  };
  Graph sketch;
  Values inputs;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Value* input = node.input(index);
    if (is_data_input(node, index)) {
      inputs.push_back(sketch.add_input({}, moved_type(input)));
    } else if (input != nullptr && input->constant() != nullptr) {
      inputs.push_back(sketch.add_constant(*input->constant()));
    } else {
      inputs.push_back(input != nullptr ? sketch.add_input({}, input->type()) : nullptr);
    }
  }
  std::vector<Type> results;
  for (const Value* result : node.results()) results.push_back(moved_type(result));
  return !needs_legalizing(*sketch.add_node(moved, inputs, results), target);
}

bool is_editable_fully_connected(const Node* node) { return is_editable_layer(node) && node->is<FullyConnected>(); }

std::optional<Move> plan_reshape(const Node& node, bool at_result, const Ints& order) {
  const Shape& near = (at_result ? node.result() : node.input(0))->shape();
  const Shape& far = (at_result ? node.input(0) : node.result())->shape();
  const auto reads_features = [](const Use& use) { return use.index == 0 && is_editable_fully_connected(use.user); };
  const bool meets_weights = at_result ? is_editable_fully_connected(sole_producer(node.input(0)))
                                       : std::ranges::all_of(node.result()->uses(), reads_features);
  Move move;
  (at_result ? move.result_order : move.input_order) = order;
  if (auto features = meets_weights && !far.empty() ? feature_order(near, far.back(), order) : std::nullopt) {
    move.features = std::move(*features);
  } else if (auto across = order_across_reshape(near, far, order)) {
    (at_result ? move.input_order : move.result_order) = std::move(*across);
  } else {
    return std::nullopt;
  }
  return move;
}

Value* moved_operand(Builder& builder, const Node& node, size_t index, const Ints& order) {
  Value* input = node.input(index);
  if (!is_data_input(node, index)) return input;
  if (follows_move(node, index)) return transposed_view(builder, input, order);
  Shape shape = permuted(raised_to_rank(input->shape(), std::ssize(order)), order);
  if (input->constant() == nullptr) return input->rank() == 0 ? input : build::reshape(builder, input, shape);

  const Tensor moved = transposed(*input->constant(), order);
  const auto has_full_rank = [&](const Value* other) {
    return other->constant() == nullptr && other->rank() == std::ssize(order);
  };
  if (node.traits().elementwise && std::ranges::any_of(node.inputs(), has_full_rank)) {
    shape.erase(shape.begin(), std::ranges::find_if(shape, [](const Dim& size) { return size != 1; }));
  }
  return successor_of(builder, input, reshaped(moved, shape).value_or(moved));
}

Value* moved_reshape(Rewriter& rewriter, Node& node, const Move& move) {
  Value* input = node.input(0);
  if (move.input_order.empty()) {
    Node& layer = *input->producer();
    const Values inputs = with_rows(rewriter, layer.inputs(), move.features);
    for (size_t index = 1; index < inputs.size(); ++index) rewriter.set_input(layer, index, inputs[index]);
  } else {
    input = transposed_view(rewriter, input, move.input_order);
  }
  if (!move.result_order.empty())
    return rewriter.add(Reshape{permuted(node.as<Reshape>().shape, move.result_order)}, {input});
  for (const Use& use : std::vector(node.result()->uses())) {
    rewriter.set_input(*use.user, 1, with_columns(rewriter, use.user->inputs(), move.features)[1]);
  }
  return rewriter.add(node.attributes(), {input});
}

Values moved_node(Builder& builder, const Node& node, const Ints& order) {
  Values inputs;
  for (size_t index = 0; index < node.inputs().size(); ++index)
    inputs.push_back(moved_operand(builder, node, index, order));
  std::vector<Type> storages;
  for (const Value* result : node.results()) storages.push_back(result->type());
  return builder.add_many_as(storages, permuted_attributes(node, order).value(), inputs);
}

}  // namespace

bool follows_move(const Node& node, size_t input) {
  if (!is_data_input(node, input)) return false;
  return node.is<Reshape>() ||
         (node.input(input)->constant() == nullptr && node.input(input)->rank() == node.result()->rank());
}

std::optional<Move> plan_move(const Terminal& terminal, const Ints& order, const Target& target) {
  if (terminal.node == nullptr || terminal.node->results().empty()) return std::nullopt;
  const Node& node = *terminal.node;
  if (!terminal.is_maker && !follows_move(node, terminal.index)) return std::nullopt;
  const auto has_axis_scales = [](const Value* value) { return value != nullptr && has_scale_for_each_index(value); };
  if (std::ranges::any_of(node.inputs(), has_axis_scales) || std::ranges::any_of(node.results(), has_axis_scales)) {
    return std::nullopt;
  }
  if (node.is<Reshape>()) return plan_reshape(node, terminal.is_maker, order);

  const auto has_its_rank = [&](const Value* result) { return result->rank() == std::ssize(order); };
  const auto moved =
      std::ranges::all_of(node.results(), has_its_rank) ? permuted_attributes(node, order) : std::nullopt;
  if (!moved || !can_adapt_operands(node, order) || !stays_legal(node, *moved, order, target)) return std::nullopt;
  return Move{order, order};
}

bool can_transpose(const Type& type, const Target& target) {
  if (type.element == ElementType::F32 || (type.is_quantized() && !type.quantization->per_tensor())) return true;
  const Type square = type.with_shape({2, 2});
  Graph sketch;
  return !needs_legalizing(*sketch.add_node(Transpose{{1, 0}}, {sketch.add_input({}, square)}, {square}), target);
}

void apply_move(Rewriter& rewriter, Node& node, const Move& move) {
  rewriter.move_to(node);
  Values results =
      node.is<Reshape>() ? Values{moved_reshape(rewriter, node, move)} : moved_node(rewriter, node, move.input_order);
  for (size_t i = 0; i < results.size() && !move.result_order.empty(); ++i) {
    results[i]->set_name(node.result(i)->name());
    results[i] = rewriter.add(Transpose{inverse(move.result_order)}, {results[i]});
  }
  rewriter.replace(node, results);
}

}  // namespace sprat
