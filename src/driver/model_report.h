#pragma once

#include "driver/command.h"
#include "formats/c/writer.h"
#include "passes/optimizer.h"
#include "quantize/layer_errors.h"

namespace sprat {

inline constexpr CommandOption kReportOption = {"report", "FILE.html",
                                                "Also write one page with the graph and its costs"};

// What --report shows. The graph must outlive it.
struct ModelReport {
  std::string title;
  std::string summary;
  const Graph* graph = nullptr;
  // Empty unless the arena was planned.
  std::vector<ArenaBlock> arena;
  std::vector<LayerError> errors;
  std::vector<Optimizer::Tally> passes;

  OutputFile as_page(std::string path) const;
};

// For Graphviz.
OutputFile dot_file(std::string path, const Graph& graph);

}  // namespace sprat
