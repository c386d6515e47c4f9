#include "ops/frames.h"

#include <cmath>

#include "ops/build.h"
#include "ops/define.h"
#include "ops/movement.h"
#include "runtime/generic/sound.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

Type infer_frames(const Frames& op, const Operands& in) {
  const Type& x = in[0];
  if (x.is_quantized() || (x.element != ElementType::F32 && x.element != ElementType::I16) || x.rank() == 0)
    malformed("it takes a signal of f32 or plain i16, not {}", x.to_string());
  for (const int64_t size : {op.length, op.hop, op.before, op.after}) checked_int32(size);
  if (op.length < 1 || op.hop < 1 || op.after < 0) malformed("its length, hop or padding is out of range");
  if (!(op.pre_emphasis >= 0 && op.pre_emphasis <= 1)) malformed("its pre-emphasis must be from 0 to 1");
  const Dim& samples = x.shape.back();
  const Dim spare = samples + op.before + op.after - op.length;
  if (samples.is_number()) {
    checked_int32(spare.number() + op.length);
    if (spare.number() < 0) malformed("a frame of {} is longer than the signal", op.length);
    if (op.reflect && std::max(op.before, op.after) >= samples.number()) malformed("it mirrors more than the signal");
  }
  Shape shape = x.shape;
  shape.back() = floor_divide(spare, op.hop) + 1;
  shape.emplace_back(op.length);
  return {x.element == ElementType::F32 ? ElementType::F32 : ElementType::I32, shape};
}

void lower_frames(const Frames& op, Program& program) {
  const Slot x = program.input(0), y = program.output();
  const int64_t count = y.type.element_count() / op.length;
  const Record framing = framing_record(op, x.type, y.type);
  if (x.type.element == ElementType::I16)
    return program.call(SPRAT_KERNEL(sprat_frames_i16), {framing, x, y, 0, count});
  program.call(SPRAT_KERNEL(sprat_frames_f32), {framing, x, y, count, op.pre_emphasis});
}

Value* with_padded_ends(Builder& b, Value* x, int64_t before, int64_t after, PadMode mode = PadMode::Constant) {
  if (before == 0 && after == 0) return x;
  Pad pad = {Ints(x->rank()), Ints(x->rank()), mode};
  pad.before.back() = before;
  pad.after.back() = after;
  return b.add(pad, {x});
}

Value* gathered_frames(Builder& b, const Frames& op, Value* x, int64_t count) {
  Ints places;
  for (int64_t i = 0; i < count * op.length; ++i) places.push_back(i / op.length * op.hop + i % op.length);
  return build::gather(b, x, b.constant(Tensor::from_ints({ElementType::I32, {count, op.length}}, places)), -1);
}

// The signal is folded into rows of one hop. A frame is then a few rows side by side, and needs no table of places.
Value* joined_hops(Builder& b, const Frames& op, Value* x, const Dim& count, int64_t hops) {
  const Dim rows = count + (hops - 1);
  Shape shape = x->shape();
  shape.back() = rows;
  shape.emplace_back(op.hop);
  x = build::slice(b, with_padded_ends(b, x, 0, hops * op.hop - op.length), -1, 0, rows * op.hop);
  x = build::reshape(b, x, shape);
  Values parts;
  for (int64_t i = 0; i < hops; ++i) {
    parts.push_back(build::slice(b, build::slice(b, x, -2, i, count), -1, 0, std::min(op.hop, op.length - i * op.hop)));
  }
  return build::concat(b, parts, -1);
}

Values decompose_frames(const Frames& op, const Node& node, Builder& b) {
  constexpr int64_t kMostHops = 8, kMostOpenHops = 1024;
  Value* x = node.input(0);
  if (x->type().element != ElementType::F32) unsupported("only C output has frames of integers");
  const Dim samples = x->shape().back(), count = node.result()->shape()[x->rank() - 1];
  if (op.pre_emphasis != 0) {
    Value* earlier = build::slice(b, with_padded_ends(b, x, 1, 0), -1, 0, samples);
    x = build::sub(b, x, build::binary(b, BinaryKind::Mul, earlier, op.pre_emphasis));
  }
  x = with_padded_ends(b, x, std::max<int64_t>(op.before, 0), op.after,
                       op.reflect ? PadMode::Reflect : PadMode::Constant);
  if (op.before < 0) x = build::slice(b, x, -1, -op.before, x->shape().back() + op.before);
  const int64_t hops = round_up(op.length, op.hop) / op.hop;
  if (hops <= (count.is_number() ? kMostHops : kMostOpenHops)) return {joined_hops(b, op, x, count, hops)};
  return {gathered_frames(b, op, x, count.number())};
}

}  // namespace

Record framing_record(const Frames& op, const Type& signal, const Type& frames) {
  const auto emphasis = static_cast<int32_t>(std::lround(op.pre_emphasis * 32768));
  return Record::of("sprat_framing",
                    sprat_framing{checked_int32(signal.size(signal.rank() - 1)),
                                  checked_int32(frames.size(signal.rank() - 1)), checked_int32(op.length),
                                  checked_int32(op.hop), checked_int32(op.before), op.reflect ? 1 : 0, emphasis});
}

const Operator Frames::kOperator = define<Frames>({
    .name = "frames",
    .summary = "Cuts a signal into overlapping frames, with pre-emphasis.",
    .infer = infer_frames,
    .lower = lower_frames,
    .decompose = decompose_frames,
});

}  // namespace sprat
