#include "formats/c/packed_weights.h"

#include "support/checked_math.h"

namespace sprat::c {
namespace {

// A tile that is read to the end of its buffer is unpacked in place. This room is for the padding that ends it.
constexpr int64_t kTileSlack = 4;

}  // namespace

PackedWeights::PackedWeights(const KernelFamily& family, int64_t channels, int64_t groups, const Lowering& lowering)
    : channels_(channels), parts_(groups), channels_in_part_(channels / groups), family_(family) {
  std::vector<uint8_t> fewest;
  family.pack(0, 1, fewest);
  const int64_t buffer = lowering.options.weight_buffer, group_bytes = std::ssize(fewest);
  if (buffer > 0) reader_ = lowering.prefix + "_read_weights";
  if (!family.palette.values.empty()) {
    split(buffer > 0 ? buffer : family.palette.tile_bytes, group_bytes);
    tiles_ = PaletteTiles::of(packed(), group_bytes, part_bytes_ / group_bytes, family.palette.values);
    if (tiles_) return;
    parts_ = groups;
    channels_in_part_ = channels / groups;
  }
  split(buffer, group_bytes);
}

void PackedWeights::split(int64_t buffer, int64_t group_bytes) {
  const int64_t most = std::max<int64_t>(buffer / group_bytes, 1) * family_.lanes;
  if (buffer > 0 && parts_ == 1 && most < channels_) {
    parts_ = ceil_divide(channels_, most);
    channels_in_part_ = round_up(ceil_divide(channels_, parts_), family_.lanes);
  }
  part_bytes_ = ceil_divide(channels_in_part_, family_.lanes) * group_bytes;
}

std::vector<uint8_t> PackedWeights::packed() const {
  std::vector<uint8_t> bytes;
  for (int64_t part = 0; part < parts_; ++part) {
    family_.pack(std::min(part * channels_in_part_, channels_ - channels_in_part_), channels_in_part_, bytes);
  }
  return bytes;
}

int64_t PackedWeights::reserve(plan::Task& task, int64_t bytes) const {
  constexpr double kCostOfUnpacking = 8;
  const int64_t buffer = round_up(bytes, 8);
  const bool has_buffer = tiles_ || !reader_.empty();
  task.scratch = task.scratch_in_steps =
      std::max(task.scratch, has_buffer ? buffer + part_bytes_ + (tiles_ ? kTileSlack : 0) : bytes);
  if (has_buffer) {
    const double filling = static_cast<double>(part_bytes_ * parts_) * (tiles_ ? kCostOfUnpacking : 1);
    task.cost += filling;
    task.cost_in_steps += filling * static_cast<double>(task.steps);
  }
  return buffer;
}

std::string PackedWeights::for_each_part(const std::string& body, int64_t buffer, Source& source) const {
  const std::vector<uint8_t> stored = tiles_ ? tiles_->encode(packed()) : packed();
  const Tensor words({family_.packed_as, {std::ssize(stored) / 4}}, Bytes::copy_of(stored.data(), stored.size()));
  std::string address = source.constant(words, true);
  if (parts_ > 1) address += fmt::format(" + part * {}", stored_part_bytes() / 4);

  std::string text = tiles_ || !reader_.empty() ? fmt::format("void *const weights = arena + {};\n", buffer)
                                                : fmt::format("const void *const weights = {};\n", address);
  if (!reader_.empty()) {
    source.count({"read_weights"});
    const std::string to =
        tiles_ ? fmt::format("arena + {}", buffer + part_bytes_ + kTileSlack - stored_part_bytes()) : "weights";
    text +=
        fmt::format("if ({}(context->user, {}, {}, {}) != 0) return 1;\n", reader_, to, address, stored_part_bytes());
    address = to;
  }
  if (tiles_) text += tiles_->unpacking("weights", address, source);
  if (parts_ == 1) return text + body;
  source.count({"parts"});
  return fmt::format("for (int32_t part = 0; part < {}; ++part) {{\n{}}}\n", parts_, indented(text + body));
}

std::string PackedWeights::start_of_part(int64_t element_bytes) const {
  if (parts_ == 1) return "0";
  std::string start = fmt::format("part * {}", channels_in_part_ * element_bytes);
  if (parts_ * channels_in_part_ == channels_) return start;
  return fmt::format("(part < {} ? {} : {})", parts_ - 1, start, (channels_ - channels_in_part_) * element_bytes);
}

}  // namespace sprat::c
