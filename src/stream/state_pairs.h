#pragma once

#include <optional>

#include "ir/graph.h"

// Inputs and outputs through which a source leaves its state to the caller.

namespace sprat::stream {

// Places among the public inputs and outputs.
struct StatePair {
  size_t input = 0;
  size_t output = 0;
};

// The part of `name` that the pattern's one `*` stands for; empty if it has none. Nothing if they do not match.
std::optional<std::string> match_name(std::string_view pattern, std::string_view name);

// Pairs each input that matches with the output whose `*` stands for the same. Throws Usage if there is none.
std::vector<StatePair> pairs_named(const Graph& graph, std::string_view input, std::string_view output);
// The outputs that are an input with new items after it, or written into it, as a decoder's caches are.
std::vector<StatePair> recognized_pairs(const Graph& graph);

// Takes the two ports away, and so moves the later ones. Throws Usage if their types differ.
void make_state(Graph& graph, const StatePair& pair, Tensor initial);
// For all the pairs, filled with that real value at first.
void make_states(Graph& graph, std::vector<StatePair> pairs, double initial);

// TFLite's recurrent operators always keep their state, whether the network was trained so or not. If the graph has no
// other states, this makes each run start from their initial values.
void forget_recurrent_states(Graph& graph);

}  // namespace sprat::stream
