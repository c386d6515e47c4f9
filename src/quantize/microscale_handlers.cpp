#include "ops/microscale.h"
#include "ops/queries.h"
#include "quantize/converter.h"

// The MX schemes round both operands of each product, in blocks along the axis that it sums over.

namespace sprat {
namespace {

int64_t summed_axis(const Node& node, size_t index) {
  const int64_t last = node.input(index)->rank() - 1;
  if (const auto* product = node.get_if<MatMul>())
    return (index == 0 ? product->transpose_a : !product->transpose_b) ? last - 1 : last;
  return index == 0 ? channel_axis(node) : last;
}

bool accepts_product(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  const auto has_blocks = [&](size_t index) {
    const Dim& depth = node.input(index)->shape()[summed_axis(node, index)];
    return depth.is_number() && depth.number() > 1;
  };
  return is_real(node.input(0)) && is_real(node.input(1)) && has_blocks(0) && has_blocks(1);
}

Values build_product(const Node& node, Converter& converter) {
  const MicroscaleElement element =
      converter.scheme().weight_bits == 4 ? MicroscaleElement::Fp4 : MicroscaleElement::Int8;
  Values operands;
  for (const Value* input : node.inputs()) operands.push_back(converter.unchanged(input));
  for (const size_t index : {0, 1})
    operands[index] = converter.add(Microscale{element, summed_axis(node, index)}, {operands[index]});
  return converter.rebuild(node, node.attributes(), std::move(operands));
}

}  // namespace

std::vector<Handler> microscale_handlers() {
  const std::vector<std::string_view> schemes =
      schemes_where([](const Scheme& scheme) { return scheme.kind == Scheme::Kind::Microscaled; });
  return {{"weighted", schemes, {}, accepts_product, build_product},
          {"matmul", schemes, {}, accepts_product, build_product}};
}

}  // namespace sprat
