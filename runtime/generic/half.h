/* 16-bit floats, held as their bits. Narrowing rounds to nearest, ties to even. */
#pragma once
#include <stdint.h>
#include <string.h>

static inline float sprat_float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t sprat_bits_of_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float sprat_widen_f16(uint16_t half) {
  const uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
  const uint32_t rest = half & 0x7FFFU;
  if (rest >= 0x7C00U) return sprat_float_from_bits(sign | 0x7F800000U | rest << 13);
  if (rest >= 0x0400U) return sprat_float_from_bits(sign | ((rest << 13) + (112U << 23)));
  return sprat_float_from_bits(sign | sprat_bits_of_float((float)rest / 16777216.0F));
}

static inline uint16_t sprat_narrow_f16(float value) {
  const uint32_t sign = sprat_bits_of_float(value) >> 16 & 0x8000U;
  const uint32_t rest = sprat_bits_of_float(value) & 0x7FFFFFFFU;
  if (rest > 0x7F800000U) return (uint16_t)(sign | 0x7E00U);
  if (rest >= 0x477FF000U) return (uint16_t)(sign | 0x7C00U);
  /* Adding one half lets the processor round a subnormal into the low bits. */
  if (rest < 0x38800000U) return (uint16_t)(sign | (sprat_bits_of_float(sprat_float_from_bits(rest) + 0.5F) & 0x7FFU));
  return (uint16_t)(sign | (rest - (112U << 23) + 0xFFFU + (rest >> 13 & 1U)) >> 13);
}

static inline float sprat_widen_bf16(uint16_t half) { return sprat_float_from_bits((uint32_t)half << 16); }

static inline uint16_t sprat_narrow_bf16(float value) {
  const uint32_t bits = sprat_bits_of_float(value);
  if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return (uint16_t)(bits >> 16 | 0x40U);
  return (uint16_t)((bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16);
}
