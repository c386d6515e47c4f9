// Any operator, as the calls of generic kernels that the executor makes for it.

#include <algorithm>

#include "formats/c/layer.h"
#include "ir/operator.h"
#include "ops/movement.h"
#include "ops/program.h"
#include "ops/queries.h"
#include "ops/reduction.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// The addresses of a program's inputs, outputs and scratch.
struct Addresses {
  std::vector<std::string> inputs, outputs;
  int64_t scratch = 0;
  // Whether the weights' section can be read in place, so that large constants may go there.
  bool maps_weights = true;
};

std::string slot_text(const Slot& slot, const Program& program, const Addresses& addresses, Source& source) {
  const std::string offset = slot.offset != 0 ? fmt::format(" + {}", slot.offset) : "";
  switch (slot.place) {
    case Slot::Place::Input: return fmt::format("(void *)({}{})", addresses.inputs[slot.index], offset);
    case Slot::Place::Output: return fmt::format("(void *)({}{})", addresses.outputs[slot.index], offset);
    case Slot::Place::Scratch: return fmt::format("(void *)(arena + {})", addresses.scratch + slot.offset);
    case Slot::Place::Constant: {
      const Tensor& constant = program.constants()[slot.index];
      const std::string name = source.constant(constant, addresses.maps_weights && constant.bytes().size() > 1024);
      return offset.empty() ? "(const void *)" + name : fmt::format("(const void *)((const char *){}{})", name, offset);
    }
    default: return "NULL";
  }
}

std::string call_text(const Call& call, const Program& program, const Addresses& addresses, Source& source) {
  std::string arguments;
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const auto& value = call.arguments[index].value;
    if (index > 0) arguments += ", ";
    if (const auto* slot = std::get_if<Slot>(&value)) {
      arguments += slot_text(*slot, program, addresses, source);
    } else if (const auto* record = std::get_if<Record>(&value)) {
      arguments += fmt::format("&{}.value", source.record(record->type_name, record->words));
    } else if (const auto* real = std::get_if<float>(&value)) {
      arguments += float_literal(*real);
    } else {
      arguments += std::to_string(std::get<int64_t>(value));
    }
  }
  source.count_generic(call.kernel.name);
  source.count_code(8 + 7 * std::ssize(call.arguments));
  const std::string text = fmt::format("{}({})", call.kernel.name, arguments);
  return call.kernel.can_fail ? fmt::format("if ({} != 0) return 1;\n", text) : text + ";\n";
}

bool treats_rows_apart(const Node& node) {
  if (const auto* concat = node.get_if<Concat>()) return concat->axis > 1;
  if (const auto* softmax = node.get_if<Softmax>()) return softmax->axis > 1;
  return node.traits().elementwise;
}

bool has_rows(const Value* value, int64_t rows) { return value != nullptr && Lowering::rows_of(value->type()) == rows; }

// The program for one row of the result, if the node is the same for each.
std::shared_ptr<const Program> row_program(const Node& node) {
  const int64_t rows = Lowering::rows_of(node.result()->type());
  if (rows == 1 || node.results().size() != 1 || !treats_rows_apart(node)) return nullptr;

  Values values = node.inputs();
  values.push_back(node.result());
  std::vector<Type> types;
  for (const Value* value : values) {
    if (value == nullptr) return nullptr;
    Type type = value->type();
    if (type.is_quantized() && !type.quantization->per_tensor()) return nullptr;
    if (has_rows(value, rows) && value->constant() == nullptr) type.shape[1] = 1;
    if (type.rank() >= 3 && type.size(type.rank() - 3) != 1) return nullptr;
    types.push_back(std::move(type));
  }
  std::vector<Program::Source> sources;
  for (size_t index = 0; index + 1 < values.size(); ++index)
    sources.push_back({&types[index], values[index]->constant()});
  return std::make_shared<Program>(node.attributes(), sources, std::span(&types.back(), 1));
}

// One pass that reads each element before it writes the one in the same place.
bool works_in_place(const Node& node, const Program& program, const Value* input) {
  const Type& result = node.result()->type();
  return node.traits().elementwise && program.calls().size() == 1 && input->shape() == result.shape &&
         size_of(input->type().element) == size_of(result.element);
}

}  // namespace

Layer program_layer(const Node& node, Lowering& lowering) {
  const auto whole = std::make_shared<const Program>(node);
  const std::shared_ptr<const Program> by_row = row_program(node);
  const int64_t rows = Lowering::rows_of(node.result()->type());

  Layer layer{.kernel = "generic"};
  plan::Task& task = layer.task;
  std::vector<std::optional<plan::Read>> reads;
  for (const Value* input : node.inputs()) {
    reads.emplace_back();
    if (input == nullptr || input->constant() != nullptr) continue;
    reads.back() = {lowering.buffer(input)};
    if (by_row && has_rows(input, rows)) reads.back()->window = plan::RowWindow{};
    if (works_in_place(node, *whole, input)) reads.back()->lead = 0;
    task.reads.push_back(*reads.back());
  }
  for (const Value* result : node.results()) task.writes.push_back(lowering.buffer(result));
  task.scratch = whole->scratch_bytes();
  task.cost =
      8.0 * static_cast<double>(count_macs(node)) + 20.0 * static_cast<double>(node.result()->type().element_count());
  if (by_row) {
    task.steps = rows;
    task.scratch_in_steps = by_row->scratch_bytes();
    task.cost_in_steps = task.cost + 100.0 * static_cast<double>(rows);
  }

  layer.write = [whole, by_row, reads, writes = task.writes, maps_weights = lowering.options.weight_buffer == 0](
                    const Site& site, Source& source) {
    Addresses addresses{.scratch = site.scratch(), .maps_weights = maps_weights};
    for (const std::optional<plan::Read>& read : reads) {
      addresses.inputs.push_back(!read ? "" : read->window ? site.part(read->buffer) : site.whole(read->buffer));
    }
    for (const plan::BufferId written : writes) addresses.outputs.push_back(site.part(written));
    const Program& program = site.in_steps() ? *by_row : *whole;
    std::string text;
    for (const Call& call : program.calls()) text += call_text(call, program, addresses, source);
    return text;
  };
  return layer;
}

}  // namespace sprat::c
