/* The features of a frame of sound, in integers alone. Each frame is scaled by its own power of two, so quiet sound is
   transformed as exactly as loud sound. Qn has n bits after the point. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "fixed_math.h"
#include "sound.h"
#include "stored.h"

static inline int32_t sprat_bit_length(uint64_t value) {
  return value >> 32 != 0 ? 64 - sprat_leading_zeros((uint32_t)(value >> 32))
                          : 32 - sprat_leading_zeros((uint32_t)value);
}

/* mantissa * 2^exponent. The mantissa is 0, or has exactly 30 bits. */
typedef struct {
  int32_t mantissa, exponent;
} sprat_level;

static inline sprat_level sprat_level_of(uint64_t value, int32_t exponent) {
  const int32_t excess = sprat_bit_length(value) - 30;
  const sprat_level level = {(int32_t)(excess > 0 ? value >> excess : value << -excess), exponent + excess};
  return level;
}

static inline sprat_level sprat_add_levels(sprat_level a, sprat_level b) {
  const int32_t gap = a.exponent - b.exponent;
  if (a.mantissa == 0 || b.mantissa == 0) return a.mantissa == 0 ? b : a;
  if (gap > 30 || gap < -30) return gap > 0 ? a : b;
  return gap > 0 ? sprat_level_of((uint32_t)(a.mantissa + (b.mantissa >> gap)), a.exponent)
                 : sprat_level_of((uint32_t)(b.mantissa + (a.mantissa >> -gap)), b.exponent);
}

/* In Q16, and at least `least`. `logs` holds log2(1 + i / 128) in Q24, for i up to 128. */
static inline int32_t sprat_level_log2(sprat_level level, int32_t least, const int32_t* logs) {
  const int32_t* below = logs + (level.mantissa >> 22 & 127);
  const int32_t fraction = below[0] + ((below[1] - below[0]) * (level.mantissa >> 10 & 4095) >> 12);
  const int32_t result = (level.exponent + 29) * 65536 + ((fraction + 128) >> 8);
  return level.mantissa == 0 || result < least ? least : result;
}

/* To 16 significant bits, by two Newton steps. The value is below 2^62. */
static inline uint32_t sprat_wide_root(uint64_t value) {
  const int32_t zeros = (64 - sprat_bit_length(value)) & ~1;
  if (value == 0) return 0;
  const uint32_t top = (uint32_t)(value << zeros >> 32);
  uint32_t root = (top >> 17) + 28672;
  root = (root + top / root + 1) >> 1;
  root = (root + top / root + 1) >> 1;
  return root << 15 >> (zeros / 2 - 1);
}

/* (a * b + c * d) / 2^31, rounded. Doubling first leaves the answer in the upper word. */
static inline int32_t sprat_two_products(int32_t a, int32_t b, int32_t c, int32_t d) {
  return (int32_t)(((int64_t)(2 * a) * b + (int64_t)(2 * c) * d + 0x80000000LL) >> 32);
}

/* Multiplies Q30 samples by a Q30 window, and gives the exponent of the result. The sum of its magnitudes, which no
   value in the transform can pass, is brought to just below 2^29. */
static inline int32_t sprat_window_frame(const int32_t* x, const int32_t* window, int32_t length, int32_t size,
                                         int32_t* y) {
  uint64_t sum = 0;
  for (int32_t i = 0; i < length; ++i) {
    const int32_t product = (int32_t)((int64_t)x[i] * window[i] >> 32);
    sum += (uint32_t)(product < 0 ? -product : product);
    y[i] = product;
  }
  const int32_t excess = sprat_bit_length(sum + (sum >> 8)) - 29;
  if (excess > 0) {
    for (int32_t i = 0; i < length; ++i) y[i] = (y[i] + (1 << (excess - 1))) >> excess;
  } else {
    for (int32_t i = 0; i < length; ++i) y[i] *= 1 << -excess;
  }
  for (int32_t i = length; i < size; ++i) y[i] = 0;
  return excess - 28;
}

