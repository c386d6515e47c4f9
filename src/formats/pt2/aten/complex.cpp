// The complex arithmetic of spectrograms and rotary embeddings. A complex tensor has a last axis of two.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compose/windows.h"
#include "formats/pt2/aten/common.h"
#include "ops/signal.h"
#include "ops/sound.h"

namespace sprat::pt2 {
namespace {

bool is_complex_argument(Call& c, Key key) {
  return c.is_tensor(key) && c.scope().graph.tensor(c.argument(key).text).is_complex();
}

struct ComplexParts {
  Value* real;
  Value* imaginary;
};

ComplexParts parts_of(Call& c, Key key) {
  return {build::take(c.b, c.tensor(key), -1, 0), build::take(c.b, c.tensor(key), -1, 1)};
}

Value* joined_parts(Builder& b, Value* real, Value* imaginary) {
  const Shape shape = broadcast_shapes(real->shape(), imaginary->shape());
  return build::stack(b, {build::broadcast(b, real, shape), build::broadcast(b, imaginary, shape)}, -1);
}

// The last axis of `x`, transformed and scaled by 1 / size^power.
Value* half_spectrum(Builder& b, Value* x, double power) {
  Value* spectrum = b.add(Rfft{}, {x});
  if (power == 0) return spectrum;
  return build::binary(b, BinaryKind::Mul, spectrum, std::pow(x->shape().back().number(), -power));
}

Value* spectrum_along(Call& c, int64_t axis, double power) {
  if (is_complex_argument(c, 0) || !c.flag("onesided", true)) unsupported("with both halves of the spectrum");
  const int64_t rank = c.self()->rank();
  axis = normalize_axis(axis, rank);
  Value* x = build::transpose(c.b, c.self(), order_moving(rank, axis, -1));
  if (c.has("n")) x = padded(c.b, x, {0, (c.dim("n") - x->shape().back()).number()}, "constant");
  return build::transpose(c.b, half_spectrum(c.b, x, power), order_moving(rank + 1, -2, axis));
}

Value* real_transform(Call& c) {
  const std::string norm = c.text("norm");
  return spectrum_along(c, c.integer("dim", -1), norm == "ortho" ? 0.5 : norm == "forward" ? 1 : 0);
}

Value* core_real_transform(Call& c) {
  const Ints axes = c.ints("dim");
  if (axes.size() != 1) unsupported("along more than one axis");
  return spectrum_along(c, axes[0], c.real("normalization") / 2);
}

Value* centred_window(Call& c, int64_t size) {
  const int64_t length = c.integer("win_length", size);
  if (length < 1 || length > size) malformed("a window of {} does not suit a transform of {}", length, size);
  Value* window = c.has("window") ? c.tensor("window") : build::filled(c.b, {ElementType::F32, {length}}, 1);
  return padded(c.b, window, {(size - length) / 2, (size - length + 1) / 2}, "constant");
}

Value* short_time_transform(Call& c) {
  c.ignore({"return_complex"});
  if (is_complex_argument(c, 0) || !c.flag("onesided", true)) unsupported("with both halves of the spectrum");
  const int64_t size = c.integer("n_fft");
  Value* window = centred_window(c, size);
  Value* frames = c.b.add(Frames{size, c.integer("hop_length", size / 4)}, {c.self()});
  Value* spectra = half_spectrum(c.b, build::mul(c.b, frames, window), c.flag("normalized") ? 0.5 : 0);
  return build::swap_axes(c.b, spectra, -3, -2);
}

// Row 2k is what the real part of bin k adds to the `size` samples, and row 2k + 1 its imaginary part.
Value* inverse_basis(Builder& b, int64_t bins, int64_t size, double power) {
  constexpr int64_t kLongest = 4096;
  if (size < 1 || size > kLongest || bins > kLongest) unsupported("with other than 1 to {} samples", kLongest);
  std::vector<float> basis(2 * bins * size);
  const auto count = static_cast<double>(size);
  for (int64_t bin = 0; bin < std::min(bins, size / 2 + 1); ++bin) {
    const double weight = (2 * bin % size == 0 ? 1 : 2) * std::pow(count, -power);
    for (int64_t sample = 0; sample < size; ++sample) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(bin * sample % size) / count;
      basis[2 * bin * size + sample] = static_cast<float>(weight * std::cos(angle));
      basis[(2 * bin + 1) * size + sample] = static_cast<float>(-weight * std::sin(angle));
    }
  }
  return b.constant(Tensor::of({2 * bins, size}, basis));
}

// No target has an inverse transform, so it is a matrix product.
Value* samples_along(Call& c, int64_t axis, double power) {
  if (!is_complex_argument(c, 0)) unsupported("of a real spectrum");
  const int64_t rank = c.self()->rank() - 1;
  axis = normalize_axis(axis, rank);
  Value* x = build::transpose(c.b, c.self(), order_moving(rank + 1, axis, -2));
  const int64_t bins = x->type().size(rank - 1);
  Shape rows(x->shape().begin(), x->shape().end() - 1);
  rows.back() = 2 * bins;
  const Type result = c.result_type();
  if (result.rank() != rank) malformed("its result has rank {}", result.rank());
  Value* y = build::matmul(c.b, build::reshape(c.b, x, rows), inverse_basis(c.b, bins, result.size(axis), power));
  return build::transpose(c.b, y, order_moving(rank, -1, axis));
}

Value* inverse_transform(Call& c) {
  c.ignore({"n"});
  const std::string norm = c.text("norm");
  return samples_along(c, c.integer("dim", -1), norm == "ortho" ? 0.5 : norm == "forward" ? 0 : 1);
}

Value* core_inverse_transform(Call& c) {
  c.ignore({"last_dim_size"});
  const Ints axes = c.ints("dim");
  if (axes.size() != 1) unsupported("along more than one axis");
  return samples_along(c, axes[0], c.real("normalization") / 2);
}

// Transposed convolutions add up the overlapping frames, and the squared windows that they are divided by.
Value* inverse_short_time_transform(Call& c) {
  if (!is_complex_argument(c, 0) || c.self()->rank() < 3 || c.flag("return_complex")) unsupported("in this form");
  c.ignore({"onesided"});
  const int64_t size = c.integer("n_fft");
  Value* spectra = build::swap_axes(c.b, build::raise_rank(c.b, c.self(), 4), 2, 3);
  const int64_t bins = spectra->type().size(1);
  if (bins != size / 2 + 1) unsupported("with both halves of the spectrum");
  Value* window = centred_window(c, size);
  const build::Sliding hops = {{c.integer("hop_length", size / 4)}, {1}, {0}, {0}};
  const auto overlapped = [&](Value* frames, Value* rows) {
    return build::transposed_convolution(c.b, frames, build::reshape(c.b, rows, {-1, 1, size}), nullptr, hops, 1, {0});
  };
  const Dim steps = spectra->shape()[3];
  Value* basis = build::mul(c.b, inverse_basis(c.b, bins, size, c.flag("normalized") ? 0.5 : 1), window);
  Value* sum = overlapped(build::reshape(c.b, spectra, {spectra->shape()[0], 2 * bins, steps}), basis);
  Value* envelope =
      overlapped(build::filled(c.b, {ElementType::F32, {1, 1, steps}}, 1), build::mul(c.b, window, window));

  const int64_t margin = c.flag("center", true) ? size / 2 : 0;
  const Dim wanted = c.dim("length", sum->shape()[2] - 2 * margin);
  const Dim lacking = wanted + margin - sum->shape()[2];
  const int64_t zeros = lacking.is_number() ? std::max<int64_t>(lacking.number(), 0) : 0;
  const auto kept = [&](Value* x) { return build::slice(c.b, x, 2, margin, wanted - zeros); };
  Value* samples = kept(sum);
  samples = padded(c.b, build::div(c.b, samples, kept(envelope)), {0, zeros}, "constant");
  return build::squeeze(c.b, samples, c.self()->rank() == 3 ? Ints{0, 1} : Ints{1});
}

// A real operand gains an imaginary part of zero.
Value* complex_operand(Call& c, Key key) {
  if (is_complex_argument(c, key)) return c.tensor(key);
  return joined_parts(c.b, c.operand(key), build::scalar(c.b, c.operand(key), 0));
}

template <BinaryKind Kind>
Value* complex_sum(Call& c) {
  Value* x = complex_operand(c, 0);
  return build::binary(c.b, Kind, x, scaled_by(c, "alpha", complex_operand(c, 1)));
}

Value* complex_quotient(Call& c) {
  if (is_complex_argument(c, 1)) unsupported("by a complex number");
  return build::div(c.b, c.self(), build::unsqueeze(c.b, c.operand(1), {-1}));
}

Value* complex_product(Call& c) {
  if (!is_complex_argument(c, 0) || !is_complex_argument(c, 1)) {
    const int real = is_complex_argument(c, 0) ? 1 : 0;
    return build::mul(c.b, c.tensor(1 - real), build::unsqueeze(c.b, c.operand(real), {-1}));
  }
  const auto [a, b] = parts_of(c, 0);
  const auto [x, y] = parts_of(c, 1);
  const auto term = [&](Value* first, Value* second) { return build::mul(c.b, first, second); };
  Value* real = build::sub(c.b, term(a, x), term(b, y));
  return joined_parts(c.b, real, build::add(c.b, term(a, y), term(b, x)));
}

Value* complex_padding(Call& c) {
  Ints pads = c.ints("pad");
  pads.insert(pads.begin(), 2, 0);
  if (c.real("value", 0) != 0) unsupported("on complex numbers, with a value other than 0");
  return padded(c.b, c.self(), pads, c.text("mode", "constant"));
}

Value* complex_concatenation(Call& c) {
  const auto is_complex = [&](const ExportedArgument& part) { return c.scope().graph.tensor(part.text).is_complex(); };
  if (!std::ranges::all_of(c.argument(0).items, is_complex)) unsupported("on a mix of real and complex tensors");
  return build::concat(c.b, c.tensors(0), c.axis("dim", c.result_type().rank() - 1, 0));
}

Value* from_polar(Call& c) {
  const auto part = [&](UnaryKind kind) { return build::mul(c.b, c.tensor(0), build::unary(c.b, kind, c.tensor(1))); };
  Value* real = part(UnaryKind::Cos);
  return joined_parts(c.b, real, part(UnaryKind::Sin));
}

Value* complex_angle(Call& c) {
  const auto [real, imaginary] = parts_of(c, 0);
  return build::binary(c.b, BinaryKind::Atan2, imaginary, real);
}

template <int64_t Part>
View part_view(Call& /*c*/) {
  return {[](Builder& b, Value* x) { return build::take(b, x, -1, Part); }};
}

// The recorded shape is all that these need.
View reshape_to_recorded(Call& c) {
  c.ignore({"size", "shape", "dim", "start_dim", "end_dim"});
  if (c.has("dtype")) unsupported("as another element type");
  View view = reshaping_view(c.result_type().shape);
  const bool changes_kind = is_complex_argument(c, 0) != c.scope().graph.tensor(c.node().results[0].text).is_complex();
  view.is_copy = !changes_kind && !c.layout(0).can_be_viewed_as(c.result_layout().sizes);
  return view;
}

View complex_permutation(Call& c) {
  const int64_t rank = c.self()->rank() - 1;
  Ints order = c.has("dims") ? c.ints("dims") : axis_range(0, rank);
  for (int64_t& axis : order) axis = normalize_axis(axis, rank);
  if (!c.has("dims")) std::swap(order[normalize_axis(c.integer(1), rank)], order[normalize_axis(c.integer(2), rank)]);
  order.push_back(rank);
  return permuting_view(order);
}

// Operators that work as they are, as long as their axis is counted from the front.
View along_leading_axis(Call& c) {
  if (c.integer("dim", 0) < 0) unsupported("on complex numbers, along an axis that is counted from the end");
  return find_translation(c.has("index") ? "aten.select" : "aten.slice")->view(c);
}

}  // namespace

