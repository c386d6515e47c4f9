#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "driver/bench/listing.h"
#include "formats/c/writer.h"

namespace sprat::bench {

struct Work {
  int64_t instructions = 0;
  int64_t cycles = 0;
};

// Shares out QEMU's trace of one run among the layers. A layer's work lasts from the start of its function until the
// next layer's, or until the run function takes over, so the code that is measured needs no hooks.
class Profile {
 public:
  // QEMU's options for the trace.
  static constexpr std::string_view kTraceOptions = "-d op,exec,nochain";

  // With an empty listing, no cycles are counted.
  Profile(const std::vector<CLayer>& layers, std::vector<Instruction> listing);

  void read_line(std::string_view line);
  // For each layer, and last for the run function itself.
  const std::vector<Work>& work() const { return work_; }

 private:
  static constexpr int64_t kCaller = -1;

  // Straight code that QEMU translated as one piece.
  struct Block {
    uint32_t start = 0, end = 0;
    Work work;
    // Its place in work(), or kCaller; nothing if it does the work of whoever calls it.
    std::optional<int64_t> owner;
  };
  Block describe(std::string_view trace_line) const;

  std::map<std::string, int64_t, std::less<>> owners_;
  std::vector<Instruction> listing_;
  std::unordered_map<uint64_t, Block> blocks_;
  std::vector<Work> work_;
  int64_t just_translated_ = 0;
  int64_t owner_ = kCaller;
  uint32_t next_address_ = 0;
};

}  // namespace sprat::bench
