#include "formats/c/program_text.h"

#include "support/error.h"

namespace sprat::c {
namespace {

std::string slot_text(const Slot& slot, const Program& program, const Addresses& addresses, Source& source) {
  const std::string offset = slot.offset != 0 ? fmt::format(" + {}", slot.offset) : "";
  switch (slot.place) {
    case Slot::Place::Input: return fmt::format("(void *)({}{})", addresses.inputs[slot.index], offset);
    case Slot::Place::Output: return fmt::format("(void *)({}{})", addresses.outputs[slot.index], offset);
    case Slot::Place::Scratch: return fmt::format("(void *)({}{})", addresses.scratch, offset);
    case Slot::Place::Constant: {
      const Tensor& constant = program.constants()[slot.index];
      const std::string name = source.constant(constant, addresses.uses_section && is_large(constant));
      return offset.empty() ? "(const void *)" + name : fmt::format("(const void *)((const char *){}{})", name, offset);
    }
    default: return "NULL";
  }
}

std::string call_text(const Call& call, const Program& program, const Addresses& addresses, Source& source,
                      bool is_inlined) {
  std::string arguments;
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const auto& value = call.arguments[index].value;
    if (index > 0) arguments += ", ";
    if (const auto* slot = std::get_if<Slot>(&value)) {
      arguments += slot_text(*slot, program, addresses, source);
    } else if (const auto* record = std::get_if<Record>(&value)) {
      arguments += record_text(*record, source);
    } else if (const auto* real = std::get_if<float>(&value)) {
      arguments += float_literal(*real);
    } else {
      arguments += std::to_string(std::get<int64_t>(value));
    }
  }
  const std::string text = is_inlined ? fmt::format("{}({})", call.kernel.name, arguments)
                                      : fmt::format("SPRAT_ONE_COPY({})({})", call.kernel.name, arguments);
  return call.kernel.can_fail ? fmt::format("if ({} != 0) return 1;\n", text) : text + ";\n";
}

}  // namespace

std::string calls_text(const Program& program, std::span<const Call> calls, const Addresses& addresses, Source& source,
                       bool are_inlined) {
  std::string text;
  for (const Call& call : calls) {
    const int64_t before = source.constant_bytes();
    text += call_text(call, program, addresses, source, are_inlined);
    if (!are_inlined) {
      source.count_call(call.kernel.name, std::ssize(call.arguments));
      continue;
    }
    source.count({fmt::format("inlined:{}", call.kernel.name)});
    source.count({"inlined_call"});
    // Records and walks fold away, but tables of functions stay.
    constexpr int64_t kMostFolded = 128;
    if (source.constant_bytes() - before <= kMostFolded) source.discount_constants(source.constant_bytes() - before);
  }
  return text;
}

std::string record_text(const Record& record, Source& source) {
  return fmt::format("&{}.value", source.record(record.type_name, record.words));
}

const Record* find_record(const Call& call, std::string_view type_name) {
  for (const Argument& argument : call.arguments) {
    const auto* record = std::get_if<Record>(&argument.value);
    if (record != nullptr && record->type_name == type_name) return record;
  }
  return nullptr;
}

}  // namespace sprat::c
