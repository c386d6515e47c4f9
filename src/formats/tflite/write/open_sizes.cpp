#include "formats/tflite/write/subgraph_writer.h"

// Symbolic sizes are computed at run time from the shapes of the tensors that have them.

namespace sprat::tflite {
namespace {

Type size_list(int64_t count) { return {ElementType::I32, {count}}; }

}  // namespace

TensorId SubgraphWriter::dims(const Shape& sizes) {
  if (all_numbers(sizes)) return ints(to_ints(sizes));
  Ints parts;
  for (const Dim& size : sizes) parts.push_back(size_tensor(size));
  return parts.size() == 1 ? parts[0] : apply(Builtin::CONCATENATION, parts, size_list(std::ssize(sizes)));
}

std::optional<TensorId> SubgraphWriter::measured_size(const Dim& size) {
  const auto source = size_sources_.find(size.to_string());
  if (source == size_sources_.end()) return std::nullopt;
  const auto [tensor, axis] = source->second;
  const TensorId shape =
      apply(Builtin::SHAPE, {tensor}, size_list(type(tensor).rank()), Options().set("type", TensorType::I32));
  return apply(Builtin::STRIDED_SLICE, {shape, ints({axis}), ints({axis + 1}), ints({1})}, size_list(1));
}

TensorId SubgraphWriter::size_tensor(const Dim& size) {
  if (size.is_number()) return ints({size.number()});
  if (size.is_unknown()) unsupported("it needs a size that is known only at run time");
  if (const auto known = size_tensors_.find(size.to_string()); known != size_tensors_.end()) return known->second;
  if (const std::optional<TensorId> measured = measured_size(size)) return size_tensors_[size.to_string()] = *measured;

  const auto combine = [&](Builtin code, TensorId a, TensorId b) {
    return a == kAbsent ? b : apply(code, {a, b}, size_list(1));
  };
  if (!size.symbol_name().empty()) {
    // An input may have only a multiple of the symbol, such as 2 * n + 1.
    for (const auto& [text, source] : size_sources_) {
      const Dim other = type(source.first).shape[source.second];
      const Dim offset = other.substitute({{size.to_string(), 0}});
      const Dim factor = other.substitute({{size.to_string(), 1}}) - offset;
      if (!offset.is_number() || !factor.is_number() || other != factor * size + offset) continue;
      const TensorId multiple = combine(Builtin::SUB, size_tensor(other), size_tensor(offset));
      return size_tensors_[size.to_string()] = combine(Builtin::DIV, multiple, size_tensor(factor));
    }
    unsupported("it needs the size {}, which no input of its graph has", size.to_string());
  }

  TensorId sum = kAbsent;
  for (const DimTerm& term : size.terms()) {
    TensorId product = term.coefficient == 1 && !term.factors.empty() ? kAbsent : ints({term.coefficient});
    for (const DimFactor& factor : term.factors) {
      const TensorId part = factor.symbol.empty()
                                ? apply(Builtin::FLOOR_DIV,
                                        {size_tensor(factor.numerator), size_tensor(factor.denominator)}, size_list(1))
                                : size_tensor(Dim::symbol(factor.symbol));
      product = combine(Builtin::MUL, product, part);
    }
    sum = combine(Builtin::ADD, sum, product);
  }
  return size_tensors_[size.to_string()] = sum;
}

}  // namespace sprat::tflite
