/* Functions of two floats or plain integers. A walk reads both operands, and the result is dense. Signed overflow
 * wraps. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "walk.h"

/* Runs `statement` for each place, with the operands' indices in `first` and `second` and the result's in `at`. */
#define SPRAT_EACH_PAIR(walk, statement)                                                                \
  const int32_t rows = sprat_walk_row_count(walk), length = sprat_walk_row(walk)[0];                    \
  const int32_t first_step = sprat_walk_row(walk)[1], second_step = sprat_walk_row(walk)[2];            \
  for (int32_t row = 0, at = 0; row < rows; ++row) {                                                    \
    int32_t first = sprat_walk_start(walk, row, 0), second = sprat_walk_start(walk, row, 1);            \
    for (const int32_t end = at + length; at < end; ++at, first += first_step, second += second_step) { \
      statement;                                                                                        \
    }                                                                                                   \
  }

/* Defines a kernel that gives `expression` of each pair x, y. */
#define SPRAT_ZIP(name, From, To, expression)                                                           \
  static inline void name(const From* a, const From* b, To* to, const int32_t* walk) {                  \
    SPRAT_EACH_PAIR(walk, const From x = a[first]; const From y = b[second]; to[at] = (To)(expression)) \
  }

/* Likewise, but it fails if y is 0. Dividing the lowest integer by -1 would trap, so that divisor has its own
 * expression. */
#define SPRAT_DIVIDE(name, T, by_minus_one, expression)                                      \
  static inline int name(const T* a, const T* b, T* to, const int32_t* walk) {               \
    SPRAT_EACH_PAIR(walk, const T x = a[first]; const T y = b[second]; if (y == 0) return 1; \
                    to[at] = y == -1 ? (T)(by_minus_one) : (T)(expression))                  \
    return 0;                                                                                \
  }

/* Whether a truncating division that left `rest` rounded up. */
#define SPRAT_ROUNDED_UP(rest, divisor) ((rest) != 0 && ((rest) < 0) != ((divisor) < 0))

static inline float sprat_floor_mod_of(float x, float y) {
  const float rest = fmodf(x, y);
  return SPRAT_ROUNDED_UP(rest, y) ? rest + y : rest;
}

/* A negative power truncates, as division does. */
static inline int64_t sprat_integer_power(int64_t base, int64_t exponent) {
  uint64_t power = 1, factor = (uint64_t)base;
  if (exponent < 0 && base != 1 && base != -1) return 0;
  for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1, factor *= factor) {
    if (bits & 1U) power *= factor;
  }
  return (int64_t)power;
}

static inline uint64_t sprat_squared(uint64_t x) { return x * x; }

SPRAT_ZIP(sprat_add_f32, float, float, x + y)
SPRAT_ZIP(sprat_sub_f32, float, float, x - y)
SPRAT_ZIP(sprat_mul_f32, float, float, (x * y))
SPRAT_ZIP(sprat_div_f32, float, float, x / y)
SPRAT_ZIP(sprat_floor_div_f32, float, float, floorf(x / y))
SPRAT_ZIP(sprat_floor_mod_f32, float, float, sprat_floor_mod_of(x, y))
SPRAT_ZIP(sprat_remainder_f32, float, float, fmodf(x, y))
SPRAT_ZIP(sprat_pow_f32, float, float, powf(x, y))
SPRAT_ZIP(sprat_atan2_f32, float, float, atan2f(x, y))
SPRAT_ZIP(sprat_maximum_f32, float, float, x > y || isnan(x) ? x : y)
SPRAT_ZIP(sprat_minimum_f32, float, float, x < y || isnan(x) ? x : y)
SPRAT_ZIP(sprat_squared_difference_f32, float, float, (x - y) * (x - y))
SPRAT_ZIP(sprat_prelu_f32, float, float, x < 0.0F ? x * y : x)
SPRAT_ZIP(sprat_equal_f32, float, uint8_t, x == y)
SPRAT_ZIP(sprat_not_equal_f32, float, uint8_t, x != y)
SPRAT_ZIP(sprat_less_f32, float, uint8_t, x < y)
SPRAT_ZIP(sprat_less_equal_f32, float, uint8_t, x <= y)

SPRAT_ZIP(sprat_add_f64, double, double, x + y)
SPRAT_ZIP(sprat_sub_f64, double, double, x - y)
SPRAT_ZIP(sprat_mul_f64, double, double, (x * y))
SPRAT_ZIP(sprat_div_f64, double, double, x / y)
SPRAT_ZIP(sprat_remainder_f64, double, double, fmod(x, y))
SPRAT_ZIP(sprat_pow_f64, double, double, pow(x, y))
SPRAT_ZIP(sprat_maximum_f64, double, double, x > y || isnan(x) ? x : y)
SPRAT_ZIP(sprat_minimum_f64, double, double, x < y || isnan(x) ? x : y)
SPRAT_ZIP(sprat_equal_f64, double, uint8_t, x == y)
SPRAT_ZIP(sprat_not_equal_f64, double, uint8_t, x != y)
SPRAT_ZIP(sprat_less_f64, double, uint8_t, x < y)
SPRAT_ZIP(sprat_less_equal_f64, double, uint8_t, x <= y)

