#pragma once

#include "ir/text.h"

// Graphs for tests, in the text form of ir/text.h. Link with sprat_test_helpers.

namespace sprat {

// Parsed and verified.
std::shared_ptr<Graph> graph_from(std::string_view text);
Model model_from(std::string_view text);

// The names of the operators in order: "conv add reshape".
std::string operators_of(const Graph& graph);

// Runs both on seeded inputs. Floats must agree up to rounding, and integers exactly.
void expect_same_answers(const Graph& reference, const Graph& candidate);

}  // namespace sprat
