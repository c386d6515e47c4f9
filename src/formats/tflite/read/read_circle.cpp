#include "compose/norms.h"
#include "formats/tflite/read/operator_reader.h"

// Circle's own operators. BCQ, GRU, ATTENTION and RUN_MODEL pass through.

namespace sprat::tflite {
namespace {

// The image is channels-last; one of rank 3 has its channels in the middle.
Value* read_instance_norm(const OperatorReader& r) {
  Value* x = r.float_input();
  const float epsilon = r.options.real("epsilon");
  Value* scale = build::reshape(r.b, r.input(1), {-1});
  Value* shift = build::reshape(r.b, r.input(2), {-1});
  if (x->rank() == 3) return r.activated(r.b, build::instance_norm(r.b, x, {scale, shift}, epsilon));
  Value* y = r.b.add(Normalize{NormKind::Standardize, {1, 2}, epsilon}, {r.input_of_rank(0, 4)});
  return r.activated(r.b, build::add(r.b, build::mul(r.b, y, scale), shift));
}

// (x, sines, cosines): turns pairs made of an element from each half of the last axis.
Value* read_rope(const OperatorReader& r) {
  if (r.options.flag("style")) unsupported("it pairs neighbouring elements");
  Value* x = r.float_input();
  const Dim half = floor_divide(r.input_of_rank(0, 4)->shape()[3], 2);
  const Values halves = build::split(r.b, x, 3, {half, half});
  Value* turned = build::concat(r.b, {build::unary(r.b, UnaryKind::Neg, halves[1]), halves[0]}, 3);
  return build::add(r.b, build::mul(r.b, x, r.input(2)), build::mul(r.b, turned, r.input(1)));
}

}  // namespace

std::optional<Values> read_circle(const OperatorReader& r) {
  switch (r.op.code) {
    case Builtin::INSTANCE_NORM: return Values{read_instance_norm(r)};
    case Builtin::RMS_NORM:
      return Values{build::rms_norm(r.b, r.float_input(), -1, r.input(1), r.options.real("epsilon"))};
    case Builtin::ROPE: return Values{read_rope(r)};
    default: return std::nullopt;
  }
}

}  // namespace sprat::tflite
