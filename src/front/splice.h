#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

// What the front ends share: putting steps before one input of a graph.

namespace sprat {

// The public input of that name, or the only one for an empty name. Throws Usage.
Value& input_named(Graph& graph, const std::string& name);

// The quantized type in which the model reads the input: its own, or the one that it is converted to at once.
std::optional<Type> quantized_storage(const Value& input);

// Gives the input the new `type`. Its users read what `steps` builds from it, which is dequantized if they took floats.
// The new nodes take `name`.
void splice_before(Graph& graph, Value& input, Type type, const std::string& name,
                   const std::function<Value*(Builder&)>& steps);

}  // namespace sprat
