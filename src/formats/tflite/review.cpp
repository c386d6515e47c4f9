#include "formats/tflite/review.h"

#include <algorithm>
#include <set>

#include "formats/tflite/conventions.h"
#include "formats/tflite/file/detection.h"
#include "formats/tflite/ggml.h"
#include "formats/tflite/tensors.h"
#include "formats/tflite/write/lower.h"
#include "ir/axes.h"
#include "ops/control.h"
#include "support/text.h"
#include "targets/kernels.h"
#include "targets/limits.h"

namespace sprat::tflite {
namespace {

// Why a runtime does not take one operator. Each check gives an empty text if it has no objection.
class OperatorReview {
 public:
  OperatorReview(const FileOperator& op, const Subgraph& graph) : op_(op), graph_(graph) {}

  std::string objection(const Target& target) const {
    if (is_opaque())
      return op_.code == Builtin::CUSTOM ? "a custom operator, whose kernel you must supply"
                                         : "passed through, and not checked";
    std::string reason = missing_kernel(target);
    if (reason.empty()) reason = conversion_objection();
    if (reason.empty()) reason = broken_limit(limits_of(target));
    if (reason.empty() && target.name == "tflm") reason = micro_objection();
    if (reason.empty() && target.name == "litert-gpu") reason = gpu_objection();
    if (reason.empty() && target.name == "ethos-u") reason = npu_objection();
    if (reason.empty() && target.format == Format::Circle) reason = onert_objection();
    return reason;
  }

  bool is_opaque() const { return op_.node != nullptr && op_.node->is<Opaque>(); }

 private:
  const FileTensor& input(size_t slot) const { return graph_.tensors[op_.inputs[slot]]; }
  const FileTensor& output() const { return graph_.tensors[op_.outputs[0]]; }
  Ints parameter(size_t slot) const { return constant_of(input(slot), graph_).to_ints(); }
  int64_t option(const char* name) const { return op_.options.integer(name); }
  bool is_any_of(std::initializer_list<Builtin> codes) const { return std::ranges::count(codes, op_.code) != 0; }
  bool is_convolution() const {
    return is_any_of({Builtin::CONV_2D, Builtin::DEPTHWISE_CONV_2D, Builtin::TRANSPOSE_CONV});
  }

  std::string missing_kernel(const Target& target) const {
    if (op_.inputs.empty()) return has_builtin(target, op_.name(), Number::Other) ? "" : "no kernel";
    if (op_.code == Builtin::GATHER && is_ggml(input(0).type)) return {};
    std::vector<const FileTensor*> decisive = {&input(data_slot(op_.code))};
    if (op_.code == Builtin::CAST) decisive.push_back(&output());
    for (const FileTensor* tensor : decisive) {
      const Type type = is_plain_data(*tensor) ? type_of(*tensor, graph_) : Type{ElementType::F64};
      if (has_builtin(target, op_.name(), number_of(type))) continue;
      if (!is_plain_data(*tensor)) return "no kernel";
      return fmt::format("no kernel for {}{}", type.is_quantized() ? "quantized " : "", to_string(type.element));
    }
    return {};
  }

  std::string conversion_objection() const {
    if (!is_any_of({Builtin::CAST, Builtin::QUANTIZE, Builtin::DEQUANTIZE})) return {};
    for (const FileTensor* tensor : {&input(0), &output()}) {
      if (tensor->type == TensorType::U64) return "no kernel for u64";
      if (op_.code == Builtin::CAST) continue;
      if (tensor->type == TensorType::U16) return "no kernel for quantized u16";
      const Ints& zero_points = tensor->quantization.zero_points;
      if (op_.code == Builtin::DEQUANTIZE && tensor->type == TensorType::I16 && !zero_points.empty() &&
          zero_points[0] != 0) {
        return "no kernel for i16 with a zero point";
      }
    }
    return {};
  }

  std::string broken_limit(const Limits& limits) const {
    for (const Ints* tensors : {&op_.inputs, &op_.outputs}) {
      for (const int64_t index : *tensors) {
        if (index == kAbsent) continue;
        const FileTensor& tensor = graph_.tensors[index];
        if (std::ssize(tensor.shape) > limits.rank)
          return fmt::format("rank {} is above {}", tensor.shape.size(), limits.rank);
        // An open batch stays at its size in the file.
        const bool is_open = !tensor.signature.empty() && contains(std::span(tensor.signature).subspan(1), -1);
        if (is_open && !limits.has_open_sizes) return "open sizes; fix them with --input-shape";
      }
    }
    return {};
  }

