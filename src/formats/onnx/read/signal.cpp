// Fourier transforms. Complex numbers are a last axis of two.

#include "ops/signal.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "compose/taps.h"
#include "compose/windows.h"
#include "formats/onnx/data_types.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/sound.h"
#include "support/checked_math.h"

namespace sprat::onnx {
namespace {

// The matrix [bins * 2, length * parts] that transforms `length` numbers of one or two parts.
Value* fourier_matrix(Builder& b, const Value* like, int64_t length, int64_t bins, int64_t parts, bool inverse) {
  if (length < 1 || parts < 1 || parts > 2) malformed("it cannot transform {} numbers of {} parts", length, parts);
  build::expect_small_table(checked_multiply(checked_int32(length), 2 * parts * bins));
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  const double gain = inverse ? 1 / static_cast<double>(length) : 1;
  std::vector<float> matrix;
  for (int64_t row = 0; row < 2 * bins; ++row) {
    for (int64_t column = 0; column < length * parts; ++column) {
      const double angle = turn * static_cast<double>(row / 2 * (column / parts) % length);
      const double sign = row % 2 == 0 ? -1 : 1;
      matrix.push_back(
          static_cast<float>(gain * (row % 2 == column % parts ? std::cos(angle) : sign * std::sin(angle))));
    }
  }
  return b.constant(Tensor::from_reals({like->type().element, {2 * bins, length * parts}}, matrix));
}

// Cuts or pads the last axis but one.
Value* with_signal_length(Builder& b, Value* x, int64_t length) {
  const int64_t axis = x->rank() - 2;
  if (length <= x->type().size(axis)) return build::slice(b, x, axis, 0, length);
  Pad pad = {Ints(x->rank()), Ints(x->rank())};
  pad.after[axis] = length - x->type().size(axis);
  return b.add(pad, {x});
}

Value* read_dft(Call& c) {
  const int64_t rank = c.input(0)->rank();
  const int64_t axis = c.has_input(2) ? normalize_axis(c.dim(2).number(), rank) : c.axis(rank, c.opset() < 20 ? 1 : -2);
  if (axis == rank - 1) malformed("the last axis holds the parts of a number");
  const bool inverse = c.flag("inverse");
  const bool one_sided = c.flag("onesided");
  if (inverse && one_sided) unsupported("as the inverse of a one-sided transform");

  Value* x = build::swap_axes(c.b, c.input(0), axis, -2);
  const int64_t length = checked_int32(c.has_input(1) ? c.dim(1).number() : x->type().size(rank - 2));
  const int64_t parts = x->type().size(rank - 1);
  const int64_t bins = one_sided ? length / 2 + 1 : length;
  Shape shape(x->shape().begin(), x->shape().end() - 2);
  shape.emplace_back(length * parts);
  x = build::reshape(c.b, with_signal_length(c.b, x, length), shape);
  if (one_sided && parts == 1 && x->type().element == ElementType::F32 && std::has_single_bit<uint64_t>(length)) {
    return build::swap_axes(c.b, c.b.add(Rfft{}, {x}), axis, -2);
  }
  shape.back() = bins;
  shape.emplace_back(2);
  Value* y = c.b.add(FullyConnected{}, {x, fourier_matrix(c.b, x, length, bins, parts, inverse)});
  return build::swap_axes(c.b, build::reshape(c.b, y, shape), axis, -2);
}

// Other than for half the spectrum of real f32, a convolution whose filters are the windowed rows of the Fourier
// matrix.
Value* read_stft(Call& c) {
  Builder& b = c.b;
  Value* x = c.input(0)->rank() == 2 ? build::unsqueeze(b, c.input(0), {2}) : c.input(0);
  if (x->rank() != 3) malformed("{} is not a batch of signals", x->type().to_string());
  const int64_t length = c.has_input(3) ? c.dim(3).number() : c.input(2)->type().element_count();
  const int64_t parts = x->type().size(2);
  const int64_t bins = c.flag("onesided", true) ? length / 2 + 1 : length;
  if (parts == 1 && c.flag("onesided", true) && x->type().element == ElementType::F32) {
    Value* frames = b.add(Frames{length, c.dim(1).number()}, {build::squeeze(b, x, {2})});
    return b.add(Rfft{}, {c.has_input(2) ? build::mul(b, frames, c.input(2)) : frames});
  }
  Value* filters = build::reshape(b, fourier_matrix(b, x, length, bins, parts, false), {2 * bins, length, parts});
  if (c.has_input(2)) filters = build::mul(b, filters, build::reshape(b, c.input(2), {length, 1}));
  Value* y = build::convolution(b, build::swap_axes(b, x, 1, 2), build::swap_axes(b, filters, 1, 2), nullptr,
                                {.strides = {c.dim(1).number()}}, 1);
  return build::reshape(b, build::swap_axes(b, y, 1, 2), {y->shape()[0], y->shape()[2], bins, 2});
}

// a - b cos(t) + c cos(2t)
Value* cosine_window(Call& call, double a, double b, double c) {
  const int64_t size = call.dim(0).number();
  build::expect_small_table(size);
  const double turn = 2 * std::numbers::pi / static_cast<double>(call.flag("periodic", true) ? size : size - 1);
  std::vector<float> window;
  for (int64_t i = 0; i < size; ++i) {
    const double angle = turn * static_cast<double>(i);
    window.push_back(static_cast<float>(a - b * std::cos(angle) + c * std::cos(2 * angle)));
  }
  return build::cast(call.b, call.b.constant(Tensor::of(window)),
                     decode_element_type(call.integer("output_datatype", 1)));
}

Value* read_hann_window(Call& c) { return cosine_window(c, 0.5, 0.5, 0); }
Value* read_blackman_window(Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }

Value* read_hamming_window(Call& c) {
  if (c.opset() < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(c, c.real("alpha", 0.54F), c.real("beta", 0.46F), 0);
}

}  // namespace

Readers signal_readers() {
  return {
      {"DFT", read_dft},
      {"STFT", read_stft},
      {"HannWindow", read_hann_window},
      {"BlackmanWindow", read_blackman_window},
      {"HammingWindow", read_hamming_window},
  };
}

}  // namespace sprat::onnx
