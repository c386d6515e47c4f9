#include "passes/match.h"

#include <algorithm>
#include <cmath>

#include "ops/moved_scales.h"
#include "ops/movement.h"
#include "passes/constants.h"

namespace sprat {
namespace {

bool is_step(const Node& node) {
  using enum UnaryKind;
  using enum BinaryKind;
  if (const auto* unary = node.get_if<Unary>()) {
    if (std::ranges::count(std::array{Sign, Floor, Ceil, Trunc, Round}, unary->kind) > 0) return true;
  }
  if (const auto* binary = node.get_if<Binary>()) {
    if (std::ranges::count(std::array{FloorDiv, FloorMod, Remainder}, binary->kind) > 0) return true;
  }
  const Type& result = node.result()->type();
  return !is_float(result.element) && !result.is_quantized();
}

}  // namespace

bool has_scale_for_each_index(const Value* value) { return has_many_scales(value->type()); }

size_t count_open_sizes(const Shape& shape) {
  return std::ranges::count_if(shape, [](const Dim& size) { return !size.is_number(); });
}

bool is_unary(const Node* node, UnaryKind kind) {
  return node != nullptr && node->is<Unary>() && node->as<Unary>().kind == kind;
}

bool is_binary(const Node* node, BinaryKind kind) {
  return node != nullptr && node->is<Binary>() && node->as<Binary>().kind == kind &&
         node->as<Binary>().activation.is_none();
}

std::optional<double> uniform_value(const Value* value) {
  const Tensor* tensor = value->constant();
  if (tensor == nullptr || !is_uniform(*tensor) || has_scale_for_each_index(value)) return std::nullopt;
  return tensor->real_at(0);
}

bool fits_within(const Value* operand, const Value* x) {
  if (operand->rank() > x->rank()) return false;
  const auto fits = [](const Dim& size, const Dim& full) { return size == 1 || (size == full && !size.is_unknown()); };
  return std::equal(operand->shape().rbegin(), operand->shape().rend(), x->shape().rbegin(), fits);
}

std::optional<ConstantOperation> as_constant_operation(const Node* node) {
  const Binary* binary = node != nullptr ? node->get_if<Binary>() : nullptr;
  if (binary == nullptr) return std::nullopt;
  const bool first = node->input(0)->constant() != nullptr;
  Value* constant = node->input(first ? 0 : 1);
  Value* x = node->input(first ? 1 : 0);
  if (constant->constant() == nullptr || x->constant() != nullptr || !fits_within(constant, x)) return std::nullopt;
  return ConstantOperation{binary->kind, binary->activation, x, constant, first};
}

std::optional<ClampOperation> as_clamp(const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (const auto* clamp = node->get_if<Clamp>()) {
    if (!same_storage(node->input(0)->type(), node->result()->type())) return std::nullopt;
    return ClampOperation{node->input(0), clamp->range};
  }
  const bool is_floor = is_binary(node, BinaryKind::Maximum);
  if (!is_floor && !is_binary(node, BinaryKind::Minimum)) return std::nullopt;
  const auto operation = as_constant_operation(node);
  const auto bound = operation && is_f32(operation->x) ? uniform_value(operation->constant) : std::nullopt;
  if (!bound || std::isnan(*bound)) return std::nullopt;
  const auto limit = static_cast<float>(*bound);
  return ClampOperation{operation->x, is_floor ? Activation{.low = limit} : Activation{.high = limit}};
}

Activation clamp_after(const Activation& first, const Activation& second) {
  const auto through_second = [&](float x) { return std::min(std::max(x, second.low), second.high); };
  return {through_second(std::min(first.low, first.high)), through_second(first.high)};
}

bool feeds_a_step(const Value* value) {
  constexpr size_t kMostVisited = 12;
  std::vector<const Value*> reached = {value};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Use& use : reached[i]->uses()) {
      if (use.user->results().empty()) continue;
      const Traits traits = use.user->traits();
      if (!traits.elementwise && !traits.moves_data) continue;
      if (is_step(*use.user)) return true;
      if (reached.size() == kMostVisited) break;
      reached.push_back(use.user->result());
    }
  }
  return false;
}

std::optional<int64_t> axis_after_reshape(const Shape& from, int64_t axis, const Shape& to) {
  const Dim stride = product(std::span(from).subspan(axis + 1));
  if (stride.is_unknown() || from[axis].is_unknown()) return std::nullopt;
  for (int64_t other = 0; other < std::ssize(to); ++other) {
    if (to[other] == from[axis] && product(std::span(to).subspan(other + 1)) == stride) return other;
  }
  return std::nullopt;
}

std::optional<Ints> source_axes(const Node& view) {
  if (view.is<Transpose>()) return view.as<Transpose>().order;
  if (!view.is<Reshape>()) return std::nullopt;
  const Shape& from = view.input(0)->shape();
  const Shape& to = view.result()->shape();
  const Ints old_axes = without_unit_axes(axis_range(0, std::ssize(from)), from);
  const Ints new_axes = without_unit_axes(axis_range(0, std::ssize(to)), to);
  if (permuted(from, old_axes) != permuted(to, new_axes) || std::ranges::count(from, Dim::unknown()) > 1) {
    return std::nullopt;
  }
  Ints sources(to.size(), -1);
  for (size_t i = 0; i < new_axes.size(); ++i) sources[new_axes[i]] = old_axes[i];
  return sources;
}

Ints without_unit_axes(const Ints& order, const Shape& shape) {
  Ints kept = order;
  std::erase_if(kept, [&](int64_t axis) { return shape[axis] == 1; });
  return kept;
}

std::span<Value* const> data_inputs_of(const Node& node) {
  return std::span(node.inputs()).first(std::min(node.inputs().size(), node.op().data_inputs));
}

Value* add_like(Builder& builder, const Node& node, Values inputs) {
  const std::shared_ptr<const Origin> current = builder.origin();
  builder.set_origin(node.shared_origin());
  Value* result = builder.add_as(node.result()->type(), node.attributes(), std::move(inputs));
  builder.set_origin(current);
  return result;
}

Values with_first_input(const Node& node, Value* first) {
  Values inputs = node.inputs();
  inputs.at(0) = first;
  return inputs;
}

Value* activated(Builder& builder, Value* x, const Activation& activation) {
  return activation.is_none() ? x : builder.add(Clamp{activation}, {x});
}

}  // namespace sprat
