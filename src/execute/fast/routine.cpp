#include "execute/fast/routine.h"

#include <algorithm>

#include "execute/buffers.h"
#include "execute/fast/strided.h"
#include "ir/axes.h"

namespace sprat {
namespace {

Routine channels_last_routine(const Operation& operation) {
  for (const auto family : {weighted_routine, spatial_routine, matmul_routine, integer_matmul_routine, mean_routine,
                            elementwise_routine, movement_routine}) {
    if (Routine routine = family(operation)) return routine;
  }
  return {};
}

Routine between_transposes(const Operation& operation) {
  const Ints order = to_channels_last(4);
  const Type input = operation.input().with_shape(permuted(operation.input().shape, order));
  const Type result = operation.result().with_shape(permuted(operation.result().shape, order));
  std::vector<Program::Source> sources(operation.inputs.begin(), operation.inputs.end());
  sources[0] = {&input, nullptr};
  Routine inner = channels_last_routine({operation.attributes.with(Layout::ChannelsLast), sources, {&result, 1}});
  if (!inner) return {};
  return [inner = std::move(inner), input, result, before = StridedCopy::transposing(operation.input(), order),
          after = StridedCopy::transposing(result, inverse(order))](std::span<const Tensor* const> inputs,
                                                                    std::span<Tensor> results) {
    Tensor moved = reusable_tensor(input), computed = reusable_tensor(result);
    before.run(inputs[0]->bytes().data(), moved.mutable_data());
    std::vector<const Tensor*> operands(inputs.begin(), inputs.end());
    operands[0] = &moved;
    inner(operands, {&computed, 1});
    after.run(computed.bytes().data(), results[0].mutable_data());
  };
}

}  // namespace

bool Operation::is_float() const {
  const auto is_f32 = [](const Type& type) { return type.element == ElementType::F32; };
  return std::all_of(results.begin(), results.end(), is_f32) &&
         std::all_of(inputs.begin(), inputs.end(), [&](const auto& in) { return !in.type || is_f32(*in.type); });
}

Routine generic_routine(const Operation& operation) {
  const auto program = std::make_shared<const Program>(operation.attributes, operation.inputs, operation.results);
  return [program](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    std::vector<const void*> from;
    std::vector<void*> to;
    for (const Tensor* input : inputs) from.push_back(input != nullptr ? input->bytes().data() : nullptr);
    for (Tensor& result : results) to.push_back(result.mutable_data());
    program->run(from, to, Buffer<uint8_t>(program->scratch_bytes()).data());
  };
}

Routine fast_routine(const Operation& operation) {
  if (operation.inputs.empty() || operation.results.size() != 1 || operation.result().element_count() == 0) return {};
  for (const Program::Source& input : operation.inputs) {
    if (input.type != nullptr && input.type->element_count() == 0) return {};
  }
  const auto* layout = operation.attributes.find<Layout>();
  if (layout != nullptr && *layout == Layout::ChannelsFirst) return between_transposes(operation);
  return channels_last_routine(operation);
}

}  // namespace sprat
