#include "formats/tflite/file/file.h"

#include "support/error.h"

namespace sprat::tflite {
namespace {

struct BuiltinEntry {
  const char* name;
  uint8_t options;
};

#define SPRAT_TFLITE_ENTRY(name, options) {#name, options},
constexpr BuiltinEntry kBuiltinEntries[] = {SPRAT_TFLITE_BUILTINS(SPRAT_TFLITE_ENTRY)};
#undef SPRAT_TFLITE_ENTRY

const BuiltinEntry* find_builtin(Builtin code) {
  const int64_t index = static_cast<int64_t>(code) - static_cast<int64_t>(Builtin::BEFORE_FIRST) - 1;
  return index >= 0 && index < std::ssize(kBuiltinEntries) ? &kBuiltinEntries[index] : nullptr;
}

}  // namespace

std::string name_of(Builtin code) {
  if (const BuiltinEntry* entry = find_builtin(code)) return entry->name;
  if (code == Builtin::STABLEHLO_COMPOSITE) return "STABLEHLO_COMPOSITE";
  return fmt::format("BUILTIN_{}", static_cast<int32_t>(code));
}

uint8_t options_number(Builtin code) {
  const BuiltinEntry* entry = find_builtin(code);
  return entry != nullptr ? entry->options : 0;
}

int64_t Options::integer(const std::string& name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? 0 : std::get<int64_t>(found->second);
}

float Options::real(const std::string& name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? 0 : std::get<float>(found->second);
}

}  // namespace sprat::tflite
