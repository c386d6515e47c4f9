/* Weights that are stored as short indices into a palette, and unpacked a tile at a time. */
#pragma once

#include "compiler.h"

/* A tile is `groups` groups of channels. Each has `before` bytes as they are, `count` indices of `bits` bits, low bits
 * first and padded to a byte, and `after` bytes as they are. `count` is even. */
typedef struct {
  int32_t bits, groups, before, count, after;
} sprat_palette_tile;

/* The stored tile may lie at the end of the room for the unpacked one. */
static SPRAT_NOINLINE void sprat_unpack_tile(void* unpacked, const void* stored, const int8_t* palette,
                                             const sprat_palette_tile* tile) {
  int8_t* to = (int8_t*)unpacked;
  const uint8_t* from = (const uint8_t*)stored;
  const int32_t bits = tile->bits;
  const uint32_t mask = (1U << bits) - 1;
  for (int32_t group = tile->groups; group > 0; --group) {
    const int8_t* end = to + tile->before;
    while (to != end) *to++ = (int8_t)*from++;
    end += tile->count;
    if (bits == 4) {
      for (; to != end; to += 2) {
        const uint32_t pair = *from++;
        to[0] = palette[pair & 15];
        to[1] = palette[pair >> 4];
      }
    }
    uint32_t pending = 0;
    for (int32_t held = 0; to != end; held -= bits, pending >>= bits) {
      if (held < bits) {
        pending |= (uint32_t)*from++ << held;
        held += 8;
      }
      *to++ = palette[pending & mask];
    }
    end += tile->after;
    while (to != end) *to++ = (int8_t)*from++;
  }
}
