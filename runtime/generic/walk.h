/* A walk visits two strided operands together, a row at a time. It is a table: the number of axes, at least 1, and then
 * for each axis, outermost first, its size and both strides in elements. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The innermost axis: its size, then the two strides. */
static inline const int32_t* sprat_walk_row(const int32_t* walk) { return walk + 3 * walk[0] - 2; }

static inline int32_t sprat_walk_row_count(const int32_t* walk) {
  int32_t count = 1;
  for (const int32_t* axis = walk + 1; axis != sprat_walk_row(walk); axis += 3) count *= axis[0];
  return count;
}

/* Where a row begins in operand 0 or 1. */
static inline int32_t sprat_walk_start(const int32_t* walk, int32_t row, int32_t operand) {
  int32_t start = 0;
  for (const int32_t* axis = sprat_walk_row(walk); row > 0;) {
    axis -= 3;
    start += row % axis[0] * axis[1 + operand];
    row /= axis[0];
  }
  return start;
}

static inline void sprat_copy_elements(const void* from, void* to, int32_t count, int32_t size) {
  memcpy(to, from, (size_t)count * (size_t)size);
}

/* Operand 0 is `from`. Elements have 1, 2, 4 or 8 bytes. */
static inline void sprat_copy_strided(const void* from, void* to, const int32_t* walk, int32_t size) {
  const int32_t rows = sprat_walk_row_count(walk), length = sprat_walk_row(walk)[0];
  const ptrdiff_t from_step = (ptrdiff_t)sprat_walk_row(walk)[1] * size;
  const ptrdiff_t to_step = (ptrdiff_t)sprat_walk_row(walk)[2] * size;
  for (int32_t row = 0; row < rows; ++row) {
    const char* source = (const char*)from + (ptrdiff_t)sprat_walk_start(walk, row, 0) * size;
    char* target = (char*)to + (ptrdiff_t)sprat_walk_start(walk, row, 1) * size;
    if (from_step == size && to_step == size) {
      sprat_copy_elements(source, target, length, size);
    } else if (size == 1) {
      for (int32_t i = 0; i < length; ++i) target[i * to_step] = source[i * from_step];
    } else if (size == 2) {
      for (int32_t i = 0; i < length; ++i) memcpy(target + i * to_step, source + i * from_step, 2);
    } else if (size == 4) {
      for (int32_t i = 0; i < length; ++i) memcpy(target + i * to_step, source + i * from_step, 4);
    } else {
      for (int32_t i = 0; i < length; ++i) memcpy(target + i * to_step, source + i * from_step, 8);
    }
  }
}

/* Unsigned 64-bit arithmetic runs on signed kernels, which is right only below 2^63. */
static inline int sprat_refuse_negative(const int64_t* values, int32_t count) {
  for (int32_t i = 0; i < count; ++i) {
    if (values[i] < 0) return 1;
  }
  return 0;
}
