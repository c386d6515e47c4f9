// Any operator, as the calls of generic kernels that the executor makes for it.

#include "formats/c/layer.h"
#include "formats/c/program_text.h"
#include "ops/movement.h"
#include "ops/program.h"
#include "ops/queries.h"
#include "ops/reduction.h"
#include "support/error.h"

namespace sprat::c {
namespace {

bool treats_rows_apart(const Node& node) {
  if (const auto* concat = node.get_if<Concat>()) return concat->axis > 1;
  if (const auto* softmax = node.get_if<Softmax>()) return softmax->axis > 1;
  return false;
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

}  // namespace

Layer program_layer(const Node& node, Lowering& lowering, bool is_inlined) {
  const auto whole = std::make_shared<const Program>(node);
  const std::shared_ptr<const Program> by_row = row_program(node);
  const int64_t rows = Lowering::rows_of(node.result()->type());

  Layer layer{.kernel = "generic", .inlines_calls = is_inlined};
  plan::Task& task = layer.task;
  layer.extra_stack = kStackOfGenericKernels;
  std::vector<std::optional<plan::Read>> reads;
  for (const Value* input : node.inputs()) {
    reads.emplace_back();
    if (input == nullptr || input->constant() != nullptr) continue;
    reads.back() = {lowering.buffer(input)};
    if (by_row && has_rows(input, rows)) reads.back()->window = plan::RowWindow{};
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

  layer.write = [whole, by_row, is_inlined, reads, writes = task.writes,
                 uses_section = lowering.options.weight_buffer == 0](const Site& site, Source& source) {
    Addresses addresses{.scratch = fmt::format("arena + {}", site.scratch()), .uses_section = uses_section};
    for (const std::optional<plan::Read>& read : reads) {
      addresses.inputs.push_back(!read ? "" : read->window ? site.part(read->buffer) : site.whole(read->buffer));
    }
    for (const plan::BufferId written : writes) addresses.outputs.push_back(site.part(written));
    const Program& program = site.in_steps() ? *by_row : *whole;
    return calls_text(program, program.calls(), addresses, source, is_inlined);
  };
  return layer;
}

}  // namespace sprat::c
