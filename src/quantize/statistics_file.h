#pragma once

#include "quantize/statistics.h"
#include "support/file.h"

// Raw statistics on disk; docs/quantization.md describes the format. A value is known by a hash of all that computes
// it, so a file is never applied to another model, and outlives changes that do not touch the value.

namespace sprat {

bool is_statistics_file(const std::string& path);
OutputFile write_statistics(std::string path, const Graph& graph, const Statistics& statistics);
// Throws Usage if the file lacks a value of the graph.
Statistics read_statistics(const std::string& path, const Graph& graph, Layout layout);

}  // namespace sprat
