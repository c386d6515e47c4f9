#include "quantize/palette.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "ir/operator.h"
#include "ops/weighted_sums.h"

namespace sprat {
namespace {

constexpr int64_t kLargestStep = 127;

// The samples in each of many equal bins.
struct ValueBins {
  std::vector<double> counts, sums;

  ValueBins(std::span<const float> samples, size_t bins) : counts(bins), sums(bins) {
    const auto [low, high] = std::ranges::minmax(samples);
    const double width = std::max<double>(high - low, 1e-30) / static_cast<double>(bins);
    for (const float sample : samples) {
      const size_t bin = std::min(static_cast<size_t>((sample - low) / width), bins - 1);
      counts[bin] += 1;
      sums[bin] += sample;
    }
  }
};

// The best centres for many clusters are as dense as the cube root of the samples' density.
std::vector<float> first_centres(const ValueBins& bins, size_t count) {
  double total = 0, passed = 0;
  for (const double samples : bins.counts) total += std::cbrt(samples);
  std::vector<float> centres;
  for (size_t bin = 0; bin < bins.counts.size(); ++bin) {
    passed += std::cbrt(bins.counts[bin]);
    const bool is_due = passed * static_cast<double>(count) >= (static_cast<double>(centres.size()) + 0.5) * total;
    if (is_due && bins.counts[bin] > 0 && centres.size() < count)
      centres.push_back(static_cast<float>(bins.sums[bin] / bins.counts[bin]));
  }
  return centres;
}

size_t nearest_centre(std::span<const float> centres, double value) {
  const size_t above = std::lower_bound(centres.begin(), centres.end(), value) - centres.begin();
  if (above == 0 || above == centres.size()) return std::min(above, centres.size() - 1);
  return value - centres[above - 1] < centres[above] - value ? above - 1 : above;
}

RealLayer dequantized_layer(const Node& layer) {
  RealLayer real = RealLayer::of(*layer.input(1)->constant(), nullptr);
  const std::vector<float>& scales = layer.input(1)->type().quantization->scales;
  const Ints bias = layer.input(2) != nullptr ? layer.input(2)->constant()->to_ints() : Ints();
  for (size_t c = 0; c < bias.size(); ++c)
    real.bias[c] = static_cast<float>(bias[c]) * layer.input(0)->type().scale() * scales[c % scales.size()];
  return real;
}

// What makes the channels alike, so that one palette suits them all: with few values the spread of each one's weights,
// and with many their range.
float unit_of_channel(std::span<const float> weights, int64_t bits) {
  double squares = 0, peak = 0;
  for (const double weight : weights) {
    squares += weight * weight;
    peak = std::max(peak, std::abs(weight));
  }
  const double share = static_cast<double>(bits - 2) / 5;
  return static_cast<float>(std::pow(squares / static_cast<double>(weights.size()), (1 - share) / 2) *
                            std::pow(peak, share));
}

// Fits a palette, and gives the scales that each channel is to try with it.
RoundingGrids palette_grids(const Node& layer, const RealLayer& real, int64_t bits) {
  const Quantization& old = *layer.input(1)->type().quantization;
  const bool is_free = !old.per_tensor() &&
                       std::ranges::any_of(old.scales, [](float scale) { return power_of_two_above(scale) != scale; });
  std::vector<float> units, samples = {0};
  for (int64_t c = 0; c < real.channels(); ++c) {
    units.push_back(is_free ? unit_of_channel(real.row(c), bits) : old.scales[c % old.scales.size()]);
    if (units[c] == 0) continue;
    for (const float weight : real.row(c)) samples.push_back(weight / units[c]);
  }
  std::vector<float> palette = cluster_values(samples, bits);
  const float gain = is_free ? kLargestStep / std::max({-palette.front(), palette.back(), 1e-3F}) : 1;
  for (float& value : palette) value = std::clamp<float>(std::round(value * gain), -kLargestStep, kLargestStep);

  const int64_t tries = is_free ? 16 : 1;
  RoundingGrids grids = {{-kLargestStep, kLargestStep}, Matrix(real.channels(), tries)};
  for (int64_t step = -kLargestStep; step <= kLargestStep; ++step)
    grids.palette.push_back(palette[nearest_centre(palette, static_cast<double>(step))]);
  const std::vector<float> least = least_scales(real, layer.input(0)->type(), layer.result()->type());
  for (int64_t c = 0; c < real.channels(); ++c) {
    for (int64_t t = 0; t < tries; ++t) {
      const float share = 0.75F + 0.04F * static_cast<float>(t);
      grids.scales[c][t] = is_free ? std::max(least[c], share * units[c] / gain) : units[c];
    }
  }
  return grids;
}

}  // namespace

bool suits_palette(const Node& node) {
  constexpr int64_t kLeastDepth = 16;
  const Tensor* weights = node.traits().has_weights ? node.input(1)->constant() : nullptr;
  if (weights == nullptr || weights->type().element != ElementType::I8 || !is_quantized_by_rows(weights->type()))
    return false;
  const auto has_one_scale = [](const Value* value) {
    return value->type().is_quantized() && value->type().quantization->per_tensor();
  };
  const Ints& zero_points = weights->type().quantization->zero_points;
  const Value* bias = node.input(2);
  return has_one_scale(node.input(0)) && has_one_scale(node.result()) && weights->type().quantization->bits == 0 &&
         (bias == nullptr || (bias->constant() != nullptr && is_integer(bias->type().element))) &&
         std::ranges::count(zero_points, 0) == std::ssize(zero_points) && weights->type().shape.back() != Dim(1) &&
         weights->element_count() >= kLeastDepth * std::max<int64_t>(weights->type().size(0), 1);
}

bool is_worth_palette(const Node& layer, int64_t bits) {
  constexpr int64_t kCodeBytes = 96;
  return layer.input(1)->type().element_count() * (8 - bits) / 8 > (1 << bits) + kCodeBytes;
}

std::vector<float> cluster_values(std::span<const float> samples, int64_t bits) {
  constexpr int kRounds = 60;
  const ValueBins bins(samples, 2048);
  std::vector<float> centres = first_centres(bins, size_t{1} << bits);
  // Kernels pad their weights with zeros, and pruned weights must stay zero.
  const size_t zero = nearest_centre(centres, 0);
  centres[zero] = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<double> counts(centres.size()), sums(centres.size());
    for (size_t bin = 0; bin < bins.counts.size(); ++bin) {
      if (bins.counts[bin] == 0) continue;
      const size_t centre = nearest_centre(centres, bins.sums[bin] / bins.counts[bin]);
      counts[centre] += bins.counts[bin];
      sums[centre] += bins.sums[bin];
    }
    for (size_t i = 0; i < centres.size(); ++i) {
      if (i != zero && counts[i] > 0) centres[i] = static_cast<float>(sums[i] / counts[i]);
    }
  }
  return centres;
}

