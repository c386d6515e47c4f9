#include "cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

using OptionKind = CommandOption::Kind;

std::string spelling_of(const CommandOption& option) {
  return option.kind == OptionKind::Operand ? std::string(option.placeholder) : "--" + std::string(option.name);
}

// Shows "--output FILE" where CLI11 would add its own words for types and counts.
class PlainFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_name().empty() ? "" : " " + option->get_type_name();
  }
  std::string make_option_usage(const CLI::Option* option) const override { return option->get_name(true); }
};

void declare(const Command& command, CLI::App& parent) {
  CLI::App& app = *parent.add_subcommand(std::string(command.name), std::string(command.summary));
  app.group("Commands")->footer(fmt::format("Example:\n  {}", command.example));
  for (const CommandOption& option : command.options) {
    const std::string names = (option.letter != 0 ? std::string{'-', option.letter, ','} : "") + spelling_of(option);
    const std::string help(option.help);
    if (option.kind == OptionKind::Flag) {
      app.add_flag(names, help)->disable_flag_override();
      continue;
    }
    CLI::Option* added = app.add_option(names, CLI::callback_t{}, help);
    if (option.kind != OptionKind::Operand) added->type_name(std::string(option.placeholder));
    added->take_all();
    if (option.kind == OptionKind::Several) added->expected(1, -1)->allow_extra_args();
  }
  app.add_flag("--json")->description("Print the result as JSON");
}

Arguments arguments_of(const Command& command, const CLI::App& app) {
  const std::string help = fmt::format("see `sprat {} --help`", command.name);
  std::vector<std::string> known = {"--json", "--help"};
  for (const CommandOption& option : command.options) known.push_back(spelling_of(option));
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    const std::string hint = word.starts_with("--") ? suggestion(word.substr(0, word.find('=')), known) : "";
    throw Error(ErrorKind::Usage, fmt::format("{} does not take '{}'", command.name, word), hint.empty() ? help : hint);
  }
  Arguments arguments;
  for (const CommandOption& option : command.options) {
    const std::vector<std::string>& values = app.get_option(spelling_of(option))->results();
    if (values.empty() && (option.is_required || option.kind == OptionKind::Operand)) {
      throw Error(ErrorKind::Usage, fmt::format("{} needs {}", command.name, spelling_of(option)),
                  fmt::format("for example: {}", command.example));
    }
    if (values.size() > 1 && option.kind == OptionKind::Value) usage_error("--{} is given twice", option.name);
    if (std::ranges::count(values, "") > 0) usage_error("{} is given an empty value", spelling_of(option));
    if (!values.empty())
      arguments.set(option.name, option.kind == OptionKind::Flag ? std::vector<std::string>{} : values);
  }
  return arguments;
}

}  // namespace

Invocation parse_command_line(int count, const char* const* words) {
  CLI::App app("Sprat compiles neural networks for edge devices.", "sprat");
  const auto formatter = std::make_shared<PlainFormatter>();
  formatter->label("SUBCOMMAND", "COMMAND");
  app.formatter(formatter)->allow_extras()->require_subcommand(0, 1);
  app.footer("Example:\n  sprat convert model.pt2 -o model.tflite --quantize int8 --calibration samples.npz");
  app.set_version_flag("--version", "sprat " SPRAT_VERSION, "Print the version and exit");
  for (const Command& command : all_commands()) declare(command, app);
  try {
    app.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    return {.text = app.help()};
  } catch (const CLI::CallForVersion& version) {
    return {.text = std::string(version.what()) + "\n"};
  } catch (const CLI::ParseError& error) {
    usage_error("{}", error.what());
  }

  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    const CLI::App& chosen = *app.get_subcommand(names.emplace_back(command.name));
    if (!chosen.parsed() || !app.remaining().empty()) continue;
    return {&command, arguments_of(command, chosen), chosen.count("--json") > 0};
  }
  if (app.remaining().empty())
    throw Error(ErrorKind::Usage, "a command is needed: " + join(names), "see `sprat --help`");
  const std::string word = app.remaining()[0], hint = suggestion(word, names);
  throw Error(ErrorKind::Usage, fmt::format("'{}' is not a command", word), hint.empty() ? "see `sprat --help`" : hint);
}

}  // namespace sprat
