#pragma once

#include "compose/resample.h"

namespace sprat::build {

// Resamples one axis whose sizes are symbolic, at places that are computed at run time. Only nearest and plain linear
// interpolation can: for others it throws Unsupported.
Value* resample_open_axis(Builder& b, Value* x, const ResampledAxis& axis, const Resampling& how);

}  // namespace sprat::build
