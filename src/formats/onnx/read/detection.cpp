// Non-maximum suppression, as a loop that picks one box in each step for all batches and classes at once.

#include "compose/run_time_sizes.h"
#include "formats/onnx/loops.h"
#include "formats/onnx/read/operators.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/indexing.h"

namespace sprat::onnx {
namespace {

// [..., 4], as the low corner and then the high one.
Value* ordered_corners(Builder& b, Value* boxes, bool from_centres) {
  const Values halves = build::split(b, boxes, -1, {2, 2});
  if (from_centres) {
    Value* reach = build::binary(b, BinaryKind::Mul, halves[1], 0.5);
    return build::concat(b, {build::sub(b, halves[0], reach), build::add(b, halves[0], reach)}, -1);
  }
  return build::concat(b,
                       {build::binary(b, BinaryKind::Minimum, halves[0], halves[1]),
                        build::binary(b, BinaryKind::Maximum, halves[0], halves[1])},
                       -1);
}

// Of `picked` [B, C, 4] with each of `boxes` [B, N, 4]: [B, C, N].
Value* intersection_over_union(Builder& b, Value* picked, Value* boxes) {
  const Values own = build::split(b, picked, 2, Shape(4, 1));
  const Values other = build::split(b, build::swap_axes(b, boxes, 1, 2), 1, Shape(4, 1));
  const auto overlap = [&](size_t axis) {
    Value* start = build::binary(b, BinaryKind::Maximum, own[axis], other[axis]);
    Value* end = build::binary(b, BinaryKind::Minimum, own[axis + 2], other[axis + 2]);
    return build::clamp(b, build::sub(b, end, start), 0, kInfinity);
  };
  const auto area = [&](const Values& box) {
    Value* height = build::sub(b, box[2], box[0]);
    return build::mul(b, height, build::sub(b, box[3], box[1]));
  };
  const Values sides = {overlap(0), overlap(1)};
  const Values areas = {area(own), area(other)};
  Value* shared = build::mul(b, sides[0], sides[1]);
  return build::div(b, shared, build::sub(b, build::add(b, areas[0], areas[1]), shared));
}

// A box that is out of the running has a score of minus infinity.
Value* is_in_running(Builder& b, Value* scores) { return build::binary(b, BinaryKind::Greater, scores, -kInfinity); }

Value* any_in_running(Builder& b, Value* scores) {
  return build::reduce(b, ReduceKind::Any, is_in_running(b, scores), {0, 1, 2}, false);
}

enum SuppressionOperand : uint8_t { kCorners, kMostOverlap, kBoxNumbers };

// Gives the number of each class's best box [B, C], or -1 where none is left.
LoopStep pick_best_boxes(Builder& b, Value* /*iteration*/, const Values& carried, const Values& fixed) {
  Value* scores = carried[0];
  Value* best = b.add(ArgReduce{ArgKind::Max, 2}, {scores});
  Value* picked = b.add(Gather{.axis = 1, .batch_axes = 1}, {fixed[kCorners], build::squeeze(b, best, {2})});
  Value* overlaps =
      build::binary(b, BinaryKind::Greater, intersection_over_union(b, picked, fixed[kCorners]), fixed[kMostOverlap]);
  Value* leaves =
      build::binary(b, BinaryKind::Or, overlaps, build::binary(b, BinaryKind::Equal, fixed[kBoxNumbers], best));
  Value* left = build::select(b, leaves, build::scalar(b, scores, -kInfinity), scores);
  Value* is_found = build::reduce(b, ReduceKind::Any, is_in_running(b, scores), {2});
  Value* number = build::squeeze(b, build::select(b, is_found, best, build::scalar(b, best, -1)), {2});
  return {any_in_running(b, left), {left}, {number}};
}

Value* read_non_max_suppression(Call& c) {
  Builder& b = c.b;
  Value* boxes = c.input(0);
  Value* scores = c.input(1);
  if (boxes->rank() != 3 || scores->rank() != 3) malformed("its boxes and its scores must have three axes");
  const auto setting = [&](size_t index, ElementType element, double otherwise) {
    return c.has_input(index) ? build::reshape(b, c.input(index), {}) : build::filled(b, {element}, otherwise);
  };
  Value* is_candidate = build::binary(b, BinaryKind::Greater, scores, setting(4, ElementType::F32, -kInfinity));
  scores = build::select(b, is_candidate, scores, build::scalar(b, scores, -kInfinity));
  Value* numbers = build::positions_below(b, build::size_of_axis(b, scores, 2));
  const LoopInputs inputs = {
      .trips = setting(2, ElementType::I64, 0),
      .go_on = any_in_running(b, scores),
      .carried = {scores},
      .fixed = {ordered_corners(b, boxes, c.flag("center_point_box")), setting(3, ElementType::F32, 0), numbers}};

  Value* picks = build::transpose(b, add_loop(b, inputs, pick_best_boxes)[1], {1, 2, 0});
  Value* places = b.add(NonZero{}, {build::binary(b, BinaryKind::GreaterEqual, picks, 0.0)});
  Value* box_numbers = build::unsqueeze(b, b.add(GatherNd{}, {picks, places}), {1});
  return build::concat(b, {build::slice(b, places, 1, 0, 2), box_numbers}, 1);
}

}  // namespace

Readers detection_readers() { return {{"NonMaxSuppression", read_non_max_suppression}}; }

}  // namespace sprat::onnx