  std::string computed_parameter() const {
    using enum Builtin;
    if (!is_any_of({RESHAPE, SLICE, STRIDED_SLICE, BROADCAST_TO, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, SPLIT_V}))
      return {};
    for (size_t slot = 1; slot < op_.inputs.size(); ++slot) {
      if (input(slot).content.empty() && product(input(slot).shape) > 0)
        return "its sizes or bounds are computed at run time";
    }
    return {};
  }

  std::string micro_objection() const {
    const auto is_empty = [&](int64_t tensor) { return product(graph_.tensors[tensor].shape) == 0; };
    if (std::ranges::any_of(op_.outputs, is_empty) || (!op_.inputs.empty() && is_empty(op_.inputs[0])))
      return "an empty tensor";
    if (op_.code == Builtin::QUANTIZE && input(0).type == TensorType::F32 && output().type == TensorType::U8) {
      return "no kernel from f32 to u8";
    }
    if (op_.code == Builtin::SVDF && input(0).type != input(1).type) return "no kernel for integer weights on floats";
    return computed_parameter();
  }

  std::string gpu_objection() const {
    if (op_.code == Builtin::STRIDED_SLICE && std::ranges::min(parameter(3)) < 0) return "negative steps";
    if (op_.code == Builtin::MIRROR_PAD && op_.options.flag("mode")) return "symmetric padding";
    return computed_parameter();
  }

  // The limits of the Ethos-U55 and U65, as `vela --supported-ops-report` states them. The U85 has fewer.
  std::string npu_objection() const {
    using enum Builtin;
    if (is_convolution() && input(1).content.empty()) return "its weights are not constant";
    if (is_any_of({CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, MAX_POOL_2D, AVERAGE_POOL_2D}))
      return npu_window_objection();
    if (is_any_of({RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR})) return npu_resize_objection();
    if (op_.code == ARG_MAX && (parameter(1)[0] != std::ssize(input(0).shape) - 1 || input(0).shape.back() > 127)) {
      return "it is not along a last axis of at most 127";
    }
    if (op_.code == MEAN) {
      const Ints& shape = input(0).shape;
      const Ints axes = parameter(1);
      if (shape.size() == 4 && shape[0] != 1) return "a batch above 1";
      const bool is_flat = shape.size() < 3 || contains(std::span(shape).last(3), 1);
      if (contains(axes, std::ssize(shape) - 1) && !is_flat) return "a mean over the channels of an image";
    }
    if (std::string reason = computed_parameter(); !reason.empty() || op_.code != STRIDED_SLICE) return reason;
    const Ints steps = parameter(3);
    const bool skips_batches = steps.size() == 4 && steps[0] != 1;
    return std::ranges::min(steps) < 0 || steps.back() != 1 || skips_batches
               ? "steps other than forward over height and width"
               : "";
  }

  std::string npu_window_objection() const {
    using enum Builtin;
    const int64_t stride = std::max(option("stride_h"), option("stride_w"));
    const bool is_padded = option("padding") == static_cast<int64_t>(Padding::Same);
    if (op_.code == TRANSPOSE_CONV) {
      const bool is_line = input(2).shape[option("stride_h") == 1 ? 1 : 2] == 1;
      return stride > 2 || (option("stride_h") != option("stride_w") && !is_line)
                 ? "strides other than 1 by 1 or 2 by 2"
                 : "";
    }
    const bool is_dilated = option("dilation_h") > 1 || option("dilation_w") > 1;
    const bool slides = output().shape[1] > 1 || output().shape[2] > 1;
    if (stride > 3 && slides && (is_padded || is_dilated || op_.code == DEPTHWISE_CONV_2D)) return "a stride above 3";
    const bool is_wide = std::max(option("kernel_h"), option("kernel_w")) > 8;
    return op_.code == AVERAGE_POOL_2D && is_padded && is_wide ? "a padded window above 8 by 8" : "";
  }

