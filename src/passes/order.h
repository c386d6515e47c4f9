#pragma once

#include "passes/pass.h"

namespace sprat {

// Sorts passes by what they declare, and otherwise keeps them as listed. A cycle or an unknown name is an internal
// error.
std::vector<const Pass*> in_running_order(const std::vector<const Pass*>& passes);

// Whether `name` is the pass's own or that of one of its groups.
bool answers_to(const Pass& pass, std::string_view name);
bool is_required(const Pass& pass);

// Those that the options choose. Throws Usage for a name that is no pass or group.
std::vector<const Pass*> chosen_passes(const std::vector<const Pass*>& passes, const PassOptions& options);

}  // namespace sprat
