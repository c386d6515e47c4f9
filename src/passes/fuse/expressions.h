#pragma once

#include <array>
#include <optional>

#include "ir/graph.h"

// Reading float arithmetic whatever its spelling. These look only through values that nothing else uses.

namespace sprat {

// Equal as far as models spell their constants: 0.166667 is a sixth.
bool is_about(double value, double wanted);

// gain * x + offset
struct Affine {
  Value* x;
  double gain = 1;
  double offset = 0;
};
// Starts at the producer, however many uses `value` has, and pays no heed to that node's activation. With nothing to
// look through, x is `value`.
Affine affine_behind(Value* value);
// The same for an operand.
Affine affine_operand(Value* value);

// coefficient * the product of the factors. Likewise starts at the producer.
struct Product {
  double coefficient = 1;
  Values factors;
};
Product product_behind(Value* value);

// The coefficients of 1, x, x^2 and x^3 in `value`.
using Cubic = std::array<double, 4>;
std::optional<Cubic> as_cubic_in(Value* value, const Value* x);

// The x of x * x or square(x), or null.
Value* squared_value(const Value* value);

}  // namespace sprat
