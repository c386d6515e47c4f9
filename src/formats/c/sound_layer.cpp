// Frames overlap and have 32 bits, so all of them at once would take several times the memory of the sound itself.

#include "formats/c/sound_layer.h"

#include "formats/c/program_text.h"
#include "ops/frames.h"
#include "ops/queries.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {

bool is_framed_on_demand(const Node& node) {
  if (!node.is<Frames>() || node.input(0)->type().element != ElementType::I16 || node.input(0)->constant())
    return false;
  const Node* user = node.result()->only_user();
  return user != nullptr && user->is<SoundFeatures>();
}

std::optional<Layer> sound_layer(const Node& node, Lowering& lowering) {
  const Node* cutter = node.is<SoundFeatures>() ? node.input(0)->producer() : nullptr;
  if (cutter == nullptr || !is_framed_on_demand(*cutter)) return std::nullopt;
  const Type &frames = node.input(0)->type(), &features = node.result()->type();
  const Type frame = frames.with_shape({frames.shape.back()}), row = features.with_shape({features.shape.back()});
  const Program::Source operand = {&frame};
  const auto program = std::make_shared<const Program>(node.attributes(), std::span(&operand, 1), std::span(&row, 1));
  const Record framing = framing_record(cutter->as<Frames>(), cutter->input(0)->type(), frames);
  const int64_t count = frames.element_count() / frame.element_count();
  const int64_t frame_bytes = round_up(frame.byte_size(), Program::kScratchAlignment), row_bytes = row.byte_size();
  const plan::BufferId sound = lowering.buffer(cutter->input(0)), result = lowering.buffer(node.result());

  Layer layer{.kernel = "generic"};
  layer.extra_stack = kStackOfGenericKernels;
  layer.task.reads = {{sound}};
  layer.task.writes = {result};
  layer.task.scratch = frame_bytes + program->scratch_bytes();
  layer.task.cost = 8.0 * static_cast<double>(count_macs(node));
  layer.write = [=, uses_section = lowering.options.weight_buffer == 0](const Site& site, Source& source) {
    const Addresses addresses = {{fmt::format("arena + {}", site.scratch())},
                                 {fmt::format("{} + frame * {}", site.whole(result), row_bytes)},
                                 fmt::format("arena + {}", site.scratch() + frame_bytes),
                                 uses_section};
    source.count_call("sprat_frames_i16", 5);
    const std::string cut = fmt::format("SPRAT_ONE_COPY(sprat_frames_i16)({}, (void *)({}), (void *)({}), frame, 1);\n",
                                        record_text(framing, source), site.whole(sound), addresses.inputs[0]);
    return fmt::format("for (int32_t frame = 0; frame < {}; ++frame) {{\n{}}}\n", count,
                       indented(cut + calls_text(*program, program->calls(), addresses, source)));
  };
  return layer;
}

}  // namespace sprat::c
