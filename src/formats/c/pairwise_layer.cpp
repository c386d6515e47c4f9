// int8 Add, Sub and Mul, where an operand has the result's shape or repeats along its leading axes.

#include "formats/c/kernel_family.h"
#include "formats/c/layer.h"
#include "ops/elementwise.h"
#include "ops/fixed_point.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::c {
namespace {

// The fields of a sprat_pairwise, and the operands in its order.
struct Pairwise {
  const Value* a;
  const Value* b;
  Ints fields;
};

std::optional<Pairwise> pairwise_of(const Node& node, const Binary& binary) {
  const Value* a = node.input(0);
  const Value* b = node.input(1);
  const Type& result = node.result()->type();
  int64_t a_sign = 1;
  int64_t b_sign = binary.kind == BinaryKind::Sub ? -1 : 1;
  FixedScale b_scale;
  FixedScale scale;
  if (binary.kind == BinaryKind::Mul) {
    scale = mul_scale(a->type(), b->type(), result);
  } else {
    AddScales scales = add_scales(a->type(), b->type(), result);
    if (a->type().scale() < b->type().scale()) {
      std::swap(a, b);
      std::swap(a_sign, b_sign);
      std::swap(scales.a, scales.b);
    }
    const bool a_is_halved = scales.a.multiplier == 1 << 30 && scales.a.shift == 0;
    if (scales.left_shift != 20 || !a_is_halved || scales.b.shift > 0 || scales.b.shift < -30) return std::nullopt;
    b_scale = scales.b;
    scale = scales.result;
  }
  if (!is_small_scale(scale)) return std::nullopt;
  const StoredRange range = stored_range(binary.activation, result);
  return Pairwise{
      a,
      b,
      {binary.kind == BinaryKind::Mul, a->type().zero_point(), b->type().zero_point(), a_sign, b_sign,
       b_scale.multiplier, -b_scale.shift, scale.multiplier, -scale.shift, result.zero_point(), range.low, range.high}};
}

// Whether the operand's elements, over and over, line up with the result's.
bool repeats_in(const Type& operand, const Type& result) {
  int64_t axis = 0;
  while (axis < operand.rank() && operand.size(axis) == 1) ++axis;
  return std::equal(operand.shape.begin() + axis, operand.shape.end(), result.shape.end() - (operand.rank() - axis));
}

}  // namespace

std::optional<Layer> pairwise_layer(const Node& node, Lowering& lowering) {
  const auto* binary = node.get_if<Binary>();
  if (binary == nullptr || binary->kind > BinaryKind::Mul) return std::nullopt;
  const Type& result = node.result()->type();
  const int64_t count = result.element_count();
  if (!is_per_tensor(result, ElementType::I8) || count == 0) return std::nullopt;
  int64_t run = count;
  for (const Value* input : node.inputs()) {
    if (!is_per_tensor(input->type(), ElementType::I8) || !repeats_in(input->type(), result)) return std::nullopt;
    run = std::min(run, input->type().element_count());
  }
  const std::optional<Pairwise> pairwise = pairwise_of(node, *binary);
  if (!pairwise) return std::nullopt;

  struct Operand {
    const Tensor* constant;
    plan::BufferId buffer;
    bool repeats;
  };
  const plan::BufferId output = lowering.buffer(node.result());
  const int64_t rows = Lowering::rows_of(result);
  const bool is_helium = lowering.core.instructions == InstructionSet::Helium;
  Layer layer{.task = {.writes = {output}, .steps = rows > 1 ? rows : 0}, .kernel = "pairwise"};
  std::vector<Operand> operands;
  for (const Value* value : {pairwise->a, pairwise->b}) {
    const bool repeats = value->type().element_count() < count;
    operands.push_back({value->constant(), value->constant() ? 0 : lowering.buffer(value), repeats});
    if (!repeats && (value->constant() != nullptr || value->rank() != result.rank())) layer.task.steps = 0;
    if (value->constant() != nullptr) continue;
    layer.task.reads.push_back(repeats ? plan::Read{operands.back().buffer}
                                       : plan::Read{operands.back().buffer, plan::RowWindow{}, 0});
  }
  layer.task.cost = (is_helium ? 4.5 : 15.0) * static_cast<double>(count);
  layer.task.cost_in_steps = layer.task.cost + 50.0 * static_cast<double>(rows);

  layer.write = [=, fields = join(pairwise->fields, ", ")](const Site& site, Source& source) {
    const int64_t part = site.in_steps() ? count / rows : count;
    const std::string advance = run < part ? " + at" : "";
    std::string arguments;
    for (const Operand& operand : operands) {
      const std::string start = operand.constant != nullptr ? source.constant(*operand.constant)
                                : operand.repeats           ? site.whole(operand.buffer)
                                                            : site.part(operand.buffer);
      arguments += start + (operand.repeats ? "" : advance) + ", ";
    }
    arguments += fmt::format("{}{}, {}", site.part(output), advance, std::min(run, part));
    const std::string loop = run < part ? fmt::format("for (int32_t at = 0; at < {}; at += {}) ", part, run) : "";
    source.count_code(is_helium ? 50 : 300);
    if (is_helium)
      return fmt::format("{}{}({});\n", loop, source.kernel("SPRAT_HELIUM_PAIRWISE", fields, 160), arguments);
    return fmt::format("static const sprat_pairwise layer = {{{}}};\n{}sprat_pairwise_run({}, &layer);\n", fields, loop,
                       arguments);
  };
  return layer;
}

}  // namespace sprat::c
