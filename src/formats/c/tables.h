#pragma once

#include "formats/c/layer.h"

namespace sprat::c {

// A value whose elements are a function of those of one earlier value, of a byte each.
struct Table {
  const Value* argument = nullptr;
  // For each bit pattern of the argument.
  Tensor results;
};

// By the ids of values. A table spans as many elementwise nodes as it can, whatever types they use between them.
std::map<size_t, Table> find_tables(const Graph& graph);

}  // namespace sprat::c
