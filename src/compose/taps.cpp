#include "compose/taps.h"

#include <algorithm>

#include "ir/axes.h"
#include "ops/build.h"
#include "support/checked_math.h"

namespace sprat::build {
namespace {

// Beyond this, one matrix product costs less than a gather for each tap.
constexpr size_t kMostGatheredTaps = 4;

size_t most_taps(const Taps& taps) {
  size_t most = 1;
  for (const auto& row : taps) most = std::max(most, row.size());
  return most;
}

// Positions with fewer taps repeat their last.
Value* gather_tap(Builder& b, Value* x, int64_t axis, const Taps& taps, size_t tap) {
  Ints indices;
  for (const auto& row : taps) indices.push_back(row[std::min(tap, row.size() - 1)].index);
  if (indices == axis_range(0, x->type().size(axis))) return x;
  return gather(b, x, ints(b, indices, ElementType::I32), axis);
}

Value* taps_as_product(Builder& b, Value* x, int64_t axis, const Taps& taps) {
  const int64_t inputs = x->type().size(axis);
  const int64_t outputs = std::ssize(taps);
  expect_small_table(checked_multiply(inputs, outputs));
  std::vector<float> matrix(inputs * outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    for (const Tap& tap : taps[i]) matrix[tap.index * outputs + i] += static_cast<float>(tap.weight);
  }
  Value* weights = b.constant(Tensor::from_reals({x->type().element, {inputs, outputs}}, matrix));
  return swap_axes(b, matmul(b, swap_axes(b, x, axis, -1), weights), axis, -1);
}

}  // namespace

void expect_few_positions(int64_t inputs, int64_t outputs) {
  constexpr int64_t kMostPositions = 1 << 21;
  if (inputs > kMostPositions || outputs > kMostPositions) {
    unsupported("resampling an axis from {} to {} is over the limit of {}", inputs, outputs, kMostPositions);
  }
}

void expect_small_table(int64_t entries) {
  if (entries > int64_t{1} << 24) unsupported("it needs a table of {} entries, which is too large", entries);
}

Value* along_axis(Builder& b, const Value* x, int64_t axis, const std::vector<float>& values) {
  Shape shape(x->rank() - axis, 1);
  shape[0] = std::ssize(values);
  return b.constant(Tensor::from_reals({x->type().element, shape}, values));
}

Value* sum_of_taps(Builder& b, Value* x, int64_t axis, const Taps& taps) {
  const size_t count = most_taps(taps);
  if (count > kMostGatheredTaps) return taps_as_product(b, x, axis, taps);
  Value* sum = nullptr;
  for (size_t tap = 0; tap < count; ++tap) {
    std::vector<float> weights;
    for (const auto& row : taps) weights.push_back(tap < row.size() ? static_cast<float>(row[tap].weight) : 0);
    Value* term = gather_tap(b, x, axis, taps, tap);
    if (std::ranges::count(weights, 1.0F) != std::ssize(weights)) term = mul(b, term, along_axis(b, x, axis, weights));
    sum = sum == nullptr ? term : add(b, sum, term);
  }
  return sum;
}

Value* max_of_taps(Builder& b, Value* x, int64_t axis, const Taps& taps) {
  Value* most = gather_tap(b, x, axis, taps, 0);
  for (size_t tap = 1, count = most_taps(taps); tap < count; ++tap) {
    most = binary(b, BinaryKind::Maximum, most, gather_tap(b, x, axis, taps, tap));
  }
  return most;
}

}  // namespace sprat::build