  std::string npu_resize_objection() const {
    const Ints& from = input(0).shape;
    const Ints& to = output().shape;
    const int64_t corner = option("align_corners");
    const int64_t most = op_.code == Builtin::RESIZE_BILINEAR && op_.options.flag("half_pixel") ? 2 : 8;
    for (int64_t factor = 1; factor <= most; factor *= 2) {
      const auto grows = [&](size_t axis) {
        return to[axis] - corner == (from[axis] - corner) * factor || to[axis] * from[axis] == 1;
      };
      if ((grows(1) && grows(2)) || from[1] * from[2] == 1) return computed_parameter();
    }
    return most == 2 ? "a factor other than 2" : "a factor other than 2, 4 or 8";
  }

  std::string onert_objection() const {
    if (op_.code == Builtin::QUANTIZE && is_microscaled(output().type)) return "no kernel for MX types";
    if (op_.code == Builtin::QUANTIZE && output().type == TensorType::I8 && input(0).type != TensorType::U8)
      return "no kernel to i8";
    if (op_.code == Builtin::RESIZE_BILINEAR && output().type == TensorType::I8 && op_.options.flag("half_pixel")) {
      return "wrong answers for i8 with centred pixels";
    }
    if (op_.code == Builtin::DEQUANTIZE && input(0).quantization.scales.size() > 1)
      return "no kernel with a scale for each channel";
    if (op_.code == Builtin::FULLY_CONNECTED && input(0).type == TensorType::F32 &&
        input(1).quantization.scales.size() > 1)
      return "wrong answers for float inputs and weights with a scale for each channel";
    return {};
  }

  const FileOperator& op_;
  const Subgraph& graph_;
};

// "CONV_2D" as "Conv2D".
std::string resolver_name(const FileOperator& op) {
  const std::map<std::string, std::string> irregular = {{"BATCH_MATMUL", "BatchMatMul"},
                                                        {"PADV2", "PadV2"},
                                                        {"CUMSUM", "CumSum"},
                                                        {"UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"},
                                                        {std::string(kDetectionOperator), "DetectionPostprocess"}};
  if (const auto found = irregular.find(op.name()); found != irregular.end()) return found->second;
  std::string name;
  for (const std::string& word : split_at(op.name(), '_'))
    name += word == "2D" ? word : word.substr(0, 1) + lowercase(word.substr(1));
  return name;
}

std::string resolver_line(const FileOperator& op) {
  if (op.code != Builtin::CUSTOM || op.custom_name == kDetectionOperator)
    return fmt::format("resolver.Add{}();", resolver_name(op));
  return fmt::format("resolver.AddCustom(\"{}\", /* your kernel */);", printable(op.custom_name));
}

}  // namespace

Review review(const File& file, const Target& target) {
  const bool has_cpu_beside_it = target.format == Format::Tflite && &fallback_of(target) != &target;
  Review result;
  std::set<std::string> lines;
  for (const Subgraph& graph : file.subgraphs) {
    for (const FileOperator& op : graph.operators) {
      ++result.operators;
      const OperatorReview subject(op, graph);
      const bool is_native = subject.is_opaque() && op.code != Builtin::CUSTOM && target.name == "litert";
      std::string reason = is_native ? "" : subject.objection(target);
      if (target.name == "tflm" || !reason.empty()) lines.insert(resolver_line(op));
      if (reason.empty()) continue;

      const std::string on_cpu = has_cpu_beside_it ? subject.objection(fallback_of(target)) : reason;
      const std::string node = op.node != nullptr && !op.node->name().empty() ? op.node->name()
                               : op.outputs.empty()                           ? graph.name
                                                                              : graph.tensors[op.outputs[0]].name;
      result.findings.push_back({printable(node), printable(op.name()), on_cpu.empty() ? reason : on_cpu,
                                 !on_cpu.empty() && !subject.is_opaque()});
    }
  }
  if (!target.is_microcontroller) return result;
  if (has_cpu_beside_it) lines.insert("resolver.AddEthosU();");
  if (!has_cpu_beside_it && result.findings.empty()) result.arena = plan_arena(file);
  result.resolver = {fmt::format("tflite::MicroMutableOpResolver<{}> resolver;", lines.size())};
  result.resolver.insert(result.resolver.end(), lines.begin(), lines.end());
  return result;
}

Review review(const Model& model, const Target& target) {
  Notes ignored;
  return review(lower(model, target, ignored), target);
}

}  // namespace sprat::tflite
