#pragma once

#include "ir/attributes.h"

// Sizes as values, and operators whose result sizes are values. Readers use these only where known_dims()
// (ops/folding.h) has no answer. Their sizes are unknown unless `shape` says more, and C cannot hold them.

namespace sprat {

// An integer tensor of that shape, holding symbolic sizes: a constant once the symbols are bound.
struct DimValues {
  Shape values;
  Ints shape;
  ElementType element = ElementType::I64;
  SPRAT_OPERATOR(values, shape, element)
};

// The input's sizes. FoldingBuilder turns it into a constant or DimValues unless one is unknown.
struct ShapeOf {
  ElementType element = ElementType::I64;
  SPRAT_OPERATOR(element)
};

// (data, sizes). One size may be -1.
struct DynamicReshape {
  Shape shape;
  SPRAT_OPERATOR(shape)
};

// (data, sizes), to exactly those sizes.
struct DynamicBroadcast {
  Shape shape;
  SPRAT_OPERATOR(shape)
};

// (data, starts [rank], ends [rank]), as in Python: negative positions count from the end, and all are clamped.
struct DynamicSlice {
  Ints steps;
  Shape shape;
  SPRAT_OPERATOR(steps, shape)
};

// (start, limit, step), scalars of one type.
struct Range {
  Dim length = Dim::unknown();
  SPRAT_OPERATOR(length)
};

// The places of the elements that are not zero, as i64 [count, rank].
struct NonZero {
  SPRAT_OPERATOR()
};

}  // namespace sprat
