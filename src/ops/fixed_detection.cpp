#include "ops/fixed_detection.h"

#include <algorithm>
#include <cmath>

#include "ops/fixed_point.h"
#include "ops/lowering.h"
#include "runtime/generic/fixed_detection.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

int32_t detection_format(const Type& type) {
  const std::optional<int32_t> format = stored_format(type.element);
  if (!format || size_of(type.element) > 2) unsupported("it takes integers of 8 or 16 bits");
  return *format;
}

Ints code_scales(const DetectBoxes& op, const Type& codes) {
  constexpr double kOne = 1 << 16, kRoom = 1 << 29;
  Ints table;
  for (const float divisor : {op.y_scale, op.x_scale, op.height_scale, op.width_scale}) {
    const double step = kOne * codes.scale() / divisor;
    if (!(step > 0 && step * static_cast<double>(codes.highest() - codes.lowest()) < kRoom))
      unsupported("its box scales do not suit integers");
    const FixedScale scale = to_fixed_scale(step);
    table.insert(table.end(), {scale.multiplier, scale.shift});
  }
  return table;
}

// The power of two in which the largest number has 18 bits.
float anchor_unit(const std::vector<float>& anchors) {
  constexpr int kAnchorBits = 18;
  float largest = 1;
  for (const float number : anchors) {
    if (!std::isfinite(number)) malformed("an anchor is not finite");
    largest = std::max(largest, std::abs(number));
  }
  return std::ldexp(1.0F, std::ilogb(largest) + 1 - kAnchorBits);
}

int32_t least_stored_score(const Type& scores, float threshold) {
  int64_t stored = scores.lowest();
  while (stored <= scores.highest() &&
         !(static_cast<float>(stored - scores.zero_point()) * scores.scale() >= threshold))
    ++stored;
  return checked_int32(stored);
}

}  // namespace

void lower_fixed_detection(const DetectBoxes& op, const Record& sizes, Program& program) {
  const Slot codes = program.input(0), scores = program.input(1);
  const std::optional<Tensor> given = program.constant_in(program.input(2));
  if (!given || given->element_count() == 0) unsupported("integer detection needs constant anchors");
  const int64_t count = codes.type.size(1);
  std::vector<float> anchors = given->to_reals();
  const float unit = anchor_unit(anchors);
  for (float& number : anchors) number /= unit;
  const Slot boxes = program.scratch({ElementType::I32, {count, 4}});
  program.call(SPRAT_KERNEL(sprat_decode_fixed_boxes),
               {codes, detection_format(codes.type), codes.type.zero_point(),
                program.constant(Tensor::from_reals(boxes.type, anchors)), boxes, count, codes.type.size(2),
                program.table(code_scales(op, codes.type)), op.linear_sizes});

  const sprat_suppression suppression = {
      detection_format(scores.type), scores.type.zero_point(), least_stored_score(scores.type, op.score_threshold),
      static_cast<int32_t>(std::lround(std::clamp(op.iou_threshold, 0.0F, 1.0F) * 32768)), op.per_class ? 1 : 0};
  std::vector<Argument> arguments = {sizes, Record::of("sprat_suppression", suppression), boxes, scores};
  arguments.insert(arguments.end(), program.outputs().begin(), program.outputs().end());
  arguments.insert(arguments.end(), {unit, scores.type.scale(), program.scratch({ElementType::I32, {count}}),
                                     program.scratch({ElementType::I32, {program.output().type.size(1), 3}})});
  program.call(SPRAT_KERNEL(sprat_suppress_fixed_boxes), arguments);
}

}  // namespace sprat
