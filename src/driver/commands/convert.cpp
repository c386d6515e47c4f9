#include "driver/check.h"
#include "driver/commands/commands.h"
#include "driver/firmware.h"
#include "driver/integer_stage.h"
#include "driver/model_report.h"
#include "driver/output.h"
#include "driver/quantization.h"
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

CommandOptions convert_options() {
  CommandOptions output = output_options();
  // A recipe may name it.
  output[0].is_required = false;
  return CommandOptions{kModelOperand} + output + source_options() + quantization_options() + c_options() +
         pass_options() +
         CommandOptions{kReportOption, {"project", "DIR", "For C, also write a firmware project with a self-test"}};
}

void verify_result(const Model& model) {
  try {
    verify(model);
  } catch (const Error& error) {
    internal_error("the optimized graph is not valid: {}", error.what());
  }
}

}  // namespace

Outcome convert_loaded(const ModelLoader& load, const Arguments& typed, Notes& notes, const ExtraPasses& extra_passes) {
  const CommandOptions options = convert_options();
  Arguments arguments = typed;
  std::vector<LayerOverride> layers = apply_recipe(arguments, options);
  if (!arguments.has("output"))
    throw Error(ErrorKind::Usage, "convert needs --output", "for example: sprat convert model.onnx -o model.tflite");
  const std::string path = arguments.text("model");
  const OutputOptions output = output_options_from(arguments);
  const Target& target = *output.target;
  if (arguments.has("project") && target.format != Format::C) usage_error("--project is only for .c outputs");
  const bool checks = !arguments.has("no-check");
  Optimizer optimizer(pass_options_from(arguments), target, notes);
  Quantizer quantizer(arguments, options, std::move(layers), target);
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = target.format == Format::C;

  Model model = load(path, reading, notes);
  std::optional<double> signal_to_noise;
  const EncodedModel encoded = about_file(path, [&] {
    optimizer.change_io_layout(model);
    signal_to_noise = use_integer_operators(model, target, optimizer, checks, notes);
    Model source = model.clone();
    const auto check = [&](const Model& changed, std::string_view step) {
      // Quantizing makes two checks and a measurement, which would otherwise take as long as calibrating.
      const std::optional<double> db =
          expect_same_answers(source, changed, step, notes, quantizer.makes_integers() ? 1 : kCheckSamples);
      if (db) signal_to_noise = std::min(*db, signal_to_noise.value_or(*db));
    };
    optimizer.expect_quantizing(quantizer.makes_integers());
    optimizer.optimize(model);
    if (extra_passes) extra_passes(model, optimizer);
    verify_result(model);
    if (quantizer.has_work()) {
      // The steps on either side of quantizing must keep the answers, and are checked apart.
      if (checks) check(model, "optimizing");
      optimizer.stage("quantize", model, [&] { quantizer.quantize(model, notes); });
      verify_result(model);
      source = model.clone();
      optimizer.expect_quantizing(false);
      optimizer.optimize(model);
      verify_result(model);
      quantizer.measure(model, notes);
    }
    EncodedModel result = encode_model(model, output, notes);
    if (checks) check(read_back(model, result, target).value_or(model), "converting");
    return result;
  });

  const std::string compared = quantizer.has_work() ? " apart from quantizing" : " against the source";
  SummaryRows rows = quantizer.summary();
  rows.emplace_back("error", signal_to_noise ? decibels_text(*signal_to_noise) + compared : "not checked");
  Outcome outcome = summarize(model, encoded, target, rows);
  quantizer.describe(outcome.json);
  outcome.json.set("checked", signal_to_noise.has_value()).set("snr_db", signal_to_noise);

  std::vector<OutputFile> files = encoded.files;
  if (std::optional<OutputFile> recipe = quantizer.found_recipe()) files.push_back(std::move(*recipe));
  if (arguments.has("report")) {
    const ModelReport report = {
        path, outcome.text, &model.main(), encoded.arena, quantizer.layer_errors(model, notes), optimizer.tallies()};
    files.push_back(report.as_page(arguments.text("report")));
  }
  if (const std::string folder = arguments.text("project"); !folder.empty()) {
    for (OutputFile& file : firmware_project(folder, model.main(), encoded, target)) files.push_back(std::move(file));
    make_folder(folder + "/qemu");
  }
  write_files(files);
  return outcome;
}

Command convert_command() {
  return {
      .name = "convert",
      .summary = "Optimize a model, check it, and write it in another format",
      .example = "sprat convert model.tflite -o model.c --target cortex-m4",
      .options = convert_options(),
      .run = [](const Arguments& arguments, Notes& notes) { return convert_loaded(load_model, arguments, notes); },
  };
}

}  // namespace sprat
