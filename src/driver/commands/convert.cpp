#include "driver/check.h"
#include "driver/commands/commands.h"
#include "driver/extend.h"
#include "driver/firmware.h"
#include "driver/integer_stage.h"
#include "driver/model_report.h"
#include "driver/output.h"
#include "driver/quantization.h"
#include "driver/source.h"
#include "driver/streaming.h"
#include "front/standard_operators.h"
#include "ir/verifier.h"
#include "passes/legalize/legalize.h"
#include "passes/optimizer.h"
#include "report/table.h"
#include "support/text.h"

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
         CommandOptions{
             kStreamOption, kReportOption, {"project", "DIR", "For C, also write a firmware project with a self-test"}};
}

void verify_result(const Model& model) {
  try {
    verify(model);
  } catch (const Error& error) {
    internal_error("the optimized graph is not valid: {}", error.what());
  }
}

// One run of the pipeline. The arguments and notes must outlive it.
class Conversion {
 public:
  Conversion(const Arguments& arguments, Notes& notes)
      : arguments_(arguments),
        notes_(notes),
        output_(output_options_from(arguments)),
        target_(*output_.target),
        checks_(!arguments.has("no-check")),
        optimizer_(pass_options_from(arguments), target_, notes),
        quantizer_(arguments, options_, target_),
        streamer_(arguments, target_, notes) {
    if (arguments.has("project") && target_.format != Format::C) usage_error("--project is only for .c outputs");
  }

  Outcome run(const ModelLoader& load, const ExtraPasses& extra_passes, const Approval& approves) {
    const std::string path = arguments_.text("model");
    ReadOptions reading = read_options_from(arguments_);
    reading.open_batch_is_one = target_.format == Format::C || streamer_.is_wanted();
    model_ = load(path, reading, notes_);
    extend_model(model_, arguments_, notes_);
    about_file(path, [&] {
      optimize(extra_passes);
      if (quantizer_.has_work()) quantize();
      if (streamer_.is_wanted()) finish_streaming();
      encoded_ = encode_model(model_, output_, notes_);
      if (checks_) check(read_back(model_, encoded_, target_).value_or(model_), "converting");
    });
    Outcome outcome = summary();
    if (!approves || approves(model_, encoded_)) write(outcome);
    return outcome;
  }

 private:
  void optimize(const ExtraPasses& extra_passes) {
    quantizer_.begin(model_, optimizer_);
    optimizer_.change_io_layout(model_);
    signal_to_noise_ = use_integer_operators(model_, target_, optimizer_, checks_, notes_);
    reference_ = model_.clone();
    streamer_.begin(model_, optimizer_);
    if (!quantizer_.has_work()) fit_front_ends();
    optimizer_.expect_quantizing(quantizer_.makes_integers());
    optimizer_.optimize(model_);
    if (extra_passes) extra_passes(model_, optimizer_);
    verify_result(model_);
  }

  // The steps on either side of quantizing must keep the answers, and are checked apart.
  void quantize() {
    if (checks_) check(model_, "optimizing");
    optimizer_.stage("quantize", model_, [&] { quantizer_.quantize(model_, notes_); });
    fit_front_ends();
    optimizer_.stage("fit-arithmetic", model_, [&] { fit_arithmetic(model_, target_, notes_); });
    verify_result(model_);
    reference_ = model_.clone();
    optimizer_.expect_quantizing(false);
    optimizer_.optimize(model_);
    verify_result(model_);
    if (quantizer_.makes_palettes()) {
      if (checks_) check(model_, "optimizing");
      quantizer_.add_palettes(model_, output_.c, notes_);
      verify_result(model_);
      reference_ = model_.clone();
    }
    quantizer_.measure(model_, notes_);
  }

  void finish_streaming() {
    if (quantizer_.has_work()) measured_ = model_.clone();
    if (streamer_.is_pending()) {
      streamer_.stream(model_, optimizer_);
      fit_front_ends();
    }
    streamer_.hand_over_states(model_);
    optimizer_.optimize(model_);
    verify_result(model_);
  }

  // Standard operators would hide the time axis from streaming. They may change the arithmetic, of the reference too.
  void fit_front_ends() {
    if (target_.format == Format::C || streamer_.is_pending()) return;
    use_standard_operators(reference_.main());
    optimizer_.stage("standard-operators", model_, [&] { steps_in_float_ = use_standard_operators(model_.main()); });
  }

  void check(const Model& changed, std::string_view step) {
    if (!streamer_.can_be_checked(changed)) return;
    // Quantizing makes two checks and a measurement, which would otherwise take as long as calibrating.
    const size_t samples = quantizer_.makes_integers() ? 1 : kCheckSamples;
    const std::optional<double> db =
        expect_same_answers(streamer_.comparable(reference_), streamer_.comparable(changed), step, notes_, samples);
    if (db) signal_to_noise_ = std::min(*db, signal_to_noise_.value_or(*db));
  }

  Outcome summary() const {
    const std::string compared = quantizer_.has_work() ? " apart from quantizing" : " against the source";
    SummaryRows rows = quantizer_.summary();
    if (!steps_in_float_.empty()) rows.emplace_back("in float", join(steps_in_float_) + ", where C uses integers");
    streamer_.add_summary(model_, rows);
    rows.emplace_back("error", signal_to_noise_ ? decibels_text(*signal_to_noise_) + compared : "not checked");
    Outcome outcome = summarize(model_, encoded_, target_, rows);
    quantizer_.describe(outcome.json);
    streamer_.describe(model_, outcome.json);
    outcome.json.set("checked", signal_to_noise_.has_value()).set("snr_db", signal_to_noise_);
    return outcome;
  }

  void write(const Outcome& outcome) const {
    std::vector<OutputFile> files = encoded_.files;
    if (std::optional<OutputFile> recipe = quantizer_.found_recipe()) files.push_back(std::move(*recipe));
    if (arguments_.has("report")) {
      const Model& shown = measured_ ? *measured_ : model_;
      const ModelReport report = {
          arguments_.text("model"), outcome.text, &shown.main(), encoded_.arena, quantizer_.layer_errors(shown, notes_),
          optimizer_.tallies()};
      files.push_back(report.as_page(arguments_.text("report")));
    }
    if (const std::string folder = arguments_.text("project"); !folder.empty()) {
      for (OutputFile& file : firmware_project(folder, model_.main(), encoded_, target_))
        files.push_back(std::move(file));
      make_folder(folder + "/qemu");
    }
    write_files(files);
  }

  const Arguments& arguments_;
  Notes& notes_;
  const CommandOptions options_ = convert_options();
  OutputOptions output_;
  const Target& target_;
  const bool checks_;
  Optimizer optimizer_;
  Quantizer quantizer_;
  Streamer streamer_;
  Model model_;
  // What the quantizer measured, if streaming has changed it since.
  std::optional<Model> measured_;
  // What the next check compares with.
  Model reference_;
  EncodedModel encoded_;
  std::optional<double> signal_to_noise_;
  std::vector<std::string> steps_in_float_;
};

}  // namespace

Outcome convert_loaded(const ModelLoader& load, const Arguments& arguments, Notes& notes,
                       const ExtraPasses& extra_passes, const Approval& approves) {
  if (!arguments.has("output"))
    throw Error(ErrorKind::Usage, "convert needs --output", "for example: sprat convert model.onnx -o model.tflite");
  return Conversion(arguments, notes).run(load, extra_passes, approves);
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
