#pragma once

#include <map>

#include "ir/builder.h"
#include "ir/model.h"
#include "support/error.h"
#include "support/notes.h"

namespace sprat {

struct ReadOptions {
  // Both are keyed by an input's name or signature name.
  std::map<std::string, Ints> input_shapes;
  std::map<std::string, std::vector<double>> input_values;
  // If not empty, only this signature is read.
  std::string signature;
  // For outputs that need fixed shapes: an open first axis, and others with its symbol, become 1.
  bool open_batch_is_one = false;
  // Where a model's external files are.
  std::string folder = ".";
  // If set, receives every declared input, so that the caller can refuse names that matched none.
  std::vector<Port>* seen_inputs = nullptr;
  // If set, and the reader refuses some operators, it may first put here a model without outputs from which a part
  // before them can be cut. An Opaque node of no format marks a refused one; nothing from there on can be trusted.
  Model* readable_part = nullptr;
};

struct DeclaredInput {
  Port port;
  Type type;
};

struct BoundInputs {
  // One for each declared input: a graph input, or a constant where the options give a value.
  Values values;
  // The symbols that the options fixed.
  DimBindings bindings;
};

// Adds a top-level graph's inputs as the options change them. Throws Usage if a shape or value does not fit its input.
BoundInputs declare_inputs(Graph& graph, const std::vector<DeclaredInput>& inputs, const ReadOptions& options,
                           Notes& notes);

// Gathers the nodes that a reader or writer cannot take, so that the user hears of them all at once.
class UnsupportedNodes {
 public:
  // `reason` may be empty.
  void add(const Origin& origin, std::string reason);
  bool empty() const { return entries_.empty(); }
  // If there are any, throws Unsupported: "2 operators are not supported<where>", then a line for each.
  void throw_if_any(std::string_view where = {}, std::string hint = {}) const;

 private:
  std::vector<std::pair<Origin, std::string>> entries_;
};

}  // namespace sprat
