#include "front/splice.h"

#include "ir/operator.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {

Value& input_named(Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const Port& port : graph.input_ports()) {
    const bool is_it =
        name.empty() ? graph.input_ports().size() == 1 : name == port.name || name == port.signature_name;
    if (is_it) return *graph.inputs()[names.size()];
    names.push_back(printable(port.name));
  }
  throw Error(ErrorKind::Usage,
              name.empty() ? fmt::format("the model has {}", counted(std::ssize(names), "input"))
                           : fmt::format("the model has no input '{}'", printable(name)),
              "set input to one of: " + join(names));
}

std::optional<Type> quantized_storage(const Value& input) {
  const Value* value = &input;
  while (!value->type().is_quantized()) {
    const Node* user = value->only_user();
    if (user == nullptr || user->is<Return>() || user->results().size() != 1 || user->inputs().size() != 1)
      return std::nullopt;
    if (!user->is<Quantize>() && !user->traits().moves_data) return std::nullopt;
    value = user->result();
  }
  return value->type().quantization->per_tensor() ? std::optional(value->type()) : std::nullopt;
}

void splice_before(Graph& graph, Value& input, Type type, const std::string& name,
                   const std::function<Value*(Builder&)>& steps) {
  const Type wanted = input.type();
  if (wanted.is_quantized() && !wanted.quantization->per_tensor()) unsupported("the input has more than one scale");
  const std::vector<Use> uses = input.uses();
  input.set_type(std::move(type));
  Builder b(graph);
  b.set_origin(Origin{.name = name});
  Value* made = steps(b);
  if (is_float(wanted.element)) {
    made = build::cast(b, made->type().is_quantized() ? b.add(Dequantize{}, {made}) : made, wanted.element);
  }
  for (const Use& use : uses) use.user->set_input(use.index, made);
  graph.tidy();
}

}  // namespace sprat
