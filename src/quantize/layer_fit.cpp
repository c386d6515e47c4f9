#include "quantize/layer_fit.h"

#include <algorithm>
#include <cmath>

#include "quantize/layer_examples.h"
#include "quantize/lockstep.h"
#include "quantize/regression.h"
#include "quantize/rounding.h"
#include "support/threads.h"

namespace sprat {
namespace {

int64_t examples_wanted(const RealLayer& layer, int64_t groups, const Tuning& tuning) {
  constexpr int64_t kMostNumbers = 24 << 20;
  const int64_t ample = std::clamp<int64_t>(32 * layer.depth(), groups > 1 ? 1024 : 2048, 8192);
  return std::min(ample, std::max<int64_t>(256, kMostNumbers / (groups * layer.depth() + layer.channels()))) *
         tuning.thoroughness;
}

// Where an add joins the layer's result to a value that is already computed, the layer can cancel that value's error.
void add_skip_error(const FittableLayer& layer, const Lockstep& floats, const Lockstep& integers,
                    const LayerPositions& positions, const Matrix& targets) {
  const Value &result = *layer.source->result(), &twin = *layer.quantized->result();
  const Node *add = result.only_user(), *twin_add = twin.only_user();
  if (add == nullptr || twin_add == nullptr || add->op_name() != "add" || twin_add->op_name() != "add") return;
  const size_t other = 1 - result.uses()[0].index;
  if (!layer.source->attributes().find<Activation>()->is_none() || add->input(other)->shape() != result.shape() ||
      any_unknown(result.shape()))
    return;
  const std::vector<Tensor> wanted = floats.tensors_of(*add->input(other)),
                            got = integers.tensors_of(*twin_add->input(other));
  if (wanted.empty() || got.empty()) return;
  add_scaled(targets, 1, positions.pixels(wanted));
  add_scaled(targets, -1, positions.pixels(got));
}

class LayerFit {
 public:
  LayerFit(const FittableLayer& layer, const Tuning& tuning)
      : layer_(layer),
        tuning_(&tuning),
        real_(RealLayer::of(*constant_behind(layer.source->input(1)), constant_behind(layer.source->input(2)))),
        grid_(*layer.quantized->input(1)->type().quantization),
        least_(least_scales(real_, layer.quantized->input(0)->type(), layer.quantized->result()->type())),
        fitted_({real_.shape, layer.quantized->input(1)->constant()->to_reals(), real_.bias}) {}

  void fit(const Lockstep& floats, const Lockstep& integers) {
    const Node &source = *layer_.source, &twin = *layer_.quantized;
    const std::vector<Tensor> exact = floats.tensors_of(*source.input(0)),
                              rounded = integers.tensors_of(*twin.input(0));
    if (exact.empty() || rounded.empty()) return;
    const auto* conv = source.get_if<Conv>();
    const int64_t groups = conv ? conv->groups : source.is<TransposedConv>() ? source.as<TransposedConv>().groups : 1;
    const auto has_one_shape = [](const Tensor& a, const Tensor& b) { return a.type().shape == b.type().shape; };
    if (!std::ranges::equal(exact, rounded, has_one_shape)) return;

    const LayerPositions positions(source, exact, examples_wanted(real_, groups, *tuning_));
    const int64_t depth = real_.depth(), width = real_.channels() / groups;
    const Matrix weights(real_.channels(), depth), targets(real_.channels(), positions.count());
    for (int64_t c = 0; c < real_.channels(); ++c) {
      std::ranges::copy(real_.row(c), weights[c]);
      std::fill_n(targets[c], targets.columns(), real_.bias[c]);
    }
    Matrix windows = positions.windows(exact);
    parallel_ranges(groups, 1, [&](int64_t group, int64_t /*end*/) {
      add_product(targets.row_range(group * width, width), weights.row_range(group * width, width),
                  windows.row_range(group * depth, depth));
    });
    add_skip_error(layer_, floats, integers, positions, targets);
    windows = {};
    windows = positions.windows(rounded);

    const Activation& clamp = *source.attributes().find<Activation>();
    const Interval held = interval_of(twin.result()->type());
    const Interval limits = {std::max(held.low, clamp.low), std::min(held.high, clamp.high)};
    parallel_ranges(groups, 1, [&](int64_t group, int64_t /*end*/) {
      const int64_t first = group * width;
      const Examples examples = {windows.row_range(group * depth, depth), targets.row_range(first, width), limits,
                                 twin.input(0)->type().scale()};
      fit_group(
          Regression(examples, weights.row_range(first, width), std::span(real_.bias).subspan(first, width), *tuning_),
          first);
    });
    store();
  }

