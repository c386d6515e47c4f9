#include "targets/kernels.h"

#include <algorithm>

#include "ops/control.h"
#include "ops/dynamic.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace sprat {
namespace {

using NumberSet = uint16_t;

constexpr NumberSet set_of(Number number) { return 1 << static_cast<int>(number); }

constexpr NumberSet kF = set_of(Number::F32);
constexpr NumberSet kQ8 = set_of(Number::Q8);
constexpr NumberSet kQU8 = set_of(Number::QU8);
constexpr NumberSet kQ16 = set_of(Number::Q16);
constexpr NumberSet kI32 = set_of(Number::I32);
constexpr NumberSet kI64 = set_of(Number::I64);
constexpr NumberSet kBool = set_of(Number::Bool);
constexpr NumberSet kI8 = set_of(Number::I8);
constexpr NumberSet kU8 = set_of(Number::U8);
constexpr NumberSet kI16 = set_of(Number::I16);
constexpr NumberSet kQ = kQ8 | kQU8 | kQ16;
constexpr NumberSet kSigned = kQ8 | kQ16;
constexpr NumberSet kBytes = kQ8 | kQU8;
constexpr NumberSet kAny8 = kBytes | kI8 | kU8;
constexpr NumberSet kInts = kI32 | kI64;
constexpr NumberSet kSmall = kI8 | kU8 | kI16;
constexpr NumberSet kNumbers = kF | kQ | kInts | kSmall;
constexpr NumberSet kAny = kNumbers | kBool;
constexpr NumberSet kEvery = kAny | set_of(Number::Other);
// What most of TFLite Micro's kernels that only move data take.
constexpr NumberSet kMicro = kF | kSigned | kI8 | kI16;
constexpr NumberSet kMicro8 = kF | kQ8 | kI8;
// The GPU delegate runs 8-bit models by computing in floating point.
constexpr NumberSet kGpu = kF | kBytes;

struct KernelRow {
  std::string_view builtin;
  std::string_view operator_name;  // empty if the writer alone makes use of it
  NumberSet litert, gpu, tflm, ethos, onert;
};

// clang-format off
constexpr KernelRow kKernelRows[] = {
  // builtin                   operator              LiteRT                          GPU                 TFLite Micro                Ethos-U      onert
  {"ABS",                    "abs",                kF | kSigned | kI32 | kI16,     kGpu,               kF | kSigned,               kQ,          kF},
  {"NEG",                    "neg",                kF | kInts | kI8 | kI16,        kF,                 kF,                         0,           kF | kInts},
  {"SIGN",                   "sign",               kF | kI32,                      kF,                 0,                          0,           0},
  {"FLOOR",                  "floor",              kF,                             kF,                 kF,                         0,           kF},
  {"CEIL",                   "ceil",               kF,                             kF,                 kF,                         0,           0},
  {"ROUND",                  "round",              kF,                             0,                  kF,                         0,           kF},
  {"SQUARE",                 "square",             kF,                             kF,                 kF,                         0,           kF},
  {"SQRT",                   "sqrt",               kF | kSigned,                   kGpu,               kF,                         0,           kF},
  {"RSQRT",                  "rsqrt",              kF | kSigned,                   kGpu,               kF | kSigned,               kSigned,     kF},
  {"EXP",                    "exp",                kF | kSigned,                   kGpu,               kF,                         kSigned,     kF},
  {"LOG",                    "log",                kF | kSigned,                   kGpu,               kF,                         kSigned,     kF},
  {"SIN",                    "sin",                kF,                             kF,                 kF,                         0,           kF},
  {"COS",                    "cos",                kF,                             kF,                 kF,                         0,           kF},
  {"TANH",                   "tanh",               kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kQU8},
  {"LOGISTIC",               "sigmoid",            kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kQU8},
  {"GELU",                   "gelu",               kF | kQ,                        kGpu,               0,                          kBytes,      kF},
  {"GELU",                   "gelu_tanh",          kF | kQ,                        kGpu,               0,                          kBytes,      kF},
  {"HARD_SWISH",             "hard_swish",         kF | kBytes,                    kGpu,               kF | kQ8,                   kBytes,      0},
  {"LEAKY_RELU",             "leaky_relu",         kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF},
  {"ELU",                    "elu",                kF | kQ8,                       kGpu,               kF | kQ8,                   kQ8,         kF},
  {"LOGICAL_NOT",            "not",                kBool,                          0,                  kBool,                      0,           kBool},
  {"RELU",                   "clamp",              kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF},
  {"RELU6",                  "",                   kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF},
  {"RELU_N1_TO_1",           "",                   kF | kBytes,                    kGpu,               0,                          kQ,          0},
  {"RELU_0_TO_1",            "",                   kF | kBytes,                    0,                  0,                          kQ,          0},
  {"ADD",                    "add",                kF | kQ | kInts | kI16,         kGpu,               kF | kSigned | kI32,        kQ | kI32,   kF | kBytes | kInts},
  {"SUB",                    "sub",                kF | kQ | kInts,                kGpu,               kF | kSigned | kI32,        kQ | kI32,   kF | kBytes | kInts},
  {"MUL",                    "mul",                kF | kQ | kInts | kI16,         kGpu,               kF | kSigned | kI32,        kQ | kI32,   kF | kBytes | kInts},
  {"DIV",                    "div",                kF | kQ | kI32,                 kGpu,               kF | kQ8 | kI32,            0,           kF},
  {"FLOOR_DIV",              "floor_div",          kF | kI32 | kI8 | kI16,         kF,                 kF,                         0,           kF | kI32},
  {"FLOOR_MOD",              "floor_mod",          kF | kInts | kI8 | kI16,        kF,                 kF,                         0,           kF | kI64},
  {"POW",                    "pow",                kF | kI32,                      kF,                 0,                          0,           kF},
  {"ATAN2",                  "atan2",              kF,                             0,                  0,                          0,           0},
  {"MAXIMUM",                "maximum",            kNumbers,                       kGpu,               kMicro | kInts,             kQ,          kF},
  {"MINIMUM",                "minimum",            kNumbers,                       kGpu,               kMicro | kInts,             kQ,          kF | kI32},
  {"SQUARED_DIFFERENCE",     "squared_difference", kF | kQ8 | kI32,                kGpu,               kF | kSigned | kI32,        kSigned,     kF},
  {"PRELU",                  "prelu",              kF | kQ,                        kGpu,               kF | kSigned,               kQ,          0},
  {"LOGICAL_AND",            "and",                kBool,                          kBool,              kBool,                      0,           kBool},
  {"LOGICAL_OR",             "or",                 kBool,                          0,                  kBool,                      0,           kBool},
  {"BITWISE_XOR",            "xor",                kI32 | kSmall,                  0,                  0,                          0,           0},
  {"RIGHT_SHIFT",            "shift_right",        kI32 | kSmall,                  0,                  0,                          0,           0},
  {"EQUAL",                  "equal",              kF | kBytes | kInts | kBool,    kF,                 kF | kQ8 | kInts | kBool,   0,           kF | kQU8 | kInts | kBool},
  {"NOT_EQUAL",              "not_equal",          kF | kBytes | kInts | kBool,    kF,                 kF | kQ8 | kInts | kBool,   0,           kF | kQU8 | kInts | kBool},
  {"LESS",                   "less",               kF | kBytes | kInts,            kF,                 kF | kQ8 | kInts,           0,           kF | kQU8 | kInts},
  {"LESS_EQUAL",             "less_equal",         kF | kBytes | kInts,            kF,                 kF | kQ8 | kInts,           0,           kF | kQU8 | kInts},
  {"GREATER",                "greater",            kF | kBytes | kInts,            kF,                 kF | kQ8 | kInts,           0,           kF | kQU8 | kInts},
  {"GREATER_EQUAL",          "greater_equal",      kF | kBytes | kInts,            kF,                 kF | kQ8 | kInts,           0,           kF | kQU8 | kInts},
  {"SELECT_V2",              "select",             kAny,                           kF,                 kMicro,                     0,           kF},
  {"CAST",                   "cast",               kEvery,                         kF | kI32 | kBool,  kMicro | kI32 | kBool,      0,           kF | kInts | kBool | kU8},
  {"BITCAST",                "",                   kEvery,                         0,                  0,                          0,           0},
  {"QUANTIZE",               "quantize",           kEvery,                         kGpu,               kEvery,                     kQ,          kF | kBytes},
  {"DEQUANTIZE",             "dequantize",         kEvery,                         kEvery,             kQ,                         0,           kBytes},
  {"SUM",                    "sum",                kF | kQ | kInts,                kGpu,               kF | kSigned,               kQ,          kF | kQU8 | kI32},
  {"MEAN",                   "mean",               kF | kQ | kInts,                kGpu,               kF | kSigned,               kQ,          kF | kQU8},
  {"REDUCE_PROD",            "product",            kF | kSigned | kInts,           kF,                 0,                          0,           kF | kI32},
  {"REDUCE_MAX",             "max",                kNumbers,                       kGpu,               kMicro8,                    kQ,          kF | kI32},
  {"REDUCE_MIN",             "min",                kNumbers,                       kGpu,               kMicro8,                    kQ,          0},
  {"REDUCE_ANY",             "any",                kBool,                          0,                  0,                          0,           kBool},
  {"REDUCE_ALL",             "all",                kBool,                          0,                  kBool,                      0,           kBool},
  {"ARG_MAX",                "arg_max",            kF | kAny8 | kI32 | kBool,      0,                  kMicro8,                    kBytes,      kF | kQU8 | kI32},
  {"ARG_MIN",                "arg_min",            kF | kAny8 | kI32 | kBool,      0,                  kMicro8,                    0,           kF | kQU8 | kI32},
  {"CUMSUM",                 "cumsum",             kF | kInts,                     kF,                 kF | kQ8,                   0,           0},
  {"TOPK_V2",                "top_k",              kNumbers,                       0,                  0,                          0,           0},
  {"SOFTMAX",                "softmax",            kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kBytes},
  {"LOG_SOFTMAX",            "log_softmax",        kF | kBytes,                    0,                  kF | kQ8,                   0,           kF | kQU8},
  {"L2_NORMALIZATION",       "l2_norm",            kF | kBytes,                    0,                  kF | kQ8,                   0,           kF | kQU8},
  {"CONV_2D",                "conv",               kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kBytes},
  {"DEPTHWISE_CONV_2D",      "",                   kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kBytes},
  {"TRANSPOSE_CONV",         "transposed_conv",    kF | kQ,                        kGpu,               kF | kSigned,               kQ,          0},
  {"FULLY_CONNECTED",        "fully_connected",    kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kQU8},
  {"BATCH_MATMUL",           "matmul",             kF | kSigned,                   kGpu,               kF | kSigned,               kQ8,         kF},
  {"MAX_POOL_2D",            "max_pool",           kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kQU8},
  {"AVERAGE_POOL_2D",        "average_pool",       kF | kQ,                        kGpu,               kF | kSigned,               kQ,          kF | kBytes},
  {"RESIZE_BILINEAR",        "resize_bilinear",    kF | kQ | kSmall,               kGpu,               kMicro8,                    kQ,          kF | kBytes},
  {"RESIZE_NEAREST_NEIGHBOR", "resize_nearest",    kF | kQ | kSmall,               kGpu,               kMicro,                     kQ,          0},
  {"DEPTH_TO_SPACE",         "depth_to_space",     kF | kAny8 | kInts,             kGpu,               kMicro8,                    0,           kF | kBytes | kInts},
  {"SPACE_TO_DEPTH",         "space_to_depth",     kF | kAny8 | kInts,             kGpu,               kMicro8,                    0,           kF | kQU8},
  {"SPACE_TO_BATCH_ND",      "space_to_batch",     kAny,                           0,                  kMicro8,                    0,           kF | kQU8},
  {"BATCH_TO_SPACE_ND",      "batch_to_space",     kAny,                           0,                  kMicro8,                    0,           kF | kQU8},
  {"RESHAPE",                "reshape",            kEvery,                         kGpu | kI32 | kBool, kAny,                      kQ | kI32,   kAny},
  {"TRANSPOSE",              "transpose",          kAny,                           kGpu,               kMicro,                     kQ | kI32,   kF | kQU8 | kI32},
  {"SLICE",                  "slice",              kAny,                           kGpu,               kMicro | kI32 | kBool,      kQ,          kF | kQU8},
  {"STRIDED_SLICE",          "dynamic_slice",      kAny,                           kGpu,               kMicro | kI32 | kBool,      kQ | kI32,   kF | kInts},
  {"REVERSE_V2",             "",                   kAny,                           0,                  kAny,                       0,           kF},
  {"SPLIT",                  "split",              kNumbers,                       kGpu,               kMicro | kI32,              kQ,          kF | kQU8 | kInts},
  {"SPLIT_V",                "",                   kNumbers,                       kGpu,               kMicro | kI32,              kQ,          kF | kQU8 | kInts},
  {"CONCATENATION",          "concat",             kAny,                           kGpu,               kMicro | kInts | kBool,     kQ,          kF | kBytes | kInts},
  {"PACK",                   "",                   kNumbers,                       kGpu,               kMicro | kInts,             kQ,          kF | kI32},
  {"PAD",                    "pad",                kAny,                           kGpu,               kMicro | kI32,              kQ,          kF | kBytes},
  {"PADV2",                  "",                   kAny,                           kGpu,               kMicro | kI32,              kQ,          kF | kBytes},
  {"MIRROR_PAD",             "mirror_pad",         kAny,                           kGpu,               kMicro8,                    kQ,          0},
  {"BROADCAST_TO",           "broadcast",          kAny,                           0,                  kAny,                       0,           kF | kI32},
  {"BROADCAST_TO",           "dynamic_broadcast",  kAny,                           0,                  kAny,                       0,           kF | kI32},
  {"TILE",                   "tile",               kAny,                           kGpu,               0,                          kQ,          kF},
  {"GATHER",                 "gather",             kAny,                           0,                  kMicro8,                    0,           kF | kQU8 | kI32},
  {"GATHER_ND",              "gather_nd",          kAny,                           0,                  kMicro8,                    0,           0},
  {"EMBEDDING_LOOKUP",       "",                   kEvery,                         0,                  0,                          0,           0},
  {"SCATTER_ND",             "scatter_nd",         kF | kInts | kI8 | kU8,         0,                  0,                          0,           0},
  {"DYNAMIC_UPDATE_SLICE",   "update_slice",       kAny,                           0,                  kMicro | kI32,              0,           0},
  {"WHERE",                  "non_zero",           kF | kInts | kBool | kI8 | kU8, 0,                  0,                          0,           0},
  {"RANGE",                  "range",              kF | kInts,                     0,                  0,                          0,           kF | kI32},
  {"RESHAPE",                "dynamic_reshape",    kEvery,                         0,                  kAny,                       0,           kAny},
  {"SHAPE",                  "shape_of",           kEvery,                         0,                  kAny,                       0,           kAny},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM", "lstm",         kF | kQ8,                       0,                  kF | kSigned,               kQ8,         0},
  {"SVDF",                   "svdf",               kF | kQ8,                       0,                  kF | kQ8,                   0,           0},
  {"RFFT2D",                 "rfft",               kF,                             0,                  0,                          0,           0},
  {"COMPLEX_ABS",            "",                   kEvery,                         0,                  0,                          0,           0},
  {"REAL",                   "",                   kEvery,                         0,                  0,                          0,           0},
  {"IMAG",                   "",                   kEvery,                         0,                  0,                          0,           0},
  {"TFLite_Detection_PostProcess", "detect_boxes", kF | kQU8,                      0,                  kF,                         0,           kF},
  {"DENSIFY",                "",                   kEvery,                         kEvery,             0,                          0,           0},
  {"IF",                     "if",                 kEvery,                         0,                  kEvery,                     0,           kEvery},
  {"WHILE",                  "while",              kEvery,                         0,                  kEvery,                     0,           kEvery},
  {"CALL_ONCE",              "",                   kEvery,                         0,                  kEvery,                     0,           0},
  {"VAR_HANDLE",             "",                   kEvery,                         0,                  kEvery,                     0,           0},
  {"READ_VARIABLE",          "",                   kEvery,                         0,                  kEvery,                     0,           0},
  {"ASSIGN_VARIABLE",        "",                   kEvery,                         0,                  kEvery,                     0,           0},
  {"INSTANCE_NORM",          "",                   0,                              0,                  0,                          0,           0},
  {"QUANTIZE",               "microscale",         0,                              0,                  0,                          0,           kF},
  {"RMS_NORM",               "rms_norm",           0,                              0,                  0,                          0,           kF},
};
// clang-format on

NumberSet KernelRow::* column_of(const Target& target) {
  if (target.name == "litert-gpu") return &KernelRow::gpu;
  if (target.name == "tflm") return &KernelRow::tflm;
  if (target.name == "ethos-u") return &KernelRow::ethos;
  return target.format == Format::Circle ? &KernelRow::onert : &KernelRow::litert;
}

bool has_row(const Target& target, std::string_view KernelRow::* key, std::string_view name, Number number) {
  const auto* row = std::ranges::find(kKernelRows, name, key);
  return row != std::end(kKernelRows) && (row->*column_of(target) & set_of(number)) != 0;
}

}  // namespace

