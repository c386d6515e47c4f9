#pragma once

#include "helpers/graphs.h"
#include "targets/target.h"

// Tests of passes. Link with sprat_test_rewrites.
//
// `passes` is a list of passes or groups, "merge-transposes,remove-no-ops", or "" for the whole pipeline. Each helper
// also verifies the result, runs both graphs, and checks that a second run changes nothing.

namespace sprat {

const Target& target_named(std::string_view name);

Model optimized(std::string_view passes, const Model& before, std::string_view target = "litert");
Model optimized(std::string_view passes, std::string_view before, std::string_view target = "litert");

// The result must be `after`, but for names and the order of nodes. Of constants, only the types are compared: running
// the graphs checks their values.
void expect_rewrite(std::string_view passes, std::string_view before, std::string_view after,
                    std::string_view target = "litert");
// The result must have these operators, as operators_of() spells them.
void expect_operators(std::string_view passes, std::string_view before, std::string_view operators,
                      std::string_view target = "litert");
void expect_unchanged(std::string_view passes, std::string_view graph, std::string_view target = "litert");

}  // namespace sprat
