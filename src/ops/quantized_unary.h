#pragma once

#include "ops/elementwise.h"
#include "ops/program.h"

namespace sprat {

// Makes no call where the function has no integer form for these types and scales.
void lower_quantized_unary(const Unary& unary, Program& program);

}  // namespace sprat
