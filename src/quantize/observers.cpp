#include "quantize/observers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ir/operator.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace sprat {
namespace {

struct Mass {
  float value;
  double count;
};

float clamp_into(float value, const Interval& interval) {
  return std::min(std::max(value, interval.low), interval.high);
}
Interval clamp_into(const Interval& inner, const Interval& outer) {
  return {clamp_into(inner.low, outer), clamp_into(inner.high, outer)};
}

// Ascending, with counts of elements.
std::vector<Mass> masses_of(const ValueStatistics& seen, const Interval& limits) {
  const std::vector<uint64_t>& counts = seen.histogram.counts;
  const double share = static_cast<double>(seen.elements) / std::accumulate(counts.begin(), counts.end(), 0.0);
  std::vector<Mass> masses;
  for (int bin = 0; bin < std::ssize(counts); ++bin) {
    if (counts[bin] > 0)
      masses.push_back({clamp_into(Histogram::centre_of(bin), limits), share * static_cast<double>(counts[bin])});
  }
  return masses;
}

Interval percentile_range(const std::vector<Mass>& masses, double elements, double percentile) {
  const auto first_beyond_tail = [&](auto mass, const auto& end) {
    for (double tail = elements * (1 - percentile / 100); mass + 1 != end && tail >= mass->count; ++mass)
      tail -= mass->count;
    return mass->value;
  };
  return {first_beyond_tail(masses.begin(), masses.end()), first_beyond_tail(masses.rbegin(), masses.rend())};
}

// Shrinks one end at a time, by at most four octaves.
template <class Cost>
Interval cheapest_range(Interval widest, const Scheme& scheme, bool keeps_high, Cost cost) {
  constexpr int kSteps = 96;
  widest = widest.joined({});
  Interval best = widest;
  double least = cost(best);
  const auto attempt = [&](Interval range) {
    const double tried = cost(range);
    if (tried < least) best = range;
    least = std::min(least, tried);
  };
  for (int round = 0; round < 2; ++round) {
    float share = 1;
    for (int step = 0; step < kSteps; ++step, share *= 0.97F) {
      if (!keeps_high && widest.high > 0) attempt({best.low, widest.high * share});
      if (widest.low < 0) attempt({widest.low * share, best.high});
      if (!keeps_high && scheme.is_symmetric())
        attempt(clamp_into(widest, {-widest.magnitude() * share, widest.magnitude() * share}));
    }
  }
  return best;
}

// The reader's function, as a table over an interval.
class ReaderView {
 public:
  ReaderView(const std::optional<Attributes>& reader, Interval domain) : domain_(domain) {
    if (!reader || domain.width() <= 0) return;
    std::vector<float> points(kPoints + 1);
    for (int i = 0; i <= kPoints; ++i) points[i] = domain.low + domain.width() * static_cast<float>(i) / kPoints;
    table_ = compute(*reader, {Tensor::of(points)}).to_reals();
    if (!std::all_of(table_.begin(), table_.end(), [](float y) { return std::isfinite(y); })) table_.clear();
  }

  double at(float x) const {
    if (table_.empty()) return x;
    const float place = (clamp_into(x, domain_) - domain_.low) / domain_.width() * kPoints;
    const int index = std::min(static_cast<int>(place), kPoints - 1);
    return table_[index] + (place - static_cast<float>(index)) * (table_[index + 1] - table_[index]);
  }
  double slope(float x) const {
    const float step = domain_.width() / kPoints;
    return table_.empty() ? 1 : (at(x + step) - at(x - step)) / (2 * step);
  }

 private:
  static constexpr int kPoints = 1024;
  Interval domain_;
  std::vector<float> table_;
};

// The least squared error, as the reader sees it. Each channel's widened extremes stand for the values beyond the
// calibration set's, of which as many new samples would bring about one.
Interval least_error_range(const RangeQuestion& question, Interval widest, const Scheme& scheme, const Tuning& tuning) {
  ValueStatistics tails = {.elements = 2 * std::ssize(question.channels),
                           .histogram = {std::vector<uint64_t>(Histogram::kBins)}};
  for (const Interval& channel : question.channels) {
    for (const float end : {channel.low, channel.high}) ++tails.histogram.counts[Histogram::bin_of(end)];
  }
  std::vector<Mass> masses = masses_of(question.seen, widest);
  for (const Mass& mass : masses_of(tails, widest)) masses.push_back(mass);

  const ReaderView view(question.reader, widest);
  double rounded = 0;
  for (const Mass& mass : masses) rounded += mass.value == 0 ? 0 : mass.count * std::pow(view.slope(mass.value), 2);
  std::erase_if(masses, [&](const Mass& mass) {
    return std::abs(mass.value) * 32 < (mass.value < 0 ? -widest.low : widest.high);
  });
  std::vector<double> wanted;
  for (const Mass& mass : masses) wanted.push_back(view.at(mass.value));

  return cheapest_range(widest, scheme, question.keeps_peaks, [&](Interval range) {
    const Type storage = activation_storage(scheme, range);
    const Interval held = scheme.is_symmetric() ? interval_of(storage) : range;
    const double step = storage.scale(), floor = view.at(held.low), ceiling = view.at(held.high);
    double clipped = 0;
    for (size_t i = 0; i < masses.size(); ++i) {
      const float x = masses[i].value;
      const double error = x < held.low ? wanted[i] - floor : x > held.high ? wanted[i] - ceiling : 0;
      clipped += masses[i].count * error * error;
    }
    return rounded * step * step / 12 + tuning.clipping_weight * clipped;
  });
}

// Inputs often lie on a grid already, and a range that has the same steps adds no error at all.
Interval range_on_input_grid(Interval otherwise, Interval extremes, std::span<const float> examples,
                             const Scheme& scheme) {
  const auto rounding_error = [&](Interval range) {
    const double step = activation_storage(scheme, range).scale();
    double sum = 0;
    for (const float x : examples) sum += std::pow(x - step * std::round(x / step), 2);
    return sum;
  };
  std::vector<float> sorted(examples.begin(), examples.end());
  std::ranges::sort(sorted);
  extremes = extremes.joined({});
  float gap = extremes.width();
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] > sorted[i - 1]) gap = std::min(gap, sorted[i] - sorted[i - 1]);
  }
  const auto levels = static_cast<float>(highest_of(scheme.activations) - lowest_of(scheme.activations));
  const float used = std::round(extremes.width() / gap);
  if (!(used <= levels)) return otherwise;
  const float step = extremes.width() / used / std::floor(levels / used), spare = levels * step - extremes.width();
  const float below = extremes.low == 0 ? 0 : extremes.high == 0 ? spare : step * std::floor(spare / step / 2);
  const Interval aligned = {extremes.low - below, extremes.high + spare - below};
  return 2 * rounding_error(aligned) < rounding_error(otherwise) ? aligned : otherwise;
}

