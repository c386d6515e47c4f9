#pragma once

#include "ir/builder.h"

// A value and its transposes hold the same data. The first is their root, and each of the others a view of it.

namespace sprat {

// transpose(root, order)
struct View {
  Value* root;
  Ints order;
};
View view_behind(Value* value);

// A node that makes or reads the root's data, and the order in which it has it.
struct Terminal {
  // Null for the maker of a graph input or constant.
  Node* node;
  bool is_maker;
  // Of the input or result.
  size_t index;
  Ints order;
};
std::vector<Terminal> terminals_of(Value& root);

// transpose(value, order), straight from the root. A view that exists is used again.
Value* transposed_view(Builder& builder, Value* value, const Ints& order);

}  // namespace sprat
