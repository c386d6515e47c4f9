/* The long kernels do what the int8 ones cannot: 16-bit values, unsigned ones, and any scale.
 *
 * Each channel has four words of scaling. Sums that round twice have a bias, 0, a multiplier and an exponent. Those
 * that round once, as sprat_rescale_wide does, have a 64-bit constant that holds the bias and the rounding, a
 * multiplier, and how far to shift the upper half of the product. With `shifts`, all scales are powers of two, and sums
 * that round once have the multiplier's logarithm in its place. */
#pragma once

#include "../generic/fixed_point.h"
#include "../generic/stored.h"
#include "../scalar/requantize.h"

/* Formats are those of stored.h. */
typedef struct {
  int32_t in_format, out_format, rounds_once, shifts, zero, low, high;
} sprat_long_coding;

static SPRAT_INLINE void sprat_long_store(int8_t *out, int32_t index, int64_t sum, const int32_t *scale,
                                          const sprat_long_coding *coding) {
  int32_t value;
  if (coding->rounds_once) {
    const uint64_t constant = (uint64_t)(uint32_t)scale[1] << 32 | (uint32_t)scale[0];
    const uint64_t product = coding->shifts ? (uint64_t)sum << (scale[2] & 31) : (uint64_t)sum * (uint32_t)scale[2];
    value = (int32_t)((product + constant) >> 32) >> scale[3];
  } else {
    const int32_t biased = (int32_t)((uint32_t)sum + (uint32_t)scale[0]);
    value = sprat_rescale(biased, coding->shifts ? SPRAT_HALF : scale[2], scale[3]);
  }
  value = sprat_limit(value, coding->low - coding->zero, coding->high - coding->zero);
  if (coding->out_format == SPRAT_STORED_I32) {
    ((int32_t *)(void *)out)[index] = value;
  } else if (coding->out_format == SPRAT_STORED_I16) {
    ((int16_t *)(void *)out)[index] = (int16_t)(value + coding->zero);
  } else {
    ((uint8_t *)out)[index] = (uint8_t)(value + coding->zero);
  }
}

static SPRAT_INLINE int32_t sprat_long_load(const int8_t *in, int32_t index, int32_t format) {
  if (format == SPRAT_STORED_I16) return ((const int16_t *)(const void *)in)[index];
  return format == SPRAT_STORED_U8 ? (uint8_t)in[index] : in[index];
}
