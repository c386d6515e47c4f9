#pragma once

#include "ir/attributes.h"

namespace sprat {

// The Fourier transform of real f32 [..., N], as [..., N / 2 + 1, 2]: complex numbers are a last axis of two.
struct Rfft {
  SPRAT_OPERATOR()
};

// SSD box decoding and non-maximum suppression, as TFLite's detection post-process defines them. Takes f32
// (encodings [1, A, 4], scores [1, A, classes or classes + 1], anchors [A, 4]), and gives f32 (boxes [1, D, 4],
// classes [1, D], scores [1, D], count [1]), where D = max_detections * max_classes_per_detection. With constant
// anchors, the encodings and scores may both be quantized instead, and it then computes in integers.
struct DetectBoxes {
  int64_t classes = 1;
  int64_t max_detections = 10;
  int64_t max_classes_per_detection = 1;
  // Suppresses within each class, keeping at most detections_per_class, and not across them.
  bool per_class = false;
  int64_t detections_per_class = 100;
  float score_threshold = 0;
  float iou_threshold = 0.5F;
  float y_scale = 10;
  float x_scale = 10;
  float height_scale = 5;
  float width_scale = 5;
  // A box's size is its code times the anchor's, as in MediaPipe's face detectors, with no exponential.
  bool linear_sizes = false;
  // Whether quantizing may give it integers.
  bool quantizable = false;
  SPRAT_OPERATOR(classes, max_detections, max_classes_per_detection, per_class, detections_per_class, score_threshold,
                 iou_threshold, y_scale, x_scale, height_scale, width_scale, linear_sizes, quantizable)
};

}  // namespace sprat
