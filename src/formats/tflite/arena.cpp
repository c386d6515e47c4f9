#include "formats/tflite/arena.h"

#include <algorithm>

#include "formats/tflite/conventions.h"
#include "formats/tflite/file/detection.h"
#include "formats/tflite/tensors.h"
#include "plan/placement.h"
#include "support/checked_math.h"

namespace sprat::tflite {
namespace {

constexpr int64_t kArenaAlignment = 16;

int64_t aligned_bytes(const FileTensor& tensor, const Subgraph& graph) {
  return is_plain_data(tensor) ? round_up(type_of(tensor, graph).byte_size(), kArenaAlignment) : kArenaAlignment;
}

// Tensors that take turns in one place, from the operator that writes the first to the last that reads one.
struct SharedPlace {
  int64_t bytes;
  int64_t first;
  int64_t last;
};

class TensorPlaces {
 public:
  explicit TensorPlaces(const Subgraph& graph)
      : graph_(graph), place_of_(graph.tensors.size(), -1), last_use_(place_of_) {
    const int64_t count = std::ssize(graph.operators);
    for (int64_t time = 0; time < count; ++time) {
      for (const int64_t input : graph.operators[time].inputs) {
        if (input != kAbsent) last_use_[input] = time;
      }
    }
    for (const int64_t output : graph.outputs) last_use_[output] = count;
    for (const int64_t input : graph.inputs) put(input, -1, std::nullopt);
    for (int64_t time = 0; time < count; ++time) {
      for (const int64_t output : graph.operators[time].outputs)
        put(output, time, reusable_place(graph.operators[time], time));
    }
  }

  // Gives the bytes that they span.
  int64_t solve(Ints& offsets) const {
    plan::Placement placement;
    std::vector<size_t> alive;
    int64_t fullest = 0;
    for (const SharedPlace& place : places_) {
      const size_t block = placement.add_block(place.bytes, kArenaAlignment, place.first);
      std::erase_if(alive, [&](size_t other) { return places_[other].last < place.first; });
      int64_t in_use = place.bytes;
      for (const size_t other : alive) {
        placement.forbid(block, other, -place.bytes, places_[other].bytes);
        in_use += places_[other].bytes;
      }
      alive.push_back(block);
      fullest = std::max(fullest, in_use);
    }
    const plan::Placement::Result result = placement.solve(fullest);
    for (const int64_t place : place_of_) offsets.push_back(place < 0 ? -1 : result.offsets[place]);
    return result.bytes;
  }

 private:
  void put(int64_t tensor, int64_t time, std::optional<int64_t> place) {
    const FileTensor& stored = graph_.tensors[tensor];
    if (stored.is_variable || !is_plain_data(stored) || product(stored.shape) == 0) return;
    if (!place) places_.push_back({aligned_bytes(stored, graph_), time, time});
    place_of_[tensor] = place.value_or(std::ssize(places_) - 1);
    places_[place_of_[tensor]].last = std::max(places_[place_of_[tensor]].last, last_use_[tensor]);
  }

  // A reshape copies nothing if it is given one place, and a sum or product may overwrite an operand that ends there.
  std::optional<int64_t> reusable_place(const FileOperator& op, int64_t time) const {
    if (op.code == Builtin::RESHAPE && place_of_[op.inputs[0]] >= 0) return place_of_[op.inputs[0]];
    if (op.code != Builtin::ADD && op.code != Builtin::SUB && op.code != Builtin::MUL) return std::nullopt;
    const FileTensor& output = graph_.tensors[op.outputs[0]];
    for (const int64_t input : op.inputs) {
      const FileTensor& operand = graph_.tensors[input];
      const bool is_alike = operand.shape == output.shape && operand.type == output.type;
      const int64_t other = op.inputs[0] + op.inputs[1] - input;
      if (!is_alike || place_of_[input] < 0 || (other != input && place_of_[other] == place_of_[input])) continue;
      if (places_[place_of_[input]].last == time) return place_of_[input];
    }
    return std::nullopt;
  }

