#include "ir/declared_storage.h"
#include "ir/operator.h"
#include "ops/deferred_results.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "ops/program.h"

namespace sprat {

std::vector<Tensor> evaluate(const Attributes& attributes, std::span<const Tensor* const> inputs,
                             std::span<const Type> results) {
  Operands operands;
  std::vector<Program::Source> sources;
  for (const Tensor* input : inputs) {
    operands.types.push_back(input != nullptr ? &input->type() : nullptr);
    // They are not passed as constants, which Program would fold by coming back here.
    sources.push_back({operands.types.back()});
  }
  std::vector<Type> types = infer_types(attributes, operands);
  if (attributes.op().evaluate) return attributes.op().evaluate(attributes, inputs);
  for (size_t i = 0; i < results.size(); ++i) types.at(i) = with_declared_storage(attributes, types.at(i), results[i]);
  if (attributes.is<Reshape>()) return {inputs[0]->reinterpreted(types[0])};
  if (auto deferred = deferred_results(attributes, inputs, types)) return *std::move(deferred);

  std::vector<const void*> input_data;
  for (const Tensor* input : inputs) input_data.push_back(input != nullptr ? input->bytes().data() : nullptr);
  const Program program(attributes, sources, types);
  std::vector<Tensor> outputs;
  std::vector<void*> output_data;
  for (const Type& type : types) output_data.push_back(outputs.emplace_back(Tensor::zeros(type)).mutable_data());
  const Bytes scratch = Bytes::allocate(program.scratch_bytes());
  program.run(input_data, output_data, const_cast<uint8_t*>(scratch.data()));
  return outputs;
}

Tensor compute(const Attributes& attributes, const std::vector<Tensor>& inputs) {
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) pointers.push_back(&input);
  return evaluate(attributes, pointers).at(0);
}

}  // namespace sprat
