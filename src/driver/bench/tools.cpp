#include "driver/bench/tools.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "support/error.h"
#include "support/text.h"

namespace sprat::bench {
namespace {

[[noreturn]] void become(char* const* arguments, const char* folder, int output) {
  const int nothing = open("/dev/null", O_RDONLY);
  if (chdir(folder) == 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
      dup2(output, STDERR_FILENO) >= 0) {
    execvp(arguments[0], arguments);
  }
  _exit(EXIT_FAILURE);
}

void read_lines(int input, const std::function<void(std::string_view)>& on_line) {
  std::vector<char> chunk(size_t{1} << 16);
  std::string pending;
  for (ssize_t count = 0; (count = read(input, chunk.data(), chunk.size())) != 0;) {
    if (count < 0 && errno != EINTR) break;
    if (count < 0) continue;
    pending.append(chunk.data(), count);
    size_t start = 0;
    for (size_t end = 0; (end = pending.find('\n', start)) != std::string::npos; start = end + 1) {
      on_line(std::string_view(pending).substr(start, end - start));
    }
    pending.erase(0, start);
    // An emulator writes its trace a line at a time. Waking for each one would cost more than the emulation.
    if (count < std::ssize(chunk) / 16) usleep(200);
  }
  if (!pending.empty()) on_line(pending);
}

}  // namespace

CommandLine words_in(std::string_view text) {
  CommandLine words = split_at(text, ' ');
  std::erase(words, "");
  return words;
}

CommandLine operator+(CommandLine first, const CommandLine& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void require_tool(const std::string& program, std::string_view package) {
  const char* path = std::getenv("PATH");
  for (const std::string& folder : split_at(path != nullptr ? path : "", ':')) {
    if (access(fmt::format("{}/{}", folder, program).c_str(), X_OK) == 0) return;
  }
  throw Error(ErrorKind::Usage, fmt::format("{} is not on the PATH", program),
              fmt::format("on Debian or Ubuntu: sudo apt install {}", package));
}

Workshop::Workshop() {
  const char* temporary = std::getenv("TMPDIR");
  folder_ = fmt::format("{}/sprat-bench-XXXXXX", temporary != nullptr && *temporary != '\0' ? temporary : "/tmp");
  if (mkdtemp(folder_.data()) == nullptr) usage_error("cannot make {}: {}", folder_, std::strerror(errno));
}

Workshop::~Workshop() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Workshop::path_of(std::string_view file) const { return fmt::format("{}/{}", folder_, file); }

bool Workshop::stream(const CommandLine& command, const std::function<void(std::string_view)>& on_line) const {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) usage_error("cannot run {}: {}", command[0], std::strerror(errno));
  const pid_t child = fork();
  if (child == 0) become(arguments.data(), folder_.c_str(), ends[1]);
  close(ends[1]);
  if (child > 0) read_lines(ends[0], on_line);
  close(ends[0]);
  if (child < 0) usage_error("cannot start {}", command[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::string Workshop::output_of(const CommandLine& command) const {
  constexpr size_t kLongestQuote = 3000;
  std::string output;
  if (stream(command, [&](std::string_view line) { output.append(line) += '\n'; })) return output;
  throw Error(ErrorKind::CheckFailed, fmt::format("{} failed:\n{}", command[0], output.substr(0, kLongestQuote)));
}

}  // namespace sprat::bench
