#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sprat {

// Text in columns. Cells may hold names from a model: they are made printable.
class Table {
 public:
  // A letter for each column: 'l' or 'r'. Further columns are on the left.
  explicit Table(std::string alignments = {}, std::string indent = {})
      : alignments_(std::move(alignments)), indent_(std::move(indent)) {}

  void add(std::vector<std::string> cells);
  // Each row ends with a newline.
  std::string text() const;

 private:
  std::string alignments_;
  std::string indent_;
  std::vector<std::vector<std::string>> rows_;
};

// Like printable(), but it keeps the newlines.
std::string printable_lines(std::string_view text);

// "1 byte", "53,936 bytes"
std::string bytes_text(int64_t bytes);
// "41.2 dB", or "exact" for infinity.
std::string decibels_text(double signal_to_noise_db);

}  // namespace sprat
