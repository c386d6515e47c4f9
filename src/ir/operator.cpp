#include "ir/operator.h"

#include "ir/graph.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {

const Operator Return::kOperator = {
    .name = "return",
    .min_inputs = 0,
    .max_inputs = kAnyCount,
    .make = [](const void*) -> std::shared_ptr<void> { return std::make_shared<Return>(); },
    .list_fields = [](void*, FieldList&) {},
    .infer = [](const Attributes&, const Operands&) { return std::vector<Type>{}; },
    .traits = [](const Attributes&) { return Traits{.has_effects = true}; },
    .scales = [](const Attributes&) { return ScaleRule{}; },
};

const Type& Operands::operator[](size_t index) const {
  if (!has(index)) malformed("input {} is missing", index);
  return *types[index];
}

std::vector<Type> infer_types(const Attributes& attributes, const Operands& operands) {
  const Operator& op = attributes.op();
  try {
    if (operands.size() < op.min_inputs || operands.size() > op.max_inputs) {
      const bool too_few = operands.size() < op.min_inputs;
      malformed("takes at {} {}, not {}", too_few ? "least" : "most",
                counted(too_few ? op.min_inputs : op.max_inputs, "input"), operands.size());
    }
    std::vector<Type> results = op.infer(attributes, operands);
    for (const Type& type : results) type.with_element(type.element).validate();
    return results;
  } catch (const Error& error) {
    throw error.within(attributes.name());
  }
}

}  // namespace sprat
