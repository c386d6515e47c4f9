#include "driver/bench/board.h"

#include "support/error.h"

namespace sprat::bench {
namespace {

constexpr Toolchain kArm = {"arm-none-eabi-", "", "qemu-system-arm", "gcc-arm-none-eabi", "libnewlib-arm-none-eabi",
                            "qemu-system-arm"};
constexpr Toolchain kRiscV = {"riscv64-unknown-elf-",    "--specs=picolibc.specs",       "qemu-system-riscv32",
                              "gcc-riscv64-unknown-elf", "picolibc-riscv64-unknown-elf", "qemu-system-misc"};

// QEMU has no Cortex-M0 board with much memory, so that code runs on a Cortex-M3 which traps unaligned accesses.
constexpr Board kBoards[] = {
    {"cortex-m0", kArm, "-mcpu=cortex-m0plus -mfloat-abi=soft", "thumbv6m-none-eabi", "-M mps2-an385", 0, 0x21000000,
     0x20000000, 4096, 16384, 4096},
    {"cortex-m4", kArm, "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", "thumbv7em-none-eabihf", "-M mps2-an386",
     0, 0x21000000, 0x20000000, 4096, 16384, 4096, true},
    {"cortex-m55", kArm, "-mcpu=cortex-m55 -mfloat-abi=hard", "thumbv8.1m.main-none-eabihf", "-M mps3-an547", 0,
     0x60000000, 0x70000000, 512, 262144, 65536},
    {"rv32", kRiscV, "-march=rv32imc -mabi=ilp32", "riscv32-unknown-elf", "-M virt -bios none -m 512M", 0x80000000,
     0x81000000, 0x91000000, 16384, 262144, 65536},
};

constexpr std::string_view kLinkerScript = R"(ENTRY(boot)
MEMORY {{
  code (rx) : ORIGIN = {:#x}, LENGTH = {}K
  constants (r) : ORIGIN = {:#x}, LENGTH = {}K
  ram (rw) : ORIGIN = {:#x}, LENGTH = {}K
}}
SECTIONS {{
  .text : {{ KEEP(*(.boot)) *(.text .text.*) }} > code
  .rodata : {{ *(.rodata .rodata.* .srodata .srodata.*) }} > constants
  .data : {{ *(.data .data.* .sdata .sdata.*) }} > ram
  .bss (NOLOAD) : {{ *(.bss .bss.* .sbss .sbss.* COMMON) }} > ram
  .stack (NOLOAD) : ALIGN(16) {{ stack_limit = .; . += 64K; stack_start = .; }} > ram
  /DISCARD/ : {{ *(.ARM.exidx* .ARM.extab* .eh_frame*) }}
}}
)";

}  // namespace

std::string Board::linker_script() const {
  return fmt::format(kLinkerScript, code, code_size, constants, constants_size, ram, ram_size);
}

const Board* find_board(std::string_view target) {
  for (const Board& board : kBoards) {
    if (board.target == target) return &board;
  }
  return nullptr;
}

}  // namespace sprat::bench
