#include "quantize/input_moments.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/linear.h"
#include "quantize/layer_examples.h"
#include "support/checked_math.h"

namespace sprat {

InputMoments::InputMoments(int64_t depth) : order_(depth), means_(depth), importance_(depth, 1) {
  constexpr int64_t kAtOnce = 16;
  std::iota(order_.begin(), order_.end(), 0);
  for (int64_t first = 0; first < depth; first += kAtOnce) {
    const Matrix identity(std::min(kAtOnce, depth - first), std::min(kAtOnce, depth - first));
    for (int64_t k = 0; k < identity.rows(); ++k) identity[k][k] = 1;
    blocks_.emplace_back(identity);
  }
}

InputMoments::InputMoments(const Matrix& inputs, bool is_centred) : order_(inputs.rows()) {
  // The work grows with the square of this. Inputs in different blocks are taken to be unrelated.
  constexpr int64_t kMostInBlock = 4096;
  constexpr float kDamping = 0.01F, kShrinkage = 0.1F;
  const int64_t depth = inputs.rows(), count = inputs.columns();
  std::vector<double> squares(depth);
  for (int64_t k = 0; k < depth; ++k) {
    const double mean = std::accumulate(inputs[k], inputs[k] + count, 0.0) / static_cast<double>(count);
    means_.push_back(is_centred ? static_cast<float>(mean) : 0);
    for (int64_t i = 0; i < count; ++i) squares[k] += std::pow(static_cast<double>(inputs[k][i] - means_[k]), 2);
  }
  const double largest = std::max(*std::ranges::max_element(squares), 1e-60);
  for (const double square : squares) importance_.push_back(static_cast<float>(square / largest));
  const float floor =
      kDamping * std::accumulate(importance_.begin(), importance_.end(), 0.0F) / static_cast<float>(depth);
  for (float& share : importance_) share += std::max(floor, 1e-6F);
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](int64_t k) { return importance_[k]; });

  const auto unit = static_cast<float>(1 / std::sqrt(largest));
  const int64_t block = ceil_divide(depth, ceil_divide(depth, kMostInBlock));
  for (int64_t first = 0; first < depth; first += block) {
    const Matrix rows(std::min(block, depth - first), count);
    for (int64_t row = 0; row < rows.rows(); ++row) {
      const int64_t k = order_[first + row];
      for (int64_t i = 0; i < count; ++i) rows[row][i] = (inputs[k][i] - means_[k]) * unit;
    }
    // Few examples show relations that are not there, so the fewer there are, the less those count.
    const float doubt = 1.001F + kShrinkage * static_cast<float>(rows.rows()) / static_cast<float>(count);
    const Matrix moments = times_transposed(rows, rows);
    for (int64_t row = 0; row < rows.rows(); ++row) moments[row][row] = doubt * importance_[order_[first + row]];
    blocks_.emplace_back(moments);
  }
}

RoundedWeights InputMoments::round(const RealLayer& layer, int64_t first, RoundingGrids grids) const {
  const int64_t channels = grids.scales.rows(), depth = layer.depth();
  const Matrix weights(channels, depth);
  for (int64_t c = 0; c < channels; ++c) {
    const float* own = layer.row(first + c).data();
    for (int64_t k = 0; k < depth; ++k) weights[c][k] = own[order_[k]];
  }
  if (!grids.blocks.empty()) {
    const Ints blocks = grids.blocks;
    for (int64_t k = 0; k < depth; ++k) grids.blocks[k] = blocks[order_[k]];
  }
  const RoundedWeights sorted = round_with_compensation(weights, blocks_, grids);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t k = 0; k < depth; ++k) weights[c][order_[k]] = sorted.steps[c][k];
  }
  return {weights, sorted.scales};
}

Lockstep lockstep_for_moments(const Graph& graph, const Samples& samples) {
  constexpr int64_t kMostSamples = 256, kMostBytes = 1 << 30;
  return {graph, samples_for_lockstep(graph, samples, kMostSamples, kMostBytes)};
}

std::vector<InputMoments> measure_moments(const Node& layer, Lockstep& run, bool is_centred) {
  constexpr int64_t kMostNumbers = 64 << 20;
  run.advance_to(layer);
  const std::vector<Tensor> inputs = run.tensors_of(*layer.input(0));
  if (inputs.empty()) return {};
  const auto* conv = layer.get_if<Conv>();
  const int64_t groups = conv ? conv->groups : layer.is<TransposedConv>() ? layer.as<TransposedConv>().groups : 1;
  const int64_t depth = layer.input(1)->type().element_count() / layer.input(1)->type().size(0);
  const int64_t wanted = std::min(std::max<int64_t>(32 * depth, 2048), kMostNumbers / (groups * depth) + 256);
  const Matrix windows = LayerPositions(layer, inputs, wanted).windows(inputs);
  if (windows.columns() == 0 || !std::isfinite(inner_product(windows, windows))) return {};
  std::vector<InputMoments> moments;
  for (int64_t group = 0; group < groups; ++group)
    moments.emplace_back(windows.row_range(group * depth, depth), is_centred);
  return moments;
}

}  // namespace sprat
