#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sprat::bench {

struct Toolchain {
  // Of its programs' names.
  std::string_view prefix;
  std::string_view gcc_flags;
  std::string_view emulator;
  // The Debian packages of GCC, its C library and the emulator.
  std::string_view compiler_package, library_package, emulator_package;
};

// A board that QEMU emulates.
struct Board {
  std::string_view target;
  const Toolchain& toolchain;
  std::string_view core_flags;
  std::string_view clang_target;
  std::string_view machine;
  // Where its memories start, and their sizes in KB.
  uint32_t code, constants, ram;
  uint32_t code_size, constants_size, ram_size;
  bool has_cycle_model = false;

  std::string tool(std::string_view name) const { return std::string(toolchain.prefix).append(name); }
  std::string linker_script() const;
};

// Null for a target that runs on the host.
const Board* find_board(std::string_view target);

}  // namespace sprat::bench
