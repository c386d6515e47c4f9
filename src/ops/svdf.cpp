#include "runtime/generic/svdf.h"

#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/recurrent.h"
#include "ops/weighted_sums.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

enum SvdfInput : uint8_t { kSvdfX, kFeatureWeights, kTimeWeights, kSvdfBias, kSvdfMemory };

std::vector<Type> infer_svdf(const Svdf& op, const Operands& in) {
  const Type &x = in[kSvdfX], &time = in[kTimeWeights], &memory = in[kSvdfMemory];
  expect_real(x);
  expect_rank(x, 2, "the input");
  expect_rank(time, 2, "the time weights");
  const int64_t filters = time.size(0);
  if (op.rank < 1 || filters % op.rank != 0) malformed("{} filters do not suit a rank of {}", filters, op.rank);
  if (time.size(1) < 1) malformed("it remembers no steps");
  expect_shape(in[kFeatureWeights], {filters, x.shape[1]}, "the feature weights");
  expect_shape(memory, {x.shape[0], time.element_count()}, "the memory");
  if (!x.is_quantized() || !memory.is_quantized()) expect_same_element(x, memory);
  expect_weights(x, in[kFeatureWeights], nullptr, {});
  expect_weights(memory, time, in.has(kSvdfBias) ? &in[kSvdfBias] : nullptr, filters / op.rank);
  return {x.with_shape({x.shape[0], filters / op.rank}), memory};
}

Values decompose_svdf(const Svdf& op, const Node& node, Builder& b) {
  const bool is_quantized = node.result()->type().is_quantized();
  const auto real = [&](size_t index) {
    Value* value = node.input(index);
    if (value->type().is_quantized()) return b.add(Dequantize{}, {value});
    return build::cast(b, value, node.result()->type().element);
  };
  const Dim batch = node.result()->shape()[0], units = node.result()->shape()[1];
  const Dim filters = node.input(kTimeWeights)->shape()[0], steps = node.input(kTimeWeights)->shape()[1];
  Value* memory = b.add(FullyConnected{.dynamic_range = op.dynamic_range}, {real(kSvdfX), node.input(kFeatureWeights)});
  memory = build::unsqueeze(b, memory, {2});
  if (steps != 1) {
    Value* old = build::reshape(b, real(kSvdfMemory), {batch, filters, steps});
    memory = build::concat(b, {build::slice(b, old, 2, 1, steps - 1), memory}, 2);
  }
  Value* terms = build::reshape(b, build::mul(b, memory, real(kTimeWeights)), {batch, units, steps * op.rank});
  Value* y = build::reduce(b, ReduceKind::Sum, terms, {2}, false);
  if (node.input(kSvdfBias) != nullptr) y = build::add(b, y, real(kSvdfBias));
  memory = build::reshape(b, memory, node.result(1)->shape());
  if (!is_quantized) return {build::clamp(b, y, op.activation.low, op.activation.high), memory};
  return {b.add_as(node.result(0)->type(), Quantize{}, {y}), b.add_as(node.result(1)->type(), Quantize{}, {memory})};
}

bool has_integer_svdf_kernel(const Program& program) {
  using enum ElementType;
  const auto holds = [](const Slot& slot, ElementType element) {
    return slot.type.element == element && slot.type.is_quantized() && slot.type.quantization->per_tensor();
  };
  const Slot features = program.input(kFeatureWeights), time = program.input(kTimeWeights);
  const Slot bias = program.input(kSvdfBias), memory = program.input(kSvdfMemory);
  return holds(program.input(kSvdfX), I8) && holds(program.output(), I8) && holds(features, I8) &&
         (holds(memory, I8) || holds(memory, I16)) && holds(time, memory.type.element) &&
         same_storage(memory.type, program.output(1).type) && (!bias || bias.type.element == I32) &&
         features.type.zero_point() == 0 && time.type.zero_point() == 0;
}

void lower_svdf(const Svdf& op, Program& program) {
  if (!has_integer_svdf_kernel(program)) return lower_decomposition(op, program);
  const Slot x = program.input(kSvdfX), features = program.input(kFeatureWeights), time = program.input(kTimeWeights);
  const Slot memory = program.input(kSvdfMemory), y = program.output();
  const sprat_svdf layer = {
      checked_int32(x.type.size(0)),    checked_int32(x.type.size(1)),
      checked_int32(y.type.size(1)),    checked_int32(op.rank),
      checked_int32(time.type.size(1)), memory.type.element == ElementType::I8 ? SPRAT_STORED_I8 : SPRAT_STORED_I16};
  const SumScaling to_memory = sum_scaling(program, x.type, features.type, memory.type, {}, false);
  const SumScaling to_y = sum_scaling(program, memory.type, time.type, y.type, {}, false);
  program.call(SPRAT_KERNEL(sprat_svdf_quantized),
               {Record::of("sprat_svdf", layer), x, features, time, program.input(kSvdfBias), memory, y,
                program.output(1), to_memory.record, to_memory.table, to_y.record, to_y.table});
}

int64_t svdf_macs(const Svdf& /*op*/, const Node& node) {
  const Shape &x = node.input(kSvdfX)->shape(), &time = node.input(kTimeWeights)->shape();
  return nominal_count(Shape{x[0], time[0], x[1] + time[1]});
}

}  // namespace

const Operator Svdf::kOperator = define<Svdf>({
    .name = "svdf",
    .summary = "One step of a layer that filters features, and then their recent history",
    .min_inputs = 5,
    .data_inputs = 1,
    .infer_many = infer_svdf,
    .scales = kOwnScale,
    .lower = lower_svdf,
    .decompose = decompose_svdf,
    .macs = svdf_macs,
});

}  // namespace sprat
