#include "driver/commands/commands.h"

namespace sprat {

std::span<const Command> all_commands() {
  // clang-format off
  static const std::vector<Command> commands = {
      convert_command(),
      run_command(),
      compare_command(),
      evaluate_command(),
      calibrate_command(),
      dequantize_command(),
      prune_command(),
      extract_command(),
      inspect_command(),
      verify_command(),
      bench_command(),
      list_command(),
  };
  // clang-format on
  return commands;
}

}  // namespace sprat
