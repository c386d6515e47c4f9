#include "ops/detection_decomposition.h"

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/movement.h"
#include "support/error.h"

namespace sprat {
namespace {

// [A, 4], as (top, left, bottom, right).
Value* decoded_boxes(Builder& b, const DetectBoxes& op, Value* codes, Value* anchors) {
  Value* scales = b.constant(Tensor::of<float>({op.y_scale, op.x_scale, op.height_scale, op.width_scale}));
  codes = build::div(b, build::slice(b, build::squeeze(b, codes, {0}), 1, 0, 4), scales);
  const Values code = build::split(b, codes, 1, {2, 2}), anchor = build::split(b, anchors, 1, {2, 2});
  Value* centre = build::add(b, build::mul(b, code[0], anchor[1]), anchor[0]);
  Value* growth = op.linear_sizes ? build::clamp(b, code[1], 0, kInfinity) : build::unary(b, UnaryKind::Exp, code[1]);
  Value* half = build::mul(b, growth, build::binary(b, BinaryKind::Mul, anchor[1], 0.5));
  return build::concat(b, {build::sub(b, centre, half), build::add(b, centre, half)}, 1);
}

Value* box_areas(Builder& b, Value* low, Value* high) {
  return build::reduce(b, ReduceKind::Product, build::clamp(b, build::sub(b, high, low), 0, kInfinity), {1}, false);
}

struct Winners {
  Value* rows;
  Value* anchors;
  // Minus infinity once no candidate is left.
  Value* scores;
};

// Takes the best of `scores` [rows, A] again and again. A winner closes the boxes that it overlaps in its own row.
Winners take_winners(Builder& b, const DetectBoxes& op, Value* boxes, Value* scores) {
  using enum BinaryKind;
  const int64_t rows = scores->type().size(0), anchors = scores->type().size(1);
  Value* closed = build::scalar(b, scores, -kInfinity);
  Value* row_numbers = build::unsqueeze(b, build::ints(b, axis_range(0, rows), ElementType::I32), {1});
  Value* anchor_numbers = build::ints(b, axis_range(0, anchors), ElementType::I32);
  Value* wins = build::filled(b, {ElementType::F32, {rows, 1}}, 0);
  const Values corners = build::split(b, boxes, 1, {2, 2});
  Value* areas = box_areas(b, corners[0], corners[1]);
  scores = build::select(b, build::binary(b, GreaterEqual, scores, op.score_threshold), scores, closed);

  Values won_rows, won_anchors, won_scores;
  for (int64_t round = 0; round < op.max_detections; ++round) {
    Value* all = build::reshape(b, scores, {rows * anchors});
    Value* best = b.add(ArgReduce{ArgKind::Max, 0, ElementType::I32}, {all});
    Value* row = won_rows.emplace_back(build::binary(b, Div, best, static_cast<double>(anchors)));
    Value* anchor =
        won_anchors.emplace_back(build::sub(b, best, build::binary(b, Mul, row, static_cast<double>(anchors))));
    won_scores.push_back(build::gather(b, all, best, 0));

    Value* shared = box_areas(b, build::binary(b, Maximum, corners[0], build::gather(b, corners[0], anchor, 0)),
                              build::binary(b, Minimum, corners[1], build::gather(b, corners[1], anchor, 0)));
    Value* joined = build::sub(b, build::add(b, areas, build::gather(b, areas, anchor, 0)), shared);
    Value* loses = build::binary(b, Or, build::binary(b, Greater, build::div(b, shared, joined), op.iou_threshold),
                                 build::binary(b, Equal, anchor_numbers, anchor));
    Value* is_its_row = build::binary(b, Equal, row_numbers, row);
    if (op.per_class && op.detections_per_class < op.max_detections) {
      wins = build::add(b, wins, build::cast(b, is_its_row, ElementType::F32));
      loses = build::binary(b, Or, loses,
                            build::binary(b, GreaterEqual, wins, static_cast<double>(op.detections_per_class)));
    }
    scores = build::select(b, build::binary(b, And, loses, is_its_row), closed, scores);
  }
  return {build::concat(b, won_rows, 0), build::concat(b, won_anchors, 0), build::concat(b, won_scores, 0)};
}

}  // namespace

Values decompose_detect_boxes(const DetectBoxes& op, const Node& node, Builder& b) {
  constexpr int64_t kMostRounds = 1000;
  if (op.max_detections > kMostRounds) unsupported("{} detections are too many to unroll", op.max_detections);
  Value* boxes = decoded_boxes(b, op, node.input(0), node.input(2));
  Value* all_scores = build::squeeze(b, node.input(1), {0});
  all_scores = build::slice(b, all_scores, 1, all_scores->shape()[1] - op.classes, op.classes);
  Value* rivals = op.per_class ? all_scores : build::reduce(b, ReduceKind::Max, all_scores, {1});
  const Winners winners = take_winners(b, op, boxes, build::swap_axes(b, rivals, 0, 1));

  // Each winner has `width` places. Across classes they are for its best ones; within classes the spare ones come last.
  const int64_t width = op.per_class ? 1 : std::min(op.max_classes_per_detection, op.classes);
  const Values ranked = op.per_class ? Values{winners.scores, winners.rows}
                                     : b.add_many(TopK{1, width, true, ElementType::I32},
                                                  {build::gather(b, all_scores, winners.anchors, 0)});
  Value* is_found = build::binary(b, BinaryKind::Greater, winners.scores, -kInfinity);
  const auto laid_out = [&](Value* values, int64_t each, size_t result) {
    values =
        build::broadcast(b, build::reshape(b, values, {op.max_detections, -1, each}), {op.max_detections, width, each});
    values = build::select(b, build::unsqueeze(b, is_found, {1, 2}), values, build::scalar(b, values, 0));
    const int64_t spare = op.max_classes_per_detection - width;
    const Ints after = op.per_class ? Ints{spare * op.max_detections, 0, 0} : Ints{0, spare, 0};
    if (spare > 0) values = b.add(Pad{{0, 0, 0}, after}, {values});
    return build::reshape(b, values, node.result(result)->shape());
  };
  return {laid_out(build::gather(b, boxes, winners.anchors, 0), 4, 0),
          laid_out(build::cast(b, ranked[1], ElementType::F32), 1, 1), laid_out(ranked[0], 1, 2),
          build::reduce(b, ReduceKind::Sum, build::cast(b, is_found, ElementType::F32), {0})};
}

}  // namespace sprat
