#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace sprat::bench {

using CommandLine = std::vector<std::string>;

// The words of `text`, which spaces separate.
CommandLine words_in(std::string_view text);
CommandLine operator+(CommandLine first, const CommandLine& second);

// Throws Usage, naming the Debian package, unless the program is on the PATH.
void require_tool(const std::string& program, std::string_view package);

// A temporary folder in which to run tools. It goes away with the object.
class Workshop {
 public:
  Workshop();
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop();

  std::string path_of(std::string_view file) const;

  // Runs a program with no shell, and hands over each line that it prints. Returns whether it succeeded.
  bool stream(const CommandLine& command, const std::function<void(std::string_view)>& on_line) const;
  // What the program prints. Throws CheckFailed, quoting that, if it fails.
  std::string output_of(const CommandLine& command) const;

 private:
  std::string folder_;
};

}  // namespace sprat::bench