PaletteLayer fit_palette(const Node& layer, int64_t bits, std::span<const InputMoments> groups) {
  const std::span<const int8_t> given = layer.input(1)->constant()->values<int8_t>();
  std::bitset<256> is_used = 1;
  for (const int8_t weight : given) is_used.set(static_cast<uint8_t>(weight));
  if (is_used.count() <= size_t{1} << bits) return {*layer.input(1)->constant()};

  RealLayer real = dequantized_layer(layer);
  const RoundingGrids grids = palette_grids(layer, real, bits);
  const int64_t width = real.channels() / std::ssize(groups);
  Quantization grid = *layer.input(1)->type().quantization;
  std::vector<int8_t> stored;
  for (int64_t first = 0; first < real.channels(); first += width) {
    const InputMoments& moments = groups[first / width];
    RoundingGrids own = grids;
    own.scales = grids.scales.row_range(first, width);
    const RoundedWeights rounded = moments.round(real, first, own);
    for (int64_t c = 0; c < width; ++c) {
      const float scale = grid.scales[(first + c) % grid.scales.size()] = rounded.scales[c];
      const float* exact = real.row(first + c).data();
      for (int64_t k = 0; k < real.depth(); ++k) {
        stored.push_back(static_cast<int8_t>(rounded.steps[c][k]));
        real.bias[first + c] += (exact[k] - rounded.steps[c][k] * scale) * moments.means()[k];
      }
    }
  }
  const Type type = layer.input(1)->type().with_quantization(ElementType::I8, std::move(grid));
  PaletteLayer fitted = {Tensor::of(stored).reinterpreted(type)};
  if (layer.input(2) != nullptr) fitted.bias = quantize_bias(real.bias, layer.input(0)->type(), type);
  return fitted;
}

}  // namespace sprat
