#pragma once

#include "quantize/statistics.h"
#include "support/file.h"

// Raw statistics on disk; docs/quantization.md describes the format. A value is known by a hash of all that computes
// it, so a file is never applied to another model, and outlives changes that do not touch the value.

namespace sprat {

// It rises with each release whose passes give another graph to quantize; see PassOptions::allows_rewrites_of.
inline constexpr int64_t kStatisticsVersion = 2;

bool is_statistics_file(const std::string& path);
// Throws Unsupported for a file from a later release.
int64_t statistics_version(const std::string& path);
// `version` is the one that the graph was optimized for.
OutputFile write_statistics(std::string path, const Graph& graph, const Statistics& statistics, int64_t version);
// Throws Usage if the file lacks a value of the graph.
Statistics read_statistics(const std::string& path, const Graph& graph, Layout layout);

}  // namespace sprat
