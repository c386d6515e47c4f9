#pragma once

#include <functional>

#include "compose/read_options.h"
#include "driver/command.h"
#include "ir/model.h"

namespace sprat {

Command convert_command();
Command run_command();
Command compare_command();
Command evaluate_command();
Command calibrate_command();
Command dequantize_command();
Command prune_command();
Command extract_command();
Command inspect_command();
Command verify_command();
Command bench_command();
Command list_command();

// What `convert` does, to the model that `load` makes of the path.
using ModelLoader = std::function<Model(const std::string& path, const ReadOptions&, Notes&)>;
using ExtraPasses = std::function<void(Model&, class Optimizer&)>;
// Asked last. After a no, nothing is written.
using Approval = std::function<bool(const Model&, const struct EncodedModel&)>;
Outcome convert_loaded(const ModelLoader& load, const Arguments& arguments, Notes& notes,
                       const ExtraPasses& extra_passes = {}, const Approval& approves = {});

inline constexpr CommandOption kModelOperand = {"model", "MODEL", "A .pt2, .onnx, .tflite or .circle file",
                                                CommandOption::Kind::Operand};

}  // namespace sprat
