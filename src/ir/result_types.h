#pragma once

#include "ir/graph.h"

namespace sprat {

inline std::vector<Type> result_types(const Node& node) {
  std::vector<Type> types;
  for (const Value* result : node.results()) types.push_back(result->type());
  return types;
}

}  // namespace sprat
