#include "prune/importance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "execute/runnable.h"
#include "ir/axes.h"
#include "passes/constants.h"
#include "quantize/layer_plan.h"
#include "quantize/matrix.h"
#include "support/error.h"

namespace sprat {
namespace {

// Calls visit(index on the axis, real value) for each element.
template <class Visit>
void visit_along(const Tensor& tensor, int64_t axis, const Visit& visit) {
  const Ints sizes = tensor.type().sizes();
  const int64_t run = strides_of(sizes)[axis];
  const std::vector<float> reals = tensor.to_reals();
  for (size_t at = 0; at < reals.size();) {
    for (int64_t index = 0; index < sizes[axis]; ++index) {
      for (int64_t i = 0; i < run; ++i) visit(index, reals[at++]);
    }
  }
}

const Tensor& weights_of(const Filters& filters) { return *constant_behind(filters.node->input(filters.weights)); }

std::vector<double> sums_of_magnitudes(const Tensor& tensor, int64_t axis) {
  std::vector<double> sums(tensor.type().size(axis));
  visit_along(tensor, axis, [&](int64_t index, float real) { sums[index] += std::abs(real); });
  return sums;
}

std::vector<double> lengths_of(const Tensor& tensor, int64_t axis) {
  std::vector<double> sums(tensor.type().size(axis));
  visit_along(tensor, axis, [&](int64_t index, double real) { sums[index] += real * real; });
  for (double& sum : sums) sum = std::sqrt(sum);
  return sums;
}

std::vector<double> distances_from_others(const Tensor& tensor, int64_t axis) {
  constexpr int64_t kRowsAtOnce = 256;
  const int64_t count = tensor.type().size(axis);
  const Matrix rows(count, tensor.element_count() / count);
  Ints filled(count);
  visit_along(tensor, axis, [&](int64_t index, float real) { rows[index][filled[index]++] = real; });
  const std::vector<double> lengths = lengths_of(tensor, axis);
  const Matrix others = rows.copy();
  std::vector<double> sums(count);
  for (int64_t first = 0; first < count; first += kRowsAtOnce) {
    const Matrix products = times_transposed(rows.row_range(first, std::min(kRowsAtOnce, count - first)), others);
    for (int64_t i = first; i < first + products.rows(); ++i) {
      for (int64_t k = 0; k < count; ++k) {
        const double square = lengths[i] * lengths[i] + lengths[k] * lengths[k] - 2.0 * products[i - first][k];
        sums[i] += i == k ? 0 : std::sqrt(std::max(0.0, square));
      }
    }
  }
  return sums;
}

bool has_free_channels(const Channels& channels) {
  return std::ranges::count(channels, kPinnedChannel) < std::ssize(channels);
}

// Scores are divided by their mean, so that each of several tied layers has the same say.
void add_scores(Importance& importance, const Channels& channels, const std::vector<double>& scores) {
  const double mean = std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(scores.size());
  if (!std::isfinite(mean)) malformed("weights or activations hold NaN or an infinity, so channels cannot be ranked");
  for (size_t i = 0; mean > 0 && i < channels.size(); ++i) importance[channels[i]] += scores[i] / mean;
}

// Makes the importance 0 exactly where the channel is.
Importance with_zeros_first(Importance importance, const Dependencies& found) {
  constexpr double kLeastImportance = 1e-30;
  std::vector<bool> is_live(importance.size());
  const auto mark = [&](const Channels& channels, const Value* parameter, int64_t axis) {
    const Tensor* constant = constant_behind(parameter);
    const std::vector<double> sums = constant != nullptr ? sums_of_magnitudes(*constant, axis) : std::vector<double>();
    for (size_t i = 0; i < channels.size(); ++i)
      is_live[channels[i]] = is_live[channels[i]] || !constant || sums[i] != 0;
  };
  for (const Filters& filters : found.filters) {
    const Node& node = *filters.node;
    const Channels channels = found.map.of(node, filters.weights, filters.axis);
    if (!has_free_channels(channels)) continue;
    if (!filters.is_depthwise) mark(channels, node.input(filters.weights), filters.axis);
    if (filters.bias && node.input(*filters.bias) != nullptr) mark(channels, node.input(*filters.bias), 0);
  }
  for (size_t i = 0; i < importance.size(); ++i) importance[i] = is_live[i] ? importance[i] + kLeastImportance : 0;
  return importance;
}

struct Moments {
  std::vector<double> sums;
  std::vector<double> squares;
  double count = 0;
};

// For each reading, of the channels that it reads.
std::vector<Moments> measure_readings(const Graph& graph, const Dependencies& found, const Samples& samples) {
  constexpr size_t kMostSamples = 256;
  std::vector<Moments> moments(found.readings.size());
  std::vector<std::vector<size_t>> readings_of(graph.value_limit());
  for (size_t i = 0; i < moments.size(); ++i) {
    const Reading& reading = found.readings[i];
    const Channels channels = found.map.of(*reading.node, reading.input, reading.axis);
    if (!has_free_channels(channels)) continue;
    moments[i] = {std::vector<double>(channels.size()), std::vector<double>(channels.size())};
    readings_of[reading.node->input(reading.input)->id()].push_back(i);
  }
  const size_t count = std::min(kMostSamples, samples.size());
  const std::unique_ptr<Samples> scattered = scattered_part(samples, count);
  Executor executor(graph, kAroundOpaque);
  for (size_t sample = 0; sample < count; ++sample) {
    executor.run((graph.states().empty() ? *scattered : samples).at(sample), [&](const Value& value, Tensor& tensor) {
      for (const size_t i : readings_of[value.id()]) {
        Moments& seen = moments[i];
        visit_along(tensor, found.readings[i].axis, [&](int64_t index, double real) {
          seen.sums[index] += real;
          seen.squares[index] += real * real;
        });
        seen.count += static_cast<double>(tensor.element_count()) / static_cast<double>(seen.sums.size());
      }
    });
  }
  return moments;
}

// For each channel that is read, the sum of the squares of the weights that meet it; 1 if they are no constants.
std::vector<double> gains_of(const Reading& reading, size_t channels) {
  std::vector<double> gains(channels, reading.weights.empty() ? 1 : 0);
  for (const size_t input : reading.weights) {
    const Tensor& weights = *constant_behind(reading.node->input(input));
    const WeightShape shape(weights.type(), reading.groups);
    int64_t at = 0;
    visit_along(weights, 0, [&](int64_t row, double real) {
      gains[shape.first_channel(row) + at++ % shape.columns] += real * real;
    });
  }
  return gains;
}

}  // namespace

Importance importance_of_weights(const Dependencies& found, Criterion criterion) {
  const auto score = criterion == Criterion::L1   ? sums_of_magnitudes
                     : criterion == Criterion::L2 ? lengths_of
                                                  : distances_from_others;
  const size_t limit = found.map.channel_limit();
  Importance importance(limit), factors(limit), factor_counts(limit);
  for (const Filters& filters : found.filters) {
    const Channels channels = found.map.of(*filters.node, filters.weights, filters.axis);
    if (!has_free_channels(channels)) continue;
    add_scores(filters.is_depthwise ? factors : importance, channels, score(weights_of(filters), filters.axis));
    for (const Channel channel : channels) factor_counts[channel] += filters.is_depthwise ? 1 : 0;
  }
  // A depthwise filter scales its channel, and with a batch norm folded in, it is largest for the faintest ones.
  for (size_t i = 0; i < limit; ++i) importance[i] *= factor_counts[i] > 0 ? factors[i] / factor_counts[i] : 1;
  return with_zeros_first(std::move(importance), found);
}

Importance importance_of_activations(const Graph& graph, const Dependencies& found, const Samples& samples,
                                     bool ignores_means) {
  const std::vector<Moments> moments = measure_readings(graph, found, samples);
  Importance importance(found.map.channel_limit());
  for (size_t i = 0; i < moments.size(); ++i) {
    const auto& [sums, squares, count] = moments[i];
    if (count == 0) continue;
    const Reading& reading = found.readings[i];
    std::vector<double> scores = gains_of(reading, sums.size());
    for (size_t c = 0; c < scores.size(); ++c)
      scores[c] *= std::max(squares[c] - (ignores_means ? sums[c] * sums[c] / count : 0), 0.0);
    add_scores(importance, found.map.of(*reading.node, reading.input, reading.axis), scores);
  }
  return with_zeros_first(std::move(importance), found);
}

}  // namespace sprat
