#pragma once

#include "formats/c/layer.h"

namespace sprat::c {

// Whether the node is a Frames that sound_layer makes one frame at a time, and so needs no layer of its own.
bool is_framed_on_demand(const Node& node);
// A SoundFeatures, with such a Frames before it.
std::optional<Layer> sound_layer(const Node& node, Lowering& lowering);

}  // namespace sprat::c
