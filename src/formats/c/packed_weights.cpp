#include "formats/c/packed_weights.h"

#include "support/checked_math.h"

namespace sprat::c {

PackedWeights::PackedWeights(const KernelFamily& family, int64_t channels, int64_t groups, const Lowering& lowering)
    : channels_(channels), parts_(groups), channels_in_part_(channels / groups), family_(family) {
  std::vector<uint8_t> fewest;
  family.pack(0, 1, fewest);
  if (const int64_t buffer = lowering.options.weight_buffer; buffer > 0) {
    reader_ = lowering.prefix + "_read_weights";
    const int64_t most = std::max<int64_t>(buffer / std::ssize(fewest), 1) * family.lanes;
    if (groups == 1 && most < channels) {
      parts_ = ceil_divide(channels, most);
      channels_in_part_ = round_up(ceil_divide(channels, parts_), family.lanes);
    }
  }
  part_bytes_ = ceil_divide(channels_in_part_, family.lanes) * std::ssize(fewest);
}

int64_t PackedWeights::reserve(plan::Task& task, int64_t bytes) const {
  const int64_t buffer = round_up(bytes, 8);
  task.scratch = task.scratch_in_steps = std::max(task.scratch, reader_.empty() ? bytes : buffer + part_bytes_);
  if (!reader_.empty()) {
    const auto bytes_read = static_cast<double>(part_bytes_ * parts_);
    task.cost += bytes_read;
    task.cost_in_steps += bytes_read * static_cast<double>(task.steps);
  }
  return buffer;
}

std::string PackedWeights::for_each_part(const std::string& body, int64_t buffer, Source& source) const {
  std::vector<uint8_t> packed;
  for (int64_t part = 0; part < parts_; ++part) {
    family_.pack(std::min(part * channels_in_part_, channels_ - channels_in_part_), channels_in_part_, packed);
  }
  const Tensor words({family_.packed_as, {std::ssize(packed) / 4}}, Bytes::copy_of(packed.data(), packed.size()));
  std::string address = source.constant(words, true);
  if (parts_ > 1) address += fmt::format(" + part * {}", part_bytes_ / 4);

  std::string text = fmt::format("const void *const weights = {};\n", address);
  if (!reader_.empty()) {
    source.count_code(40);
    text = fmt::format("void *const weights = arena + {};\nif ({}(context->user, weights, {}, {}) != 0) return 1;\n",
                       buffer, reader_, address, part_bytes_);
  }
  if (parts_ == 1) return text + body;
  source.count_code(40);
  return fmt::format("for (int32_t part = 0; part < {}; ++part) {{\n{}}}\n", parts_, indented(text + body));
}

std::string PackedWeights::start_of_part(int64_t element_bytes) const {
  if (parts_ == 1) return "0";
  std::string start = fmt::format("part * {}", channels_in_part_ * element_bytes);
  if (parts_ * channels_in_part_ == channels_) return start;
  return fmt::format("(part < {} ? {} : {})", parts_ - 1, start, (channels_ - channels_in_part_) * element_bytes);
}

}  // namespace sprat::c
