/* Conversions between element types. Integers wrap; floats truncate and saturate, and NaN becomes 0. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "half.h"
#include "quantized.h"
#include "unary.h"

static inline int64_t sprat_saturate_i64(double x) {
  return x >= 9223372036854775808.0 ? INT64_MAX : x <= -9223372036854775808.0 ? INT64_MIN : isnan(x) ? 0 : (int64_t)x;
}

static inline uint64_t sprat_saturate_u64(double x) {
  return x >= 18446744073709551616.0 ? UINT64_MAX : x > 0.0 ? (uint64_t)x : 0U;
}

SPRAT_MAP(sprat_cast_f16_f32, uint16_t, float, sprat_widen_f16(x))
SPRAT_MAP(sprat_cast_f32_f16, float, uint16_t, sprat_narrow_f16(x))
SPRAT_MAP(sprat_cast_bf16_f32, uint16_t, float, sprat_widen_bf16(x))
SPRAT_MAP(sprat_cast_f32_bf16, float, uint16_t, sprat_narrow_bf16(x))
SPRAT_MAP(sprat_cast_f32_f64, float, double, x)
SPRAT_MAP(sprat_cast_f64_f32, double, float, x)
SPRAT_MAP(sprat_cast_f32_bool, float, uint8_t, x != 0.0F)
SPRAT_MAP(sprat_cast_f64_bool, double, uint8_t, x != 0.0)
SPRAT_MAP(sprat_cast_i32_bool, int32_t, uint8_t, x != 0)
SPRAT_MAP(sprat_cast_i64_bool, int64_t, uint8_t, x != 0)
SPRAT_MAP(sprat_cast_f32_i64, float, int64_t, sprat_saturate_i64((double)x))
SPRAT_MAP(sprat_cast_f64_i64, double, int64_t, sprat_saturate_i64(x))
SPRAT_MAP(sprat_cast_f64_u64, double, uint64_t, sprat_saturate_u64(x))
SPRAT_MAP(sprat_cast_i64_f32, int64_t, float, x)
SPRAT_MAP(sprat_cast_i64_f64, int64_t, double, x)
SPRAT_MAP(sprat_cast_u64_f32, uint64_t, float, x)
SPRAT_MAP(sprat_cast_u64_f64, uint64_t, double, x)
SPRAT_MAP(sprat_cast_u32_i64, uint32_t, int64_t, x)

/* The rest have a format of stored.h on one side or both. */
static inline void sprat_cast_stored(const void* from, int32_t from_format, void* to, int32_t format, int32_t count) {
  for (int32_t i = 0; i < count; ++i) sprat_put_stored(to, format, i, sprat_load_stored(from, from_format, i));
}

static inline void sprat_cast_stored_i64(const void* from, int32_t format, int64_t* to, int32_t count) {
  for (int32_t i = 0; i < count; ++i) to[i] = sprat_load_stored(from, format, i);
}

static inline void sprat_cast_i64_stored(const int64_t* from, void* to, int32_t format, int32_t count) {
  for (int32_t i = 0; i < count; ++i) sprat_put_stored(to, format, i, (int32_t)from[i]);
}

static inline void sprat_cast_stored_f32(const void* from, int32_t format, float* to, int32_t count) {
  for (int32_t i = 0; i < count; ++i) to[i] = (float)sprat_load_stored(from, format, i);
}

static inline void sprat_cast_f32_stored(const float* from, void* to, const sprat_coding* out, int32_t count) {
  for (int32_t i = 0; i < count; ++i) sprat_put_centred(to, out, i, sprat_saturate_i32(from[i]));
}
