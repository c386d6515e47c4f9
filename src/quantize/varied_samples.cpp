#include "quantize/varied_samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "execute/noise.h"
#include "ir/axes.h"

namespace sprat {
namespace {

constexpr int64_t kShortestShiftedAxis = 8;
// A shift is at most this share of its axis.
constexpr float kLongestShift = 0.125F;
constexpr float kBlendedShare = 0.2F;

// What moves in at one end is the mirror image of what was there.
Tensor shifted_along(const Tensor& tensor, int64_t axis, int64_t shift) {
  const int64_t size = tensor.type().size(axis);
  const int64_t run = strides_of(tensor.type().sizes())[axis] * static_cast<int64_t>(sizeof(float));
  Tensor moved = Tensor::zeros(tensor.type());
  auto* to = static_cast<uint8_t*>(moved.mutable_data());
  const uint8_t* from = tensor.bytes().data();
  for (int64_t line = 0; line < tensor.type().byte_size(); line += size * run) {
    for (int64_t i = 0; i < size; ++i) {
      const int64_t place = std::abs(i + shift);
      std::memcpy(to + line + i * run, from + line + std::min(place, 2 * size - 2 - place) * run, run);
    }
  }
  return moved;
}

bool can_shift(const Tensor& tensor, int64_t axis) {
  return tensor.type().element == ElementType::F32 && tensor.element_count() > 0 &&
         tensor.type().size(axis) >= kShortestShiftedAxis;
}

// Whether a step along the axis changes a sample much less than a long way does, or than taking another sample does.
bool is_smooth_along(const std::vector<std::vector<Tensor>>& samples, size_t input, int64_t axis) {
  Noise step, leap, other;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Tensor& tensor = samples[i][input];
    if (!can_shift(tensor, axis)) return false;
    step.add(tensor, shifted_along(tensor, axis, 1));
    leap.add(tensor, shifted_along(tensor, axis, tensor.type().size(axis) / 3));
    other.add(tensor, samples[(i + 1) % samples.size()][input]);
  }
  const bool are_comparable = samples.size() > 1 && other.mismatches == 0;
  return 2 * step.error_squares < std::min(leap.error_squares, are_comparable ? other.error_squares : HUGE_VAL);
}

// It stays between the two, and so wherever the model's inputs must be.
Tensor blended_with(const Tensor& tensor, const Tensor& other, float share) {
  if (tensor.type().element != ElementType::F32 || tensor.type() != other.type()) return tensor;
  std::vector<float> reals = tensor.to_reals();
  const std::span<const float> others = other.values<float>();
  for (size_t i = 0; i < reals.size(); ++i) {
    if (std::isfinite(others[i] - reals[i])) reals[i] += share * (others[i] - reals[i]);
  }
  return Tensor::of(tensor.type().shape, reals);
}

class VariedSamples : public Samples {
 public:
  VariedSamples(const Samples& given, SampleVariations::Axes axes, size_t first, size_t count)
      : given_(&given), axes_(std::move(axes)), first_(first), count_(count) {}

  size_t size() const override { return count_; }
  std::optional<int64_t> label(size_t index) const override { return given_->label(source_of(index)); }
  std::string name(size_t index) const override {
    return given_->name(source_of(index)) + (is_given(index) ? "" : ", varied");
  }

  std::vector<Tensor> at(size_t index) const override {
    std::vector<Tensor> sample = given_->at(source_of(index));
    if (is_given(index)) return sample;
    const uint64_t seed = (first_ + index) * kMaxRank;
    for (const auto& [input, axis] : axes_) {
      if (!can_shift(sample[input], axis)) continue;
      // Inputs move together, as the two pictures of a stereo pair must.
      const float share = SplitMix(seed + axis).signed_unit() * kLongestShift;
      const auto size = static_cast<float>(sample[input].type().size(axis));
      sample[input] = shifted_along(sample[input], axis, std::lround(share * size));
    }
    if (!axes_.empty()) return sample;
    const std::vector<Tensor> other = given_->at(SplitMix(seed).below(std::ssize(*given_)));
    for (size_t i = 0; i < sample.size(); ++i) sample[i] = blended_with(sample[i], other[i], kBlendedShare);
    return sample;
  }

 private:
  bool is_given(size_t index) const { return first_ + index < given_->size(); }
  // Variations go round in long steps, so that a short run of them is spread over sorted data.
  size_t source_of(size_t index) const {
    constexpr uint64_t kLargePrime = 2654435761;
    return is_given(index) ? first_ + index : (first_ + index) * kLargePrime % given_->size();
  }

  const Samples* given_;
  SampleVariations::Axes axes_;
  size_t first_;
  size_t count_;
};

}  // namespace

SampleVariations::SampleVariations(const Samples& given) : given_(&given) {
  constexpr size_t kExamined = 8;
  const std::unique_ptr<Samples> some = scattered_part(given, kExamined);
  std::vector<std::vector<Tensor>> examined;
  for (size_t i = 0; i < some->size(); ++i) examined.push_back(some->at(i));
  for (size_t input = 0; input < examined.at(0).size(); ++input) {
    for (int64_t axis = 0; axis < examined[0][input].type().rank(); ++axis) {
      if (is_smooth_along(examined, input, axis)) smooth_axes_.emplace_back(input, axis);
    }
  }
}

std::unique_ptr<Samples> SampleVariations::series(size_t first, size_t count) const {
  return std::make_unique<VariedSamples>(*given_, smooth_axes_, first, count);
}

}  // namespace sprat
