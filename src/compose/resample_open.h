#pragma once

#include "compose/resample.h"

namespace sprat::build {

// Weighted means along one axis, for f32 weights [inputs, outputs].
Value* mixed_along(Builder& b, Value* x, int64_t axis, Value* weights);

// Resamples one axis whose sizes are symbolic, at places that are computed at run time. Throws Unsupported for a
// region, and for antialiasing that reads beyond the edge.
Value* resample_open_axis(Builder& b, Value* x, const ResampledAxis& axis, const Resampling& how);

}  // namespace sprat::build