  const Subgraph& graph_;
  std::vector<SharedPlace> places_;
  Ints place_of_;
  Ints last_use_;
};

// What a kernel asks for: while it runs, and for good. CMSIS-NN's needs are counted beside the reference kernels'.
struct KernelMemory {
  int64_t scratch = 0;
  int64_t lasting = 0;
};

KernelMemory kernel_memory(const FileOperator& op, const Subgraph& graph) {
  using enum Builtin;
  if (op.inputs.empty() || op.outputs.empty()) return {};
  const auto input = [&](size_t slot) -> const FileTensor& { return graph.tensors[op.inputs[slot]]; };
  const FileTensor& output = graph.tensors[op.outputs[0]];
  const int64_t elements = product(output.shape);
  const int64_t channels = output.shape.empty() ? 1 : output.shape.back();
  const auto unpacked = [&] { return input(1).type == TensorType::I4 ? product(input(1).shape) : 0; };
  const bool is_float = output.type == TensorType::F32;
  switch (op.code) {
    case CONV_2D: return {is_float ? 0 : 8 * product(std::span(input(1).shape).subspan(1)) + unpacked(), 12 * channels};
    case DEPTHWISE_CONV_2D:
      return {is_float ? 0 : 4 * input(1).shape[1] * input(1).shape[2] * std::max<int64_t>(channels, 128) + unpacked(),
              12 * channels};
    case TRANSPOSE_CONV: return {is_float ? 0 : 8 * (elements + channels), 12 * channels};
    case FULLY_CONNECTED: return {unpacked(), is_float ? 0 : 12 * channels};
    case AVERAGE_POOL_2D: return {4 * channels};
    case MEAN:
    case SUM: return {4 * elements};
    case SOFTMAX: return {0, input(0).type == TensorType::I16 ? 2100 : 0};
    case ELU: return {0, 256};
    case BATCH_MATMUL: return {0, aligned_bytes(input(0), graph) + aligned_bytes(input(1), graph) + 4 * channels + 256};
    case SVDF: return {8 * input(0).shape[0] * input(1).shape[0], 4 * input(1).shape[0]};
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return {4 * aligned_bytes(input(kLstmCell), graph), 1024 + 32 * channels};

    case READ_VARIABLE: return {0, aligned_bytes(output, graph) + 64};
    case CUSTOM:
      return {op.custom_name == kDetectionOperator ? 64 * product(input(0).shape) + 8 * product(input(1).shape) : 0};
    default: return {};
  }
}

// A kernel is shown its tensors in full, with their scales, while it prepares.
int64_t preparation_bytes(const FileOperator& op, const Subgraph& graph) {
  int64_t bytes = 0;
  for (const Ints* tensors : {&op.inputs, &op.outputs}) {
    for (const int64_t tensor : *tensors) {
      if (tensor != kAbsent) bytes += 256 + 8 * std::ssize(graph.tensors[tensor].quantization.scales);
    }
  }
  return bytes;
}

}  // namespace

// The sizes of the records are those of a 64-bit build, which are the larger.
ArenaPlan plan_arena(const File& file) {
  constexpr int64_t kInterpreterBytes = 1536;
  constexpr int64_t kOperatorBytes = 224;
  constexpr int64_t kTensorBytes = 24;
  constexpr int64_t kPortBytes = 128;
  constexpr int64_t kPlanningBytes = 96;

  ArenaPlan plan;
  plan.tensor_bytes = TensorPlaces(file.subgraphs[0]).solve(plan.offsets);
  int64_t running = plan.tensor_bytes;
  int64_t lasting = kInterpreterBytes + kPortBytes * std::ssize(file.subgraphs[0].inputs) +
                    kPortBytes * std::ssize(file.subgraphs[0].outputs);
  int64_t preparing = 0;
  int64_t scratch = 0;
  for (const Subgraph& graph : file.subgraphs) {
    const bool is_placed = &graph == file.subgraphs.data();
    for (size_t i = 0; i < graph.tensors.size(); ++i) {
      const FileTensor& tensor = graph.tensors[i];
      if (!is_placed) plan.offsets.push_back(-1);
      const bool is_loose = tensor.content.empty() && (!is_placed || plan.offsets[i] < 0);
      if (is_loose) (tensor.is_variable ? lasting : running) += aligned_bytes(tensor, graph);
      lasting += kTensorBytes;
    }
    for (const FileOperator& op : graph.operators) {
      const KernelMemory memory = kernel_memory(op, graph);
      scratch = std::max(scratch, memory.scratch + 8 * kArenaAlignment);
      lasting += kOperatorBytes + memory.lasting;
      preparing = std::max(preparing, preparation_bytes(op, graph));
    }
  }
  // The runtime prepares and plans in the memory that the tensors get afterwards.
  preparing += kPlanningBytes * std::ssize(plan.offsets);
  plan.arena_bytes = round_up(lasting + std::max(running + scratch, preparing), kArenaAlignment);
  return plan;
}

Metadata ArenaPlan::metadata(const File& file) const {
  constexpr int64_t kVersion = 1;
  Ints words = {kVersion, std::ssize(file.subgraphs), std::ssize(offsets)};
  words.insert(words.end(), offsets.begin(), offsets.end());
  return {"OfflineMemoryAllocation", Tensor::from_ints({ElementType::I32, {std::ssize(words)}}, words).bytes()};
}

}  // namespace sprat::tflite
