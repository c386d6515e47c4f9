#pragma once

#include "ir/attributes.h"

// Operands broadcast as in NumPy. Integer results of quantized operators are TFLite Micro's where it has the operator.

namespace sprat {

// clang-format off
enum class UnaryKind : uint8_t {
  Abs, Neg, Sign, Floor, Ceil, Trunc,
  Round,  // half to even
  Square, Sqrt, Rsqrt, Reciprocal, Exp, Expm1, Log, Log1p, Erf,
  Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  Sigmoid, Silu, Gelu, GeluTanh, Softplus, Mish, HardSwish,
  HardSigmoid,  // clamp(alpha * x + beta, 0, 1)
  LeakyRelu,    // alpha * x below zero
  Elu,          // alpha * (exp(x) - 1) below zero
  Not,          // logical on bool, bitwise on integers
  IsNan, IsInf,
};
// clang-format on
std::span<const std::string_view> enum_names(UnaryKind);

// alpha and beta stay 0 for the kinds that do not use them.
struct Unary {
  UnaryKind kind = UnaryKind::Abs;
  float alpha = 0;
  float beta = 0;
  SPRAT_OPERATOR(kind, alpha, beta)
};

// clang-format off
enum class BinaryKind : uint8_t {
  Add, Sub, Mul,
  Div,  // integers truncate
  FloorDiv,
  FloorMod,   // the sign of the divisor
  Remainder,  // the sign of the dividend
  Pow, Atan2, Maximum, Minimum, SquaredDifference,
  Prelu,         // a, times b where a is negative
  And, Or, Xor,  // logical on bool, bitwise on integers
  ShiftLeft, ShiftRight,
  Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
};
// clang-format on
std::span<const std::string_view> enum_names(BinaryKind);
inline bool is_comparison(BinaryKind kind) { return kind >= BinaryKind::Equal; }

// One element type, but for quantized slopes. Only Add, Sub, Mul and Div take an activation, and not on plain integers.
struct Binary {
  BinaryKind kind = BinaryKind::Add;
  Activation activation;
  SPRAT_OPERATOR(kind, activation)
};

// ReLU and its kin, on floats or quantized values; a quantized result may have another scale.
// Plain integers use Maximum and Minimum.
struct Clamp {
  Activation range;
  SPRAT_OPERATOR(range)
};

// (condition, if_true, if_false)
struct Select {
  SPRAT_OPERATOR()
};

}  // namespace sprat
