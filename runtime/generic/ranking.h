/* Kernels that find the best elements of each line. Of equal ones the earlier is better. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "lines.h"
#include "stored.h"

/* More formats, beside those of stored.h. */
#define SPRAT_RANKED_I64 5
#define SPRAT_RANKED_F32 6

/* An integer that is ordered as the element is, with NaN as `nan_key`. */
static inline int64_t sprat_rank_key(const void* data, int32_t format, int32_t index, int32_t nan_key) {
  if (format == SPRAT_RANKED_I64) return ((const int64_t*)data)[index];
  if (format != SPRAT_RANKED_F32) return sprat_load_stored(data, format, index);
  int32_t bits;
  memcpy(&bits, (const float*)data + index, sizeof bits);
  const int32_t size = bits & INT32_MAX;
  return size > 0x7F800000 ? nan_key : bits < 0 ? -size : size;
}

static inline void sprat_put_index(void* data, int32_t is_wide, int32_t at, int32_t index) {
  if (is_wide) {
    ((int64_t*)data)[at] = index;
  } else {
    ((int32_t*)data)[at] = index;
  }
}

/* The first NaN wins either way, as in NumPy and PyTorch. */
static inline void sprat_arg_extreme(const void* from, int32_t format, void* to, int32_t is_wide,
                                     const sprat_lines* lines, int32_t largest) {
  const int32_t nan_key = largest ? INT32_MAX : INT32_MIN;
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    int64_t best_key = largest ? INT64_MIN : INT64_MAX;
    int32_t best = 0;
    SPRAT_ALONG(lines, sprat_line_start(lines, line)) {
      const int64_t key = sprat_rank_key(from, format, at, nan_key);
      if (largest ? key > best_key : key < best_key) {
        best_key = key;
        best = lines->size - left;
      }
    }
    sprat_put_index(to, is_wide, line, best);
  }
}

typedef struct {
  const void* data;
  int32_t format, start, step, largest;
} sprat_ranked_line;

/* NaN is above every number. */
static inline int sprat_ranks_below(const sprat_ranked_line* line, int32_t a, int32_t b) {
  const int64_t x = sprat_rank_key(line->data, line->format, line->start + a * line->step, INT32_MAX);
  const int64_t y = sprat_rank_key(line->data, line->format, line->start + b * line->step, INT32_MAX);
  return x == y ? a > b : line->largest ? x < y : x > y;
}

/* Puts `item` at or below `hole` in a heap whose root is its worst item. */
static inline void sprat_sift_down(const sprat_ranked_line* line, int32_t* heap, int32_t count, int32_t hole,
                                   int32_t item) {
  while (hole < count / 2) {
    int32_t child = 2 * hole + 1;
    if (child + 1 < count && sprat_ranks_below(line, heap[child + 1], heap[child])) ++child;
    if (!sprat_ranks_below(line, heap[child], item)) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = item;
}

/* `heap` has room for `count` indices. Elements have `size` bytes. */
static inline void sprat_top_k(const void* from, int32_t format, int32_t size, void* values, void* indices,
                               int32_t is_wide, const sprat_lines* lines, int32_t count, int32_t largest,
                               int32_t* heap) {
  const sprat_lines results = {lines->outer, count, lines->inner};
  const size_t bytes = (size_t)size;
  for (int32_t index = 0; index < sprat_line_count(lines); ++index) {
    const sprat_ranked_line line = {from, format, sprat_line_start(lines, index), lines->inner, largest};
    for (int32_t k = count - 1; k >= 0; --k) sprat_sift_down(&line, heap, count, k, k);
    for (int32_t k = count; k < lines->size; ++k) {
      if (sprat_ranks_below(&line, heap[0], k)) sprat_sift_down(&line, heap, count, 0, k);
    }
    for (int32_t k = count - 1; k >= 0; --k) {
      const int32_t at = sprat_line_start(&results, index) + k * line.step, source = line.start + heap[0] * line.step;
      memcpy((char*)values + (size_t)at * bytes, (const char*)from + (size_t)source * bytes, bytes);
      sprat_put_index(indices, is_wide, at, heap[0]);
      sprat_sift_down(&line, heap, k, 0, heap[k]);
    }
  }
}
