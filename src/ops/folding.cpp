#include "ops/folding.h"

#include <algorithm>

#include "ir/operator.h"
#include "ops/control.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/microscale.h"
#include "ops/movement.h"
#include "ops/size_arithmetic.h"
#include "ops/size_bounds.h"
#include "support/error.h"

namespace sprat {
namespace {

constexpr int64_t kMostFoldedGrowth = 64 << 10;
constexpr int64_t kLongestFoldedRange = 1 << 20;
// Fewer elements than this are settings, such as a scalar or a table of sizes, and not weights.
constexpr int64_t kFewestWeights = 17;

bool is_symbolic(const Dim& size) { return !size.is_number() && !size.is_unknown(); }

bool mentions_symbols(const Attributes& attributes) {
  return std::ranges::any_of(attributes.fields(), [](const Field& field) {
    Dim* const* size = std::get_if<Dim*>(&field.pointer);
    Shape* const* shape = std::get_if<Shape*>(&field.pointer);
    return (size != nullptr && is_symbolic(**size)) || (shape != nullptr && std::ranges::any_of(**shape, is_symbolic));
  });
}

bool widens_weights(const Attributes& attributes, const Values& inputs) {
  if (attributes.is<Microscale>()) return true;
  if (attributes.is<Dequantize>()) return inputs[0]->type().element_count() > 1;
  const auto* cast = attributes.get_if<Cast>();
  if (cast == nullptr) return false;
  const Type& from = inputs[0]->type();
  return is_float(cast->to) && from.element != ElementType::Bool && size_of(from.element) <= 2 &&
         size_of(cast->to) > size_of(from.element) && from.element_count() >= kFewestWeights;
}

bool is_worth_computing(const Attributes& attributes, const Values& inputs, std::span<const Type> results) {
  if (mentions_symbols(attributes) || widens_weights(attributes, inputs)) return false;
  if (attributes.is<NonZero>()) return inputs[0]->type().element_count() <= kLongestFoldedRange;
  if (!std::ranges::all_of(results, &Type::is_static)) return false;
  if (attributes.is<Range>()) return results[0].element_count() <= kLongestFoldedRange;
  int64_t growth = 0;
  for (const Type& type : results) growth += type.byte_size();
  for (const Value* input : inputs) growth -= input != nullptr ? input->type().byte_size() : 0;
  return growth <= kMostFoldedGrowth;
}

std::optional<Values> fold_constants(Builder& builder, const Attributes& attributes, const Values& inputs,
                                     std::span<const Type> results) {
  if (!is_worth_computing(attributes, inputs, results)) return std::nullopt;
  std::vector<const Tensor*> tensors;
  for (const Value* input : inputs) tensors.push_back(input != nullptr ? input->constant() : nullptr);
  try {
    Values constants;
    for (Tensor& tensor : evaluate(attributes, tensors, results))
      constants.push_back(builder.constant(std::move(tensor)));
    return constants;
  } catch (const Error& error) {
    // The node may stand in a branch that is never taken, or be one that only the target can run.
    if (error.kind() == ErrorKind::Internal) throw;
    return std::nullopt;
  }
}

std::optional<Values> as_size_values(Builder& builder, const std::vector<Shape>& elements,
                                     std::span<const Type> types) {
  for (size_t i = 0; i < types.size(); ++i) {
    const auto fits = [&](const Dim& size) {
      if (!size.is_number()) return !size.is_unknown() && types[i].element != ElementType::Bool;
      return size.number() >= lowest_of(types[i].element) && size.number() <= highest_of(types[i].element);
    };
    if (!std::ranges::all_of(elements[i], fits)) return std::nullopt;
  }
  Values values;
  for (size_t i = 0; i < types.size(); ++i) {
    values.push_back(all_numbers(elements[i])
                         ? builder.constant(Tensor::from_ints(types[i], to_ints(elements[i])))
                         : builder.add(DimValues{elements[i], types[i].sizes(), types[i].element}, {}));
  }
  return values;
}

// What the `sizes` input holds, with gaps filled from what the node declares.
Shape wanted_sizes(const Value& sizes, const Shape& declared) {
  Shape wanted = partly_known_dims(sizes).value_or(declared);
  for (size_t axis = 0; axis < std::min(wanted.size(), declared.size()); ++axis) {
    if (wanted[axis].is_unknown() || wanted[axis] == -1) wanted[axis] = declared[axis];
  }
  return wanted;
}

std::optional<Attributes> fixed_reshape(const Values& inputs, const Shape& declared) {
  Shape wanted = wanted_sizes(*inputs[1], declared);
  if (std::ranges::count(wanted, Dim::unknown()) > 1) return std::nullopt;
  if (const auto rest = std::ranges::find(wanted, Dim::unknown()); rest != wanted.end()) {
    *rest = 1;
    const Dim others = product(wanted);
    if (others == 0) return std::nullopt;
    *rest = floor_divide(product(inputs[0]->shape()), others);
  }
  return Reshape{wanted};
}

std::optional<Attributes> fixed_slice(const DynamicSlice& slice, const Values& inputs) {
  const std::optional<Shape> starts = partly_known_dims(*inputs[1]);
  const std::optional<Shape> ends = partly_known_dims(*inputs[2]);
  if (!starts || !ends) return std::nullopt;
  Slice fixed = {.steps = slice.steps};
  for (size_t axis = 0; axis < starts->size(); ++axis) {
    const auto part = resolve_slice(inputs[0]->shape()[axis], (*starts)[axis], (*ends)[axis], slice.steps[axis]);
    if (!part) return std::nullopt;
    fixed.starts.push_back(part->start);
    fixed.sizes.push_back(part->size);
    if (part->size == 0 || part->size == 1) fixed.steps[axis] = 1;
  }
  return fixed;
}

std::optional<Attributes> range_with_length(const Values& inputs) {
  const auto is_constant = [](const Value* input) { return input->constant() != nullptr; };
  if (is_float(inputs[0]->type().element) && std::ranges::all_of(inputs, is_constant)) {
    const auto real = [&](size_t i) { return inputs[i]->constant()->real_at(0); };
    if (real(2) == 0 || !((real(1) - real(0)) / real(2) <= kLongestFoldedRange)) return std::nullopt;
    return Range{
        compute(Range{}, {*inputs[0]->constant(), *inputs[1]->constant(), *inputs[2]->constant()}).element_count()};
  }
  const std::optional<Shape> start = known_dims(*inputs[0]);
  const std::optional<Shape> limit = known_dims(*inputs[1]);
  const std::optional<Shape> step = known_dims(*inputs[2]);
  if (!start || !limit || !step || !step->front().is_number() || step->front() == 0) return std::nullopt;
  const Dim length = floor_divide(start->front() - limit->front(), step->front()) * -1;
  if (is_at_least(0, length)) return Range{0};
  return is_at_least(length, 0, 1) ? std::optional<Attributes>(Range{length}) : std::nullopt;
}

// The operator that does the same with sizes that are known when compiling.
std::optional<Attributes> with_known_sizes(const Attributes& attributes, const Values& inputs, const Type& result) {
  if (attributes.is<DynamicReshape>()) return fixed_reshape(inputs, result.shape);
  if (const auto* slice = attributes.get_if<DynamicSlice>()) return fixed_slice(*slice, inputs);
  if (attributes.is<DynamicBroadcast>()) {
    const Shape wanted = wanted_sizes(*inputs[1], result.shape);
    if (!any_unknown(wanted)) return Broadcast{wanted};
  }
  const auto* range = attributes.get_if<Range>();
  return range != nullptr && range->length.is_unknown() ? range_with_length(inputs) : std::nullopt;
}

}  // namespace

std::optional<Shape> known_dims(const Value& value) {
  if (!is_integer(value.type().element) || value.type().is_quantized()) return std::nullopt;
  if (value.constant() != nullptr) return to_shape(value.constant()->to_ints());
  if (const Node* node = value.producer_if<DimValues>()) return node->as<DimValues>().values;
  return std::nullopt;
}

std::optional<Values> try_fold(Builder& builder, const Attributes& attributes, const Values& inputs,
                               std::span<const Type> results) {
  if (attributes.is<If>() || attributes.is<While>() || attributes.is<Opaque>() || results.empty()) return std::nullopt;
  if (const auto* dims = attributes.get_if<DimValues>()) {
    return all_numbers(dims->values) ? as_size_values(builder, {dims->values}, results) : std::nullopt;
  }
  if (attributes.is<ShapeOf>()) return as_size_values(builder, {inputs[0]->shape()}, results);
  if (const std::optional<Attributes> fixed = with_known_sizes(attributes, inputs, results[0])) {
    return Values{builder.add(*fixed, fixed->is<Range>() ? inputs : Values{inputs[0]})};
  }
  if (std::ranges::all_of(inputs, [](const Value* input) { return input == nullptr || input->constant(); })) {
    return fold_constants(builder, attributes, inputs, results);
  }
  const std::optional<std::vector<Shape>> elements = evaluate_on_dims(attributes, inputs, results);
  return elements ? as_size_values(builder, *elements, results) : std::nullopt;
}

Values FoldingBuilder::create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies) {
  if (attributes.is<If>() && inputs[0]->constant() != nullptr) {
    const Graph& taken = *bodies[inputs[0]->constant()->real_at(0) != 0 ? 0 : 1];
    return inline_graph(taken, {inputs.begin() + 1, inputs.end()});
  }
  if (std::optional<Values> folded = try_fold(*this, attributes, inputs, results)) return std::move(*folded);
  return Builder::create(std::move(attributes), std::move(inputs), std::move(results), std::move(bodies));
}

}  // namespace sprat
