#include "targets/fused_state.h"

#include "ops/recurrent.h"
#include "support/error.h"
#include "targets/kernels.h"

namespace sprat {

Tensor cleared_variable(const Type& type) {
  constexpr int64_t kMostStateBytes = int64_t{1} << 28;
  if (type.byte_size() > kMostStateBytes) unsupported("a variable is larger than 256 MiB");
  return type.element == ElementType::I8 ? Tensor::filled(type, 0) : Tensor::zeros(type);
}

bool is_private_state(const Value& before, const Value& after) {
  if (!before.is_graph_input() || before.uses().size() != 1 || after.uses().size() != 1) return false;
  const Graph& graph = after.producer()->graph();
  for (size_t i = 0; i < graph.states().size(); ++i) {
    if (graph.inputs()[graph.input_ports().size() + i] != &before) continue;
    return graph.outputs()[graph.output_ports().size() + i] == &after &&
           graph.states()[i].initial == cleared_variable(before.type());
  }
  return false;
}

bool has_fused_form(const Node& lstm, const Target& target) {
  const Type& x = lstm.input(Lstm::kX)->type();
  const Target& runner = target.is_microcontroller ? fallback_of(target) : target;
  if (!x.is_static() || !(x.is_quantized() ? can_run(target, lstm) : has_kernel(runner, "lstm", number_of(x))))
    return false;
  // The writer can fetch the cell from its variable, which is worth it where other operators would change integers.
  if (x.element == ElementType::I8 && target.format == Format::Tflite) return true;
  return lstm.result(2)->uses().empty() || is_private_state(*lstm.input(Lstm::kCell), *lstm.result(2));
}

}  // namespace sprat
