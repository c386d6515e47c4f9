// State that is changed where it lies, so that a ring or a cache is not copied in each run.

#include <algorithm>

#include "formats/c/layer.h"
#include "formats/c/program_text.h"
#include "ops/in_place.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// A gather runs as its generic program, which takes any address. Tuned kernels read only the arena.
bool reads_in_place(const Use& use, size_t own_output) {
  if (use.user->is<Return>()) return use.index == own_output;
  return use.user->is<Gather>();
}

bool reads_first_input(const Call& call) {
  return std::ranges::any_of(call.arguments, [](const Argument& argument) {
    const Slot* slot = std::get_if<Slot>(&argument.value);
    return slot != nullptr && slot->place == Slot::Place::Input && slot->index == 0;
  });
}

}  // namespace

std::string state_address(int64_t offset) { return fmt::format("(int8_t *)context->state + {}", offset); }

bool keep_in_place(const Graph& graph, size_t state, int64_t offset, Lowering& lowering) {
  const Node* writer = writer_in_place(graph, state);
  // States are aligned for elements of up to four bytes.
  if (writer == nullptr || size_of(writer->result()->type().element) > 4) return false;
  const auto is_direct = [&](const Use& use) { return reads_in_place(use, graph.output_ports().size() + state); };
  const bool is_copied = !std::ranges::all_of(writer->result()->uses(), is_direct);
  const plan::BufferId token = is_copied ? lowering.buffer(writer->result()) : lowering.workload.add_buffer({});
  lowering.residents[writer->result()->id()] = {offset, token, is_copied};
  return true;
}

std::optional<Layer> state_layer(const Node& node, Lowering& lowering) {
  const auto resident = [&](const Value* value) -> std::optional<Lowering::Resident> {
    const auto found = value != nullptr ? lowering.residents.find(value->id()) : lowering.residents.end();
    return found != lowering.residents.end() ? std::optional(found->second) : std::nullopt;
  };
  const auto lies_in_state = [&](const Value* value) { return resident(value) && !resident(value)->is_copied; };
  const std::optional<Lowering::Resident> written = resident(node.result());
  if (!written && std::ranges::none_of(node.inputs(), lies_in_state)) return std::nullopt;

  const auto program = std::make_shared<const Program>(node);
  std::vector<Call> calls = program->calls();
  // The writer's program begins by copying the old value.
  if (written) std::erase_if(calls, reads_first_input);
  Layer layer{.kernel = "generic, on the state", .extra_stack = kStackOfGenericKernels};
  std::vector<std::string> addresses(node.inputs().size());
  std::vector<std::optional<plan::BufferId>> buffers(addresses.size());
  for (size_t i = written ? 1 : 0; i < addresses.size(); ++i) {
    const Value* input = node.input(i);
    if (input->constant() != nullptr) continue;
    if (lies_in_state(input)) {
      addresses[i] = state_address(resident(input)->offset);
    } else {
      buffers[i] = lowering.buffer(input);
    }
    layer.task.reads.push_back({buffers[i] ? *buffers[i] : resident(input)->token});
  }
  const plan::BufferId result = written ? written->token : lowering.buffer(node.result());
  const int64_t bytes = lowering.workload.buffers[result].bytes;
  layer.task.writes = {result};
  layer.task.scratch = program->scratch_bytes();
  layer.task.cost = static_cast<double>(bytes);

  layer.write = [=, uses_section = lowering.options.weight_buffer == 0](const Site& site, Source& source) {
    Addresses at{addresses,
                 {written ? state_address(written->offset) : site.whole(result)},
                 fmt::format("arena + {}", site.scratch()),
                 uses_section};
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i]) at.inputs[i] = site.whole(*buffers[i]);
    }
    const std::string text = calls_text(*program, calls, at, source);
    return written ? text + copy_statement(site.whole(result), at.outputs[0], bytes, source) : text;
  };
  return layer;
}

}  // namespace sprat::c
