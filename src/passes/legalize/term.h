#pragma once

#include <initializer_list>

#include "ops/build.h"

namespace sprat::legalize {

// A value that arithmetic can be written on, so that a formula reads like one.
struct Term {
  Builder& b;
  Value* value;

  Term operator()(UnaryKind kind) const { return {b, build::unary(b, kind, value)}; }
  Term operator()(BinaryKind kind, const Term& other) const { return {b, build::binary(b, kind, value, other.value)}; }
  Term operator()(BinaryKind kind, double other) const { return (*this)(kind, number(other)); }
  Term clamped(double low, double high) const { return {b, build::clamp(b, value, low, high)}; }
  // A scalar of this one's type.
  Term number(double real) const { return {b, build::scalar(b, value, real)}; }
};

inline Term operator+(const Term& x, const Term& y) { return x(BinaryKind::Add, y); }
inline Term operator-(const Term& x, const Term& y) { return x(BinaryKind::Sub, y); }
inline Term operator*(const Term& x, const Term& y) { return x(BinaryKind::Mul, y); }
inline Term operator/(const Term& x, const Term& y) { return x(BinaryKind::Div, y); }
inline Term operator+(const Term& x, double y) { return x + x.number(y); }
inline Term operator*(const Term& x, double y) { return x * x.number(y); }
inline Term operator-(double x, const Term& y) { return y.number(x) - y; }
inline Term operator/(double x, const Term& y) { return y.number(x) / y; }
inline Term operator<(const Term& x, double y) { return x(BinaryKind::Less, y); }
inline Term operator>(const Term& x, double y) { return x(BinaryKind::Greater, y); }

inline Term where(const Term& condition, const Term& if_true, const Term& if_false) {
  return {condition.b, build::select(condition.b, condition.value, if_true.value, if_false.value)};
}

// The coefficients, two or more, go from the highest power to the constant.
inline Term polynomial(const Term& x, std::initializer_list<double> coefficients) {
  Value* sum = nullptr;
  for (const double coefficient : coefficients) {
    sum = sum == nullptr ? x.number(coefficient).value : (x * Term{x.b, sum} + coefficient).value;
  }
  return {x.b, sum};
}

}  // namespace sprat::legalize