// The divergence of the clipped distribution from its copy with one density in each step. Zeros are held exactly.
double divergence(const std::vector<Mass>& masses, Interval range, double step) {
  // Each bin is about this share of its value wide.
  constexpr double kBinWidth = 1.0 / 46;
  struct Bin {
    double inside, clipped, width;
    int64_t level;
  };
  std::vector<Bin> bins;
  double below = 0, total = 0, kept = 0;
  for (const Mass& mass : masses) {
    if (mass.value == 0) continue;
    total += mass.count;
    if (mass.value < range.low) {
      below += mass.count;
    } else if (mass.value > range.high) {
      if (!bins.empty()) bins.back().clipped += mass.count;
    } else {
      bins.push_back(
          {mass.count, std::exchange(below, 0), std::abs(mass.value) * kBinWidth, std::llround(mass.value / step)});
      kept += mass.count;
    }
  }
  if (2 * kept <= total) return HUGE_VAL;
  double sum = 0;
  for (size_t first = 0, end = 0; first < bins.size(); first = end) {
    double count = 0, width = 0;
    for (; end < bins.size() && bins[end].level == bins[first].level; ++end) {
      count += bins[end].inside;
      width += bins[end].width;
    }
    for (const Bin& bin : std::span(bins).subspan(first, end - first)) {
      const double p = (bin.inside + bin.clipped) / total;
      sum += p * std::log(p / (count * bin.width / width / kept));
    }
  }
  return sum;
}

}  // namespace

std::string_view observer_of(const Settings& settings, Effort effort) {
  return settings.choice("observer", effort == Effort::Fast ? "minmax" : "mse");
}

bool needs_histogram(std::string_view observer) { return observer != "minmax" && observer != "moving-average"; }

Interval bounds_of(const Value& value) {
  const Node* node = value.producer();
  for (int depth = 0; node != nullptr && depth < 8; ++depth) {
    const auto* activation = node->attributes().find<Activation>();
    if (activation != nullptr && !activation->is_none()) return {activation->low, activation->high};
    const ScaleRule rule = node->op().scales(node->attributes());
    if (rule.kind == ScaleRule::Kind::Fixed) return {rule.low, rule.high};
    const bool is_mean = node->is<Reduce>() && node->as<Reduce>().kind == ReduceKind::Mean;
    const bool stays_inside =
        is_mean || (rule.kind == ScaleRule::Kind::Same && node->inputs().size() == 1 && !node->is<Pad>());
    node = stays_inside ? node->input(0)->producer() : nullptr;
  }
  return {-kInfinity, kInfinity};
}

std::vector<Interval> channel_ranges(const Value& value, const ValueStatistics& seen, float widening) {
  const Interval all = seen.extremes();
  const Interval signs = {all.low < 0 ? -kInfinity : 0, all.high > 0 ? kInfinity : 0};
  const Interval limits = clamp_into(bounds_of(value), signs).joined(all);
  std::vector<Interval> ranges;
  for (size_t channel = 0; channel < seen.channels.size(); ++channel)
    ranges.push_back(clamp_into(seen.widened(channel, widening), limits));
  return ranges;
}

Interval choose_range(const RangeQuestion& question, const Scheme& scheme, const Settings& settings,
                      const QuantizeJob& job) {
  const std::string_view observer = observer_of(settings, job.effort);
  const ValueStatistics& seen = question.seen;
  const Interval extremes = clamp_into(seen.extremes(), question.useful);
  if (observer == "minmax" || !std::isfinite(extremes.width())) return extremes;
  if (observer == "moving-average")
    return std::isfinite(seen.moving_average.width()) ? clamp_into(seen.moving_average, extremes) : extremes;
  const bool has_histogram = !masses_of(seen, extremes).empty();
  if (observer == "mse") {
    Interval widest = extremes;
    for (const Interval& channel : question.channels) widest = widest.joined(clamp_into(channel, question.useful));
    if (question.input_examples && question.input_examples->empty()) return extremes;
    const Interval range = has_histogram ? least_error_range(question, widest, scheme, job.tuning) : widest;
    return question.input_examples ? range_on_input_grid(range, extremes, *question.input_examples, scheme) : range;
  }
  if (!has_histogram) return extremes;
  const std::vector<Mass> masses = masses_of(seen, extremes);
  if (observer == "percentile")
    return percentile_range(masses, static_cast<double>(seen.elements), settings.number("percentile").value_or(99.99));
  return cheapest_range(extremes, scheme, false, [&](Interval range) {
    return divergence(masses, range, activation_storage(scheme, range).scale());
  });
}

}  // namespace sprat
