// Operators that make a tensor from sizes and numbers.

#include <numbers>

#include "compose/positions.h"
#include "formats/pt2/aten/common.h"
#include "ops/dynamic.h"

namespace sprat::pt2 {
namespace {

Value* result_scalar(Call& c, double number) { return c.b.constant(Tensor::filled({c.result_element()}, number)); }

Value* spread_to_size(Call& c, Value* element) {
  c.ignore({"self", "stride", "physical_layout"});
  const Shape shape = c.shape("size");
  if (any_unknown(shape)) return c.b.add(DynamicBroadcast{shape}, {element, c.size_vector("size")});
  return build::broadcast(c.b, element, shape);
}

// An empty tensor may hold anything, so zeros will do.
template <int Number>
Value* sized(Call& c) {
  return spread_to_size(c, result_scalar(c, Number));
}

template <int Number>
Value* like_input(Call& c) {
  return broadcast_like(c.b, result_scalar(c, Number), c.self());
}

Value* copy_of_source(Call& c) {
  Value* source = c.operand("src");
  while (source->rank() > c.self()->rank()) source = build::squeeze(c.b, source, {0});
  return broadcast_like(c.b, source, c.self());
}

// start + i * step, worked out in double, as PyTorch does.
Value* fixed_progression(Call& c, double start, double step) {
  const Type type = c.result_type();
  constexpr int64_t kLongest = 1 << 24;
  if (type.element_count() > kLongest) unsupported("with more than {} elements", kLongest);
  std::vector<double> numbers(type.element_count());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = start + static_cast<double>(i) * step;
  return build::cast(c.b, c.b.constant(Tensor::of(numbers)), type.element);
}

Value* arithmetic_range(Call& c) {
  const Type type = c.result_type();
  if (type.rank() != 1) malformed("its result is not a vector");
  const std::optional<double> start = c.has("start") ? c.fixed_real("start") : 0;
  const std::optional<double> step = c.has("step") ? c.fixed_real("step") : 1;
  c.ignore({"end"});
  if (start && step && type.is_static()) return fixed_progression(c, *start, *step);

  const auto bound = [&](const char* name, double fallback) {
    return c.has(name) ? c.operand(name) : result_scalar(c, fallback);
  };
  return c.b.add(Range{type.shape[0]}, {bound("start", 0), c.operand("end"), bound("step", 1)});
}

Value* evenly_spaced(Call& c) {
  const Dim count = c.dim("steps");
  if (count.is_number() && c.fixed_real("start") && c.fixed_real("end")) {
    const double gaps = std::max(static_cast<double>(count.number()) - 1, 1.0);
    return fixed_progression(c, c.real("start"), (c.real("end") - c.real("start")) / gaps);
  }
  constexpr ElementType kReal = ElementType::F32;
  Value* gaps = build::clamp(c.b, build::binary(c.b, BinaryKind::Sub, c.operand("steps", kReal), 1.0), 1, kInfinity);
  Value* start = c.operand("start", kReal);
  Value* step = build::div(c.b, build::sub(c.b, c.operand("end", kReal), start), gaps);
  Value* numbers = build::add(c.b, build::mul(c.b, build::iota(c.b, count, kReal), step), start);
  return build::cast(c.b, numbers, c.result_element());
}

Value* identity_matrix(Call& c) {
  Value* zero = build::dims(c.b, {0}, ElementType::I32, true);
  Value* diagonal = build::band_mask(c.b, c.dim("n"), c.dim("m", c.dim("n")), build::Band::Diagonal, zero);
  return build::cast(c.b, diagonal, c.result_element());
}

// alpha - beta * cos(2 pi i / period)
Value* cosine_window(Call& c, double alpha, double beta) {
  const int64_t length = c.integer("window_length");
  const int64_t period = c.flag("periodic", true) ? length : length - 1;
  if (length < 2) return build::filled(c.b, c.result_type(), 1);
  Value* angles = fixed_progression(c, 0, 2 * std::numbers::pi / static_cast<double>(period));
  Value* wave = build::binary(c.b, BinaryKind::Mul, build::unary(c.b, UnaryKind::Cos, angles), -beta);
  return build::binary(c.b, BinaryKind::Add, wave, alpha);
}

}  // namespace

Translations creation_translations() {
  return {
      {"zeros new_zeros empty new_empty empty_strided new_empty_strided empty_permuted", sized<0>},
      {"ones new_ones", sized<1>},
      {"full new_full", [](Call& c) { return spread_to_size(c, c.operand("fill_value")); }},
      {"zeros_like empty_like zero", like_input<0>},
      {"ones_like", like_input<1>},
      {"full_like fill", [](Call& c) { return broadcast_like(c.b, c.operand(1), c.self()); }},
      {"copy", copy_of_source},
      {"scalar_tensor", [](Call& c) { return c.operand(0); }},
      {"arange", arithmetic_range},
      {"linspace", evenly_spaced},
      {"eye", identity_matrix},
      {"hann_window", [](Call& c) { return cosine_window(c, 0.5, 0.5); }},
      {"hamming_window", [](Call& c) { return cosine_window(c, c.real("alpha", 0.54), c.real("beta", 0.46)); }},
  };
}

}  // namespace sprat::pt2
