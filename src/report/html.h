#pragma once

#include "report/json.h"

namespace sprat {

// One page that needs no network, and draws `content` as page/sections.js describes it.
std::string report_page(const Json& content);

}  // namespace sprat
