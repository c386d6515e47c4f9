#include <algorithm>

#include "driver/commands/commands.h"
#include "driver/facts.h"
#include "driver/integer_stage.h"
#include "driver/output.h"
#include "driver/source.h"
#include "formats/tflite/review.h"
#include "front/standard_operators.h"
#include "passes/optimizer.h"
#include "report/table.h"
#include "support/text.h"

namespace sprat {
namespace {

void add_review(const tflite::Review& review, const Target& target, Outcome& outcome) {
  Table table("", "  ");
  Json findings = Json::array();
  for (const tflite::Finding& finding : review.findings) {
    table.add({finding.fails ? "fails" : "on the CPU", finding.builtin, finding.node, finding.reason});
    Json entry = Json::object().set("node", finding.node).set("operator", finding.builtin);
    findings.push(entry.set("reason", finding.reason).set("fails", finding.fails));
  }
  outcome.json.set("findings", findings).set("resolver", review.resolver);
  outcome.text +=
      fmt::format("converted for it, {} takes {} of {}\n{}", target.name,
                  review.operators - std::ssize(review.findings), counted(review.operators, "operator"), table.text());
  if (!review.resolver.empty()) outcome.text += "\n" + join(review.resolver, "\n") + "\n";
  if (review.arena) {
    outcome.text += fmt::format("alignas(16) static uint8_t arena[{}];\n", review.arena->arena_bytes);
    outcome.json.set("arena_bytes", review.arena->arena_bytes);
  }
  if (std::ranges::any_of(review.findings, &tflite::Finding::fails)) {
    outcome.failure = fmt::format("the model would not run on {}", target.name);
  }
}

Outcome verify_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model");
  const Target* target = arguments.has("target") ? &target_named(arguments) : nullptr;
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = target != nullptr && target->format == Format::C;
  Model model = load_source(path, arguments, reading, notes);
  Outcome outcome = {fmt::format("{} is a valid {} model\n", printable(path), to_string(model.source)),
                     Json::object().set("format", to_string(model.source))};
  if (target == nullptr) return outcome;

  outcome.json.set("target", target->name);
  about_file(path, [&] {
    Optimizer optimizer({}, *target, notes);
    use_integer_operators(model, *target, optimizer, false, notes);
    if (target->format != Format::C) use_standard_operators(model.main());
    optimizer.optimize(model);
    if (target->format == Format::Tflite || target->format == Format::Circle) {
      add_review(tflite::review(model, *target), *target, outcome);
    } else {
      encode_model(model, {.target = target, .c = {.target = std::string(target->name)}}, notes);
      add_review({.operators = ModelFacts::of(model).operator_count}, *target, outcome);
    }
  });
  return outcome;
}

}  // namespace

Command verify_command() {
  const CommandOptions own = {kModelOperand, {"target", "NAME", "List what this runtime or core could not take"}};
  return {
      .name = "verify",
      .summary = "Check that a model is well formed, and suits a target",
      .example = "sprat verify model.tflite --target tflm",
      .options = own + source_options(),
      .run = verify_model,
  };
}

}  // namespace sprat