SPRAT_ZIP(sprat_add_i32, int32_t, int32_t, (uint32_t)x + (uint32_t)y)
SPRAT_ZIP(sprat_sub_i32, int32_t, int32_t, (uint32_t)x - (uint32_t)y)
SPRAT_ZIP(sprat_mul_i32, int32_t, int32_t, ((uint32_t)x * (uint32_t)y))
SPRAT_DIVIDE(sprat_div_i32, int32_t, 0U - (uint32_t)x, x / y)
SPRAT_DIVIDE(sprat_floor_div_i32, int32_t, 0U - (uint32_t)x, x / y - SPRAT_ROUNDED_UP(x % y, y))
SPRAT_DIVIDE(sprat_floor_mod_i32, int32_t, 0, SPRAT_ROUNDED_UP(x % y, y) ? x % y + y : x % y)
SPRAT_DIVIDE(sprat_remainder_i32, int32_t, 0, x % y)
SPRAT_ZIP(sprat_pow_i32, int32_t, int32_t, sprat_integer_power(x, y))
SPRAT_ZIP(sprat_maximum_i32, int32_t, int32_t, x > y ? x : y)
SPRAT_ZIP(sprat_minimum_i32, int32_t, int32_t, x < y ? x : y)
SPRAT_ZIP(sprat_squared_difference_i32, int32_t, int32_t, sprat_squared((uint64_t)x - (uint64_t)y))
SPRAT_ZIP(sprat_prelu_i32, int32_t, int32_t, x < 0 ? (uint32_t)x * (uint32_t)y : (uint32_t)x)
SPRAT_ZIP(sprat_and_i32, int32_t, int32_t, (x & y))
SPRAT_ZIP(sprat_or_i32, int32_t, int32_t, x | y)
SPRAT_ZIP(sprat_xor_i32, int32_t, int32_t, x ^ y)
SPRAT_ZIP(sprat_shift_left_i32, int32_t, int32_t, (uint32_t)y < 32U ? (uint32_t)x << y : 0U)
SPRAT_ZIP(sprat_shift_right_i32, int32_t, int32_t, x >> ((uint32_t)y < 32U ? y : 31))
SPRAT_ZIP(sprat_equal_i32, int32_t, uint8_t, x == y)
SPRAT_ZIP(sprat_not_equal_i32, int32_t, uint8_t, x != y)
SPRAT_ZIP(sprat_less_i32, int32_t, uint8_t, x < y)
SPRAT_ZIP(sprat_less_equal_i32, int32_t, uint8_t, x <= y)

SPRAT_ZIP(sprat_add_i64, int64_t, int64_t, (uint64_t)x + (uint64_t)y)
SPRAT_ZIP(sprat_sub_i64, int64_t, int64_t, (uint64_t)x - (uint64_t)y)
SPRAT_ZIP(sprat_mul_i64, int64_t, int64_t, ((uint64_t)x * (uint64_t)y))
SPRAT_DIVIDE(sprat_div_i64, int64_t, 0U - (uint64_t)x, x / y)
SPRAT_DIVIDE(sprat_floor_div_i64, int64_t, 0U - (uint64_t)x, x / y - SPRAT_ROUNDED_UP(x % y, y))
SPRAT_DIVIDE(sprat_floor_mod_i64, int64_t, 0, SPRAT_ROUNDED_UP(x % y, y) ? x % y + y : x % y)
SPRAT_DIVIDE(sprat_remainder_i64, int64_t, 0, x % y)
SPRAT_ZIP(sprat_pow_i64, int64_t, int64_t, sprat_integer_power(x, y))
SPRAT_ZIP(sprat_maximum_i64, int64_t, int64_t, x > y ? x : y)
SPRAT_ZIP(sprat_minimum_i64, int64_t, int64_t, x < y ? x : y)
SPRAT_ZIP(sprat_squared_difference_i64, int64_t, int64_t, sprat_squared((uint64_t)x - (uint64_t)y))
SPRAT_ZIP(sprat_prelu_i64, int64_t, int64_t, x < 0 ? (uint64_t)x * (uint64_t)y : (uint64_t)x)
SPRAT_ZIP(sprat_and_i64, int64_t, int64_t, (x & y))
SPRAT_ZIP(sprat_or_i64, int64_t, int64_t, x | y)
SPRAT_ZIP(sprat_xor_i64, int64_t, int64_t, x ^ y)
SPRAT_ZIP(sprat_shift_left_i64, int64_t, int64_t, (uint64_t)y < 64U ? (uint64_t)x << y : 0U)
SPRAT_ZIP(sprat_shift_right_i64, int64_t, int64_t, x >> ((uint64_t)y < 64U ? y : 63))
SPRAT_ZIP(sprat_equal_i64, int64_t, uint8_t, x == y)
SPRAT_ZIP(sprat_not_equal_i64, int64_t, uint8_t, x != y)
SPRAT_ZIP(sprat_less_i64, int64_t, uint8_t, x < y)
SPRAT_ZIP(sprat_less_equal_i64, int64_t, uint8_t, x <= y)

SPRAT_ZIP(sprat_and_bool, uint8_t, uint8_t, (x && y))
SPRAT_ZIP(sprat_or_bool, uint8_t, uint8_t, x || y)
SPRAT_ZIP(sprat_xor_bool, uint8_t, uint8_t, !x != !y)

/* Half of a selection: copies the elements, of `size` bytes, whose condition is `wanted`. */
static inline void sprat_copy_where(const uint8_t* condition, const void* from, void* to, const int32_t* walk,
                                    int32_t size, int32_t wanted) {
  const char* source = (const char*)from;
  char* target = (char*)to;
  if (size == 4) {
    SPRAT_EACH_PAIR(walk,
                    if (!condition[first] == !wanted) memcpy(target + (size_t)at * 4, source + (size_t)second * 4, 4))
  } else {
    const size_t bytes = (size_t)size;
    SPRAT_EACH_PAIR(walk, if (!condition[first] == !wanted)
                              memcpy(target + (size_t)at * bytes, source + (size_t)second * bytes, bytes))
  }
}
