#include "ops/microscale.h"

#include <cmath>
#include <numbers>

#include "ops/build.h"
#include "ops/define.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

constexpr int64_t kMicroscaleBlock = 32;

Type infer_microscale(const Microscale& op, const Operands& operands) {
  const Type& x = operands[0];
  if (x.element != ElementType::F32) malformed("it rounds f32, not {}", x.to_string());
  if (op.axis < 0 || op.axis >= x.rank()) malformed("{} has no axis {}", x.to_string(), op.axis);
  if (!x.shape[op.axis].is_number()) unsupported("its blocks lie along an axis of open size");
  return x;
}

// The largest power of two that is not above x. It is exact, whatever the error of a runtime's logarithm.
Value* power_of_two_below(Builder& b, Value* x) {
  // Steps of smaller blocks would be subnormal, which many runtimes flush to zero.
  constexpr int kLeast = -119, kMost = 127;
  std::vector<float> powers;
  for (int exponent = kLeast; exponent <= kMost; ++exponent) powers.push_back(std::ldexp(1.0F, exponent));
  x = build::clamp(b, x, powers.front(), powers.back());
  Value* exponent = build::binary(b, BinaryKind::Mul, build::unary(b, UnaryKind::Log, x), std::numbers::log2e);
  Value* place = build::cast(b, build::binary(b, BinaryKind::Add, exponent, 0.5 - kLeast), ElementType::I32);
  Value* nearest = build::gather(b, b.constant(Tensor::of(powers)), build::clamp(b, place, 0, kMost - kLeast), 0);
  Value* is_above = build::binary(b, BinaryKind::Greater, nearest, x);
  return build::select(b, is_above, build::binary(b, BinaryKind::Mul, nearest, 0.5), nearest);
}

// Of values in halves of E2M1's unit: steps of 1 up to 4, of 2 up to 8, and then of 4.
Value* rounded_to_fp4(Builder& b, Value* halves) {
  Value* size = build::unary(b, UnaryKind::Abs, halves);
  const auto is_past = [&](double bound) {
    return build::cast(b, build::binary(b, BinaryKind::Greater, size, bound), ElementType::F32);
  };
  Value* step =
      build::add(b, build::binary(b, BinaryKind::Add, is_past(4), 1), build::binary(b, BinaryKind::Mul, is_past(8), 2));
  return build::clamp(b, build::mul(b, build::unary(b, UnaryKind::Round, build::div(b, halves, step)), step), -12, 12);
}

Values decompose_microscale(const Microscale& op, const Node& node, Builder& b) {
  const int64_t last = node.input(0)->rank() - 1, size = node.input(0)->type().size(op.axis);
  Value* x = build::swap_axes(b, node.input(0), op.axis, last);
  Pad padding = {Ints(last + 1), Ints(last + 1)};
  padding.after[last] = round_up(size, kMicroscaleBlock) - size;
  if (padding.after[last] > 0) x = b.add(padding, {x});

  const bool is_fp4 = op.element == MicroscaleElement::Fp4;
  Value* blocks = build::reshape(b, x, {-1, kMicroscaleBlock});
  Value* peak = build::reduce(b, ReduceKind::Max, build::unary(b, UnaryKind::Abs, blocks), {1});
  Value* unit = build::binary(b, BinaryKind::Mul, power_of_two_below(b, peak), is_fp4 ? 1.0 / 8 : 1.0 / 64);
  Value* steps = build::div(b, blocks, unit);
  steps = is_fp4 ? rounded_to_fp4(b, steps) : build::clamp(b, build::unary(b, UnaryKind::Round, steps), -127, 127);
  Value* rounded = build::reshape(b, build::mul(b, steps, unit), x->shape());
  return {build::swap_axes(b, build::slice(b, rounded, last, 0, size), op.axis, last)};
}

}  // namespace

std::span<const std::string_view> enum_names(MicroscaleElement /*element*/) {
  static constexpr std::string_view kNames[] = {"int8", "fp4"};
  return kNames;
}

const Operator Microscale::kOperator = define<Microscale>({
    .name = "microscale",
    .summary = "Rounds floats to MXINT8 or MXFP4, in which blocks of 32 share a power of two.",
    .infer = infer_microscale,
    .decompose = decompose_microscale,
});

}  // namespace sprat
