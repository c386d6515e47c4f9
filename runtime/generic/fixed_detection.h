/* The decoding and suppression of signal.h on quantized codes and scores. Only the last step, which writes out the few
   winners, uses floats. */
#pragma once
#include <stdint.h>

#include "fixed_math.h"
#include "signal.h"
#include "stored.h"

/* Coordinates are in a unit in which the anchors have at most 18 bits. */
#define SPRAT_FARTHEST (1 << 22)
#define SPRAT_CLOSED INT32_MIN

static inline int32_t sprat_box_edge(int64_t edge) {
  return edge < -SPRAT_FARTHEST ? -SPRAT_FARTHEST : edge > SPRAT_FARTHEST ? SPRAT_FARTHEST : (int32_t)edge;
}

/* A box's size over its anchor's, with 19 bits after the point, from a code with 16. It stops at exp(8). */
static inline int64_t sprat_box_growth(int32_t code, int32_t is_linear) {
  const int64_t most_in_512ths = 1526250;
  if (is_linear) return code > 0 ? (int64_t)code * 8 : 0;
  const int32_t below_most = sprat_clamp_stored(code, -16 * 65536, 8 * 65536) - 8 * 65536;
  return sprat_fixed_exp(below_most * 1024, 5) * most_in_512ths >> 21;
}

/* `scales` has a multiplier and a shift for each of the four codes, which bring them to 16 bits after the point. */
static inline void sprat_decode_fixed_boxes(const void* codes, int32_t format, int32_t zero_point,
                                            const int32_t* anchors, int32_t* boxes, int32_t count, int32_t code_size,
                                            const int32_t* scales, int32_t is_linear) {
  for (int32_t at = 0; at < count * code_size; at += code_size, anchors += 4, boxes += 4) {
    int32_t code[4];
    for (int32_t i = 0; i < 4; ++i) {
      code[i] = sprat_rescale(sprat_load_stored(codes, format, at + i) - zero_point, scales[2 * i], scales[2 * i + 1]);
    }
    for (int32_t axis = 0; axis < 2; ++axis) {
      const int64_t size = anchors[2 + axis], centre = anchors[axis] + ((code[axis] * size + 32768) >> 16);
      const int64_t half = (sprat_box_growth(code[2 + axis], is_linear) * size + (1 << 19)) >> 20;
      boxes[axis] = sprat_box_edge(centre - half);
      boxes[2 + axis] = sprat_box_edge(centre + half);
    }
  }
}

static inline int64_t sprat_shared_side(const int32_t* a, const int32_t* b) {
  const int32_t side = (a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
  return side > 0 ? side : 0;
}

static inline int64_t sprat_shared_area(const int32_t* a, const int32_t* b) {
  return sprat_shared_side(a, b) * sprat_shared_side(a + 1, b + 1);
}

/* The first of the best `rivals`, or -1. It is closed, with those whose intersection over union with it is above
   `most_overlap` 32768ths. */
static inline int32_t sprat_take_best_fixed_box(int32_t count, const int32_t* boxes, int32_t* rivals,
                                                int32_t most_overlap) {
  int32_t best = 0;
  for (int32_t i = 1; i < count; ++i) best = rivals[i] > rivals[best] ? i : best;
  if (rivals[best] == SPRAT_CLOSED) return -1;
  rivals[best] = SPRAT_CLOSED;
  const int32_t* winner = boxes + 4 * best;
  for (int32_t i = 0; i < count; ++i, boxes += 4) {
    if (rivals[i] == SPRAT_CLOSED) continue;
    const int64_t shared = sprat_shared_area(winner, boxes);
    const int64_t joined = sprat_shared_area(winner, winner) + sprat_shared_area(boxes, boxes) - shared;
    if (shared * 32768 > joined * most_overlap) rivals[i] = SPRAT_CLOSED;
  }
  return best;
}

typedef struct {
  int32_t score, anchor, label;
} sprat_winner;

/* Puts it after those of the `most` places that score no less. */
static inline void sprat_rank_winner(sprat_winner* places, int32_t most, sprat_winner winner) {
  int32_t at = most;
  for (; at > 0 && places[at - 1].score < winner.score; --at) {
    if (at < most) places[at] = places[at - 1];
  }
  if (at < most) places[at] = winner;
}

typedef struct {
  int32_t format, zero_point, least_score, most_overlap, per_class;
} sprat_suppression;

/* Fills `winners`, and returns how many boxes they name. Boxes compete by their best class from `first` to `end`. */
static inline int32_t sprat_hold_contest(const sprat_detection* d, const sprat_suppression* s, const int32_t* boxes,
                                         const void* scores, int32_t first, int32_t end, int32_t* rivals,
                                         sprat_winner* winners) {
  const int32_t skipped = d->columns - d->classes;
  const int32_t most = s->per_class && d->most_per_class < d->most ? d->most_per_class : d->most;
  int32_t taken = 0;
  for (int32_t i = 0; i < d->anchors; ++i) {
    rivals[i] = SPRAT_CLOSED;
    for (int32_t label = first; label < end; ++label) {
      const int32_t score = sprat_load_stored(scores, s->format, i * d->columns + skipped + label);
      if (score >= s->least_score && score > rivals[i]) rivals[i] = score;
    }
  }
  for (; taken < most; ++taken) {
    const int32_t best = sprat_take_best_fixed_box(d->anchors, boxes, rivals, s->most_overlap);
    if (best < 0) break;
    for (int32_t label = first; label < end; ++label) {
      const sprat_winner winner = {sprat_load_stored(scores, s->format, best * d->columns + skipped + label), best,
                                   label};
      sprat_rank_winner(s->per_class ? winners : winners + taken * d->classes_per_box,
                        s->per_class ? d->most : d->classes_per_box, winner);
    }
  }
  return taken;
}

/* `rivals` has room for a score for each anchor, and `winners` for each place. */
static inline void sprat_suppress_fixed_boxes(const sprat_detection* d, const sprat_suppression* s,
                                              const int32_t* all_boxes, const void* all_scores, float* boxes,
                                              float* classes, float* scores, float* count, float box_unit,
                                              float score_unit, int32_t* rivals, sprat_winner* winners) {
  const int32_t together = s->per_class ? 1 : d->classes;
  int32_t found = 0;
  for (int32_t i = 0; i < d->places; ++i) winners[i].score = SPRAT_CLOSED;
  for (int32_t first = 0; first < d->classes; first += together) {
    found += sprat_hold_contest(d, s, all_boxes, all_scores, first, first + together, rivals, winners);
  }
  sprat_clear_detections(d, boxes, classes, scores);
  for (int32_t i = 0; i < d->places; ++i) {
    if (winners[i].score == SPRAT_CLOSED) continue;
    for (int32_t k = 0; k < 4; ++k) boxes[4 * i + k] = (float)all_boxes[4 * winners[i].anchor + k] * box_unit;
    classes[i] = (float)winners[i].label;
    scores[i] = (float)(winners[i].score - s->zero_point) * score_unit;
  }
  *count = (float)(found < d->most ? found : d->most);
}
