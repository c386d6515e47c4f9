#include "formats/tflite/write/example_sizes.h"

#include <algorithm>
#include <charconv>
#include <deque>

#include "formats/tflite/conventions.h"
#include "ir/operator.h"
#include "support/error.h"

namespace sprat::tflite {
namespace {

bool runs_at(const Node& node, const DimBindings& sizes) {
  std::deque<Type> types;
  Operands operands;
  for (const Value* input : node.inputs()) {
    operands.types.push_back(input != nullptr ? &types.emplace_back(input->type()) : nullptr);
    if (input == nullptr) continue;
    for (Dim& dim : types.back().shape) {
      const bool was_open = !dim.is_number();
      dim = dim.substitute(sizes);
      if (was_open && dim.is_number() && dim.number() < 1) return false;
    }
  }
  if (node.bodies().empty()) infer_types(node.attributes().substitute(sizes), operands);
  return true;
}

bool runs_at(const Graph& graph, const DimBindings& sizes) {
  try {
    return std::ranges::all_of(graph.nodes(), [&](const Node* node) { return runs_at(*node, sizes); });
  } catch (const Error&) {
    return false;
  }
}

// Each symbol, with the first axis of an input that it is in.
DimBindings symbol_axes(const Graph& graph) {
  DimBindings symbols;
  for (const Value* input : graph.inputs()) {
    for (int64_t axis = 0; axis < input->rank(); ++axis) {
      if (input->shape()[axis].is_unknown()) continue;
      for (const DimTerm& term : input->shape()[axis].terms()) {
        for (const DimFactor& factor : term.factors) {
          if (std::ranges::count(symbols, factor.symbol, &DimBindings::value_type::first) == 0)
            symbols.emplace_back(factor.symbol, axis);
        }
      }
    }
  }
  return symbols;
}

std::optional<int64_t> source_size(const std::vector<Metadata>& metadata, const std::string& symbol) {
  const auto entry = std::ranges::find(metadata, std::string(kExampleSizeEntry) + symbol, &Metadata::name);
  if (entry == metadata.end()) return std::nullopt;
  int64_t size = 1;
  std::from_chars(entry->content.text().begin(), entry->content.text().end(), size);
  return size;
}

}  // namespace

DimBindings example_sizes(const Graph& graph, const std::vector<Metadata>& metadata) {
  constexpr int64_t kLargestExample = 1 << 16;
  const DimBindings symbols = symbol_axes(graph);
  if (symbols.empty()) return {};
  for (const bool batch_is_one : {true, false}) {
    for (int64_t size = 0; size <= kLargestExample; size = std::max<int64_t>(1, 2 * size)) {
      DimBindings sizes;
      for (const auto& [symbol, axis] : symbols) {
        sizes.emplace_back(symbol, size == 0                   ? source_size(metadata, symbol).value_or(1)
                                   : axis == 0 && batch_is_one ? 1
                                                               : size);
      }
      if (runs_at(graph, sizes)) return sizes;
    }
  }
  return {};
}

}  // namespace sprat::tflite
