#pragma once

#include <deque>

#include "compose/read_options.h"
#include "formats/pt2/sizes.h"
#include "formats/pt2/variable.h"

namespace sprat::pt2 {

// What all the graphs of one program share while it is read.
struct Session {
  const Symbols& symbols;
  std::deque<Variable> variables;
  UnsupportedNodes unsupported_nodes;
  // The advice that came with the first of those to have any.
  std::string hint;
  // Older versions record an LSTM's last states, and so what is computed from them, with an axis that they lack.
  bool has_misrecorded_shapes = false;

  Variable* hold(Value* value) { return &variables.emplace_back(value); }
};

// One graph's names.
struct Scope {
  Scope(Session& shared, Builder& builder, const ExportedGraph& exported);

  // Makes a constant for a literal number. Throws Malformed for anything that is neither tensor nor number.
  Variable& variable(const ExportedArgument& argument) const;

  Session& session;
  Builder& b;
  const ExportedGraph& graph;
  // Has every name that the graph reads or has defined so far; null until it is defined.
  std::map<std::string, Variable*> names;
};

// An argument, by its name in the operator's schema or by its place.
struct Key {
  Key(const char* text) : name(text) {}  // NOLINT(google-explicit-constructor)
  Key(int place) : index(place) {}       // NOLINT(google-explicit-constructor)
  std::string_view name;
  int index = -1;
};

// One node, as the function that translates it sees it. An argument that is None counts as absent. Accessors throw
// Malformed for a wrong kind or a missing argument with no fallback, and Unsupported where a number is not fixed.
class Call {
 public:
  Call(Scope& scope, const ExportedNode& node)
      : b(scope.b), scope_(scope), node_(node), was_read_(node.arguments.size()) {}

  Builder& b;

  Scope& scope() const { return scope_; }
  const ExportedNode& node() const { return node_; }
  const ExportedArgument& argument(Key key);
  bool has(Key key) { return find(key) != nullptr; }
  bool is_tensor(Key key) { return has(key) && argument(key).kind == ExportedArgument::Kind::Tensor; }

  // A number gives a value of rank 0.
  Value* tensor(Key key) { return scope_.variable(argument(key)).read(b); }
  Value* self() { return tensor(0); }
  Value* optional_tensor(Key key) { return has(key) ? tensor(key) : nullptr; }
  Values tensors(Key key);
  // With null for None.
  Values optional_tensors(Key key);
  // A tensor or number, converted to that type, or else to the result's.
  Value* operand(Key key, ElementType element);
  Value* operand(Key key) { return operand(key, result_element()); }
  // The type in which PyTorch compares the two.
  ElementType common_element(Key first, Key second);

  // Empty for a tensor, and for a number that is known only at run time.
  std::optional<double> fixed_real(Key key);
  double real(Key key, std::optional<double> fallback = {});
  int64_t integer(Key key, std::optional<int64_t> fallback = {});
  bool flag(Key key, bool fallback = false) { return integer(key, fallback ? 1 : 0) != 0; }
  std::string text(Key key, std::string_view fallback = {});
  std::vector<double> reals(Key key);
  // A lone number counts as a list of one. These are empty if the argument is absent.
  Ints ints(Key key) { return to_ints(shape(key)); }
  Shape shape(Key key);
  // These give unknown for a size that depends on the data; size_vector has it as an i64 value.
  Dim dim(Key key, std::optional<Dim> fallback = {});
  Value* size_vector(Key key);
  // Counted from the front. As in PyTorch, a tensor of rank 0 has the axis 0 or -1.
  int64_t axis(Key key, int64_t rank, std::optional<int64_t> fallback = {});

  // What PyTorch recorded.
  size_t result_count() const { return node_.results.size(); }
  Type result_type(size_t index = 0) const;
  ElementType result_element(size_t index = 0) const;
  MemoryLayout result_layout() const;
  MemoryLayout layout(Key key);
  bool is_result_used(size_t index) const;

  // Any other argument that the translation does not look at makes the node unsupported, so that a new overload can
  // never be read as an old one.
  void ignore(std::initializer_list<Key> keys);
  void expect_all_read() const;

 private:
  const ExportedArgument* find(Key key);
  std::span<const ExportedArgument> items(Key key);
  const RecordedTensor& recorded_result(size_t index) const;
  Dim dim_of(const ExportedArgument& argument);

  Scope& scope_;
  const ExportedNode& node_;
  std::vector<bool> was_read_;
};

}  // namespace sprat::pt2
