#pragma once

#include "formats/c/source.h"
#include "ops/program.h"

namespace sprat::c {

// A program's inputs, outputs and scratch, as C expressions for pointers to bytes.
struct Addresses {
  std::vector<std::string> inputs, outputs;
  std::string scratch;
  // Whether large constants go to the weights' section, which must then be readable in place.
  bool uses_section = false;
};

// Statements that make some of a program's calls, and return 1 if one fails. `are_inlined` is for a layer that
// inlines_calls.
std::string calls_text(const Program& program, std::span<const Call> calls, const Addresses& addresses, Source& source,
                       bool are_inlined = false);
// An expression for the address of a copy of the record.
std::string record_text(const Record& record, Source& source);
// The call's first record of that type, or null.
const Record* find_record(const Call& call, std::string_view type_name);

}  // namespace sprat::c
