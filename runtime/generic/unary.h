/* Functions of one float or plain integer, over arrays. Signed overflow wraps. */
#pragma once
#include <math.h>
#include <stdint.h>

/* Defines a kernel that gives `expression` of each element x. */
#define SPRAT_MAP(name, From, To, expression)                        \
  static inline void name(const From* from, To* to, int32_t count) { \
    for (int32_t i = 0; i < count; ++i) {                            \
      const From x = from[i];                                        \
      to[i] = (To)(expression);                                      \
    }                                                                \
  }

/* NaN stays NaN. */
static inline float sprat_between(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

static inline float sprat_softplus_of(float x) { return (x > 0.0F ? x : 0.0F) + log1pf(expf(-fabsf(x))); }

static inline float sprat_gelu_tanh_of(float x) {
  return 0.5F * x * (1.0F + tanhf(0.7978845608F * (x + 0.044715F * x * x * x)));
}

SPRAT_MAP(sprat_abs_f32, float, float, fabsf(x))
SPRAT_MAP(sprat_neg_f32, float, float, -x)
SPRAT_MAP(sprat_sign_f32, float, float, x > 0.0F ? 1.0F : (x < 0.0F ? -1.0F : x))
SPRAT_MAP(sprat_floor_f32, float, float, floorf(x))
SPRAT_MAP(sprat_ceil_f32, float, float, ceilf(x))
SPRAT_MAP(sprat_trunc_f32, float, float, truncf(x))
SPRAT_MAP(sprat_round_f32, float, float, rintf(x))
SPRAT_MAP(sprat_square_f32, float, float, (x * x))
SPRAT_MAP(sprat_sqrt_f32, float, float, sqrtf(x))
SPRAT_MAP(sprat_rsqrt_f32, float, float, 1.0F / sqrtf(x))
SPRAT_MAP(sprat_reciprocal_f32, float, float, 1.0F / x)
SPRAT_MAP(sprat_exp_f32, float, float, expf(x))
SPRAT_MAP(sprat_expm1_f32, float, float, expm1f(x))
SPRAT_MAP(sprat_log_f32, float, float, logf(x))
SPRAT_MAP(sprat_log1p_f32, float, float, log1pf(x))
SPRAT_MAP(sprat_erf_f32, float, float, erff(x))
SPRAT_MAP(sprat_sin_f32, float, float, sinf(x))
SPRAT_MAP(sprat_cos_f32, float, float, cosf(x))
SPRAT_MAP(sprat_tan_f32, float, float, tanf(x))
SPRAT_MAP(sprat_asin_f32, float, float, asinf(x))
SPRAT_MAP(sprat_acos_f32, float, float, acosf(x))
SPRAT_MAP(sprat_atan_f32, float, float, atanf(x))
SPRAT_MAP(sprat_sinh_f32, float, float, sinhf(x))
SPRAT_MAP(sprat_cosh_f32, float, float, coshf(x))
SPRAT_MAP(sprat_tanh_f32, float, float, tanhf(x))
SPRAT_MAP(sprat_asinh_f32, float, float, asinhf(x))
SPRAT_MAP(sprat_acosh_f32, float, float, acoshf(x))
SPRAT_MAP(sprat_atanh_f32, float, float, atanhf(x))
SPRAT_MAP(sprat_sigmoid_f32, float, float, 1.0F / (1.0F + expf(-x)))
SPRAT_MAP(sprat_silu_f32, float, float, x / (1.0F + expf(-x)))
SPRAT_MAP(sprat_gelu_f32, float, float, 0.5F * x * erfcf(-0.7071067812F * x))
SPRAT_MAP(sprat_gelu_tanh_f32, float, float, sprat_gelu_tanh_of(x))
SPRAT_MAP(sprat_softplus_f32, float, float, sprat_softplus_of(x))
SPRAT_MAP(sprat_mish_f32, float, float, (x * tanhf(sprat_softplus_of(x))))
SPRAT_MAP(sprat_hard_swish_f32, float, float, (x * sprat_between(x + 3.0F, 0.0F, 6.0F) / 6.0F))
SPRAT_MAP(sprat_is_nan_f32, float, uint8_t, isnan(x) != 0)
SPRAT_MAP(sprat_is_inf_f32, float, uint8_t, isinf(x) != 0)

SPRAT_MAP(sprat_abs_i32, int32_t, int32_t, x < 0 ? 0U - (uint32_t)x : (uint32_t)x)
SPRAT_MAP(sprat_abs_i64, int64_t, int64_t, x < 0 ? 0U - (uint64_t)x : (uint64_t)x)
SPRAT_MAP(sprat_neg_i32, int32_t, int32_t, 0U - (uint32_t)x)
SPRAT_MAP(sprat_neg_i64, int64_t, int64_t, 0U - (uint64_t)x)
SPRAT_MAP(sprat_sign_i32, int32_t, int32_t, (x > 0) - (x < 0))
SPRAT_MAP(sprat_sign_i64, int64_t, int64_t, (x > 0) - (x < 0))
SPRAT_MAP(sprat_square_i32, int32_t, int32_t, ((uint32_t)x * (uint32_t)x))
SPRAT_MAP(sprat_square_i64, int64_t, int64_t, ((uint64_t)x * (uint64_t)x))
SPRAT_MAP(sprat_not_i32, int32_t, int32_t, ~x)
SPRAT_MAP(sprat_not_i64, int64_t, int64_t, ~x)
SPRAT_MAP(sprat_not_bool, uint8_t, uint8_t, !x)

/* `from` may be `to`. */
static inline void sprat_clamp_f32(const float* from, float* to, int32_t count, float low, float high) {
  for (int32_t i = 0; i < count; ++i) to[i] = sprat_between(from[i], low, high);
}

static inline void sprat_hard_sigmoid_f32(const float* from, float* to, int32_t count, float alpha, float beta) {
  for (int32_t i = 0; i < count; ++i) to[i] = sprat_between(alpha * from[i] + beta, 0.0F, 1.0F);
}

static inline void sprat_leaky_relu_f32(const float* from, float* to, int32_t count, float alpha) {
  for (int32_t i = 0; i < count; ++i) to[i] = from[i] < 0.0F ? alpha * from[i] : from[i];
}

static inline void sprat_elu_f32(const float* from, float* to, int32_t count, float alpha) {
  for (int32_t i = 0; i < count; ++i) to[i] = from[i] < 0.0F ? alpha * expm1f(from[i]) : from[i];
}
