#include "formats/tflite/write/versions.h"

#include <algorithm>

#include "formats/tflite/conventions.h"
#include "ops/control.h"

namespace sprat::tflite {
namespace {

// The version that first took each type of data, and a rank above 4.
struct TypeVersions {
  Builtin code;
  uint8_t i8 = 1, i16 = 1, i32 = 1, i64 = 1, boolean = 1, high_rank = 1;
};

constexpr TypeVersions kTypeVersions[] = {
    {Builtin::ABS, 2, 3, 5},
    {Builtin::ADD, 2, 3, 1, 4},
    {Builtin::ARG_MAX, 2, 1, 1, 1, 3},
    {Builtin::ARG_MIN, 2, 1, 1, 1, 3},
    {Builtin::AVERAGE_POOL_2D, 2, 3},
    {Builtin::BATCH_MATMUL, 2, 3},
    {Builtin::BATCH_TO_SPACE_ND, 2, 4},
    {Builtin::BROADCAST_TO, 3, 3},
    {Builtin::CONCATENATION, 2, 3},
    {Builtin::CONV_2D, 3, 4},
    {Builtin::DEPTH_TO_SPACE, 2},
    {Builtin::DEPTHWISE_CONV_2D, 3, 5},
    {Builtin::DEQUANTIZE, 2, 3},
    {Builtin::DIV, 1, 1, 1, 1, 1, 2},
    {Builtin::DYNAMIC_UPDATE_SLICE, 1, 4},
    {Builtin::EQUAL, 2, 4},
    {Builtin::EXP, 2, 2},
    {Builtin::FLOOR_DIV, 3, 3},
    {Builtin::FLOOR_MOD, 2, 2},
    {Builtin::FULLY_CONNECTED, 4, 7},
    {Builtin::GATHER, 2, 4},
    {Builtin::GATHER_ND, 1, 3, 1, 1, 5},
    {Builtin::GELU, 2, 2},
    {Builtin::GREATER, 2},
    {Builtin::GREATER_EQUAL, 2, 3},
    {Builtin::L2_NORMALIZATION, 2},
    {Builtin::LEAKY_RELU, 1, 2},
    {Builtin::LESS, 2, 3},
    {Builtin::LESS_EQUAL, 2},
    {Builtin::LOG, 2, 2},
    {Builtin::LOG_SOFTMAX, 2},
    {Builtin::LOGISTIC, 2, 3},
    {Builtin::MAX_POOL_2D, 2, 3},
    {Builtin::MAXIMUM, 2, 4, 1, 1, 1, 3},
    {Builtin::MEAN, 2, 3},
    {Builtin::MINIMUM, 2, 4, 1, 1, 1, 3},
    {Builtin::MIRROR_PAD, 2, 3},
    {Builtin::MUL, 2, 4, 1, 5},
    {Builtin::NOT_EQUAL, 2},
    {Builtin::PAD, 2, 3, 1, 1, 5, 4},
    {Builtin::PADV2, 2, 3, 1, 1, 5, 4},
    {Builtin::RANGE, 1, 1, 1, 2},
    {Builtin::REDUCE_MAX, 2, 3},
    {Builtin::REDUCE_MIN, 2, 3},
    {Builtin::REDUCE_PROD, 2, 2},
    {Builtin::RELU, 2, 3},
    {Builtin::RELU6, 2, 3},
    {Builtin::RESIZE_BILINEAR, 2, 4},
    {Builtin::RESIZE_NEAREST_NEIGHBOR, 2, 4},
    {Builtin::REVERSE_V2, 3, 1, 1, 1, 2},
    {Builtin::RSQRT, 2, 3},
    {Builtin::SIGN, 1, 1, 2},
    {Builtin::SLICE, 2, 4, 1, 1, 1, 5},
    {Builtin::SOFTMAX, 2, 3},
    {Builtin::SPACE_TO_BATCH_ND, 2, 4},
    {Builtin::SPACE_TO_DEPTH, 2},
    {Builtin::SPLIT, 2, 4, 3},
    {Builtin::SPLIT_V, 2},
    {Builtin::SQRT, 2, 2},
    {Builtin::SQUARED_DIFFERENCE, 2},
    {Builtin::STRIDED_SLICE, 2, 1, 1, 1, 3, 4},
    {Builtin::SUB, 2, 5, 1, 4, 1, 3},
    {Builtin::SUM, 2},
    {Builtin::SVDF, 3},
    {Builtin::TANH, 2, 3},
    {Builtin::TILE, 3},
    {Builtin::TOPK_V2, 2, 3},
    {Builtin::TRANSPOSE, 2, 5, 1, 1, 3, 4},
    {Builtin::TRANSPOSE_CONV, 2},
    {Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, 1, 5},
};

class VersionFinder {
 public:
  VersionFinder(const FileOperator& op, const Subgraph& graph) : op_(op), graph_(graph) {}

