#pragma once

#include <optional>

#include "ir/axes.h"
#include "ir/builder.h"
#include "ir/operator.h"
#include "ops/elementwise.h"

// Questions that many rules ask.

namespace sprat {

// The producer, if nothing else uses the value; else null.
inline Node* sole_producer(const Value* value) { return value->uses().size() == 1 ? value->producer() : nullptr; }
template <class T>
Node* sole_producer_if(const Value* value) {
  return value->uses().size() == 1 ? value->producer_if<T>() : nullptr;
}

inline bool is_f32(const Value* value) { return value->type().element == ElementType::F32; }
bool has_scale_for_each_index(const Value* value);
size_t count_open_sizes(const Shape& shape);

// These take null. The binary operator must have no activation.
bool is_unary(const Node* node, UnaryKind kind);
bool is_binary(const Node* node, BinaryKind kind);

// The real value of a constant whose elements are all the same.
std::optional<double> uniform_value(const Value* value);
// Whether `operand` can meet `x` in an elementwise operator without changing the shape.
bool fits_within(const Value* operand, const Value* x);

// A binary operator between a computed value and a constant that fits within it.
struct ConstantOperation {
  BinaryKind kind;
  Activation activation;
  Value* x;
  Value* constant;
  bool constant_is_first;
};
std::optional<ConstantOperation> as_constant_operation(const Node* node);

// A Clamp that keeps its scale, or a float Maximum or Minimum with one number.
struct ClampOperation {
  Value* x;
  Activation range;
};
std::optional<ClampOperation> as_clamp(const Node* node);
// One clamp that does `first`, then `second`.
Activation clamp_after(const Activation& first, const Activation& second);

// Whether a last-bit change in a float could tip a nearby floor, comparison or cast to integers.
bool feeds_a_step(const Value* value);

// The axis of `to` that holds the same elements as `axis` of `from`, when one is reshaped to the other.
std::optional<int64_t> axis_after_reshape(const Shape& from, int64_t axis, const Shape& to);
// For a Transpose, or a Reshape that only adds and removes axes of size 1: the input axis behind each result axis, or
// -1 where there is none.
std::optional<Ints> source_axes(const Node& view);
// The axes of `order` whose size is not 1. If they ascend, the transpose moves no data.
Ints without_unit_axes(const Ints& order, const Shape& shape);

// The inputs that follow layouts and scales, unlike weights and indices.
std::span<Value* const> data_inputs_of(const Node& node);

// A node like `node`, of one result, on other inputs.
Value* add_like(Builder& builder, const Node& node, Values inputs);
// The node's inputs, but for the first.
Values with_first_input(const Node& node, Value* first);
// `x` clamped, unless the activation is none.
Value* activated(Builder& builder, Value* x, const Activation& activation);

}  // namespace sprat
