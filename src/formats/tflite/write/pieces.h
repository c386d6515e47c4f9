#pragma once

#include "formats/tflite/write/subgraph_writer.h"
#include "ops/window.h"

// Parts that several families of operators are written with.

namespace sprat::tflite {

// Emits an operator with that activation: fused if TFLite has a name for it, else as operators after it.
TensorId apply_activated(SubgraphWriter& w, Builtin code, Ints inputs, const Type& result, Options options,
                         const Activation& activation);
TensorId write_clamp(SubgraphWriter& w, TensorId x, const Activation& range, const Type& result);

// A reduction, or an arg reduction, whose result has that shape: with its axes, or without them.
TensorId write_reduction(SubgraphWriter& w, const Node& node, const Shape& shape);

TensorId write_constant_pad(SubgraphWriter& w, TensorId x, const Ints& before, const Ints& after, double value);
TensorId write_slice(SubgraphWriter& w, TensorId x, const Shape& starts, const Shape& sizes, const Ints& steps);
TensorId write_reverse(SubgraphWriter& w, TensorId x, int64_t axis);

// A constant of any compact type, as f32.
TensorId write_widened(SubgraphWriter& w, const Tensor& constant, const std::string& name);

// TFLite's images are channels-last. These move the channels of a node that the layout pass has not reached.
TensorId image_input(SubgraphWriter& w, const Node& node);
Type image_result(const Node& node);
TensorId restore_layout(SubgraphWriter& w, const Node& node, TensorId image);

// The padding and stride options of a window. If TFLite has no name for its pads, `image` is padded with `fill`.
Options window_options(SubgraphWriter& w, TensorId& image, const Window& window, const Pair& kernel,
                       std::optional<double> fill);

// If the node takes the magnitudes of a Fourier transform, writes that as COMPLEX_ABS.
std::optional<TensorId> write_magnitude(SubgraphWriter& w, const Node& node);

// Reads the graph's states before its nodes, and assigns them afterwards.
void read_states(SubgraphWriter& w, const Graph& graph);
void assign_states(SubgraphWriter& w, const Graph& graph);
// Adds the subgraph that gives the resource variables their first values, and calls it from every signature.
void add_initializer(FileWriting& writing);

}  // namespace sprat::tflite
