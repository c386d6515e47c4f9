#include "compose/attention.h"
#include "compose/norms.h"
#include "compose/recurrent_layers.h"
#include "formats/tflite/read/operator_reader.h"
#include "ops/indexing.h"
#include "ops/linear.h"

// Circle's own operators. Two pass through: RUN_MODEL calls another file, and BCQ's kernels are not public.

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

// Turns pairs made of an element from each half of the last axis.
Value* rotated(Builder& b, Value* x, Value* sines, Value* cosines) {
  const Dim half = floor_divide(x->shape().back(), 2);
  const Values halves = build::split(b, x, -1, {half, half});
  Value* turned = build::concat(b, {build::unary(b, UnaryKind::Neg, halves[1]), halves[0]}, -1);
  return build::add(b, build::mul(b, x, cosines), build::mul(b, turned, sines));
}

Value* read_rope(const OperatorReader& r) {
  if (r.options.flag("style")) unsupported("it pairs neighbouring elements");
  r.float_input();
  return rotated(r.b, r.input_of_rank(0, 4), r.input(1), r.input(2));
}

// (x [steps, 1, I], W, its bias, R, its bias, first state), giving the last state. ONE's kernels heed none of the
// options, so only the form in which they agree with the options is read.
Value* read_gru(const OperatorReader& r) {
  r.float_input();
  Value* x = r.input_of_rank(0, 3);
  if (r.options.flag("return_sequences") || r.options.flag("activation") || x->shape()[1] != 1) {
    unsupported("it has a batch, an activation or a result for each step");
  }
  const build::RecurrentDirection direction = {.input_weights = r.input_of_rank(1, 2),
                                               .recurrent_weights = r.input_of_rank(3, 2),
                                               .input_bias = r.widened_input(2),
                                               .recurrent_bias = r.widened_input(4),
                                               .hidden = build::reshape(r.b, r.input(5), {1, -1})};
  Value* last = build::gru_layer(r.b, build::swap_axes(r.b, x, 0, 1), {&direction, 1}, "zrn", true).hidden[0];
  return build::reshape(r.b, last, r.declared().shape);
}

// One token of a decoder. It writes its key and value into the caches [1, places, heads, width], in place.
Value* read_attention(const OperatorReader& r) {
  enum Slot : uint8_t { kX, kQuery, kKey, kValue, kOut, kCosines, kSines, kMask, kKeys, kValues, kPlace };
  if (!r.input_tensor(kKeys).is_variable || !r.input_tensor(kValues).is_variable) {
    unsupported("it changes caches that are not variables");
  }
  Builder& b = r.b;
  const Shape cache = r.input_of_rank(kKeys, 4)->shape();
  const auto projected = [&](Slot weights) {
    return build::reshape(b, b.add(FullyConnected{}, {r.float_input(), r.input(weights)}), {1, 1, cache[2], cache[3]});
  };
  const auto turned = [&](Slot weights) {
    return rotated(b, projected(weights), build::reshape(b, r.input(kSines), {cache[3]}),
                   build::reshape(b, r.input(kCosines), {cache[3]}));
  };
  Value* place = build::reshape(b, build::cast(b, r.input(kPlace), ElementType::I32), {1});
  Value* starts = build::mul(b, place, build::ints(b, {0, 1, 0, 0}, ElementType::I32));
  const auto cached = [&](Slot slot, Value* entry) {
    Value* updated = b.add(UpdateSlice{}, {r.input(slot), entry, starts});
    r.graph.update(r.input_index(slot), updated);
    return build::swap_axes(b, updated, 1, 2);
  };
  Value* keys = cached(kKeys, turned(kKey));
  Value* values = cached(kValues, projected(kValue));
  Value* mixed = build::attention(b, build::swap_axes(b, turned(kQuery), 1, 2), keys, values,
                                  {.mask = build::reshape(b, r.input(kMask), {1, cache[1]})});
  return b.add(FullyConnected{}, {build::reshape(b, mixed, r.input(kX)->shape()), r.input(kOut)});
}

}  // namespace

std::optional<Values> read_circle(const OperatorReader& r) {
  switch (r.op.code) {
    case Builtin::INSTANCE_NORM: return Values{read_instance_norm(r)};
    case Builtin::RMS_NORM:
      return Values{build::rms_norm(r.b, r.float_input(), -1, r.input(1), r.options.real("epsilon"))};
    case Builtin::ROPE: return Values{read_rope(r)};
    case Builtin::GRU: return Values{read_gru(r)};
    case Builtin::ATTENTION: return Values{read_attention(r)};
    default: return std::nullopt;
  }
}

}  // namespace sprat::tflite
