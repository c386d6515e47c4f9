#pragma once

#include "ir/builder.h"

// A layer is a node with weights: a convolution, a transposed one, or a fully connected one.

namespace sprat {

int64_t groups_of(const Node& layer);
// Whether every result sums over all the taps. If not, as at a padded border, a constant input gives no constant.
bool reads_only_its_input(const Node& layer);
// A layer whose weights and bias are constants that can be cut and reordered. Takes null.
bool is_editable_layer(const Node* node);
// A depthwise convolution that gives one channel for each that it reads.
bool is_channelwise_layer(const Node& layer);

// A new constant under the name of the one that it replaces, which may be null.
Value* successor_of(Builder& builder, const Value* old, Tensor tensor);
// The inputs of an editable layer that computes only these output channels, in this order.
Values with_rows(Builder& builder, Values inputs, const Ints& rows);
// Likewise for a layer of one group, whose new input holds only these channels.
Values with_columns(Builder& builder, Values inputs, const Ints& columns);

}  // namespace sprat
