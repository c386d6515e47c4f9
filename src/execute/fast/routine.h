#pragma once

#include <functional>

#include "ops/program.h"

// Ways to compute one operator on the host. A fast routine gives the generic kernels' integers exactly and their floats
// up to rounding, whatever the number of threads.

namespace sprat {

// An operator with fixed types. It is only a view, for preparing a routine.
struct Operation {
  const Attributes& attributes;
  std::span<const Program::Source> inputs;
  std::span<const Type> results;

  const Type& input(size_t index = 0) const { return *inputs[index].type; }
  const Type& result() const { return results[0]; }
  // Whether all that it reads and writes is plain f32.
  bool is_float() const;
};

// Fills the results, which are allocated. An absent input is null. Safe to call from several threads.
using Routine = std::function<void(std::span<const Tensor* const> inputs, std::span<Tensor> results)>;

// Throws Unsupported if there is no kernel.
Routine generic_routine(const Operation& operation);
// Empty if there is none; so are those of the families below.
Routine fast_routine(const Operation& operation);

// These two take only channels-last images.
Routine weighted_routine(const Operation& operation);
Routine spatial_routine(const Operation& operation);
Routine matmul_routine(const Operation& operation);
Routine integer_matmul_routine(const Operation& operation);
Routine mean_routine(const Operation& operation);
Routine elementwise_routine(const Operation& operation);
Routine movement_routine(const Operation& operation);

// How many elements of light work are worth a task.
inline constexpr int64_t kElementsPerTask = 1 << 15;

}  // namespace sprat
