#include "ops/size_arithmetic.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/elementwise.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/size_bounds.h"
#include "support/error.h"

namespace sprat {
namespace {

constexpr int64_t kMostSizes = 64;
// How many nodes one question may look at, so that long chains of integer operators stay linear.
constexpr int kMostNodesFollowed = 24;

using DimResults = std::optional<std::vector<Shape>>;

bool may_hold_sizes(const Type& type) {
  const bool suits =
      type.element == ElementType::I64 || type.element == ElementType::I32 || type.element == ElementType::Bool;
  return suits && !type.is_quantized() && type.is_static() && type.element_count() <= kMostSizes;
}

Dim truth_of(bool surely_true, bool surely_false) { return surely_true ? 1 : surely_false ? 0 : Dim::unknown(); }

Dim combine_sizes(BinaryKind kind, const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const auto above = [](const Dim& x, const Dim& y) { return is_at_least(x, y + 1); };
  const auto rounds_down = [&] { return is_at_least(a, 0, 1) && is_at_least(b, 0, 1); };
  switch (kind) {
    case BinaryKind::Add: return a + b;
    case BinaryKind::Sub: return a - b;
    case BinaryKind::Mul: return a * b;
    case BinaryKind::Div: return rounds_down() ? floor_divide(a, b) : Dim::unknown();
    case BinaryKind::FloorDiv: return floor_divide(a, b);
    case BinaryKind::Remainder: return rounds_down() ? a - floor_divide(a, b) * b : Dim::unknown();
    case BinaryKind::FloorMod: return a - floor_divide(a, b) * b;
    case BinaryKind::Maximum: return is_at_least(a, b) ? a : is_at_least(b, a) ? b : Dim::unknown();
    case BinaryKind::Minimum: return is_at_least(a, b) ? b : is_at_least(b, a) ? a : Dim::unknown();
    case BinaryKind::Equal: return truth_of(a == b, above(a, b) || above(b, a));
    case BinaryKind::NotEqual: return truth_of(above(a, b) || above(b, a), a == b);
    case BinaryKind::Less: return truth_of(above(b, a), is_at_least(a, b));
    case BinaryKind::LessEqual: return truth_of(is_at_least(b, a), above(a, b));
    case BinaryKind::Greater: return truth_of(above(a, b), is_at_least(b, a));
    case BinaryKind::GreaterEqual: return truth_of(is_at_least(a, b), above(b, a));
    default: return Dim::unknown();
  }
}

// One element of an elementwise operator's result.
Dim size_element(const Attributes& attributes, const Shape& operands) {
  if (const auto* binary = attributes.get_if<Binary>()) return combine_sizes(binary->kind, operands[0], operands[1]);
  if (attributes.is<Select>()) return operands[0].is_number() ? operands[operands[0] != 0 ? 1 : 2] : Dim::unknown();
  const Dim& size = operands[0];
  if (const auto* cast = attributes.get_if<Cast>()) {
    return cast->to == ElementType::Bool ? combine_sizes(BinaryKind::NotEqual, size, 0) : size;
  }
  const auto* unary = attributes.get_if<Unary>();
  if (unary != nullptr && unary->kind == UnaryKind::Neg) return size * -1;
  return unary != nullptr && unary->kind == UnaryKind::Abs && is_at_least(size, 0) ? size : Dim::unknown();
}

// Stands for elements by their places in `pool`, so that the ordinary kernels can move them.
Tensor places_in_pool(const Shape& elements, const Shape& shape, Shape& pool) {
  const Ints places = axis_range(std::ssize(pool), std::ssize(pool) + std::ssize(elements));
  pool.insert(pool.end(), elements.begin(), elements.end());
  return Tensor::of(shape, places);
}

DimResults move_sizes(const Attributes& attributes, const Values& inputs, const std::vector<Shape>& elements) {
  Shape pool;
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_data = i < attributes.op().data_inputs;
    if (!is_data && inputs[i]->constant() == nullptr) return std::nullopt;
    tensors.push_back(is_data ? places_in_pool(elements[i], inputs[i]->shape(), pool) : *inputs[i]->constant());
  }
  std::vector<const Tensor*> operands;
  operands.reserve(tensors.size());
  for (const Tensor& tensor : tensors) operands.push_back(&tensor);
  std::vector<Shape> results;
  for (const Tensor& places : evaluate(attributes, operands)) results.push_back(permuted(pool, places.to_ints()));
  return results;
}

Shape map_sizes(const Attributes& attributes, const Values& inputs, std::vector<Shape> elements, const Type& result) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (std::ssize(elements[i]) == result.element_count()) continue;
    Shape pool;
    const Tensor places = compute(Broadcast{result.shape}, {places_in_pool(elements[i], inputs[i]->shape(), pool)});
    elements[i] = permuted(pool, places.to_ints());
  }
  Shape sizes;
  for (int64_t place = 0; place < result.element_count(); ++place) {
    Shape operands;
    for (const Shape& input : elements) operands.push_back(input[place]);
    sizes.push_back(size_element(attributes, operands));
  }
  return sizes;
}

