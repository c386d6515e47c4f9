#pragma once

#include "quantize/handlers.h"

namespace sprat {

// For the steps before and after the network, whose inputs or results keep the types that they have.
std::vector<Handler> front_handlers();

}  // namespace sprat
