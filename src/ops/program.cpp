#include "ops/program.h"

#include <algorithm>

#include "ir/declared_storage.h"
#include "ir/operator.h"
#include "ir/result_types.h"
#include "ops/fallbacks.h"
#include "ops/folding.h"
#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {
namespace {

std::vector<Program::Source> sources_of(const Node& node) {
  std::vector<Program::Source> sources;
  for (const Value* input : node.inputs()) {
    sources.push_back(input != nullptr ? Program::Source{&input->type(), input->constant()} : Program::Source{});
  }
  return sources;
}

[[noreturn]] void refuse_types(const Attributes& attributes, const std::vector<Slot>& inputs) {
  std::vector<std::string> names;
  for (const Slot& slot : inputs) {
    if (slot)
      names.push_back((slot.type.is_quantized() ? "quantized " : "") + std::string(to_string(slot.type.element)));
  }
  unsupported("there is no {} kernel for {}", attributes.name(), join(names));
}

}  // namespace

Program::Program(const Attributes& attributes, std::span<const Source> inputs, std::span<const Type> results) {
  std::vector<Slot> input_slots, output_slots;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Source& source = inputs[index];
    input_slots.push_back(source.type == nullptr       ? Slot{}
                          : source.constant != nullptr ? constant(*source.constant)
                                                       : Slot{Slot::Place::Input, index, 0, *source.type});
    if (source.type != nullptr) source.type->element_count();  // refuses open sizes
  }
  for (size_t index = 0; index < results.size(); ++index) {
    output_slots.push_back({Slot::Place::Output, index, 0, results[index]});
  }
  apply_into(output_slots, attributes, input_slots);
}

Program::Program(const Node& node) : Program(node.attributes(), sources_of(node), result_types(node)) {}

void Program::run(std::span<const void* const> inputs, std::span<void* const> outputs, void* scratch) const {
  const auto address = [&](const Slot& slot) -> const void* {
    const void* start = slot.place == Slot::Place::Input      ? inputs[slot.index]
                        : slot.place == Slot::Place::Output   ? outputs[slot.index]
                        : slot.place == Slot::Place::Scratch  ? scratch
                        : slot.place == Slot::Place::Constant ? constants_[slot.index].bytes().data()
                                                              : nullptr;
    return start != nullptr ? static_cast<const char*>(start) + slot.offset : nullptr;
  };
  std::vector<KernelWord> words;
  for (const Call& call : calls_) {
    words.resize(call.arguments.size());
    for (size_t i = 0; i < words.size(); ++i) {
      const auto& value = call.arguments[i].value;
      if (const auto* slot = std::get_if<Slot>(&value)) {
        words[i].pointer = address(*slot);
      } else if (const auto* record = std::get_if<Record>(&value)) {
        words[i].pointer = record->words.data();
      } else if (const auto* real = std::get_if<float>(&value)) {
        words[i].real = *real;
      } else {
        words[i].integer = static_cast<int32_t>(std::get<int64_t>(value));
      }
    }
    if (call.kernel.invoke(words.data()) != 0) {
      malformed("its input has a value that it cannot take, such as an index out of range or a divisor of zero");
    }
  }
}

std::optional<Tensor> Program::constant_in(const Slot& slot) const {
  if (slot.place != Slot::Place::Constant) return std::nullopt;
  return Tensor(slot.type, constants_[slot.index].bytes().slice(slot.offset, slot.type.byte_size()));
}

Slot Program::scratch(Type type) {
  const int64_t offset = scratch_used_;
  scratch_used_ = round_up(checked_add(offset, type.byte_size()), kScratchAlignment);
  scratch_peak_ = std::max(scratch_peak_, scratch_used_);
  return {Slot::Place::Scratch, 0, offset, std::move(type)};
}

Slot Program::constant(Tensor tensor) {
  constants_.push_back(std::move(tensor));
  return {Slot::Place::Constant, constants_.size() - 1, 0, constants_.back().type()};
}

Slot Program::table(std::span<const int64_t> numbers) {
  return constant(Tensor::from_ints({ElementType::I32, {Dim(std::ssize(numbers))}}, numbers));
}

void Program::call(Kernel kernel, std::vector<Argument> arguments) {
  std::string signature;
  for (const Argument& argument : arguments) {
    const auto* integer = std::get_if<int64_t>(&argument.value);
    if (integer != nullptr) checked_int32(*integer);
    signature += integer != nullptr ? 'i' : std::holds_alternative<float>(argument.value) ? 'f' : 'p';
  }
  if (signature != kernel.signature) internal_error("{} takes {}, not {}", kernel.name, kernel.signature, signature);
  calls_.push_back({kernel, std::move(arguments)});
}

void Program::apply_into(const std::vector<Slot>& outputs, const Attributes& attributes,
                         const std::vector<Slot>& inputs) {
  if (std::ranges::all_of(outputs, [](const Slot& slot) { return slot.type.element_count() == 0; })) return;
  const Operator& op = attributes.op();
  if (!op.lower) unsupported("{} has no form with fixed sizes", attributes.name());

  // The operands may be the caller's own frame, so they are copied before it is put aside.
  Frame outer = {inputs, outputs};
  std::swap(outer, frame_);
  const int64_t scratch_before = scratch_used_;
  const size_t calls_before = calls_.size();
  op.lower(attributes, *this);
  if (calls_.size() == calls_before) {
    scratch_used_ = scratch_before;
    if (!lower_in_wider_types(attributes, *this)) refuse_types(attributes, frame_.inputs);
  }
  scratch_used_ = scratch_before;
  frame_ = std::move(outer);
}

Slot Program::apply(const Attributes& attributes, const std::vector<Slot>& inputs) {
  return apply_as(infer_types(attributes, operands_of(inputs)).at(0), attributes, inputs);
}

Slot Program::apply_as(const Type& storage, const Attributes& attributes, const std::vector<Slot>& inputs) {
  Type type = with_declared_storage(attributes, infer_types(attributes, operands_of(inputs)).at(0), storage);
  const auto is_known = [](const Slot& slot) { return !slot || slot.place == Slot::Place::Constant; };
  if (std::ranges::all_of(inputs, is_known)) {
    std::vector<std::optional<Tensor>> tensors;
    std::vector<const Tensor*> pointers;
    for (const Slot& slot : inputs) tensors.push_back(constant_in(slot));
    for (const std::optional<Tensor>& tensor : tensors) pointers.push_back(tensor ? &*tensor : nullptr);
    return constant(evaluate(attributes, pointers, {&type, 1}).at(0));
  }
  Slot result = scratch(std::move(type));
  apply_into({result}, attributes, inputs);
  return result;
}

}  // namespace sprat