/* The transform of `odd` complex numbers that are `parts` apart. */
static inline void sprat_fixed_dft(const int32_t* x, int32_t* y, int32_t odd, int32_t parts, const int32_t* turns) {
  for (int32_t k = 0; k < odd; ++k) {
    int32_t real = x[0], imaginary = x[1];
    for (int32_t i = 1, turn = k; i < odd; ++i, turn += turn + k < odd ? k : k - odd) {
      const int32_t *from = x + 2 * i * parts, *by = turns + 4 * turn * parts;
      real += sprat_two_products(from[0], by[0], -from[1], by[1]);
      imaginary += sprat_two_products(from[0], by[1], from[1], by[0]);
    }
    y[2 * k] = real;
    y[2 * k + 1] = imaginary;
  }
}

/* The same for four numbers, which needs no products. */
static inline void sprat_dft_of_four(const int32_t* x, int32_t* y, int32_t parts) {
  const int32_t *a = x, *b = a + 2 * parts, *c = b + 2 * parts, *d = c + 2 * parts;
  const int32_t even[4] = {a[0] + c[0], a[1] + c[1], a[0] - c[0], a[1] - c[1]};
  const int32_t odd[4] = {b[0] + d[0], b[1] + d[1], b[1] - d[1], d[0] - b[0]};
  for (int32_t i = 0; i < 4; ++i) {
    y[i] = even[i] + odd[i];
    y[4 + i] = even[i] - odd[i];
  }
}

/* The transform of `count` complex numbers. `turns` holds exp(-pi i k / count) in Q31: for k up to `count` if that is a
   power of two, and otherwise all the way round. */
static inline void sprat_fixed_fft(const int32_t* x, int32_t* y, int32_t count, const int32_t* turns) {
  const int32_t odd = count / (count & -count), first = odd == 1 && count >= 4 ? 4 : odd, parts = count / first;
  for (int32_t part = 0, reversed = 0; part < parts; ++part) {
    int32_t bit = parts >> 1;
    if (first == 4) {
      sprat_dft_of_four(x + 2 * reversed, y + 8 * part, parts);
    } else {
      sprat_fixed_dft(x + 2 * reversed, y + 2 * part * odd, odd, parts, turns);
    }
    for (; reversed & bit; bit >>= 1) reversed ^= bit;
    reversed |= bit;
  }
  for (int32_t half = first, stride = 2 * parts; half < count; half *= 2, stride /= 2) {
    for (int32_t k = 0; k < half; ++k) {
      const int32_t cosine = turns[k * stride], sine = turns[k * stride + 1];
      for (int32_t at = 2 * k; at < 2 * count; at += 4 * half) {
        int32_t *a = y + at, *b = a + 2 * half;
        const int32_t real = sprat_two_products(b[0], cosine, b[1], -sine), a_real = a[0];
        const int32_t imaginary = sprat_two_products(b[0], sine, b[1], cosine), a_imaginary = a[1];
        a[0] = a_real + real;
        a[1] = a_imaginary + imaginary;
        b[0] = a_real - real;
        b[1] = a_imaginary - imaginary;
      }
    }
  }
}

/* From the transform `z` of real samples taken in pairs, to the magnitudes or powers of twice their own transform.
   Each takes two words, the lower first. */
static inline void sprat_fixed_spectrum(const sprat_feature_sizes* s, const int32_t* z, uint32_t* bins,
                                        const int32_t* turns) {
  const int32_t count = s->size / 2;
  for (int32_t k = 0; k < s->used_bins; ++k, turns += 2) {
    const int32_t *a = z + (k < count ? 2 * k : 0), *b = z + (k > 0 ? 2 * (count - k) : 0);
    const int32_t real = a[0] + b[0] + sprat_two_products(a[1] + b[1], turns[0], a[0] - b[0], turns[1]);
    const int32_t imaginary = a[1] - b[1] + sprat_two_products(a[1] + b[1], turns[1], b[0] - a[0], turns[0]);
    const uint64_t power = (uint64_t)((int64_t)real * real + (int64_t)imaginary * imaginary);
    const uint64_t value = s->power ? power : sprat_wide_root(power);
    bins[2 * k] = (uint32_t)value;
    bins[2 * k + 1] = (uint32_t)(value >> 32);
  }
}