 private:
  // Finer grids clip the largest weights. A few weights have few roundings to choose from, so they try more grids.
  RoundingGrids grids_for(const Matrix& weights, int64_t first) const {
    const WeightFormat& format = layer_.format;
    const bool is_free = !grid_.per_tensor() && !format.power_of_two;
    const int64_t tries = !is_free                                                ? 1
                          : weights.rows() == 1                                   ? 32
                          : weights.columns() <= 256 || tuning_->thoroughness > 1 ? 8
                                                                                  : 4;
    const int64_t zero_point = grid_.zero_points[0];
    RoundingGrids grids = {{format.range.low - zero_point, format.range.high - zero_point},
                           Matrix(weights.rows(), tries)};
    const auto [widest, span] = weights.columns() <= 64 ? std::pair(1.1F, 0.16F) : std::pair(1.0F, 0.2F);
    for (int64_t c = 0; c < weights.rows(); ++c) {
      float largest = 0;
      for (int64_t k = 0; k < weights.columns(); ++k) largest = std::max(largest, std::abs(weights[c][k]));
      for (int64_t t = 0; t < tries; ++t) {
        const float share = widest - span * static_cast<float>(t) / static_cast<float>(tries);
        const float tried = std::max(least_[first + c], share * largest / static_cast<float>(format.range.high));
        grids.scales[c][t] = is_free ? tried : grid_.scales[(first + c) % grid_.scales.size()];
      }
    }
    return grids;
  }

  void fit_group(Regression regression, int64_t first) {
    const int64_t depth = real_.depth(), width = regression.weights().rows();
    const auto fitted = [&](int64_t c, int64_t k) -> float& {
      return fitted_.weights[(first + c) * depth + regression.order()[k]];
    };
    if (layer_.compensates) {
      const std::vector<Cholesky> blocks = regression.refit();
      const RoundedWeights rounded =
          round_with_compensation(regression.weights(), blocks, grids_for(regression.weights(), first));
      for (int64_t c = 0; c < width; ++c) {
        if (!grid_.per_tensor()) grid_.scales[first + c] = rounded.scales[c];
        for (int64_t k = 0; k < depth; ++k) fitted(c, k) = rounded.steps[c][k] * rounded.scales[c];
      }
    }
    const Matrix weights(width, depth);
    for (int64_t c = 0; c < width; ++c) {
      for (int64_t k = 0; k < depth; ++k) weights[c][k] = fitted(c, k);
    }
    std::ranges::copy(regression.bias_for(weights, layer_.corrects_bias), &fitted_.bias[first]);
  }

  // A fit that overflowed, or could overflow the accumulator, is dropped.
  void store() {
    constexpr float kSpareRoom = 1.5F;
    Node& twin = *layer_.quantized;
    const Type& input = twin.input(0)->type();
    const std::vector<float> least = least_scales(fitted_, input, twin.result()->type());
    for (size_t c = 0; c < least.size(); ++c) {
      const float scale = grid_.scales[c % grid_.scales.size()];
      if (!std::isfinite(scale + fitted_.bias[c]) || !(scale * kSpareRoom >= least[c])) return;
    }
    const Type type = twin.input(1)->type().with_quantization(twin.input(1)->type().element, grid_);
    twin.set_input(1, twin.graph().add_constant(round_weights(fitted_, type, layer_.format), twin.input(1)->name()));
    twin.set_input(2, twin.graph().add_constant(quantize_bias(fitted_.bias, input, type), twin.input(2)->name()));
  }

  FittableLayer layer_;
  const Tuning* tuning_;
  RealLayer real_;
  Quantization grid_;
  std::vector<float> least_;
  RealLayer fitted_;
};

}  // namespace

void fit_layers(const Graph& source, Graph& twin, std::span<const FittableLayer> layers, const Samples& samples,
                const Tuning& tuning, Notes& notes) {
  constexpr int64_t kMostSamples = 256, kMostBytes = 512 << 20;
  if (layers.empty()) return;
  const std::vector<std::vector<Tensor>> chosen = samples_for_lockstep(
      source, samples, kMostSamples * tuning.thoroughness, kMostBytes * std::min<int64_t>(tuning.thoroughness, 2));
  Lockstep floats(source, chosen), integers(twin, chosen);
  int64_t done = 0;
  for (const FittableLayer& layer : layers) {
    floats.advance_to(*layer.source);
    integers.advance_to(*layer.quantized);
    LayerFit(layer, tuning).fit(floats, integers);
    notes.progress("fitting layers", ++done, std::ssize(layers));
  }
}

}  // namespace sprat
