/* Tensors as rows in the arena, and the moves that every row kernel needs. */
#pragma once

#include "compiler.h"

/* Where a tensor's rows are. A ring holds only the last `ring` of them; 0 means that the tensor is whole. */
typedef struct {
  int32_t offset, pitch, ring;
} sprat_rows;

static SPRAT_INLINE int32_t sprat_row_offset(const sprat_rows* rows, int32_t y) {
  return rows->offset + (rows->ring ? (int32_t)((uint32_t)y % (uint32_t)rows->ring) : y) * rows->pitch;
}

/* The offset of the row that is `count` rows after the one at `offset`, without dividing. */
static SPRAT_INLINE int32_t sprat_row_after(const sprat_rows* rows, int32_t offset, int32_t count) {
  offset += count * rows->pitch;
  if (rows->ring && offset >= rows->offset + rows->ring * rows->pitch) offset -= rows->ring * rows->pitch;
  return offset;
}

/* A window that slides over rows of pixels. Sizes of pixels are in bytes, so that any element type fits. */
typedef struct {
  sprat_rows input, output;
  int32_t height, width, pixel, out_height, out_width, out_pixel;
  int32_t kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, pad_top, pad_left;
  int32_t pad_byte, scratch;
} sprat_slide;

/* Where a row is. The images of a batch follow each other, and are never in a ring. */
static SPRAT_INLINE int32_t sprat_input_row(const sprat_slide* s, int32_t image, int32_t y) {
  return sprat_row_offset(&s->input, image * s->height + y);
}

static SPRAT_INLINE int32_t sprat_output_row(const sprat_slide* s, int32_t image, int32_t y) {
  return sprat_row_offset(&s->output, image * s->out_height + y);
}

/* How many of a window's taps, which start at `start`, come before `limit`. */
static SPRAT_INLINE int32_t sprat_taps_before(int32_t limit, int32_t start, int32_t dilation, int32_t taps) {
  if (start >= limit) return 0;
  const int32_t count = (limit - start + dilation - 1) / dilation;
  return count < taps ? count : taps;
}

#if defined(__GNUC__) && defined(__ARM_FEATURE_UNALIGNED)
#define SPRAT_WORDS_FIT(aligned) ((void)(aligned), 1)
typedef uint32_t __attribute__((may_alias, aligned(1))) sprat_word;
#elif defined(__GNUC__)
#define SPRAT_WORDS_FIT(aligned) (aligned)
typedef uint32_t __attribute__((may_alias)) sprat_word;
#else
#define SPRAT_WORDS_FIT(aligned) ((void)(aligned), 0)
typedef uint32_t sprat_word;
#endif

/* memcpy for short runs of at least one byte. `aligned` promises that both addresses are multiples of 4. */
static SPRAT_INLINE void sprat_copy_run(int8_t* to, const int8_t* from, int32_t bytes, int aligned) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
  (void)aligned;
  __asm__ volatile("dlstp.8 lr, %2\n1: vldrb.8 q0, [%1], #16\nvstrb.8 q0, [%0], #16\nletp lr, 1b"
                   : "+&r"(to), "+&r"(from)
                   : "r"(bytes)
                   : "lr", "d0", "d1", "memory");
#else
  if (SPRAT_WORDS_FIT(aligned)) {
    for (; bytes >= 16; bytes -= 16, to += 16, from += 16) {
      const sprat_word* in = (const sprat_word*)(const void*)from;
      sprat_word* out = (sprat_word*)(void*)to;
      uint32_t a = in[0], b = in[1], c = in[2], d = in[3];
      SPRAT_PIN(a);
      out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    for (; bytes >= 4; bytes -= 4, to += 4, from += 4) {
      uint32_t word = *(const sprat_word*)(const void*)from;
      SPRAT_PIN(word);
      *(sprat_word*)(void*)to = word;
    }
    /* It is so already, but GCC does not see that, and warns. */
    bytes &= 3;
  }
  for (int32_t i = 0; i < bytes; ++i) {
    int32_t byte = ((const uint8_t*)from)[i];
    SPRAT_PIN(byte);
    ((uint8_t*)to)[i] = (uint8_t)byte;
  }
#endif
}

/* memset of whole words, at an address that is a multiple of 4. */
static SPRAT_INLINE void sprat_fill_words(int8_t* to, int32_t byte, int32_t bytes) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
  __asm__ volatile("vdup.8 q0, %1\ndlstp.8 lr, %2\n1: vstrb.8 q0, [%0], #16\nletp lr, 1b"
                   : "+r"(to)
                   : "r"(byte), "r"(bytes)
                   : "lr", "d0", "d1", "memory");
#elif defined(__GNUC__)
  uint32_t word = (uint8_t)byte * 0x01010101u;
  for (const int8_t* end = to + bytes; to < end; to += 4) {
    SPRAT_PIN(word);
    *(sprat_word*)(void*)to = word;
  }
#else
  memset(to, byte, (size_t)bytes);
#endif
}
