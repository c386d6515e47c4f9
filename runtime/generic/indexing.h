/* Gathers and scatters take two steps: indices are checked and turned into places, then blocks move. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Of int32_t or int64_t indices. */
static inline int64_t sprat_index_at(const void* indices, int32_t index_bytes, size_t at) {
  return index_bytes == 8 ? ((const int64_t*)indices)[at] : ((const int32_t*)indices)[at];
}

/* Negative if the index is out of range. */
static inline int32_t sprat_checked_index(int64_t index, int32_t size, int32_t wraps) {
  if (wraps && index < 0) index += size;
  return index >= 0 && index < size ? (int32_t)index : -1;
}

/* Each row of `depth` indices gives a place in an array of `sizes`. */
static inline int sprat_locate_rows(const void* indices, int32_t* places, int32_t index_bytes, int32_t wraps,
                                    int32_t rows, int32_t depth, const int32_t* sizes) {
  size_t at = 0;
  for (int32_t row = 0; row < rows; ++row) {
    int32_t place = 0;
    for (int32_t axis = 0; axis < depth; ++axis) {
      const int32_t index = sprat_checked_index(sprat_index_at(indices, index_bytes, at++), sizes[axis], wraps);
      if (index < 0) return 1;
      place = place * sizes[axis] + index;
    }
    places[row] = place;
  }
  return 0;
}

/* Each index gives the place in the data that is its own, except along `axis`. */
static inline int sprat_locate_elements(const void* indices, int32_t* places, int32_t index_bytes, int32_t wraps,
                                        int32_t count, int32_t rank, int32_t axis, const int32_t* index_sizes,
                                        const int32_t* data_sizes) {
  for (int32_t at = 0; at < count; ++at) {
    const int32_t index = sprat_checked_index(sprat_index_at(indices, index_bytes, at), data_sizes[axis], wraps);
    int32_t rest = at, stride = 1, place = 0;
    if (index < 0) return 1;
    for (int32_t other = rank - 1; other >= 0; --other) {
      place += stride * (other == axis ? index : rest % index_sizes[other]);
      rest /= index_sizes[other];
      stride *= data_sizes[other];
    }
    places[at] = place;
  }
  return 0;
}

/* data [batches, outer, extent, block] and places [batches, count] give [batches, outer, count, block]. */
static inline void sprat_gather_blocks(const void* data, const int32_t* places, void* result, int32_t batches,
                                       int32_t outer, int32_t extent, int32_t count, int32_t block,
                                       int32_t element_bytes) {
  const size_t bytes = (size_t)block * element_bytes;
  const char* from = (const char*)data;
  char* to = (char*)result;
  for (int32_t batch = 0; batch < batches; ++batch, places += count) {
    for (int32_t row = 0; row < outer; ++row, from += extent * bytes) {
      for (int32_t at = 0; at < count; ++at, to += bytes) memcpy(to, from + places[at] * bytes, bytes);
    }
  }
}

static inline void sprat_scatter_blocks(const void* updates, const int32_t* places, void* result, int32_t count,
                                        int32_t block, int32_t element_bytes) {
  const size_t bytes = (size_t)block * element_bytes;
  for (int32_t at = 0; at < count; ++at) {
    memcpy((char*)result + places[at] * bytes, (const char*)updates + at * bytes, bytes);
  }
}

/* `mode` is 1 to add, 2 to multiply, 3 for the maximum and 4 for the minimum. Sums and products are taken in
   `Arithmetic`, so that integers wrap. A NaN wins. */
#define SPRAT_DEFINE_SCATTER(name, Element, Arithmetic)                                                    \
  static inline void name(const Element updates[], const int32_t* places, Element result[], int32_t count, \
                          int32_t block, int32_t mode) {                                                   \
    for (int32_t at = 0; at < count; ++at) {                                                               \
      for (int32_t i = 0; i < block; ++i) {                                                                \
        const size_t place = (size_t)places[at] * block + i;                                               \
        const Element old = result[place], update = updates[(size_t)at * block + i];                       \
        const int is_nan = !(update < 0 || update + 0 >= 0);                                               \
        if (mode == 1) {                                                                                   \
          result[place] = (Element)((Arithmetic)old + (Arithmetic)update);                                 \
        } else if (mode == 2) {                                                                            \
          result[place] = (Element)((Arithmetic)old * (Arithmetic)update);                                 \
        } else if (is_nan || (mode == 3 ? update > old : update < old)) {                                  \
          result[place] = update;                                                                          \
        }                                                                                                  \
      }                                                                                                    \
    }                                                                                                      \
  }

SPRAT_DEFINE_SCATTER(sprat_scatter_f32, float, float)
SPRAT_DEFINE_SCATTER(sprat_scatter_f64, double, double)
SPRAT_DEFINE_SCATTER(sprat_scatter_i32, int32_t, uint32_t)
SPRAT_DEFINE_SCATTER(sprat_scatter_i64, int64_t, uint64_t)

/* Writes `update` into `result` from `starts`, which are clamped so that it fits. It has `rows` rows of `width`. */
static inline void sprat_update_slice(const void* update, const void* starts, void* result, int32_t index_bytes,
                                      int32_t rows, int32_t width, int32_t rank, const int32_t* update_sizes,
                                      const int32_t* result_sizes, int32_t element_bytes) {
  const size_t bytes = (size_t)width * element_bytes;
  for (int32_t row = 0; row < rows; ++row) {
    size_t place = 0, stride = 1;
    int32_t rest = row * width;
    for (int32_t axis = rank - 1; axis >= 0; --axis) {
      const int64_t last = result_sizes[axis] - update_sizes[axis];
      int64_t start = sprat_index_at(starts, index_bytes, axis);
      if (start < 0) start = 0;
      if (start > last) start = last;
      place += stride * (size_t)(start + rest % update_sizes[axis]);
      rest /= update_sizes[axis];
      stride *= result_sizes[axis];
    }
    memcpy((char*)result + place * element_bytes, (const char*)update + row * bytes, bytes);
  }
}
