#pragma once

#include <map>

#include "driver/command.h"
#include "ir/model.h"

// A model on its way to PyTorch and back. Python knows each value by its place in values_of().

namespace sprat {

// The options of sprat.torch.to_module.
Command to_module_command();

// Reads one signature, and optimizes it. With a scheme, it also takes it as far as convert does before writing.
Model model_to_train(const Arguments& arguments, Notes& notes);

// All the values of a graph and its bodies, in an order that its clones share.
Values values_of(const Graph& graph);

// What training made of a value. Either part may be empty, and then stays as it was.
struct LearnedValue {
  Bytes stored;
  std::vector<float> scales;
};

Model with_learned_values(const Model& model, const std::map<size_t, LearnedValue>& learned);

// Tensors of one shape, end to end.
struct TensorStack {
  Bytes stored;
  Ints sizes;
};

// Runs one node `count` times. There is a stack for each input that is present and not constant.
std::vector<TensorStack> run_node(const Node& node, const std::vector<TensorStack>& stacks, int64_t count,
                                  const DimBindings& bindings);

}  // namespace sprat
