// Add, Sub and Mul on int8 and int16.

#include <algorithm>

#include "formats/c/elementwise_step.h"
#include "formats/c/int8_layer.h"
#include "ops/elementwise.h"
#include "runtime/rows/elementwise.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::c {
namespace {

// The fields of a sprat_pairwise, and whether its `a` is the node's second input.
struct Pairwise {
  Ints fields;
  bool swaps = false;
};

std::optional<Pairwise> pairwise_of(const Node& node, const Binary& binary) {
  const Type* a = &node.input(0)->type();
  const Type* b = &node.input(1)->type();
  const Type& result = node.result()->type();
  const bool swaps = binary.kind != BinaryKind::Mul && a->scale() < b->scale();
  int64_t a_sign = 1;
  int64_t b_sign = binary.kind == BinaryKind::Sub ? -1 : 1;
  if (swaps) {
    std::swap(a, b);
    std::swap(a_sign, b_sign);
  }
  const AddScales scales =
      binary.kind == BinaryKind::Mul ? AddScales{.result = mul_scale(*a, *b, result)} : add_scales(*a, *b, result);
  const bool a_is_halved = scales.a.multiplier == 1 << 30 && scales.a.shift == 0;
  if (binary.kind != BinaryKind::Mul && (!a_is_halved || scales.b.shift > 0 || scales.b.shift < -30)) return {};
  if (!is_small_scale(scales.result)) return std::nullopt;
  const StoredRange range = stored_range(binary.activation, result);
  return Pairwise{{static_cast<int64_t>(size_of(result.element)), binary.kind == BinaryKind::Mul, a->zero_point(),
                   b->zero_point(), scales.left_shift, a_sign, b_sign, scales.b.multiplier, -scales.b.shift,
                   scales.result.multiplier, -scales.result.shift, result.zero_point(), range.low, range.high},
                  swaps};
}

sprat_pairwise record_of(const Ints& fields) {
  const std::vector<int32_t> words(fields.begin(), fields.end());
  sprat_pairwise pairwise{};
  std::memcpy(&pairwise, words.data(), sizeof pairwise);
  return pairwise;
}

// For a sum of int8, what each value of b adds.
Tensor terms_of(const sprat_pairwise& pairwise) {
  std::vector<int32_t> terms(256);
  for (int32_t b = INT8_MIN; b <= INT8_MAX; ++b) terms[b & 255] = sprat_pairwise_term(b, &pairwise);
  return Tensor::of(terms);
}

Piece pairwise_piece(std::string kind, const sprat_pairwise& p, int64_t copies, bool has_table) {
  const bool scales_b = !p.multiplies && !has_table;
  const int64_t multipliers = int{p.multiplier != SPRAT_HALF} + int{scales_b && p.b_multiplier != SPRAT_HALF};
  const int32_t highest = p.bytes == 1 ? INT8_MAX : INT16_MAX;
  const auto each = [&](bool has) { return has ? copies : 0; };
  return {std::move(kind),
          {{"copies", copies},
           {"sums", each(scales_b)},
           {"shifts_b", each(scales_b && p.b_shift > 0)},
           {"multipliers", multipliers * copies},
           {"negatives", each(p.low < p.zero)},
           {"limits", each(p.low >= -highest || p.high < highest)},
           {"wide_product", each(p.multiplies && p.bytes == 2 && multipliers > 0)}}};
}

}  // namespace

std::optional<Step> pairwise_step(const Node& node, const Lowering& lowering) {
  const Core& core = lowering.core;
  const auto* binary = node.get_if<Binary>();
  if (binary == nullptr || binary->kind > BinaryKind::Mul) return std::nullopt;
  const ElementType element = node.result()->type().element;
  const auto suits = [&](const Value* value) {
    return is_per_tensor(value->type(), element) &&
           (element == ElementType::I8 || (element == ElementType::I16 && value->type().zero_point() == 0));
  };
  if (!suits(node.result()) || !std::ranges::all_of(node.inputs(), suits)) return std::nullopt;
  const std::optional<Pairwise> pairwise = pairwise_of(node, *binary);
  if (!pairwise) return std::nullopt;

  const bool is_helium = core.instructions == InstructionSet::Helium;
  const size_t a = pairwise->swaps ? 1 : 0;
  const std::string fields = join(pairwise->fields, ", ");
  Step step{
      .node = &node, .operands = {node.input(0), node.input(1)}, .kernel = "pairwise", .cost = is_helium ? 4.5 : 15};
  const sprat_pairwise record = record_of(pairwise->fields);
  const Type& type = node.result()->type();
  // A run does four elements at a time, and then the rest.
  const int64_t copies = type.rank() > 0 && type.size(type.rank() - 1) % 4 == 0 ? 4 : 5;
  step.on_elements = [=](const Step::Names& in, const std::string& out, Source& source) {
    source.count(pairwise_piece("pairwise", record, 1, false));
    return fmt::format("{} = ({})sprat_pairwise_one({}, {}, &(const sprat_pairwise){{{}}});\n", out, type_name(element),
                       in[a], in[1 - a], fields);
  };
  if (!is_helium && (element != ElementType::I8 || lowering.wants_small_code())) return step;
  if (!is_helium) {
    // The table takes 1 KB.
    const bool has_table = binary->kind != BinaryKind::Mul && node.result()->type().element_count() >= 1024;
    step.cost = has_table ? 11 : 15;
    step.on_runs = [=](const Step::Names& in, const std::string& out, const std::string& count, Source& source) {
      source.count(pairwise_piece("pairwise_run", record, copies, has_table));
      return fmt::format("sprat_pairwise_run({}, {}, {}, {}, {}, &(const sprat_pairwise){{{}}});\n", in[a], in[1 - a],
                         out, count, has_table ? source.constant(terms_of(record)) : "NULL", fields);
    };
    return step;
  }
  step.on_runs = [=](const Step::Names& in, const std::string& out, const std::string& count, Source& source) {
    source.count({"pairwise_call"});
    return fmt::format(
        "{}({}, {}, {}, {});\n",
        source.kernel("SPRAT_HELIUM_PAIRWISE", fields, pairwise_piece("helium_pairwise", record, 1, false)), in[a],
        in[1 - a], out, count);
  };
  return step;
}

}  // namespace sprat::c
