/* Functions of one quantized value. Their tables are made when compiling. */
#pragma once
#include <stdint.h>

#include "fixed_math.h"
#include "quantized.h"

/* The table has an entry for each bit pattern. */
static inline void sprat_map_bytes(const uint8_t* from, uint8_t* to, int32_t count, const uint8_t* table) {
  for (int32_t i = 0; i < count; ++i) to[i] = table[from[i]];
}

/* The table has 513 entries, 128 steps apart, from the lowest int16_t on. */
static inline int32_t sprat_interpolate(const int16_t* table, int32_t x) {
  const int16_t* near = table + 256 + (x >> 7);
  return near[0] + (((near[1] - near[0]) * (x & 127) + 64) >> 7);
}

static inline void sprat_map_shorts(const int16_t* from, int16_t* to, int32_t count, const int16_t* table) {
  for (int32_t i = 0; i < count; ++i) to[i] = (int16_t)sprat_interpolate(table, from[i]);
}

/* Gives Q0.15. The table holds 65536 * sigmoid(k / 24), and x * multiplier / 2^shift is x in units of 1 / (3 * 4096).
 * tanh(x) is 2 * sigmoid(2 * x) - 1, so it takes a bit less of the fraction. */
static inline void sprat_sigmoid_or_tanh_i16(const int16_t* from, int16_t* to, int32_t count, const uint16_t* table,
                                             int32_t multiplier, int32_t shift, int32_t is_tanh) {
  const int32_t bits = is_tanh ? 8 : 9, half_step = (int32_t)((uint32_t)1 << shift >> 1);
  for (int32_t i = 0; i < count; ++i) {
    const int32_t x = (from[i] * multiplier + half_step) >> shift;
    const int32_t size = x < 0 ? -x : x, k = size >> bits, fraction = size - (k << bits);
    const int32_t y = k < 255   ? (table[k] << bits) + fraction * (table[k + 1] - table[k])
                      : is_tanh ? 0xFFFF << 8
                                : 0x7FFF << 10;
    if (is_tanh) {
      to[i] = (int16_t)((x < 0 ? (1 << 23) - y + 127 : y - (1 << 23) + 128) >> 8);
    } else {
      to[i] = (int16_t)((x < 0 ? (1 << 25) - y + 511 : y + 512) >> 10);
    }
  }
}

/* The scale applies to 2^20 / sqrt(x). What is not positive gives the highest value. */
static inline int32_t sprat_rsqrt_of_centred(int32_t x, int32_t multiplier, int32_t shift) {
  int32_t root_shift = 0;
  const int32_t root = sprat_fixed_rsqrt(x, &root_shift);
  return x > 0 ? sprat_rescale_safely(sprat_rescale(1, root, root_shift + 20), multiplier, shift) : INT32_MAX;
}

static inline void sprat_rsqrt_quantized(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                         int32_t count, int32_t multiplier, int32_t shift) {
  for (int32_t i = 0; i < count; ++i) {
    sprat_put_centred(to, out, i, sprat_rsqrt_of_centred(sprat_load_centred(from, in, i), multiplier, shift));
  }
}
