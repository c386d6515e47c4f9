#pragma once

#include "ir/model.h"

namespace sprat {

struct RandomGraphOptions {
  // F32, or the storage of quantized values: I8, U8 or I16.
  ElementType element = ElementType::F32;
  // How many of the input's batch, height and width are names in place of numbers.
  int open_sizes = 0;
  int steps = 14;
};

// A valid model with branches, shared constants and several outputs. Its few small sizes often coincide, and its
// steps are the patterns that passes look for, with near misses.
Model random_graph(uint64_t seed, const RandomGraphOptions& options);

}  // namespace sprat
