#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sprat::bench {

struct Instruction {
  uint32_t address = 0;
  uint32_t bytes = 0;
  std::string mnemonic;
  std::string operands;
};

// The instructions that `objdump -d` prints, by address.
std::vector<Instruction> parse_listing(std::string_view text);

// A taken branch costs this many cycles more on a Cortex-M4.
inline constexpr int64_t kPipelineRefill = 2;

// The cycles that a Cortex-M4 takes for straight code, with no wait states and no unaligned accesses.
int64_t cortex_m4_cycles(std::span<const Instruction> run);

}  // namespace sprat::bench
