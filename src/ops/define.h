#pragma once

#include "ir/axes.h"
#include "ir/graph.h"
#include "ir/operator.h"
#include "support/error.h"

// What an operator's source file uses to describe it.

namespace sprat {

// A property that is either the same for every node or computed from its attributes.
template <class T, class Result>
class Property {
 public:
  Property() = default;
  Property(Result fixed) : fixed_(fixed) {}                     // NOLINT(google-explicit-constructor)
  Property(Result (*compute)(const T&)) : compute_(compute) {}  // NOLINT(google-explicit-constructor)
  Result operator()(const Attributes& attributes) const {
    return compute_ != nullptr ? compute_(attributes.as<T>()) : fixed_;
  }

 private:
  Result fixed_;
  Result (*compute_)(const T&) = nullptr;
};

template <class T>
struct Definition {
  std::string_view name;
  std::string_view summary;
  // Its first field is an enum whose names stand in for the operator's.
  bool is_family = false;
  size_t min_inputs = 1;
  size_t max_inputs = min_inputs;
  size_t data_inputs = kAnyCount;
  // Checks the operands, throwing Malformed or Unsupported, and gives the result type. Use one of the two.
  Type (*infer)(const T&, const Operands&) = nullptr;
  std::vector<Type> (*infer_many)(const T&, const Operands&) = nullptr;
  Property<T, Traits> traits;
  // Empty if the operator cannot follow a transpose.
  AxisRule axes;
  Property<T, ScaleRule> scales;
  // Says how to compute it with the C kernels. If it makes no call, Program tries again with wider types.
  void (*lower)(const T&, Program&) = nullptr;
  // In place of `lower`, where result sizes depend on the data: computes it on the host alone.
  std::vector<Tensor> (*evaluate)(const T&, std::span<const Tensor* const>) = nullptr;
  // Builds the same results from smaller operators, for targets that lack this one.
  Values (*decompose)(const T&, const Node&, Builder&) = nullptr;
  // Multiply-accumulates in one run, with open sizes counted as 1.
  int64_t (*macs)(const T&, const Node&) = nullptr;
};

template <class T, class Result, class... Rest>
std::function<Result(const Attributes&, Rest...)> on_attributes(Result (*function)(const T&, Rest...)) {
  if (function == nullptr) return {};
  return [function](const Attributes& attributes, Rest... rest) { return function(attributes.as<T>(), rest...); };
}

// Lowers the operators of the decomposition. It is the `lower` of an operator that gives none.
void lower_decomposition(const Attributes& attributes, Program& program);

template <class T>
Operator define(const Definition<T>& definition) {
  Operator op = {
      .name = definition.name,
      .summary = definition.summary,
      .is_family = definition.is_family,
      .min_inputs = definition.min_inputs,
      .max_inputs = definition.max_inputs,
      .data_inputs = definition.data_inputs,
      .make = [](const void* other) -> std::shared_ptr<void> {
        return std::make_shared<T>(other != nullptr ? *static_cast<const T*>(other) : T{});
      },
      .list_fields = [](void* data, FieldList& list) { static_cast<T*>(data)->list_fields(list); },
      .infer = on_attributes(definition.infer_many),
      .traits = definition.traits,
      .axes = definition.axes,
      .scales = definition.scales,
      .lower = on_attributes(definition.lower),
      .evaluate = on_attributes(definition.evaluate),
      .decompose = on_attributes(definition.decompose),
      .macs = on_attributes(definition.macs),
  };
  if (definition.infer != nullptr) {
    op.infer = [infer = definition.infer](const Attributes& attributes, const Operands& operands) {
      return std::vector<Type>{infer(attributes.as<T>(), operands)};
    };
  }
  if (!op.lower && !op.evaluate && op.decompose) op.lower = lower_decomposition;
  return op;
}

inline constexpr Traits kElementwise = {.elementwise = true};
inline constexpr Traits kMovesData = {.moves_data = true, .keeps_order = true};
inline constexpr Traits kHasWeights = {.has_weights = true};

inline constexpr ScaleRule kOwnScale = {ScaleRule::Kind::Free};
inline constexpr ScaleRule kSameScale = {ScaleRule::Kind::Same};
constexpr ScaleRule fixed_output_range(float low, float high) { return {ScaleRule::Kind::Fixed, low, high}; }

// For elementwise operators.
AxisRule acts_along_no_axis();

template <class T>
AxisRule acts_along(int64_t T::* axis) {
  return {[axis](const Attributes& attributes, const Node&) { return Ints{attributes.as<T>().*axis}; },
          [axis](const Attributes& attributes, const Ints& order) {
            T moved = attributes.as<T>();
            moved.*axis = inverse(order).at(moved.*axis);
            return Attributes(moved);
          }};
}

template <class T>
AxisRule acts_along(Ints T::* axes) {
  return {[axes](const Attributes& attributes, const Node&) { return attributes.as<T>().*axes; },
          [axes](const Attributes& attributes, const Ints& order) {
            T moved = attributes.as<T>();
            moved.*axes = normalize_axes(permuted(inverse(order), moved.*axes), std::ssize(order));
            return Attributes(moved);
          }};
}

// Checks for `infer` functions. They throw Malformed.
void expect_axis(int64_t axis, const Type& type);
void expect_axes(const Ints& axes, const Type& type);
void expect_rank(const Type& type, int64_t rank, std::string_view role);
void expect_size(const Dim& size, const Dim& wanted, std::string_view role);
void expect_shape(const Type& type, const Shape& wanted, std::string_view role);
void expect_one_for_each_axis(size_t count, const Type& type, std::string_view role);
void expect_same_element(const Type& a, const Type& b);
void expect_indices(const Type& type);
// A float or quantized type.
void expect_real(const Type& type);

// The product of the sizes, with open ones counted as 1.
int64_t nominal_count(std::span<const Dim> shape);

}  // namespace sprat
