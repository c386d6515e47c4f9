#include "ops/window_lowering.h"

#include "ir/axes.h"
#include "ops/movement.h"
#include "runtime/generic/window.h"
#include "support/checked_math.h"

namespace sprat {

WindowRecords window_records(const Window& window, const Pair& kernel, const Type& input, const Type& result,
                             bool transposed) {
  const Type& covered = transposed ? result : input;
  const Window padded = window.same_padding ? window.padded_same(kernel, covered.size(1), covered.size(2)) : window;
  const auto record = [&](int axis) {
    const int64_t size = covered.size(1 + axis);
    checked_int32(size + padded.pad_before[axis] + padded.pad_after[axis] + padded.extent(kernel, axis));
    return Record::of(
        "sprat_window_axis",
        sprat_window_axis{checked_int32(input.size(1 + axis)), checked_int32(result.size(1 + axis)),
                          checked_int32(kernel[axis]), checked_int32(padded.stride[axis]),
                          checked_int32(padded.dilation[axis]), checked_int32(padded.pad_before[axis]), transposed});
  };
  return {record(0), record(1)};
}

bool lower_between_transposes(const Attributes& attributes, Program& program) {
  if (*attributes.find<Layout>() == Layout::ChannelsLast) return false;
  std::vector<Slot> inputs = program.inputs();
  inputs[0] = program.apply(Transpose{to_channels_last(4)}, {inputs[0]});
  const Slot result = program.apply_as(program.output().type, attributes.with(Layout::ChannelsLast), inputs);
  program.apply_into({program.output()}, Transpose{to_channels_first(4)}, {result});
  return true;
}

}  // namespace sprat
