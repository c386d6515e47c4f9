#pragma once

#include "targets/target.h"

// Which kernels the runtimes behind the TFLite and Circle targets have.

namespace sprat {

inline bool uses_builtins(const Target& target) {
  return target.format == Format::Tflite || target.format == Format::Circle;
}

// The kinds of number that a kernel may compute on. Q8, QU8 and Q16 are quantized; I8, U8 and I16 are plain.
enum class Number : uint8_t { F32, Q8, QU8, Q16, I32, I64, Bool, I8, U8, I16, Other };

Number number_of(const Type& type);

// The type of the values that a node works on, which decides its kernel.
const Type& data_type_of(const Node& node);
inline Number number_of(const Node& node) { return number_of(data_type_of(node)); }
// Whether an input holds indices or sizes, whose type has no bearing on the kernel.
bool holds_positions(const Node& node, size_t input);

// The operator's name, or a narrower one where its forms have different kernels: "log_softmax", "mirror_pad".
std::string_view kernel_name(const Node& node);

// Whether the target's runtime has a kernel for a builtin operator, such as "CONV_2D". For a GPU or an NPU that is the
// accelerator itself, not the CPU that it falls back to.
bool has_builtin(const Target& target, std::string_view builtin, Number number);

// The same for an operator of Sprat's, by kernel_name, whose data is of that kind. It is always true for ONNX and
// C, where only the operator's own ScaleRule decides.
bool has_kernel(const Target& target, std::string_view operator_name, Number number);

// The target that runs what an accelerator does not: litert for litert-gpu, tflm for ethos-u; else the target
// itself. Circle files may hold all that LiteRT runs, which is more than onert does.
const Target& fallback_of(const Target& target);

// Whether a model for the target may hold this operator on such data, on the accelerator or beside it.
bool can_run(const Target& target, std::string_view operator_name, Number number);
bool can_run(const Target& target, const Node& node);

// Whether the runtime's quantized kernel for the node goes wrong on ordinary values, so that no float node should
// become one.
bool has_unsafe_integer_kernel(const Target& target, const Node& node);

// Whether the node is a function of one value that the target can look up in a table, on data of that kind.
bool runs_as_table(const Target& target, const Node& node, Number number);

}  // namespace sprat