  int64_t for_types() const {
    const auto* row = std::ranges::find(kTypeVersions, op_.code, &TypeVersions::code);
    if (row == std::end(kTypeVersions)) return 1;
    const FileTensor& data = input(data_slot(op_.code));
    const int64_t for_rank = output().shape.size() > 4 ? row->high_rank : 1;
    switch (data.type) {
      case TensorType::I8: return std::max<int64_t>(for_rank, row->i8);
      case TensorType::I16: return std::max<int64_t>(for_rank, row->i16);
      case TensorType::I32: return std::max<int64_t>(for_rank, row->i32);
      case TensorType::I64: return std::max<int64_t>(for_rank, row->i64);
      case TensorType::Bool: return std::max<int64_t>(for_rank, row->boolean);
      default: return for_rank;
    }
  }

  int64_t for_features() const {
    using enum Builtin;
    const Options& options = op_.options;
    switch (op_.code) {
      case CONV_2D: return for_conv();
      case DEPTHWISE_CONV_2D: return for_depthwise();
      case FULLY_CONNECTED: return for_fully_connected();
      case TRANSPOSE_CONV: return options.flag("bias_type") ? 5 : options.flag("activation") ? 4 : has(3) ? 3 : 1;
      case SVDF: return !is_hybrid() ? 1 : options.flag("asymmetric") ? 4 : 2;
      case UNIDIRECTIONAL_SEQUENCE_LSTM: return !is_hybrid() ? 1 : options.flag("asymmetric") ? 3 : 2;
      case EMBEDDING_LOOKUP: return input(1).type == TensorType::I4 || is_per_channel(input(1)) ? 4 : 3;
      case DEQUANTIZE: return for_dequantize();
      case QUANTIZE: return is_per_channel(output()) ? 3 : output().type == TensorType::I16 ? 2 : 1;
      case CAST: return std::max(for_cast(input(0).type), for_cast(output().type));
      case MUL: return for_mul();
      case RESIZE_BILINEAR: return options.flag("half_pixel") ? 3 : 1;
      case RESIZE_NEAREST_NEIGHBOR: return options.flag("half_pixel") || options.flag("align_corners") ? 3 : 1;
      case GATHER: return options.flag("batch_axes") ? 5 : 1;
      case DYNAMIC_UPDATE_SLICE: return input(2).type == TensorType::I64 ? 2 : 1;
      case TRANSPOSE: return output().shape.size() > 5 ? 6 : 1;
      case FLOOR_DIV: return output().type == TensorType::F32 ? 2 : 1;
      case WHERE: return input(0).type == TensorType::Bool ? 1 : 2;
      case BROADCAST_TO: return 2;
      default: return 1;
    }
  }

 private:
  const FileTensor& input(size_t slot) const { return graph_.tensors[op_.inputs[slot]]; }
  const FileTensor& output() const { return graph_.tensors[op_.outputs[0]]; }
  bool has(size_t slot) const { return slot < op_.inputs.size() && op_.inputs[slot] != kAbsent; }
  bool is_hybrid() const { return input(0).type == TensorType::F32 && input(1).type != TensorType::F32; }
  static bool is_per_channel(const FileTensor& tensor) { return tensor.quantization.scales.size() > 1; }

  int64_t for_conv() const {
    if (op_.options.flag("bias_type")) return 8;
    if (input(1).type == TensorType::I4) return 7;
    if (input(0).shape[3] != input(1).shape[3]) return 6;
    return !is_hybrid() ? 1 : is_per_channel(input(1)) ? 5 : 2;
  }

  int64_t for_depthwise() const {
    if (input(1).type == TensorType::I4) return 7;
    if (is_hybrid()) return 6;
    return op_.options.integer("dilation_h") > 1 || op_.options.integer("dilation_w") > 1 ? 2 : 1;
  }

  int64_t for_fully_connected() const {
    if (input(1).type == TensorType::I4 && !is_hybrid()) return input(0).type == TensorType::I16 ? 13 : 10;
    if (is_hybrid() && is_per_channel(input(1))) return 12;
    if (op_.options.flag("bias_type")) return 11;
    if (is_hybrid() && op_.options.flag("asymmetric")) return 9;
    return op_.options.flag("keep_axes") ? 5 : is_hybrid() ? 3 : 1;
  }

  int64_t for_dequantize() const {
    if (input(0).type == TensorType::U4) return 8;
    if (input(0).type == TensorType::I4) return 6;
    return is_per_channel(input(0)) ? 5 : input(0).type == TensorType::F16 ? 3 : 1;
  }

  // Version 3 brought multipliers of 1 and more.
  int64_t for_mul() const {
    if (output().quantization.scales.empty()) return output().type == TensorType::I16 ? 7 : 1;
    const float product = input(0).quantization.scales.at(0) * input(1).quantization.scales.at(0);
    return product >= output().quantization.scales[0] ? 3 : 1;
  }

  static int64_t for_cast(TensorType type) {
    switch (type) {
      case TensorType::BF16: return 7;
      case TensorType::F16:
      case TensorType::F64: return 5;
      case TensorType::U16: return 4;
      case TensorType::I8: return 3;
      case TensorType::U32: return 2;
      default: return 1;
    }
  }

  const FileOperator& op_;
  const Subgraph& graph_;
};

}  // namespace

int64_t lowest_version(const FileOperator& op, const Subgraph& graph) {
  if (op.node != nullptr && op.node->is<Opaque>()) return op.version;
  const VersionFinder finder(op, graph);
  return std::max(finder.for_types(), finder.for_features());
}

}  // namespace sprat::tflite
