#pragma once

#include "ops/elementwise.h"

// Simple loops over arrays, which the compiler vectorizes once for each instruction set.

namespace sprat {

// TFLite Micro's two roundings, with a multiplier and shift for each of `channels`.
struct ByteRescale {
  int64_t channels = 0;
  const int32_t* bias = nullptr;
  const int32_t* multipliers = nullptr;
  const int32_t* shifts = nullptr;
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;
};

// A side whose step is 0 is one number.
struct BinaryRun {
  Binary operation;
  const float* a = nullptr;
  int64_t a_step = 1;
  const float* b = nullptr;
  int64_t b_step = 1;
};

struct Loops {
  // Stored values of an I8, U8 or I16 array, less the zero point.
  void (*centre_to_shorts)(const void* from, ElementType element, int32_t zero_point, int16_t* to, int64_t count);
  void (*centre_to_ints)(const void* from, ElementType element, int32_t zero_point, int32_t* to, int64_t count);
  void (*rescale_to_bytes)(const ByteRescale& rescale, const int32_t* sums, uint8_t* to);
  // Ties round away from zero. The limits are those of the stored bytes.
  void (*quantize_to_bytes)(const float* from, float scale, int32_t zero_point, Pair limits, uint8_t* to,
                            int64_t count);
  // For the kinds that has_loop() names.
  void (*unary)(const Unary& operation, const float* from, float* to, int64_t count);
  void (*binary)(const BinaryRun& run, float* to, int64_t count);
  void (*clamp)(Activation range, const float* from, float* to, int64_t count);
  // to += weight * from
  void (*add_scaled)(float weight, const float* from, float* to, int64_t count);
  // Sixteen sums side by side, whatever the vector width.
  float (*dot)(const float* a, const float* b, int64_t count);
  // Widens `low` and `high`, which have `channels` numbers, by rows of as many, and adds the rows to `sums`.
  void (*observe_rows)(const float* from, int64_t rows, int64_t channels, float* low, float* high, float* sums);
};

const Loops& loops();
bool has_loop(UnaryKind kind);
bool has_loop(BinaryKind kind);

}  // namespace sprat
