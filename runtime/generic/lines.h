/* A tensor as [outer, size, inner]. A line is the `size` elements, `inner` apart, that share their other indices. */
#pragma once
#include <stdint.h>

typedef struct {
  int32_t outer, size, inner;
} sprat_lines;

static inline int32_t sprat_line_count(const sprat_lines* lines) { return lines->outer * lines->inner; }

static inline int32_t sprat_line_start(const sprat_lines* lines, int32_t line) {
  return line / lines->inner * lines->size * lines->inner + line % lines->inner;
}

/* A loop in which `at` is the index of each element of a line in turn. */
#define SPRAT_ALONG(lines, start) \
  for (int32_t left = (lines)->size, at = (start); left > 0; --left, at += left > 0 ? (lines)->inner : 0)
