#pragma once

#include "targets/target.h"

// What the runtimes behind the TFLite and Circle targets accept, beyond which kernels they have.

namespace sprat {

// The least norm that L2_NORMALIZATION divides by.
inline constexpr float kL2Epsilon = 1e-6F;

struct Limits {
  // No tensor may have a higher rank. Single kernels have limits of their own.
  int64_t rank = kMaxRank;
  size_t concat_inputs = SIZE_MAX;
  bool has_int64 = true;
  bool has_open_sizes = true;
  bool has_loops = true;
  bool has_grouped_conv = true;
  bool has_per_channel_int4_fully_connected = true;
};

Limits limits_of(const Target& target);

// The highest rank that the target's kernel for this node takes.
int64_t rank_limit(const Target& target, const Node& node);

// PRELU takes the slopes for 16-bit values as bytes. Empty unless these are constant and fit.
std::optional<Tensor> byte_slopes(const Value& slopes);

// Whether a ScatterNd is what SCATTER_ND does: adding updates to zeros.
bool is_builtin_scatter(const Node& node);

}  // namespace sprat
