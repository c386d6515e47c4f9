#pragma once

#include <optional>

#include "ir/attributes.h"

namespace sprat {

std::span<const Operator* const> all_operators();

// Default attributes for every name that Attributes::name can give, so one for each member of a family.
std::vector<Attributes> all_named_operators();
std::optional<Attributes> find_operator(std::string_view name);

}  // namespace sprat
