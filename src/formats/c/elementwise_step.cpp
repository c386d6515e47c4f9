#include "formats/c/elementwise_step.h"

#include <algorithm>

#include "formats/c/program_text.h"
#include "ir/operator.h"
#include "ops/elementwise.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// The node's own program for one element. Once it is inlined, its loops and tables of strides fold away.
Step generic_step(const Node& node) {
  Step step{.node = &node, .kernel = "elementwise", .cost = 20};
  std::vector<Type> types;
  std::vector<std::optional<Tensor>> built_in;
  for (const Value* input : node.inputs()) {
    types.push_back(input->type().with_shape({1}));
    const bool is_scalar = input->constant() != nullptr && input->type().element_count() == 1;
    built_in.push_back(is_scalar ? std::optional(input->constant()->reinterpreted(types.back())) : std::nullopt);
    if (!is_scalar) step.operands.push_back(input);
  }
  std::vector<Program::Source> sources;
  for (size_t i = 0; i < types.size(); ++i) sources.push_back({&types[i], built_in[i] ? &*built_in[i] : nullptr});
  const Type result_type = node.result()->type().with_shape({1});
  const auto program = std::make_shared<const Program>(node.attributes(), sources, std::span(&result_type, 1));
  step.can_fail = std::ranges::any_of(program->calls(), [](const Call& call) { return call.kernel.can_fail; });

  step.on_elements = [program, built_in](const Step::Names& operands, const std::string& result, Source& source) {
    Addresses addresses{.outputs = {"(char *)&" + result}, .scratch = "spare.bytes"};
    auto operand = operands.begin();
    for (const auto& constant : built_in) addresses.inputs.push_back(constant ? "" : "(const char *)&" + *operand++);
    std::string calls = calls_text(*program, program->calls(), addresses, source, true);
    if (program->scratch_bytes() == 0) return calls;
    return fmt::format("{{\n  union {{ int64_t aligned; char bytes[{}]; }} spare;\n{}}}\n", program->scratch_bytes(),
                       indented(calls));
  };
  return step;
}

// Helium adds, subtracts and multiplies four floats at once.
void add_float_runs(Step& step, const Binary& binary) {
  const std::string arguments =
      fmt::format("{}, {}, {}", static_cast<int>(binary.kind), float_literal(binary.activation.low),
                  float_literal(binary.activation.high));
  step.cost = 2;
  step.on_runs = [arguments, clamps = !binary.activation.is_none()](const Step::Names& in, const std::string& out,
                                                                    const std::string& count, Source& source) {
    source.count({"float_run", {{"clamps", clamps}}});
    return fmt::format("sprat_float_run({}, {}, {}, {}, {});\n", in[0], in[1], out, count, arguments);
  };
}

}  // namespace

Step table_step(const Node& node, const Table& table, const Core& core) {
  const Tensor bytes = table.results.reinterpreted({ElementType::U8, table.results.type().shape});
  const std::string_view type = type_name(node.result()->type().element);
  Step step{.node = &node, .operands = {table.argument}, .kernel = "table"};
  step.cost = core.instructions == InstructionSet::Helium ? 0.25 : 4.5;
  step.on_elements = [=](const Step::Names& operands, const std::string& result, Source& source) {
    source.count({"look_up"});
    return fmt::format("{} = ({}){}[(uint8_t){}];\n", result, type, source.constant(bytes), operands[0]);
  };
  step.on_runs = [=](const Step::Names& operands, const std::string& result, const std::string& count, Source& source) {
    source.count({"look_up_run"});
    return fmt::format("sprat_look_up_bytes({}, {}, {}, {});\n", operands[0], source.constant(bytes), result, count);
  };
  return step;
}

std::optional<Step> elementwise_step(const Node& node, const Lowering& lowering) {
  if (!node.traits().elementwise || node.results().size() != 1) return std::nullopt;
  const auto is_uniform = [](const Value* value) {
    if (value == nullptr || !value->type().is_static() || value->type().element_count() == 0) return false;
    return !value->type().is_quantized() || value->type().quantization->per_tensor();
  };
  if (!is_uniform(node.result()) || !std::ranges::all_of(node.inputs(), is_uniform)) return std::nullopt;
  if (std::optional<Step> tuned = pairwise_step(node, lowering)) return tuned;

  std::optional<Step> step;
  try {
    step = generic_step(node);
  } catch (const Error&) {
    // The node is refused again when it becomes a layer of its own, where the message can name it.
    return std::nullopt;
  }
  const auto* binary = node.get_if<Binary>();
  if (lowering.core.instructions == InstructionSet::Helium && binary != nullptr && binary->kind <= BinaryKind::Mul &&
      node.result()->type().element == ElementType::F32 && step->operands.size() == 2) {
    add_float_runs(*step, *binary);
  }
  return step;
}

std::string function_on_runs(const Step& step, size_t first, Source& source) {
  const ElementType element = step.result()->type().element;
  const std::string count = fmt::format("bytes / {}", size_of(element));
  const auto in_order = [&](const char* a, const char* b) {
    return first == 0 ? Step::Names{a, b} : Step::Names{b, a};
  };
  std::string body;
  if (step.on_runs) {
    body = step.on_runs(in_order("first", "second"), "out", count, source);
  } else {
    body = fmt::format(
        "for (int32_t i = 0; i < {1}; ++i) {{\n"
        "  const {0} a = ((const {0} *)(const void *)first)[i], b = ((const {0} *)(const void *)second)[i];\n"
        "  {0} sum = 0;\n{2}  (({0} *)(void *)out)[i] = sum;\n}}\n",
        type_name(element), count, indented(step.on_elements(in_order("a", "b"), "sum", source)));
  }
  std::string name = source.unique_name("add");
  source.count({"add_function"});
  source.add_function(fmt::format(
      "static SPRAT_FLATTEN void {}(const int8_t *first, const int8_t *second, int8_t *out, int32_t bytes) {{\n{}}}\n",
      name, indented(body)));
  return name;
}

}  // namespace sprat::c
