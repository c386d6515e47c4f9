/* The Fourier transform, and the decoding of detections. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

/* `turns` holds exp(-2 pi i k / size) for each k, and `work` has room for as many complex numbers. The size is halved
   for as long as it is even, and what is left is transformed directly. */
static inline void sprat_rfft(const float* x, float* y, int32_t rows, int32_t size, const float* turns, float* work) {
  const int32_t parts = size & -size, odd = size / parts, kept = size / 2 + 1;
  for (; rows > 0; --rows, x += size, y += 2 * kept) {
    for (int32_t part = 0; part < parts; ++part) {
      int32_t first = 0;
      for (int32_t bit = 1; bit < parts; bit *= 2) first = 2 * first + ((part & bit) != 0);
      for (int32_t k = 0; k < odd; ++k) {
        float* sum = work + 2 * (part * odd + k);
        sum[0] = sum[1] = 0;
        for (int32_t i = 0, turn = 0; i < odd; ++i, turn = (turn + k * parts) % size) {
          sum[0] += x[first + i * parts] * turns[2 * turn];
          sum[1] += x[first + i * parts] * turns[2 * turn + 1];
        }
      }
    }
    for (int32_t half = odd; half < size; half *= 2) {
      for (int32_t k = 0; k < half; ++k) {
        const float* turn = turns + k * (size / half);
        for (int32_t at = k; at < size; at += 2 * half) {
          float *a = work + 2 * at, *b = a + 2 * half;
          const float real = b[0] * turn[0] - b[1] * turn[1], imaginary = b[0] * turn[1] + b[1] * turn[0];
          b[0] = a[0] - real;
          b[1] = a[1] - imaginary;
          a[0] += real;
          a[1] += imaginary;
        }
      }
    }
    memcpy(y, work, 2 * (size_t)kept * sizeof(float));
  }
}

/* From centres and sizes relative to the anchors, to (top, left, bottom, right). `scales` are in the codes' order. */
static inline void sprat_decode_boxes(const float* codes, const float* anchors, float* boxes, int32_t count,
                                      int32_t code_size, const float* scales, int32_t is_linear) {
  for (; count > 0; --count, codes += code_size, anchors += 4, boxes += 4) {
    for (int32_t axis = 0; axis < 2; ++axis) {
      const double size = (double)anchors[2 + axis];
      const float centre = (float)((double)codes[axis] / (double)scales[axis] * size + (double)anchors[axis]);
      const double growth = (double)codes[2 + axis] / (double)scales[2 + axis];
      const float half = (float)(0.5 * (!is_linear ? exp(growth) : growth > 0 ? growth : 0) * size);
      boxes[axis] = centre - half;
      boxes[2 + axis] = centre + half;
    }
  }
}

/* Intersection over union. */
static inline float sprat_box_overlap(const float* a, const float* b) {
  const float a_area = (a[2] - a[0]) * (a[3] - a[1]), b_area = (b[2] - b[0]) * (b[3] - b[1]);
  if (a_area <= 0 || b_area <= 0) return 0;
  const float shared =
      fmaxf(fminf(a[2], b[2]) - fmaxf(a[0], b[0]), 0) * fmaxf(fminf(a[3], b[3]) - fmaxf(a[1], b[1]), 0);
  return shared / (a_area + b_area - shared);
}

/* Each anchor has `columns` scores, of which the last `classes` count. The outputs have `places` entries. */
typedef struct {
  int32_t anchors, columns, classes, places, most, classes_per_box, most_per_class;
} sprat_detection;

/* The first of the boxes still `open` that have the best score, or -1. It is closed, with those that it overlaps. */
static inline int32_t sprat_take_best_box(int32_t count, const float* boxes, const float* scores, int32_t stride,
                                          uint8_t* open, float most_overlap) {
  int32_t best = -1;
  for (int32_t i = 0; i < count; ++i) {
    if (open[i] && (best < 0 || scores[i * stride] > scores[best * stride])) best = i;
  }
  for (int32_t i = 0; i < count && best >= 0; ++i) {
    if (open[i] && (i == best || sprat_box_overlap(boxes + 4 * best, boxes + 4 * i) > most_overlap)) open[i] = 0;
  }
  return best;
}

/* Puts a detection after those of the `used` that score no less, and drops the last if there are then over `most`. */
static inline void sprat_rank_detection(float* boxes, float* classes, float* scores, int32_t used, int32_t most,
                                        const float* box, int32_t label, float score) {
  int32_t at = used < most ? used : most;
  for (; at > 0 && scores[at - 1] < score; --at) {
    if (at == most) continue;
    memcpy(boxes + 4 * at, boxes + 4 * (at - 1), 4 * sizeof(float));
    classes[at] = classes[at - 1];
    scores[at] = scores[at - 1];
  }
  if (at == most) return;
  memcpy(boxes + 4 * at, box, 4 * sizeof(float));
  classes[at] = (float)label;
  scores[at] = score;
}

static inline void sprat_clear_detections(const sprat_detection* d, float* boxes, float* classes, float* scores) {
  memset(boxes, 0, 4 * (size_t)d->places * sizeof(float));
  memset(classes, 0, (size_t)d->places * sizeof(float));
  memset(scores, 0, (size_t)d->places * sizeof(float));
}

static inline void sprat_suppress_in_classes(const sprat_detection* d, const float* all_boxes, const float* all_scores,
                                             float* boxes, float* classes, float* scores, float* count,
                                             float least_score, float most_overlap, uint8_t* open) {
  int32_t found = 0;
  sprat_clear_detections(d, boxes, classes, scores);
  for (int32_t label = 0; label < d->classes; ++label) {
    const float* column = all_scores + d->columns - d->classes + label;
    for (int32_t i = 0; i < d->anchors; ++i) open[i] = column[i * d->columns] >= least_score;
    for (int32_t taken = 0; taken < d->most_per_class && taken < d->most; ++taken) {
      const int32_t best = sprat_take_best_box(d->anchors, all_boxes, column, d->columns, open, most_overlap);
      if (best < 0) break;
      sprat_rank_detection(boxes, classes, scores, found, d->most, all_boxes + 4 * best, label,
                           column[best * d->columns]);
      found += found < d->most;
    }
  }
  *count = (float)found;
}

/* Boxes compete by their best class. `highest` has room for a score for each anchor. */
static inline void sprat_suppress_across_classes(const sprat_detection* d, const float* all_boxes,
                                                 const float* all_scores, float* boxes, float* classes, float* scores,
                                                 float* count, float least_score, float most_overlap, uint8_t* open,
                                                 float* highest) {
  int32_t found = 0;
  sprat_clear_detections(d, boxes, classes, scores);
  all_scores += d->columns - d->classes;
  for (int32_t i = 0; i < d->anchors; ++i) {
    highest[i] = -INFINITY;
    for (int32_t label = 0; label < d->classes; ++label)
      highest[i] = fmaxf(highest[i], all_scores[i * d->columns + label]);
    open[i] = highest[i] >= least_score;
  }
  for (; found < d->most; ++found) {
    const int32_t best = sprat_take_best_box(d->anchors, all_boxes, highest, 1, open, most_overlap);
    const int32_t at = found * d->classes_per_box;
    if (best < 0) break;
    for (int32_t label = 0; label < d->classes; ++label) {
      sprat_rank_detection(boxes + 4 * at, classes + at, scores + at, label, d->classes_per_box, all_boxes + 4 * best,
                           label, all_scores[best * d->columns + label]);
    }
  }
  *count = (float)found;
}
