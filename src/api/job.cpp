#include "api/job.h"

#include <algorithm>

#include "driver/commands/commands.h"
#include "driver/recipe_options.h"
#include "driver/source.h"
#include "passes/optimizer.h"
#include "report/table.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace sprat::api {
namespace {

class HookedNotes : public Notes {
 public:
  explicit HookedNotes(const Hooks& hooks) : hooks_(&hooks) {}
  void progress(std::string_view /*stage*/, int64_t /*done*/, int64_t /*total*/) override { check_interrupt(); }

 private:
  void added(const Entry& entry) override {
    if (hooks_->on_note) hooks_->on_note(entry.is_warning, printable_lines(entry.text));
  }

  const Hooks* hooks_;
};

const Command& command_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  throw sprat::Error(ErrorKind::Usage, fmt::format("'{}' is not a command", name), suggestion(name, names));
}

Result result_of(const Outcome& outcome) {
  if (!outcome.failure.empty()) throw sprat::Error(ErrorKind::CheckFailed, outcome.failure + "\n" + outcome.text);
  return {outcome.text, outcome.json.text()};
}

void apply_pass(const Pass& pass, Model& model) {
  RewriteCount count;
  for (const auto& signature : model.graphs) {
    for (Graph* graph : with_bodies(*signature)) Rewriter(*graph, count).apply(rule_of(pass));
  }
}

}  // namespace

Arguments checked_arguments(const Command& command, const std::vector<std::string>& operands, const Options& options) {
  using enum CommandOption::Kind;
  const auto wanted = std::ranges::count(command.options, Operand, &CommandOption::kind);
  if (std::ssize(operands) != wanted) usage_error("{} takes {}", command.name, counted(wanted, "operand"));
  Arguments arguments;
  std::vector<std::string> known;
  auto operand = operands.begin();
  for (const CommandOption& option : command.options) {
    if (option.kind == Operand) {
      arguments.set(option.name, {*operand++});
      continue;
    }
    std::vector<std::string> values;
    for (auto [at, end] = options.equal_range(known.emplace_back(option.name)); at != end; ++at) {
      if (at->second.empty() != (option.kind == Flag)) {
        usage_error("{} takes {} value", option.name, option.kind == Flag ? "no" : "a");
      }
      values.push_back(at->second);
    }
    if (values.size() > 1 && option.kind == CommandOption::Kind::Value) usage_error("{} takes one value", option.name);
    if (!values.empty()) arguments.set(option.name, option.kind == Flag ? std::vector<std::string>{} : values);
  }
  for (const auto& [name, value] : options) {
    if (std::ranges::count(known, name) > 0) continue;
    throw sprat::Error(ErrorKind::Usage, fmt::format("{} does not take '{}'", command.name, name),
                       suggestion(name, known));
  }
  for (const CommandOption& option : command.options) {
    if (option.is_required && !arguments.has(option.name)) usage_error("{} needs {}", command.name, option.name);
  }
  return with_recipe(command, arguments);
}

void run_job(const Hooks& hooks, const std::function<void(Notes&)>& work) {
  try {
    const InterruptScope scope(hooks.should_stop);
    HookedNotes notes(hooks);
    work(notes);
  } catch (const sprat::Error& error) {
    const std::string hint = error.hint().empty() ? "" : "\nhint: " + error.hint();
    throw Error(static_cast<Error::Kind>(error.kind()), printable_lines(error.what() + hint));
  } catch (const Interrupted&) {
    throw Error(Error::Kind::Interrupted, "interrupted");
  } catch (const std::logic_error& error) {
    throw Error(Error::Kind::Internal, error.what());
  }
}

Result convert(const std::string& source, const std::string& output, Options options, const std::vector<Pass>& passes,
               const Hooks& hooks) {
  options.emplace("output", output);
  const auto apply_passes = [&](Model& model, Optimizer& optimizer) {
    for (const Pass& pass : passes) optimizer.stage(pass.name, model, [&] { apply_pass(pass, model); });
    if (!passes.empty()) optimizer.optimize(model);
  };
  Result result;
  run_job(hooks, [&](Notes& notes) {
    const Arguments arguments = checked_arguments(command_named("convert"), {source}, options);
    result = result_of(convert_loaded(load_model, arguments, notes, apply_passes));
  });
  return result;
}

Result run_command(std::string_view command, const std::vector<std::string>& operands, const Options& options,
                   const Hooks& hooks) {
  Result result;
  run_job(hooks, [&](Notes& notes) {
    const Command& named = command_named(command);
    result = result_of(named.run(checked_arguments(named, operands, options), notes));
  });
  return result;
}

}  // namespace sprat::api
