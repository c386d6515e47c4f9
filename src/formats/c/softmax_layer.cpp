// Softmax along the last axis.

#include "formats/c/layer.h"
#include "formats/c/program_text.h"
#include "ops/reduction.h"
#include "runtime/generic/softmax.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// The exponential of each distance below the maximum, if the operator itself would work in such fixed-point steps.
std::optional<Tensor> int8_terms(const Node& node) {
  const Program program(node);
  const Record* record =
      program.calls().size() == 1 ? find_record(program.calls()[0], "sprat_softmax_scales") : nullptr;
  if (record == nullptr || node.result()->type().element != ElementType::I8) return std::nullopt;
  sprat_softmax_scales scales{};
  std::memcpy(&scales, record->words.data(), sizeof scales);
  std::vector<int32_t> terms(256);
  for (int32_t distance = 0; distance < 256; ++distance)
    terms[distance] = sprat_softmax_term(&scales, nullptr, distance);
  return Tensor::of(terms);
}

}  // namespace

std::optional<Layer> softmax_layer(const Node& node, Lowering& lowering) {
  const auto* softmax = node.get_if<Softmax>();
  if (softmax == nullptr || softmax->logarithm || !(softmax->beta > 0) || node.input(0)->constant() != nullptr)
    return {};
  const Type& type = node.input(0)->type();
  const int64_t count = type.element_count();
  const int64_t length = type.size(softmax->axis);
  const int64_t rows = Lowering::rows_of(type);
  if (softmax->axis != type.rank() - 1 || count == 0) return std::nullopt;
  if (type.element == ElementType::I16) {
    // Its own kernel works by tables, and lacks only the constants.
    Layer layer = program_layer(node, lowering, true);
    layer.kernel = "softmax";
    return layer;
  }

  std::optional<Tensor> terms;
  if (type.element == ElementType::I8 && length < 4096) terms = int8_terms(node);
  if (!terms && (type.element != ElementType::F32 || length > 65536)) return std::nullopt;

  const plan::BufferId input = lowering.buffer(node.input(0));
  const plan::BufferId output = lowering.buffer(node.result());
  const double cost = 40.0 * static_cast<double>(count);
  Layer layer{.kernel = "softmax", .inlines_calls = true};
  layer.task = {.reads = {{input, plan::RowWindow{}, 0}},
                .writes = {output},
                .steps = rows > 1 ? rows : 0,
                .cost = cost,
                .cost_in_steps = cost + 40.0 * static_cast<double>(rows)};
  layer.write = [=, beta = softmax->beta](const Site& site, Source& source) {
    const std::string_view kernel = terms ? "sprat_softmax_int8" : "sprat_softmax_floats";
    source.count({std::string(kernel), {{"length", unrolled(length)}, {"lines", count > length}}});
    return fmt::format("{}((const void *)({}), (void *)({}), {}, {}, {});\n", kernel, site.part(input),
                       site.part(output), count / length / (site.in_steps() ? rows : 1), length,
                       terms ? source.constant(*terms) : float_literal(beta));
  };
  return layer;
}

}  // namespace sprat::c
