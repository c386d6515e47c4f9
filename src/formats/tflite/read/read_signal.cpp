#include "formats/tflite/file/detection.h"
#include "formats/tflite/read/operator_reader.h"
#include "ops/conversion.h"
#include "ops/movement.h"

// Fourier transforms, complex numbers and the detection post-process.

namespace sprat::tflite {
namespace {

// The input is cut or padded to the length of the transform.
Value* read_rfft(const OperatorReader& r) {
  Value* x = r.input(0);
  const Ints lengths = r.ints(1, 2);
  if (x->rank() < 2 || lengths[1] < 1) malformed("it needs a matrix and a positive length");
  if (lengths[0] != 1) unsupported("it transforms two axes");
  const int64_t size = x->type().size(x->rank() - 1);
  x = build::slice(r.b, build::slice(r.b, x, -2, 0, 1), -1, 0, std::min(size, lengths[1]));
  if (size < lengths[1]) {
    Pad pad{Ints(x->rank()), Ints(x->rank())};
    pad.after.back() = lengths[1] - size;
    x = r.b.add(pad, {x});
  }
  return r.b.add(Rfft{}, {x});
}

Value* complex_input(const OperatorReader& r) {
  if (r.input_tensor(0).type != TensorType::Complex64) unsupported("its input is not complex64");
  return r.input(0);
}

Value* read_magnitude(const OperatorReader& r) {
  Value* squares = build::unary(r.b, UnaryKind::Square, complex_input(r));
  return build::unary(r.b, UnaryKind::Sqrt, build::reduce(r.b, ReduceKind::Sum, squares, {-1}, false));
}

Values read_detection(const OperatorReader& r) {
  Values operands = r.inputs();
  for (Value*& operand : operands) {
    if (operand->type().is_quantized()) operand = r.b.add(Dequantize{}, {operand});
  }
  return r.b.add_many(parse_detection_options(r.op.custom_options), operands);
}

}  // namespace

std::optional<Values> read_signal(const OperatorReader& r) {
  using enum Builtin;
  switch (r.op.code) {
    case RFFT2D: return Values{read_rfft(r)};
    case COMPLEX_ABS: return Values{read_magnitude(r)};
    case REAL: return Values{build::take(r.b, complex_input(r), -1, 0)};
    case IMAG: return Values{build::take(r.b, complex_input(r), -1, 1)};
    // The only other operators that know of complex values.
    case RESHAPE:
    case SQUEEZE:
    case EXPAND_DIMS: return read_movement(r);
    case CUSTOM: return r.op.custom_name == kDetectionOperator ? std::optional(read_detection(r)) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace sprat::tflite
