#include "execute/noise.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sprat {
namespace {

constexpr double kNoiseless = std::numeric_limits<double>::infinity();

void add_pair(Noise& noise, double wanted, double got, double error) {
  ++noise.count;
  noise.wanted_sum += wanted;
  noise.wanted_squares += wanted * wanted;
  noise.got_squares += got * got;
  noise.error_squares += error * error;
  noise.peak_error = std::max(noise.peak_error, std::abs(error));
  noise.lowest = std::min(noise.lowest, wanted);
  noise.highest = std::max(noise.highest, wanted);
}

}  // namespace

void Noise::add(std::span<const float> wanted, std::span<const float> got) {
  // Rounding decides whether a value this large overflows.
  constexpr float kNearOverflow = 1e37F;
  Noise sums;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const float a = wanted[i], b = got[i];
    if (std::isfinite(a) && std::isfinite(b)) {
      add_pair(sums, a, b, static_cast<double>(a) - b);
    } else if (!std::isnan(a) && !(std::min(a, b) > kNearOverflow && !std::isnan(b)) &&
               !(std::max(a, b) < -kNearOverflow && !std::isnan(b))) {
      ++sums.mismatches;
    }
  }
  add(sums);
}

void Noise::add(const Tensor& wanted, const Tensor& got) {
  const auto is_plain = [](const Type& type) { return !is_float(type.element) && !type.is_quantized(); };
  if (wanted.type().shape != got.type().shape) {
    mismatches += std::max<int64_t>(wanted.element_count(), 1);
  } else if (is_plain(wanted.type()) && is_plain(got.type())) {
    const Ints a = wanted.to_ints(), b = got.to_ints();
    for (size_t i = 0; i < a.size(); ++i) {
      const auto x = static_cast<double>(a[i]), y = static_cast<double>(b[i]);
      add_pair(*this, x, y, a[i] == b[i] ? 0 : std::max(std::abs(x - y), 1.0));
    }
  } else {
    add(wanted.to_reals(), got.to_reals());
  }
}

void Noise::add(const Noise& other) {
  count += other.count;
  mismatches += other.mismatches;
  wanted_sum += other.wanted_sum;
  wanted_squares += other.wanted_squares;
  got_squares += other.got_squares;
  error_squares += other.error_squares;
  peak_error = std::max(peak_error, other.peak_error);
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
}

double Noise::signal_to_noise_db() const {
  if (mismatches > 0) return -kNoiseless;
  if (error_squares == 0) return kNoiseless;
  const double spread = wanted_squares - wanted_sum * wanted_sum / static_cast<double>(count);
  const double signal = spread > 1e-12 * wanted_squares ? spread : std::max(wanted_squares, 1e-12);
  return 10 * std::log10(signal / error_squares);
}

double Noise::cosine() const {
  if (wanted_squares == 0 || got_squares == 0) return is_zero() ? 1 : 0;
  return (wanted_squares + got_squares - error_squares) / (2 * std::sqrt(wanted_squares * got_squares));
}

double Noise::peak_over_range() const { return highest > lowest ? peak_error / (highest - lowest) : peak_error; }

double mean_signal_to_noise_db(std::span<const Noise> outputs) {
  double sum = 0, inexact = 0;
  for (const Noise& noise : outputs) {
    if (noise.is_zero()) continue;
    sum += noise.signal_to_noise_db();
    ++inexact;
  }
  return inexact > 0 ? sum / inexact : kNoiseless;
}

Tensor random_tensor(const Type& type, int64_t low, int64_t high, SplitMix& random) {
  if (is_float(type.element)) {
    std::vector<float> reals(type.element_count());
    for (float& real : reals) real = random.signed_unit();
    return Tensor::from_reals(type, reals);
  }
  Ints stored(type.element_count());
  for (int64_t& number : stored) number = low + random.below(high - low + 1);
  return Tensor::from_ints(type, stored);
}

Tensor with_rounding_errors(const Tensor& tensor, SplitMix& random) {
  const ElementType element = tensor.type().element;
  const float error = element == ElementType::BF16 ? 8e-3F : element == ElementType::F16 ? 1e-3F : 4e-6F;
  std::vector<float> reals = tensor.to_reals();
  // A sum's error follows the size of its terms, and not its own. The geometric mean ignores a few huge elements.
  double exponents = 0, count = 0;
  for (const float real : reals) {
    if (!std::isnormal(real)) continue;
    exponents += std::ilogb(real);
    ++count;
  }
  const auto typical = static_cast<float>(count > 0 ? std::exp2(exponents / count) : 0);
  for (float& real : reals) {
    const bool is_exact = !std::isfinite(real) || (real == std::trunc(real) && std::abs(real) * error < 0.25F);
    if (is_exact) continue;
    real += random.signed_unit() * std::min(error * (std::abs(real) + typical), std::abs(real));
  }
  return Tensor::from_reals(tensor.type(), reals);
}

}  // namespace sprat
