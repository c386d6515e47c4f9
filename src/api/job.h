#pragma once

#include "driver/command.h"
#include "ir/rewriter.h"
#include "sprat/sprat.h"

// What joins the public API to the rest.

namespace sprat::api {

// Throws Usage for a name that the command lacks, and for a missing or repeated value.
Arguments checked_arguments(const Command& command, const std::vector<std::string>& operands, const Options& options);

// Runs the work under the hooks, and turns whatever it throws into an api::Error.
void run_job(const Hooks& hooks, const std::function<void(Notes&)>& work);

// The pass must outlive the rule.
Rewriter::Rule rule_of(const Pass& pass);

}  // namespace sprat::api
