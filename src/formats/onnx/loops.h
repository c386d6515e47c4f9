#pragma once

#include <functional>

#include "ir/builder.h"

namespace sprat::onnx {

struct LoopInputs {
  // Scalars, i64 and bool. Either may be null, for no such limit.
  Value* trips = nullptr;
  Value* go_on = nullptr;
  Values carried;
  // What every step may read.
  Values fixed;
};

struct LoopStep {
  Value* go_on = nullptr;  // null for true
  Values carried;
  Values scanned;
};

// It may be called several times, each with a new builder, until the carried types settle.
using LoopBody = std::function<LoopStep(Builder&, Value* iteration, const Values& carried, const Values& fixed)>;

// Adds a While. Gives the last carried values, then each scanned value stacked along a new first axis.
Values add_loop(Builder& b, const LoopInputs& inputs, const LoopBody& body);

// The same value in another graph, if it is a constant or holds known sizes; else null.
Value* copy_if_known(Builder& builder, const Value& value);
// A subgraph's own twin of an outer value: a copy if it is known, else a new input.
Value* capture(Builder& inner, const Value& outer);
// The outer values for which capture() adds an input.
Values passed_as_arguments(Values outer);
// Also drops the nodes that they do not need.
void finish_subgraph(Graph& graph, const Values& outputs);

}  // namespace sprat::onnx
