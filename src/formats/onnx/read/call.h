#pragma once

#include "formats/onnx/read/scope.h"

namespace sprat::onnx {

// One ONNX node, as its operator's reader sees it. What is absent and has no default throws Malformed, and what must be
// known when compiling and is not throws Unsupported.
class Call {
 public:
  Call(Scope& scope, const NodeProto& node);

  Builder& b;

  Scope& scope() const { return scope_; }
  const NodeProto& node() const { return node_; }
  int64_t opset() const { return scope_.opset(); }
  bool wants_output(size_t index) const { return index < node_.outputs.size() && !node_.outputs[index].empty(); }

  size_t input_count() const { return node_.inputs.size(); }
  bool has_input(size_t index) const { return index < input_count() && !node_.inputs[index].empty(); }
  // ONNX's integers have no scales. Those that came from QuantizeLinear keep theirs here, and input() takes them off.
  Value* stored(size_t index) const;
  Value* input(size_t index) const { return without_scales(b, stored(index)); }
  Value* optional_input(size_t index) const { return has_input(index) ? input(index) : nullptr; }
  // For operators that only move elements, so that one scale for the tensor stays on it.
  Value* data(size_t index = 0) const;
  // For operators built from several, whose inner values could overflow 16-bit floats. like_input() narrows again.
  Value* wide_input(size_t index) const;
  Value* like_input(Value* result) const;
  Values inputs(size_t first = 0) const;
  Values sequence(size_t index) const;

  const Tensor& constant(size_t index) const;
  double number(size_t index) const;
  Shape dims(size_t index) const;
  Dim dim(size_t index) const;
  // A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Ints> list(std::string_view attribute, size_t index);

  bool has(std::string_view name) const { return attributes_.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  // The attribute "axis", counted from the front.
  int64_t axis(int64_t rank, std::optional<int64_t> otherwise = {});
  float real(std::string_view name, float otherwise);
  std::string text(std::string_view name, std::string_view otherwise = {});
  Ints integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  Tensor tensor(std::string_view name);
  const GraphProto& graph(std::string_view name);
  // The first is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string given = text(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == given) return meaning;
    }
    unsupported("with {} '{}'", name, given);
  }
  // For attributes that do not change the answer.
  void ignore(std::initializer_list<std::string_view> names);

  // Refuses attributes that the reader did not ask for and outputs that it did not give. So what a later opset adds to
  // an operator is never dropped in silence.
  void expect_all_understood(const Items& results) const;

  static Value* without_scales(Builder& builder, Value* value);

 private:
  struct Entry {
    const AttributeProto* proto = nullptr;
    bool was_read = false;
  };

  const AttributeProto* find(std::string_view name, AttributeProto::Kind kind);
  [[noreturn]] void refuse_computed(size_t index) const;

  Scope& scope_;
  const NodeProto& node_;
  std::map<std::string_view, Entry> attributes_;
};

}  // namespace sprat::onnx
