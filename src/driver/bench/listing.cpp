#include "driver/bench/listing.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "support/text.h"

namespace sprat::bench {
namespace {

// The registers and numbers between two brackets.
std::vector<std::string> items_between(const std::string& operands, char open, char close) {
  const size_t start = operands.find(open);
  if (start == std::string::npos) return {};
  std::string inside = operands.substr(start + 1, operands.find(close) - start - 1);
  std::erase(inside, ' ');
  return split_at(inside, ',');
}

// For a list such as {r4-r7, lr} or {d8-d9}.
int64_t words_in_list(const std::vector<std::string>& list) {
  int64_t words = 0;
  for (const std::string& item : list) {
    const size_t dash = item.find('-');
    const auto number_at = [&](size_t at) { return std::strtol(item.c_str() + at, nullptr, 10); };
    const int64_t registers = dash == std::string::npos ? 1 : number_at(dash + 2) - number_at(1) + 1;
    words += item.starts_with('d') ? 2 * registers : registers;
  }
  return words;
}

// Where the manual gives a range, as for division, this is its middle. 0 if the instruction is not listed.
int64_t listed_cycles(std::string_view mnemonic) {
  static constexpr std::pair<std::string_view, int64_t> kCycles[] = {
      {"vldr", 2}, {"vstr", 2}, {"ldrd", 3}, {"strd", 3}, {"vml", 3},  {"vnml", 3},  {"vfm", 3},
      {"vfnm", 3}, {"tbb", 4},  {"tbh", 4},  {"sdiv", 7}, {"udiv", 7}, {"vdiv", 14}, {"vsqrt", 14}};
  for (const auto& [start, cycles] : kCycles) {
    if (mnemonic.starts_with(start)) return cycles;
  }
  return 0;
}

}  // namespace

std::vector<Instruction> parse_listing(std::string_view text) {
  std::vector<Instruction> instructions;
  for (const std::string& line : split_at(text, '\n')) {
    const std::vector<std::string> columns = split_at(line, '\t');
    if (columns.size() < 3 || !columns[0].ends_with(':')) continue;
    const auto digits = std::ranges::count_if(columns[1], [](unsigned char letter) { return std::isxdigit(letter); });
    instructions.push_back({static_cast<uint32_t>(std::strtoul(columns[0].c_str(), nullptr, 16)),
                            static_cast<uint32_t>(digits / 2), columns[2], columns.size() > 3 ? columns[3] : ""});
  }
  std::ranges::sort(instructions, {}, &Instruction::address);
  return instructions;
}

int64_t cortex_m4_cycles(std::span<const Instruction> run) {
  int64_t cycles = 0;
  // The register that the instruction before loaded, if it was a single load.
  std::string loaded;
  for (const Instruction& instruction : run) {
    const std::vector<std::string> address = items_between(instruction.operands, '[', ']');
    const std::vector<std::string> list = items_between(instruction.operands, '{', '}');
    // Its address phase overlaps that load's data phase, unless it needs the data.
    const bool overlaps = !loaded.empty() && std::ranges::find(address, loaded) == address.end();
    loaded.clear();
    if (!list.empty()) {
      cycles += 1 + words_in_list(list);
    } else if (const int64_t listed = listed_cycles(instruction.mnemonic)) {
      cycles += listed;
    } else if (instruction.mnemonic.starts_with("ldr")) {
      cycles += overlaps ? 1 : 2;
      loaded = instruction.operands.substr(0, instruction.operands.find(','));
    } else {
      const bool adds_registers = address.size() > 1 && !address[1].starts_with('#');
      cycles += instruction.mnemonic.starts_with("str") && adds_registers && !overlaps ? 2 : 1;
    }
  }
  return cycles;
}

}  // namespace sprat::bench
