#pragma once

#include "formats/c/writer.h"

namespace sprat::c {

// The public names' start, from the file's stem: "kws", and "KWS" for macros.
struct Names {
  explicit Names(const std::string& path);

  std::string stem;
  std::string prefix;
  std::string macro;
};

std::string header_text(const Graph& graph, const COptions& options, const Names& names, const CModel& model);

}  // namespace sprat::c
