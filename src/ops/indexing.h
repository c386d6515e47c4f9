#pragma once

#include "ir/attributes.h"

// Operators that move elements to places given by an i32 or i64 input. An index out of range is an error at run time.
// A negative one counts from the end only with `wraps`, which TFLite lacks: set it only where it can happen.

namespace sprat {

// (data, indices): data's axis is replaced by the axes of the indices, less the `batch_axes` that both begin with.
struct Gather {
  int64_t axis = 0;
  int64_t batch_axes = 0;
  bool wraps = false;
  SPRAT_OPERATOR(axis, batch_axes, wraps)
};

// (data, indices) of one rank: result[i][j] = data[indices[i][j]][j] for axis 0.
struct GatherElements {
  int64_t axis = 0;
  bool wraps = false;
  SPRAT_OPERATOR(axis, wraps)
};

// (data, indices [..., K]): each row of indices picks a place in data's first K axes after the batch axes.
struct GatherNd {
  int64_t batch_axes = 0;
  bool wraps = false;
  SPRAT_OPERATOR(batch_axes, wraps)
};

// How an update meets the element that is there. Updates apply in order.
enum class ScatterMode : uint8_t { Replace, Add, Mul, Max, Min };
std::span<const std::string_view> enum_names(ScatterMode);

// (data, indices, updates): a copy of data, changed at the places that GatherElements would read.
struct ScatterElements {
  int64_t axis = 0;
  ScatterMode mode = ScatterMode::Replace;
  bool wraps = false;
  SPRAT_OPERATOR(axis, mode, wraps)
};

// (data, indices, updates): a copy of data, changed at the places that GatherNd would read.
struct ScatterNd {
  ScatterMode mode = ScatterMode::Replace;
  bool wraps = false;
  SPRAT_OPERATOR(mode, wraps)
};

// (data, update, starts [rank]): a copy of data with a block replaced. Starts are clamped so that the block fits.
struct UpdateSlice {
  SPRAT_OPERATOR()
};

}  // namespace sprat
