#pragma once

#include <functional>
#include <memory>

#include "ir/attributes.h"
#include "ir/tensor.h"

namespace sprat {

class Builder;
class Graph;
class Node;
class Program;
class Value;

// What inference may look at. An absent optional input is null.
struct Operands {
  std::vector<const Type*> types;
  std::span<const std::shared_ptr<Graph>> bodies;

  size_t size() const { return types.size(); }
  bool has(size_t index) const { return index < types.size() && types[index] != nullptr; }
  // Throws Malformed if the input is absent.
  const Type& operator[](size_t index) const;
};

struct Traits {
  // Each result element depends on the operands' elements at its own place, after broadcasting.
  bool elementwise = false;
  // Its two inputs may swap.
  bool commutative = false;
  // Each result element is a copy of an element of a data input, so it commutes with any function of one value.
  bool moves_data = false;
  // It commutes with any function that never decreases: it moves data, or takes a maximum or minimum.
  bool keeps_order = false;
  // Input 1 is weights, with output channels first and input channels last; input 2 is an optional bias.
  bool has_weights = false;
  // It must run even if nothing reads its results, and two of them are never the same.
  bool has_effects = false;
};

// How an operator whose results have its data inputs' rank follows a transpose of them all.
struct AxisRule {
  // The axes on which results do not simply line up with the inputs.
  std::function<Ints(const Attributes&, const Node&)> acts_along;
  // The attributes that give transpose(result, order) from transpose(input, order).
  std::function<Attributes(const Attributes&, const Ints& order)> permute;

  explicit operator bool() const { return static_cast<bool>(permute); }
};

// What integer arithmetic asks of the scales.
struct ScaleRule {
  enum class Kind : uint8_t {
    FloatOnly,  // it has no integer form
    Free,       // the result has a scale of its own
    Same,       // data inputs and results share one scale and zero point; the verifier insists
    Fixed,      // the result's range is `low` to `high`
  };
  Kind kind = Kind::FloatOnly;
  float low = 0;
  float high = 0;
};

inline constexpr size_t kAnyCount = SIZE_MAX;

// All that is known about one operator. Made by define() in ops/define.h, which explains the members.
struct Operator {
  std::string_view name;
  std::string_view summary;
  bool is_family = false;
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  // Inputs from this one on are parameters, such as weights and indices, and follow neither layout nor scales.
  size_t data_inputs = kAnyCount;

  // Copies the attributes struct, or makes the default one from null.
  std::shared_ptr<void> (*make)(const void*) = nullptr;
  void (*list_fields)(void*, FieldList&) = nullptr;

  std::function<std::vector<Type>(const Attributes&, const Operands&)> infer;
  std::function<Traits(const Attributes&)> traits;
  AxisRule axes;
  std::function<ScaleRule(const Attributes&)> scales;
  std::function<void(const Attributes&, Program&)> lower;
  std::function<std::vector<Tensor>(const Attributes&, std::span<const Tensor* const>)> evaluate;
  std::function<std::vector<Value*>(const Attributes&, const Node&, Builder&)> decompose;
  std::function<int64_t(const Attributes&, const Node&)> macs;
};

// The result types, with input counts and limits checked. Throws Malformed or Unsupported, naming the operator.
std::vector<Type> infer_types(const Attributes& attributes, const Operands& operands);

}  // namespace sprat
