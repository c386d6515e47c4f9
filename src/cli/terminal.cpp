#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "report/table.h"

namespace sprat {
namespace {

constexpr int kRed = 31, kYellow = 33, kCyan = 36;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

TerminalNotes::TerminalNotes()
    : is_terminal_(isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"),
      has_colour_(is_terminal_ && environment("NO_COLOR").empty()) {}

void TerminalNotes::progress(std::string_view stage, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 30;
  const auto now = std::chrono::steady_clock::now();
  if (done >= total) clear_progress();
  if (!is_terminal_ || done >= total || now - last_drawn_ < std::chrono::milliseconds(100)) return;
  const std::string filled(std::max<int64_t>(done, 0) * kWidth / total, '=');
  to_stderr(fmt::format("\r\033[K{} [{:{}}] {}/{}", stage, filled, kWidth, done, total));
  last_drawn_ = now;
  shows_bar_ = true;
}

void TerminalNotes::clear_progress() {
  if (shows_bar_) to_stderr("\r\033[K");
  shows_bar_ = false;
}

void TerminalNotes::show(const Error& error) {
  const bool is_bug = error.kind() == ErrorKind::Internal;
  print(is_bug ? "internal error" : "error", kRed, error.what());
  if (!error.hint().empty()) print("hint", kCyan, error.hint());
  if (is_bug) print("hint", kCyan, "this is a bug in Sprat; please report it with the command and the model");
}

void TerminalNotes::added(const Entry& entry) {
  print(entry.is_warning ? "warning" : "note", entry.is_warning ? kYellow : kCyan, entry.text);
}

void TerminalNotes::print(std::string_view label, int colour, std::string_view text) {
  clear_progress();
  const std::string shown =
      has_colour_ ? fmt::format("\033[1;{}m{}:\033[0m", colour, label) : fmt::format("{}:", label);
  to_stderr(fmt::format("{} {}\n", shown, printable_lines(text)));
}

}  // namespace sprat
