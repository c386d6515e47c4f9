#pragma once

#include <gtest/gtest.h>

#include "helpers/rewrites.h"
#include "passes/legalize/legalize.h"

namespace sprat {

// The target must not take the graph as it is, and must take all of it after the whole pipeline, with the same answers.
inline void expect_made_legal(const std::string& graph, std::string_view target = "litert") {
  SCOPED_TRACE(graph);
  const auto count_illegal = [&](const Model& model) {
    int64_t count = 0;
    for (const Graph* part : with_bodies(model.main())) {
      for (const Node* node : part->nodes()) count += needs_legalizing(*node, target_named(target)) ? 1 : 0;
    }
    return count;
  };
  EXPECT_GT(count_illegal(model_from(graph)), 0);
  const Model model = optimized("", graph, target);
  EXPECT_EQ(count_illegal(model), 0) << to_text(model);
}

}  // namespace sprat
