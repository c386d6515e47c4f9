#include "formats/c/tables.h"

#include <numeric>

#include "ir/operator.h"
#include "ops/program.h"
#include "support/error.h"

namespace sprat::c {
namespace {

constexpr int64_t kPatterns = 256;

bool has_one_scale(const Type& type) { return !type.is_quantized() || type.quantization->per_tensor(); }

std::optional<Table> table_of_operand(const Value* value, const std::map<size_t, Table>& tables) {
  if (const auto found = tables.find(value->id()); found != tables.end()) return found->second;
  const Type& type = value->type();
  if (type.element != ElementType::I8 && type.element != ElementType::U8) return std::nullopt;
  std::vector<uint8_t> patterns(kPatterns);
  std::iota(patterns.begin(), patterns.end(), 0);
  return Table{value, Tensor::of(patterns).reinterpreted(type.with_shape({kPatterns}))};
}

std::optional<Table> table_of_result(const Node& node, const std::map<size_t, Table>& tables) {
  if (!node.traits().elementwise || node.results().size() != 1) return std::nullopt;
  const Type& result = node.result()->type();
  if (!result.is_static() || !has_one_scale(result) || result.element_count() == 0) return std::nullopt;

  const Value* argument = nullptr;
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs()) {
    if (input == nullptr || !has_one_scale(input->type())) return std::nullopt;
    if (const Tensor* constant = input->constant()) {
      if (constant->element_count() != 1) return std::nullopt;
      operands.push_back(constant->reinterpreted(constant->type().with_shape({1})));
      continue;
    }
    const std::optional<Table> table = table_of_operand(input, tables);
    if (!table || input->shape() != result.shape || (argument != nullptr && argument != table->argument)) {
      return std::nullopt;
    }
    argument = table->argument;
    operands.push_back(table->results);
  }
  if (argument == nullptr) return std::nullopt;

  std::vector<Program::Source> sources;
  std::vector<const void*> inputs;
  for (size_t index = 0; index < operands.size(); ++index) {
    sources.push_back({&operands[index].type(), node.input(index)->constant() ? &operands[index] : nullptr});
    inputs.push_back(operands[index].bytes().data());
  }
  Tensor results = Tensor::zeros(result.with_shape({kPatterns}));
  try {
    const Program program(node.attributes(), sources, std::span(&results.type(), 1));
    std::vector<int64_t> scratch(program.scratch_bytes() / 8 + 1);
    void* const output = results.mutable_data();
    program.run(inputs, std::span(&output, 1), scratch.data());
  } catch (const Error&) {
    // Some pattern is refused, as a divisor of 0 is, so the node must see its real data.
    return std::nullopt;
  }
  return Table{argument, results};
}

}  // namespace

std::map<size_t, Table> find_tables(const Graph& graph) {
  std::map<size_t, Table> tables;
  for (const Node* node : graph.nodes()) {
    if (std::optional<Table> table = table_of_result(*node, tables)) tables.emplace(node->result()->id(), *table);
  }
  std::erase_if(tables, [](const auto& entry) { return entry.second.results.bytes().size() != kPatterns; });
  return tables;
}

}  // namespace sprat::c
