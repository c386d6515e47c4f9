#include "formats/c/core.h"

#include "support/error.h"

namespace sprat::c {

const Core& find_core(std::string_view target) {
  static constexpr Core kCores[] = {
      {"portable", InstructionSet::Scalar, true, 1.25, 768, 3},
      {"cortex-m0", InstructionSet::Armv6m, false, 1.2, 512, 0},
      {"cortex-m4", InstructionSet::Armv7em, true, 1.0, 448, 1},
      {"cortex-m55", InstructionSet::Helium, true, 1.0, 512, 2},
      {"rv32", InstructionSet::Scalar, false, 1.25, 512, 3},
  };
  for (const Core& core : kCores) {
    if (core.name == target) return core;
  }
  usage_error("'{}' is not a target for C", target);
}

}  // namespace sprat::c
