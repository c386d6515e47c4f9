#include "cli/program.h"

#include <csignal>
#include <cstdio>
#include <new>

#include "cli/parser.h"
#include "cli/terminal.h"
#include "driver/recipe_options.h"

namespace sprat {
namespace {

void print_result(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) usage_error("cannot write to standard output");
}

void run_command_line(int count, const char* const* words, TerminalNotes& terminal) {
  const Invocation invocation = parse_command_line(count, words);
  if (invocation.command == nullptr) {
    print_result(invocation.text);
    return;
  }
  const Command& command = *invocation.command;
  const Outcome outcome = command.run(with_recipe(command, invocation.arguments), terminal);
  terminal.clear_progress();
  print_result(invocation.wants_json ? outcome.json.text() + "\n" : outcome.text);
  if (!outcome.failure.empty()) throw Error(ErrorKind::CheckFailed, outcome.failure);
}

int exit_code_for(const Error& error, TerminalNotes& terminal) {
  terminal.show(error);
  return static_cast<int>(error.kind());
}

}  // namespace

int run_program(int count, const char* const* words) {
  // Past a file size limit, a write then fails as on a full disk, and its partial file is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  TerminalNotes terminal;
  try {
    run_command_line(count, words, terminal);
    return 0;
  } catch (const Error& error) {
    return exit_code_for(error, terminal);
  } catch (const std::bad_alloc&) {
    return exit_code_for({ErrorKind::Unsupported, "there is not enough memory"}, terminal);
  } catch (const std::exception& error) {
    return exit_code_for({ErrorKind::Internal, error.what()}, terminal);
  }
}

}  // namespace sprat
