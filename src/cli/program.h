#pragma once

namespace sprat {

// The whole command-line program. Returns the exit code.
int run_program(int count, const char* const* words);

}  // namespace sprat
