#include "ops/signal.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/define.h"
#include "ops/detection_decomposition.h"
#include "ops/fixed_detection.h"
#include "ops/linear.h"
#include "ops/program.h"
#include "ops/sound_tables.h"
#include "runtime/generic/signal.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

void expect_f32(const Type& type) {
  if (type.element != ElementType::F32) malformed("it takes f32, not {}", to_string(type.element));
}

Type infer_rfft(const Rfft& /*op*/, const Operands& in) {
  expect_f32(in[0]);
  Shape shape = in[0].shape;
  if (shape.empty() || shape.back() == 0) malformed("there is nothing to transform");
  shape.back() = floor_divide(shape.back(), Dim(2)) + 1;
  shape.emplace_back(2);
  return in[0].with_shape(shape);
}

void lower_rfft(const Rfft& /*op*/, Program& program) {
  const Slot x = program.input(0);
  const int64_t size = x.type.shape.back().number();
  const Slot work = program.scratch({ElementType::F32, {checked_int32(4 * size) / 2}});
  program.call(SPRAT_KERNEL(sprat_rfft), {x, program.output(), x.type.element_count() / size, size,
                                          program.constant(float_table(roots_of_unity(size, size))), work});
}

Values decompose_rfft(const Rfft& /*op*/, const Node& node, Builder& b) {
  constexpr int64_t kLongest = 8192;
  const int64_t size = node.input(0)->shape().back().number(), rows = 2 * (size / 2 + 1);
  if (size > kLongest) unsupported("a transform of {} points is too long to be a matrix product", size);
  const std::vector<double> roots = roots_of_unity(size, size);
  std::vector<float> weights(rows * size);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < size; ++i)
      weights[row * size + i] = static_cast<float>(roots[2 * (row / 2 * i % size) + row % 2]);
  }
  Value* products = b.add(FullyConnected{}, {node.input(0), b.constant(Tensor::of({rows, size}, weights))});
  return {build::reshape(b, products, node.result()->shape())};
}

std::vector<Type> infer_detect_boxes(const DetectBoxes& op, const Operands& in) {
  if (!in[0].is_quantized() || !in[1].is_quantized()) {
    expect_f32(in[0]);
    expect_f32(in[1]);
  }
  expect_f32(in[2]);
  expect_rank(in[0], 3, "the box encodings");
  expect_rank(in[1], 3, "the scores");
  const int64_t code_size = in[0].size(2), columns = in[1].size(2);
  if (std::min({op.classes, op.max_detections, op.max_classes_per_detection}) < 1 ||
      (op.per_class && op.detections_per_class < 1)) {
    malformed("its numbers of classes and detections must be at least 1");
  }
  if (code_size < 4) malformed("a box is encoded by {} numbers", code_size);
  if (columns != op.classes && columns - 1 != op.classes)
    malformed("{} scores do not suit {} classes", columns, op.classes);
  const Dim& anchors = in[0].shape[1];
  expect_shape(in[0], {1, anchors, code_size}, "the box encodings");
  expect_shape(in[1], {1, anchors, columns}, "the scores");
  expect_shape(in[2], {anchors, 4}, "the anchors");
  const int64_t places = checked_multiply(op.max_detections, op.max_classes_per_detection);
  return {in[2].with_shape({1, places, 4}), in[2].with_shape({1, places}), in[2].with_shape({1, places}),
          in[2].with_shape({1})};
}

void lower_detect_boxes(const DetectBoxes& op, Program& program) {
  const Slot codes = program.input(0), scores = program.input(1);
  const int64_t anchors = codes.type.size(1);
  const sprat_detection sizes = {checked_int32(anchors),
                                 checked_int32(scores.type.size(2)),
                                 checked_int32(op.classes),
                                 checked_int32(program.output().type.size(1)),
                                 checked_int32(op.max_detections),
                                 checked_int32(op.max_classes_per_detection),
                                 checked_int32(op.detections_per_class)};
  const Record record = Record::of("sprat_detection", sizes);
  if (codes.type.is_quantized()) return lower_fixed_detection(op, record, program);

  const Slot boxes = program.scratch({ElementType::F32, {anchors, 4}});
  const Slot scales = program.constant(Tensor::of<float>({op.y_scale, op.x_scale, op.height_scale, op.width_scale}));
  program.call(SPRAT_KERNEL(sprat_decode_boxes),
               {codes, program.input(2), boxes, anchors, codes.type.size(2), scales, op.linear_sizes});

  std::vector<Argument> arguments = {record, boxes, scores};
  arguments.insert(arguments.end(), program.outputs().begin(), program.outputs().end());
  arguments.insert(arguments.end(),
                   {op.score_threshold, op.iou_threshold, program.scratch({ElementType::U8, {anchors}})});
  if (op.per_class) return program.call(SPRAT_KERNEL(sprat_suppress_in_classes), arguments);
  arguments.emplace_back(program.scratch({ElementType::F32, {anchors}}));
  program.call(SPRAT_KERNEL(sprat_suppress_across_classes), arguments);
}

}  // namespace

const Operator Rfft::kOperator = define<Rfft>({
    .name = "rfft",
    .summary = "The Fourier transform of real values along the last axis.",
    .infer = infer_rfft,
    .axes = {.acts_along = [](const Attributes&, const Node& node) { return Ints{node.input(0)->rank() - 1}; }},
    .lower = lower_rfft,
    .decompose = decompose_rfft,
});

const Operator DetectBoxes::kOperator = define<DetectBoxes>({
    .name = "detect_boxes",
    .summary = "Decodes an SSD's boxes, and keeps the best of those that overlap.",
    .min_inputs = 3,
    .infer_many = infer_detect_boxes,
    .lower = lower_detect_boxes,
    .decompose = decompose_detect_boxes,
});

}  // namespace sprat
