#pragma once

#include "ir/model.h"

namespace sprat {

// What a runtime or core accepts.
struct Target {
  // "litert", "cortex-m4", ...; "onnx" and "circle" are the only targets of their formats.
  std::string_view name;
  std::string_view summary;
  Format format = Format::Tflite;
  // Where its spatial operators want the channels.
  Layout layout = Layout::ChannelsLast;
  // A small core, where a split costs a copy and memory is short.
  bool is_microcontroller = false;
  // Starting an operator costs more than copying its result, as on a GPU.
  bool prefers_few_operators = false;
};

std::span<const Target> all_targets();
// The target of that name, or the format's default for an empty one. Throws Usage if it is not one of the format's.
const Target& find_target(Format format, std::string_view name);

}  // namespace sprat
