#pragma once

#include "formats/tflite/arena.h"
#include "targets/target.h"

namespace sprat::tflite {

// An operator that the target's accelerator would leave to the CPU, or that its runtime could not run at all.
struct Finding {
  std::string node;
  std::string builtin;
  std::string reason;
  bool fails = false;
};

struct Review {
  int64_t operators = 0;
  std::vector<Finding> findings;
  // For TFLite Micro: the C++ lines that make a resolver with the operators that are used.
  std::vector<std::string> resolver;
  // For TFLite Micro alone, if it runs the file. Vela makes a plan of its own.
  std::optional<ArenaPlan> arena;
};

Review review(const File& file, const Target& target);
// For a model that is legal for the target. Throws Unsupported as write() does.
Review review(const Model& model, const Target& target);

}  // namespace sprat::tflite
