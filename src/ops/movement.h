#pragma once

#include "ir/attributes.h"

// Operators that move elements of any type to places that are known when compiling. Axes are never negative, and
// lists have an entry for every axis.

namespace sprat {

// At most one size may be unknown; it takes up the rest.
struct Reshape {
  Shape shape;
  SPRAT_OPERATOR(shape)
};

struct Transpose {
  Ints order;
  SPRAT_OPERATOR(order)
};

// Index i of the result is index start + i * step of the input; steps may be negative. An unknown size runs to the end.
struct Slice {
  Shape starts;
  Shape sizes;
  Ints steps;
  SPRAT_OPERATOR(starts, sizes, steps)
};

struct Split {
  int64_t axis = 0;
  Shape sizes;
  SPRAT_OPERATOR(axis, sizes)
};

struct Concat {
  int64_t axis = 0;
  // Inputs have scales of their own and are rescaled in float, as in TFLite's uint8 kernel. It is then no mere move.
  bool rescales = false;
  SPRAT_OPERATOR(axis, rescales)
};

// For [a b c] padded by two in front: Reflect [c b], Symmetric [b a], Edge [a a], Wrap [b c].
enum class PadMode : uint8_t { Constant, Reflect, Symmetric, Edge, Wrap };
std::span<const std::string_view> enum_names(PadMode);

// Pads are never negative. `value` is real, so 0 pads a quantized tensor with its zero point; it saturates.
struct Pad {
  Ints before;
  Ints after;
  PadMode mode = PadMode::Constant;
  double value = 0;
  SPRAT_OPERATOR(before, after, mode, value)
};

// To exactly this shape, by NumPy's rule.
struct Broadcast {
  Shape shape;
  SPRAT_OPERATOR(shape)
};

struct Tile {
  Ints repeats;
  SPRAT_OPERATOR(repeats)
};

}  // namespace sprat
