#include "driver/check.h"
#include "driver/commands/commands.h"
#include "driver/integer_stage.h"
#include "driver/output.h"
#include "driver/source.h"
#include "ir/verifier.h"
#include "passes/optimizer.h"
#include "report/table.h"

namespace sprat {
namespace {

CommandOptions pass_options() {
  using enum CommandOption::Kind;
  return {
      {"io-layout", "nhwc", "Make image inputs and outputs channels-last"},
      {"passes", "LIST", "Run only these passes or groups; see `sprat list passes`", Repeated},
      {"skip-pass", "NAME", "Leave out a pass or group; repeatable", Repeated},
      {"trace", "DIR", "Write a numbered .diff for each step that changes the graph"},
      {"check-passes", "", "Run the model after each pass, and name the first that changes its answers", Flag},
      {"stop-after", "N", "Make at most N rewrites, to find a bad one by bisection"},
      {"no-check", "", "Skip comparing the result with the source", Flag},
  };
}

PassOptions pass_options_from(const Arguments& arguments) {
  PassOptions options = {
      .only = arguments.list("passes"),
      .skip = arguments.list("skip-pass"),
      .stop_after = arguments.count("stop-after"),
      .trace_folder = arguments.text("trace"),
      .check_passes = arguments.has("check-passes"),
  };
  if (arguments.choice("io-layout", {"nhwc"})) options.io_layout = Layout::ChannelsLast;
  return options;
}

void verify_result(const Model& model) {
  try {
    verify(model);
  } catch (const Error& error) {
    internal_error("the optimized graph is not valid: {}", error.what());
  }
}

}  // namespace

Outcome convert_loaded(const ModelLoader& load, const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model");
  const OutputOptions output = output_options_from(arguments);
  const Target& target = *output.target;
  const bool checks = !arguments.has("no-check");
  Optimizer optimizer(pass_options_from(arguments), target, notes);
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = target.format == Format::C;

  Model model = load(path, reading, notes);
  std::optional<double> signal_to_noise;
  const EncodedModel encoded = about_file(path, [&] {
    optimizer.change_io_layout(model);
    const std::optional<double> rounding = use_integer_operators(model, target, optimizer, checks, notes);
    const Model source = model.clone();
    optimizer.optimize(model);
    verify_result(model);
    EncodedModel files = encode_model(model, output, notes);
    if (checks) {
      signal_to_noise =
          expect_same_answers(source, read_back(model, files, target).value_or(model), "converting", notes);
      if (signal_to_noise && rounding) signal_to_noise = std::min(*signal_to_noise, *rounding);
    }
    return files;
  });
  write_files(encoded.files);

  const std::string error = signal_to_noise ? decibels_text(*signal_to_noise) + " against the source" : "not checked";
  Outcome outcome = summarize(model, encoded, target, {{"error", error}});
  outcome.json.set("checked", signal_to_noise.has_value()).set("snr_db", signal_to_noise);
  return outcome;
}

Command convert_command() {
  return {
      .name = "convert",
      .summary = "Optimize a model, check it, and write it in another format",
      .example = "sprat convert model.tflite -o model.c --target cortex-m4",
      .options = CommandOptions{kModelOperand} + output_options() + source_options() + c_options() + pass_options(),
      .run = [](const Arguments& arguments, Notes& notes) { return convert_loaded(load_model, arguments, notes); },
  };
}

}  // namespace sprat
