#pragma once

#include "formats/c/kernel_family.h"
#include "formats/c/layer.h"

namespace sprat::c {

// A layer's weights in a kernel's layout, as equal parts that run one after another. The parts are the layer's groups,
// or slices of its channels that fit the buffer into which weights are read or unpacked. The last slice may repeat some
// channels.
class PackedWeights {
 public:
  PackedWeights(const KernelFamily& family, int64_t channels, int64_t groups, const Lowering& lowering);

  int64_t parts() const { return parts_; }
  int64_t bytes() const { return parts_ * stored_part_bytes(); }
  int64_t channels_in_part() const { return channels_in_part_; }

  // Gives the task `bytes` of scratch, and after them a buffer if weights are read into one. Returns its offset.
  int64_t reserve(plan::Task& task, int64_t bytes) const;

  // Statements that run `body` for each part, with `weights` and, if there are several, `part` declared.
  std::string for_each_part(const std::string& body, int64_t buffer, Source& source) const;
  // An expression for the offset of the part's first channel, with elements of that size.
  std::string start_of_part(int64_t element_bytes) const;

 private:
  void split(int64_t buffer, int64_t group_bytes);
  std::vector<uint8_t> packed() const;
  int64_t stored_part_bytes() const { return tiles_ ? tiles_->stored_bytes() : part_bytes_; }

  int64_t channels_, parts_, channels_in_part_;
  int64_t part_bytes_ = 0;
  // The user's function that reads weights; empty if they are used where they are.
  std::string reader_;
  // Packing waits until the layer is written, since most candidates never are.
  KernelFamily family_;
  // Set if the parts are stored as indices into a palette, and unpacked into the buffer.
  std::optional<PaletteTiles> tiles_;
};

}  // namespace sprat::c
