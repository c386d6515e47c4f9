#pragma once

#include "ir/attributes.h"

namespace sprat {

// (condition with one bool, arguments...), with the bodies (then, else). Each takes all the arguments.
// A size on which the bodies disagree is unknown in the result.
struct If {
  SPRAT_OPERATOR()
};

// (carried values...), with the bodies (condition, step). Both take all the values; the first returns one bool, and the
// second their next values. The results have the types of the step's inputs.
struct While {
  SPRAT_OPERATOR()
};

// An operator that Sprat passes through without knowing it. Only the reader's own format can write it again.
struct Opaque {
  std::string format;
  std::string name;
  // Whatever that format's writer needs.
  std::string payload;
  std::vector<Type> results;
  SPRAT_OPERATOR(format, name, payload, results)
};

}  // namespace sprat