class SizeFollower {
 public:
  std::optional<Shape> elements_of(const Value& value) {
    if (!may_hold_sizes(value.type())) return std::nullopt;
    if (value.constant() != nullptr) return to_shape(value.constant()->to_ints());
    if (const Node* node = value.producer_if<DimValues>()) return node->as<DimValues>().values;
    if (const Node* node = value.producer_if<ShapeOf>()) return node->input(0)->shape();
    if (const Node* node = value.producer(); node != nullptr && --nodes_left_ >= 0) {
      std::vector<Type> types;
      for (const Value* result : node->results()) types.push_back(result->type());
      const DimResults results = run(node->attributes(), node->inputs(), types);
      if (results) return results->at(value.result_index());
    }
    return Shape(value.type().element_count(), Dim::unknown());
  }

  DimResults run(const Attributes& attributes, const Values& inputs, std::span<const Type> results) {
    if (inputs.empty() || results.empty() || !std::ranges::all_of(results, may_hold_sizes)) return std::nullopt;
    std::vector<Shape> elements;
    for (const Value* input : inputs) {
      std::optional<Shape> known = input != nullptr ? elements_of(*input) : std::nullopt;
      if (!known) return std::nullopt;
      elements.push_back(std::move(*known));
    }
    try {
      const Traits traits = attributes.op().traits(attributes);
      if (attributes.is<Reshape>()) return elements;
      if (traits.elementwise || attributes.is<Cast>()) {
        return std::vector<Shape>(1, map_sizes(attributes, inputs, elements, results[0]));
      }
      // Padding and scattering bring in elements that are in no data input.
      const bool adds_elements = attributes.is<Pad>() || (inputs.size() > 2 && !attributes.is<Concat>());
      if (traits.moves_data && !adds_elements) return move_sizes(attributes, inputs, elements);
      const auto* reduce = attributes.get_if<Reduce>();
      if (reduce != nullptr && reduce->kind == ReduceKind::Product && results[0].element_count() == 1) {
        return std::vector<Shape>(1, Shape{product(elements[0])});
      }
    } catch (const Error& error) {
      // An overflow, or an index out of range, is for run time to report, if the node ever runs.
      if (error.kind() == ErrorKind::Internal) throw;
    }
    return std::nullopt;
  }

 private:
  int nodes_left_ = kMostNodesFollowed;
};

}  // namespace

std::optional<Shape> partly_known_dims(const Value& value) { return SizeFollower().elements_of(value); }

std::optional<std::vector<Shape>> evaluate_on_dims(const Attributes& attributes, const Values& inputs,
                                                   std::span<const Type> results) {
  return SizeFollower().run(attributes, inputs, results);
}

}  // namespace sprat
