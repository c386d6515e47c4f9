#include "report/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace sprat {
namespace {

size_t character_count(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  // One very long name should not push every other row off the screen.
  constexpr size_t kWidestColumn = 48;
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::clamp(character_count(row[i]), widths[i], kWidestColumn);
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line = indent_;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], character_count(row[i])), ' ');
      line += (i < alignments_.size() && alignments_[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split_at(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

std::string bytes_text(int64_t bytes) { return with_commas(bytes) + (bytes == 1 ? " byte" : " bytes"); }

std::string decibels_text(double signal_to_noise_db) {
  return std::isinf(signal_to_noise_db) && signal_to_noise_db > 0 ? "exact"
                                                                  : fmt::format("{:.1f} dB", signal_to_noise_db);
}

}  // namespace sprat
