#include "driver/bench/profile.h"

#include <algorithm>
#include <charconv>

namespace sprat::bench {
namespace {

uint64_t hexadecimal_after(std::string_view line, std::string_view mark) {
  uint64_t number = 0;
  const size_t at = line.find(mark);
  if (at != std::string_view::npos)
    std::from_chars(line.data() + at + mark.size(), line.data() + line.size(), number, 16);
  return number;
}

}  // namespace

Profile::Profile(const std::vector<CLayer>& layers, std::vector<Instruction> listing)
    : owners_{{"model_run", std::ssize(layers)}, {"run_once", kCaller}},
      listing_(std::move(listing)),
      work_(layers.size() + 1) {
  for (int64_t index = 0; index < std::ssize(layers); ++index) owners_[layers[index].function] = index;
}

// "Trace 0: 0x7f5c04000100 [00800400/000001c4/00000110/ff000200] layer_3.isra.0"
Profile::Block Profile::describe(std::string_view trace_line) const {
  Block block{.start = static_cast<uint32_t>(hexadecimal_after(trace_line, "/")), .work = {just_translated_}};
  std::string_view function = trace_line.substr(trace_line.rfind(' ') + 1);
  function = function.substr(0, function.find('.'));
  if (const auto found = owners_.find(function); found != owners_.end()) block.owner = found->second;

  const auto first = std::ranges::lower_bound(listing_, block.start, {}, &Instruction::address);
  if (listing_.end() - first >= just_translated_) {
    const std::span<const Instruction> run(first, just_translated_);
    block.work.cycles = cortex_m4_cycles(run);
    block.end = run.back().address + run.back().bytes;
  }
  return block;
}

// A translation has a line of dashes for each instruction, and comes just before the block's first run.
void Profile::read_line(std::string_view line) {
  if (line.starts_with("OP:")) just_translated_ = 0;
  if (line.starts_with(" ---- ")) ++just_translated_;
  if (!line.starts_with("Trace ")) return;

  Block& block = blocks_[hexadecimal_after(line, "0x")];
  if (just_translated_ > 0) block = describe(line);
  just_translated_ = 0;
  owner_ = block.owner.value_or(owner_);
  if (owner_ != kCaller) {
    work_[owner_].instructions += block.work.instructions;
    if (!listing_.empty())
      work_[owner_].cycles += block.work.cycles + (block.start != next_address_ ? kPipelineRefill : 0);
  }
  next_address_ = block.end;
}

}  // namespace sprat::bench
