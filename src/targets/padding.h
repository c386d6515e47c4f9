#pragma once

#include "ops/window.h"

namespace sprat {

// TFLite has no pads, only these two names.
enum class NamedPadding : uint8_t { None, Valid, Same };

// The name under which the window visits the same places of that image, if there is one.
NamedPadding named_padding(const Window& window, const Pair& kernel, const ImageShape& image);

}  // namespace sprat
