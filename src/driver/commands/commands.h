#pragma once

#include "driver/command.h"

namespace sprat {

Command convert_command();
Command run_command();
Command inspect_command();
Command verify_command();
Command list_command();

inline constexpr CommandOption kModelOperand = {"model", "MODEL", "A .pt2, .onnx, .tflite or .circle file",
                                                CommandOption::Kind::Operand};

}  // namespace sprat
