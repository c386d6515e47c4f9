#pragma once

#include "ir/rewriter.h"
#include "passes/layout/views.h"
#include "targets/target.h"

namespace sprat {

// A way for a node to work on transposed data.
struct Move {
  // What its inputs and results are transposed by. A reshape next to a fully connected layer leaves that side empty,
  // since the layer's weights take up the change.
  Ints input_order;
  Ints result_order;
  // For such a reshape, which feature comes to each place.
  Ints features;
};

// The move in which the terminal's own value is transposed by `order`, if there is one that the target accepts.
std::optional<Move> plan_move(const Terminal& terminal, const Ints& order, const Target& target);

// Whether a move transposes this input at run time. Constants and operands of lower rank are adapted for free.
bool follows_move(const Node& node, size_t input);

// Whether the target has a transpose for this kind of element.
bool can_transpose(const Type& type, const Target& target);

// Replaces the node by the moved one, between transposes.
void apply_move(Rewriter& rewriter, Node& node, const Move& move);

}  // namespace sprat