Translations complex_translations() {
  return {
      {"stft", short_time_transform},
      {"fft_rfft", real_transform},
      {"_fft_r2c", core_real_transform},
      {"istft", inverse_short_time_transform},
      {"fft_irfft", inverse_transform},
      {"_fft_c2r", core_inverse_transform},
      {"add", complex_sum<BinaryKind::Add>},
      {"sub", complex_sum<BinaryKind::Sub>},
      {"div", complex_quotient},
      {"complex", [](Call& c) { return joined_parts(c.b, c.tensor(0), c.tensor(1)); }},
      {"pad constant_pad_nd", complex_padding},
      {"cat", complex_concatenation},
      {"polar", from_polar},
      {"mul", complex_product},
      {"abs", [](Call& c) { return build::squeeze(c.b, vector_norm(c.b, c.self(), 2, {-1}), {-1}); }},
      {"angle", complex_angle},
      {"real", part_view<0>},
      {"imag", part_view<1>},
      {"clone", [](Call& c) { return c.self(); }},
      {"view_as_real view_as_complex alias detach view reshape _unsafe_view flatten squeeze unsqueeze",
       reshape_to_recorded},
      {"permute transpose", complex_permutation},
      {"slice select", along_leading_axis},
      {"_assert_tensor_metadata", [](Call& c) { return find_translation("aten._assert_scalar")->values(c); }},
  };
}

}  // namespace sprat::pt2
