#pragma once

#include "ir/model.h"

// Whether two graphs give the same answers.

namespace sprat {

using Sample = std::vector<Tensor>;

// Seeded inputs for the public inputs. Open sizes get values, and integers a range, for which the graph runs if
// that can be found.
std::vector<Sample> random_samples(const Graph& graph, size_t count, uint64_t seed = 0);

struct Agreement {
  // Over all samples, for the worst output: infinite if all are identical.
  double signal_to_noise_db = 0;
  std::string worst_output;
  // Float outputs are equal up to rounding, allowing for how much the graph itself amplifies it; others are equal.
  bool same_answers = false;
  // What the comparison had to leave out, such as outputs behind an Opaque node. Empty if nothing.
  std::string left_out;
};

// Runs both on the samples, which suit `reference`. The candidate's inputs and outputs may differ in quantization.
Agreement compare_graphs(const Graph& reference, const Graph& candidate, std::span<const Sample> samples);

// The same for a candidate that is meant to differ, as a quantized one is. It spends no time on explaining the
// difference, and signal_to_noise_db is the mean over the outputs.
Agreement measure_difference(const Graph& reference, const Graph& candidate, std::span<const Sample> samples);

// The sample's real values, stored as the graph's inputs are.
Sample stored_for(const Graph& graph, Sample sample);

}  // namespace sprat
