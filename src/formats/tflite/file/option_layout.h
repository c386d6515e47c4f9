#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sprat::tflite {

struct OptionField {
  enum class Kind : uint8_t { Byte, Int, Long, Float, IntList, FloatList, Text };

  std::string name;
  Kind kind = Kind::Byte;
  uint16_t slot = 0;  // its offset in the vtable
  int64_t fallback = 0;
};

// The fields of the options table with that number, as schema.fbs has them.
const std::vector<OptionField>& option_layout(uint8_t number);

}  // namespace sprat::tflite