Number number_of(const Type& type) {
  const bool quantized = type.is_quantized();
  switch (type.element) {
    case ElementType::F32: return Number::F32;
    case ElementType::I8: return quantized ? Number::Q8 : Number::I8;
    case ElementType::U8: return quantized ? Number::QU8 : Number::U8;
    case ElementType::I16: return quantized ? Number::Q16 : Number::I16;
    case ElementType::I32: return quantized ? Number::Other : Number::I32;
    case ElementType::I64: return quantized ? Number::Other : Number::I64;
    case ElementType::Bool: return Number::Bool;
    default: return Number::Other;
  }
}

const Type& data_type_of(const Node& node) {
  const Value* data = node.input(node.is<Select>() ? 1 : 0);
  return (data != nullptr ? data : node.result())->type();
}

bool holds_positions(const Node& node, size_t input) {
  if (node.is<UpdateSlice>()) return input == 2;
  if (node.is<ScatterElements>() || node.is<ScatterNd>()) return input == 1;
  return input > 0 && (node.is<Gather>() || node.is<GatherElements>() || node.is<GatherNd>() ||
                       node.is<DynamicSlice>() || node.is<DynamicReshape>() || node.is<DynamicBroadcast>());
}

std::string_view kernel_name(const Node& node) {
  if (const auto* softmax = node.get_if<Softmax>()) return softmax->logarithm ? "log_softmax" : "softmax";
  if (const auto* pad = node.get_if<Pad>()) return pad->mode == PadMode::Constant ? "pad" : "mirror_pad";
  return node.op_name();
}

