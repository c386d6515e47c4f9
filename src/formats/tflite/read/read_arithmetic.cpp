#include <algorithm>
#include <cmath>

#include "compose/positions.h"
#include "formats/tflite/conventions.h"
#include "formats/tflite/read/operator_reader.h"
#include "ir/axes.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/movement.h"

// Elementwise operators, conversions and reductions.

namespace sprat::tflite {
namespace {

Value* read_unary(const OperatorReader& r, UnaryKind kind) {
  if (r.options.flag("approximate")) kind = UnaryKind::GeluTanh;
  const float alpha = kind == UnaryKind::Elu ? 1 : r.options.real("alpha");
  return r.add(Unary{kind, alpha}, {r.input(0)});
}

Value* read_binary(const OperatorReader& r, BinaryKind kind) {
  if (kind == BinaryKind::Maximum || kind == BinaryKind::Minimum) {
    return r.add(Binary{kind}, {r.copied_input(0), r.copied_input(1)});
  }
  Values operands = {r.input(0), r.input(1)};
  const Type &first = operands[0]->type(), &second = operands[1]->type();
  if (first.element == second.element && size_of(first.element) < 4 && first.is_quantized() != second.is_quantized()) {
    malformed("only one of its inputs has a scale");
  }
  const Type type = r.declared();
  if (kind == BinaryKind::ShiftRight) {
    // The kernel takes a count outside the type for the nearest one inside.
    const auto most = static_cast<double>(8 * size_of(type.element) - 1);
    operands[1] =
        build::binary(r.b, BinaryKind::Minimum, build::binary(r.b, BinaryKind::Maximum, operands[1], 0.0), most);
  }
  if (is_float(type.element) || type.is_quantized()) return r.add(Binary{kind, r.activation()}, operands);
  return r.activated(r.b, r.add(Binary{kind}, operands));
}

Value* read_bitcast(const OperatorReader& r) {
  const ElementType from = r.input(0)->type().element, to = r.declared().element;
  if (!is_integer(from) || !is_integer(to) || size_of(from) != size_of(to))
    unsupported("it changes more than the sign");
  return r.add(Cast{to}, {r.input(0)});
}

Value* read_add_n(const OperatorReader& r) {
  if (r.declared().is_quantized()) unsupported("only its plain form is known");
  Value* sum = nullptr;
  for (Value* addend : r.inputs()) sum = sum == nullptr ? addend : build::add(r.b, sum, addend);
  return sum;
}

// SELECT also takes a condition that lines up with the first axis.
Value* read_select(const OperatorReader& r) {
  Value* condition = r.input(0);
  if (r.op.code == Builtin::SELECT && condition->rank() == 1 && r.input(1)->rank() > 1) {
    condition = build::unsqueeze(r.b, condition, axis_range(1, r.input(1)->rank()));
  }
  return r.add(Select{}, {condition, r.copied_input(1), r.copied_input(2)});
}

Value* read_dequantize(const OperatorReader& r) {
  Value* x = r.input(0);
  return is_float(x->type().element) ? build::cast(r.b, x, ElementType::F32) : r.b.add(Dequantize{}, {x});
}

// The range moves so that 0 is one of the steps.
Value* read_fake_quant(const OperatorReader& r) {
  const int64_t bits = r.options.integer("bits");
  if (bits < 2 || bits > 16 || r.options.flag("narrow")) unsupported("it has {} bits, or a narrow range", bits);
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (r.options.real("max") - r.options.real("min")) / steps;
  if (!(scale > 0)) malformed("its range is empty");
  const float zero = std::clamp(std::round(-r.options.real("min") / scale), 0.0F, steps);
  Value* x = build::clamp(r.b, r.float_input(), -zero * scale, (steps - zero) * scale);
  x = build::binary(r.b, BinaryKind::Mul, x, 1 / scale);
  x = build::unary(r.b, UnaryKind::Floor, build::binary(r.b, BinaryKind::Add, x, zero + 0.5));
  return build::binary(r.b, BinaryKind::Mul, build::binary(r.b, BinaryKind::Sub, x, zero), scale);
}

Value* read_reduce(const OperatorReader& r, ReduceKind kind) {
  Value* x = kind == ReduceKind::Max || kind == ReduceKind::Min ? r.copied_input() : r.input(0);
  Ints axes;
  for (const int64_t axis : x->rank() == 0 ? Ints{} : r.ints(1)) {
    if (!contains(axes, normalize_axis(axis, x->rank()))) axes.push_back(normalize_axis(axis, x->rank()));
  }
  std::ranges::sort(axes);
  Value* y = r.add(Reduce{kind, axes}, {x});
  return r.options.flag("keep_axes") ? y : build::squeeze(r.b, y, axes);
}

Value* read_arg(const OperatorReader& r, ArgKind kind) {
  const int64_t axis = r.axis_input(1, r.input(0)->rank());
  return build::squeeze(r.b, r.b.add(ArgReduce{kind, axis, r.declared().element}, {r.input(0)}), {axis});
}

int64_t last_axis(const OperatorReader& r) { return normalize_axis(-1, r.input(0)->rank()); }

Value* read_cumsum(const OperatorReader& r) {
  const int64_t axis = r.axis_input(1, r.input(0)->rank());
  return r.add(CumSum{axis, r.options.flag("exclusive"), r.options.flag("reverse")}, {r.input(0)});
}

// x / (bias + alpha * the sum of squares of nearby channels) ^ beta
Value* read_response_norm(const OperatorReader& r) {
  Value* x = r.float_input();
  const int64_t channels = r.input_of_rank(0, 4)->type().size(3);
  const int64_t radius = std::min(r.options.integer("radius"), channels - 1);
  if (radius > 256) unsupported("its radius is above 256");
  Value* squares = r.b.add(Pad{{0, 0, 0, radius}, {0, 0, 0, radius}}, {build::mul(r.b, x, x)});
  Value* sum = build::slice(r.b, squares, 3, 0, channels);
  for (int64_t i = 1; i <= 2 * radius; ++i) sum = build::add(r.b, sum, build::slice(r.b, squares, 3, i, channels));
  sum = build::binary(r.b, BinaryKind::Mul, sum, r.options.real("alpha"));
  sum = build::binary(r.b, BinaryKind::Add, sum, r.options.real("bias"));
  return build::mul(r.b, x, build::binary(r.b, BinaryKind::Pow, sum, -r.options.real("beta")));
}

Value* read_range(const OperatorReader& r) {
  Values bounds;
  for (size_t slot = 0; slot < 3; ++slot) bounds.push_back(build::reshape(r.b, r.input(slot), {}));
  Range range;
  if (is_integer(bounds[0]->type().element)) {
    const Dim span = partly_known(*bounds[1])[0] - partly_known(*bounds[0])[0];
    const Dim step = partly_known(*bounds[2])[0];
    if (step.is_number() && step.number() > 0) range.length = floor_divide(span + step - 1, step);
  }
  if (range.length.is_unknown() && std::ranges::all_of(bounds, &Value::constant)) {
    const auto at = [&](size_t slot) { return static_cast<float>(bounds[slot]->constant()->real_at(0)); };
    const double length = std::ceil((at(1) - at(0)) / at(2));
    if (!(length >= 0 && length <= kMaxElements)) malformed("its step does not lead from its start to its limit");
    range.length = static_cast<int64_t>(length);
  }
  return r.b.add(range, bounds);
}

Value* read_one_hot(const OperatorReader& r) {
  Value* mask = build::one_hot(r.b, r.input(0), r.ints(1, 1)[0], r.options.integer("axis"));
  return r.add(Select{}, {mask, r.copied_input(2), r.copied_input(3)});
}

Value* read_one_result(const OperatorReader& r) {
  const Builtin code = r.op.code;
  if (const auto kind = kind_of(kUnaryBuiltins, code)) return read_unary(r, *kind);
  if (const auto kind = kind_of(kBinaryBuiltins, code)) return read_binary(r, *kind);
  if (const auto kind = kind_of(kReduceBuiltins, code)) return read_reduce(r, *kind);
  for (const ClampBuiltin& clamp : kClampBuiltins) {
    if (clamp.code == code) return r.add(Clamp{clamp.range}, {r.input(0)});
  }
  using enum Builtin;
  switch (code) {
    case ADD_N: return read_add_n(r);
    case SELECT:
    case SELECT_V2: return read_select(r);
    case CAST: return r.add(Cast{r.declared().element}, {r.input(0)});
    case BITCAST: return read_bitcast(r);
    case QUANTIZE: return is_microscaled(r.output_tensor(0).type) ? r.float_input() : r.add(Quantize{}, {r.input(0)});
    case DEQUANTIZE: return read_dequantize(r);
    case DENSIFY: return r.input(0);
    case FAKE_QUANT: return read_fake_quant(r);
    case ARG_MAX: return read_arg(r, ArgKind::Max);
    case ARG_MIN: return read_arg(r, ArgKind::Min);
    case CUMSUM: return read_cumsum(r);
    case SOFTMAX: return r.add(Softmax{last_axis(r), r.options.real("beta")}, {r.input(0)});
    case LOG_SOFTMAX: return r.add(Softmax{last_axis(r), 1, true}, {r.input(0)});
    case L2_NORMALIZATION: return r.add(Normalize{NormKind::L2, {last_axis(r)}, kL2Epsilon}, {r.input(0)});
    case LOCAL_RESPONSE_NORMALIZATION: return read_response_norm(r);
    case RANGE: return read_range(r);
    case ONE_HOT: return read_one_hot(r);
    case WHERE: return r.b.add(NonZero{}, {r.input(0)});
    default: return nullptr;
  }
}

}  // namespace

std::optional<Values> read_arithmetic(const OperatorReader& r) {
  if (r.op.code == Builtin::TOPK_V2) {
    return r.b.add_many(TopK{last_axis(r), r.ints(1, 1)[0], true, r.declared(1).element}, {r.copied_input()});
  }
  return only_result(read_one_result(r));
}

}  // namespace sprat::tflite
