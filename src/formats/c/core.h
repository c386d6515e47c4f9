#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sprat::c {

// Each has a folder of kernels under runtime/.
enum class InstructionSet : uint8_t { Scalar, Armv6m, Armv7em, Helium };

// What the C writer knows about a target.
struct Core {
  std::string_view name;
  InstructionSet instructions = InstructionSet::Scalar;
  bool has_float_unit = false;
  // The code that C compilers make for it, beside Thumb-2's.
  double code_density = 1;
  // Enough for the run function, a layer and its kernels, when optimized.
  int64_t stack = 0;
  // The column of the tables in sizes/ that is for it, or for the core that has the same kernels.
  size_t sizes = 0;
};

// Throws Usage for a name that is not a C target's.
const Core& find_core(std::string_view target);

}  // namespace sprat::c