bool has_builtin(const Target& target, std::string_view builtin, Number number) {
  return has_row(target, &KernelRow::builtin, builtin, number);
}

bool has_kernel(const Target& target, std::string_view operator_name, Number number) {
  return !uses_builtins(target) || has_row(target, &KernelRow::operator_name, operator_name, number);
}

const Target& fallback_of(const Target& target) {
  if (target.name == "ethos-u") return find_target(Format::Tflite, "tflm");
  return target.name == "litert-gpu" || target.format == Format::Circle ? find_target(Format::Tflite, "litert")
                                                                        : target;
}

bool can_run(const Target& target, std::string_view operator_name, Number number) {
  return has_kernel(target, operator_name, number) || has_kernel(fallback_of(target), operator_name, number);
}

// DIV shifts a quotient that is small beside the result's step by over 31 bits, and stops at a divisor that rounds to
// zero.
bool has_unsafe_integer_kernel(const Target& target, const Node& node) {
  return uses_builtins(target) && node.op_name() == "div";
}

bool runs_as_table(const Target& target, const Node& node, Number number) {
  const bool takes_bytes = number == Number::Q8 || (number == Number::QU8 && !target.is_microcontroller);
  return node.is<Unary>() && takes_bytes && has_kernel(target, "gather", number);
}

bool can_run(const Target& target, const Node& node) {
  return node.is<Opaque>() || node.is<DimValues>() || can_run(target, kernel_name(node), number_of(node));
}

}  // namespace sprat
