#pragma once

#include <chrono>

#include "support/error.h"
#include "support/notes.h"

namespace sprat {

// Shows notes, progress and errors on stderr. Colour and the progress bar appear only on a terminal.
class TerminalNotes : public Notes {
 public:
  TerminalNotes();

  void progress(std::string_view stage, int64_t done, int64_t total) override;
  void show(const Error& error);
  void clear_progress();

 private:
  void added(const Entry& entry) override;
  void print(std::string_view label, int colour, std::string_view text);

  bool is_terminal_;
  bool has_colour_;
  bool shows_bar_ = false;
  std::chrono::steady_clock::time_point last_drawn_ = std::chrono::steady_clock::now();
};

}  // namespace sprat
