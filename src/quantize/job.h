#pragma once

#include <map>
#include <set>

#include "quantize/settings.h"
#include "targets/target.h"

namespace sprat {

enum class Effort : uint8_t { Fast, Default, High };

// The constants of the accuracy methods. `--effort high` tries others.
struct Tuning {
  // Each channel's extremes are widened by this many standard deviations of its extremes in single samples.
  float widening = 1;
  // How much more an error from clipping counts than one from rounding.
  float clipping_weight = 1.5F;
  // Equalization scales a channel by at most this.
  float most_gain = 32;
  // The deviation of a channel as a share of its range, for weighing the rounding of weights against that of inputs.
  float input_spread = 0.2F;
  // Added to the diagonal of a layer's covariance, as a share of its mean.
  float damping = 0.003F;
  // Added likewise, for each time that the layer has as many inputs as examples.
  float shrinkage = 1;
  // How much of the least-squares correction is made.
  float fit_share = 1;
  // Multiplies the numbers of samples and rows that a layer is fitted to.
  int64_t thoroughness = 1;
  // By the id of a value in the prepared graph: the share of its observed range that it gets.
  std::map<size_t, float> range_shares;
};

// What one attempt at quantizing a graph is asked for.
struct QuantizeJob {
  const Target* target = nullptr;
  const Scheme* scheme = nullptr;
  Effort effort = Effort::Default;
  Settings settings;
  // Later ones win.
  std::vector<LayerOverride> overrides;
  // The ids of nodes in the prepared graph that no integer scheme may round.
  std::set<size_t> exact_nodes;
  Tuning tuning;
};

}  // namespace sprat
