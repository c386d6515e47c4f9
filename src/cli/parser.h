#pragma once

#include "driver/command.h"

namespace sprat {

struct Invocation {
  // Null if the user asked only for the help or the version, which is then in `text`.
  const Command* command = nullptr;
  Arguments arguments;
  bool wants_json = false;
  std::string text;
};

// Throws Usage.
Invocation parse_command_line(int count, const char* const* words);

}  // namespace sprat
