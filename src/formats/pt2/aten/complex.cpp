// The complex arithmetic of spectrograms and rotary embeddings. A complex tensor has a last axis of two.

#include <cmath>

#include "formats/pt2/aten/common.h"
#include "ops/signal.h"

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

Value* short_time_transform(Call& c) {
  c.ignore({"return_complex"});
  if (is_complex_argument(c, 0) || !c.flag("onesided", true)) unsupported("with both halves of the spectrum");
  const int64_t size = c.integer("n_fft");
  const int64_t length = c.integer("win_length", size);
  if (length < 1 || length > size) malformed("a window of {} does not suit a transform of {}", length, size);
  Value* window = c.has("window") ? c.tensor("window") : build::filled(c.b, {ElementType::F32, {length}}, 1);
  window = padded(c.b, window, {(size - length) / 2, (size - length + 1) / 2}, "constant");
  Value* frames = sliding_windows(c.b, c.self(), -1, size, c.integer("hop_length", size / 4));
  Value* spectra = half_spectrum(c.b, build::mul(c.b, frames, window), c.flag("normalized") ? 0.5 : 0);
  return build::swap_axes(c.b, spectra, -3, -2);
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
      {"complex", [](Call& c) { return joined_parts(c.b, c.tensor(0), c.tensor(1)); }},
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