/* The weights have at most 20 bits. */
static inline sprat_level sprat_weigh_bins(const uint32_t* bins, const int32_t* weights, int32_t count,
                                           int32_t exponent) {
  uint64_t low = 0, high = 0;
  for (int32_t i = 0; i < count; ++i) {
    low += (uint64_t)bins[2 * i] * (uint32_t)weights[i];
    high += (uint64_t)bins[2 * i + 1] * (uint32_t)weights[i];
  }
  high += low >> 32;
  return high >> 32 != 0 ? sprat_level_of(high, exponent + 32) : sprat_level_of(high << 32 | (uint32_t)low, exponent);
}

/* The mel weights have `weight_bits` after the point. `offset` is added before the logarithm, which is at least
   `least_log`. The rest turns a level, or its log2, into a stored value. */
typedef struct {
  int32_t weight_bits, offset, offset_exponent, least_log, multiplier, shift, zero_point, low, high, format;
} sprat_feature_scales;

static inline void sprat_put_feature(const sprat_feature_scales* q, void* y, int32_t index, int32_t value,
                                     int32_t exponent) {
  const int32_t bits = sprat_clamp_stored(31 - q->shift - exponent, 1, 62);
  const int64_t stored = (((int64_t)value * q->multiplier + ((int64_t)1 << (bits - 1))) >> bits) + q->zero_point;
  sprat_put_stored(y, q->format, index, stored < q->low ? q->low : stored > q->high ? q->high : (int32_t)stored);
}

/* The tables are those of the kernel in sound.h, with the DCT in Q24. `work` has room for 2 * size + 2 numbers. */
static inline void sprat_sound_features_fixed(const sprat_feature_sizes* s, const sprat_feature_scales* q,
                                              const int32_t* x, void* y, int32_t frames, const int32_t* window,
                                              const int32_t* turns, const int32_t* spans, const int32_t* weights,
                                              const int32_t* logs, const int32_t* dct, int32_t* work) {
  const int32_t unit = 1;
  const sprat_level offset = {q->offset, q->offset_exponent};
  uint32_t* bins = (uint32_t*)work;
  /* The levels take the place of the transform, once the bins are made. */
  int32_t* transform = work + s->size + 2;
  for (int32_t written = 0; frames > 0; --frames, x += s->length) {
    const int32_t* weight = spans != NULL ? weights : &unit;
    const int32_t of_magnitude = sprat_window_frame(x, window, s->length, s->size, work) - 1;
    const int32_t exponent = (s->power ? 2 * of_magnitude : of_magnitude) - q->weight_bits;
    sprat_fixed_fft(work, transform, s->size / 2, turns);
    sprat_fixed_spectrum(s, transform, bins, turns);
    for (int32_t band = 0; band < s->levels; ++band) {
      const int32_t first = spans != NULL ? spans[2 * band] : band, count = spans != NULL ? spans[2 * band + 1] : 1;
      const sprat_level level = sprat_weigh_bins(bins + 2 * first, weight, count, exponent);
      if (spans != NULL) weight += count;
      if (!s->takes_log) {
        sprat_put_feature(q, y, written++, level.mantissa, level.exponent);
        continue;
      }
      transform[band] = sprat_level_log2(sprat_add_levels(level, offset), q->least_log, logs);
      if (s->coefficients == 0) sprat_put_feature(q, y, written++, transform[band], -16);
    }
    for (int32_t k = 0; k < s->coefficients; ++k) {
      int64_t sum = 1 << 23;
      for (int32_t band = 0; band < s->levels; ++band) sum += (int64_t)transform[band] * dct[k * s->levels + band];
      sprat_put_feature(q, y, written++, (int32_t)(sum >> 24), -16);
    }
  }
}
