#include "driver/quantization.h"

#include <algorithm>

#include "driver/recipe_layers.h"
#include "driver/source.h"
#include "execute/agreement.h"
#include "execute/runnable.h"
#include "quantize/compensate.h"
#include "quantize/layer_plan.h"
#include "quantize/port_types.h"
#include "quantize/recipe.h"
#include "quantize/smooth.h"
#include "quantize/statistics_file.h"
#include "report/table.h"
#include "stream/sequences.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr std::string_view kRandomCalibration = "random";
constexpr size_t kRandomSamples = 4;

void expect_scheme_suits(const Scheme& scheme, const Target& target) {
  if (scheme.weights == ElementType::I16 && (target.format == Format::Tflite || target.format == Format::Circle)) {
    throw Error(ErrorKind::Unsupported,
                fmt::format("TFLite and Circle runtimes lack kernels for the 16-bit weights of {}", scheme.name),
                "use int16x8, or write a .c or .onnx file");
  }
  if (scheme.kind == Scheme::Kind::Microscaled && target.format != Format::Circle)
    throw Error(ErrorKind::Unsupported, fmt::format("only Circle has the type {}", scheme.name),
                "write a .circle file");
  if (scheme.name == "int4-weights" && (target.is_microcontroller || target.format == Format::C)) {
    throw Error(ErrorKind::Unsupported, fmt::format("{} packs 4-bit weights only in integer layers", target.name),
                "use --quantize int8 --weight-bits 4");
  }
}

std::unique_ptr<Samples> random_samples_for(const Graph& graph) {
  std::vector<Sample> samples = random_samples(graph, kRandomSamples);
  if (samples.empty()) unsupported("the model is too large to run on random inputs");
  return samples_of(std::move(samples));
}

}  // namespace

Quantizer::Quantizer(const Arguments& arguments, const CommandOptions& options, const Target& target)
    : arguments_(&arguments),
      options_(&options),
      job_({.target = &target, .overrides = arguments.recipe().layers}),
      budget_({arguments.real("min-snr"), arguments.real("max-drop")}) {
  using enum ElementType;
  if (const std::optional<size_t> type = arguments.choice("io-type", {"float32", "int8", "uint8", "int16"})) {
    port_type_ = std::array{F32, I8, U8, I16}[*type];
  }
  job_.effort = static_cast<Effort>(arguments.choice("effort", {"fast", "default", "high"}).value_or(1));
  std::vector<std::string_view> dependent = {"calibration", "effort", "min-snr", "max-drop"};
  for (const DeclaredOption& option : declared_options()) {
    const std::string_view name = dependent.emplace_back(option.declaration.name);
    if (!arguments.has(name)) continue;
    option.declaration.check(setting_text(arguments.text(name)));
    job_.settings.set(name, setting_text(arguments.text(name)));
  }
  if (!arguments.has("quantize") && job_.overrides.empty()) {
    for (const std::string_view name : dependent) {
      if (arguments.has(name))
        throw Error(ErrorKind::Usage, fmt::format("--{} needs --quantize", name), "add --quantize int8, for example");
    }
    return;
  }
  job_.scheme = arguments.has("quantize") ? &find_scheme(arguments.text("quantize")) : &float_scheme();
  expect_scheme_suits(*job_.scheme, target);
  for (const LayerOverride& layer : job_.overrides) {
    if (!layer.scheme.empty()) expect_scheme_suits(find_scheme(layer.scheme), target);
  }
  if (budget_.most_drop.value_or(0) < 0) usage_error("--max-drop cannot be negative");
}

void Quantizer::begin(const Model& source, Optimizer& optimizer) {
  is_in_source_ = find_layers(job_.overrides, source.graphs);
  const std::string path = arguments_->text("calibration");
  if (makes_integers() && !path.empty() && path != kRandomCalibration && is_statistics_file(path))
    optimizer.expect_statistics(statistics_version(path));
}

Calibration Quantizer::calibration_for(Signature& signature, Notes& notes) const {
  const std::string path = arguments_->text("calibration");
  const bool has_samples = !path.empty() && path != kRandomCalibration && !is_statistics_file(path);
  if (budget_.is_set() && !has_samples) {
    throw Error(ErrorKind::Usage, "an accuracy budget is measured on samples", "give them with --calibration");
  }
  if (has_samples)
    signature.samples =
        stream::open_steps(path, *signature.reference, timing_, image_options_from(*arguments_), &notes);
  const bool smooths = asks_for_smoothing(job_);
  if (smooths && !has_samples) usage_error("--smooth needs samples from --calibration");
  signature.prepared = smooths ? smoothed(*signature.reference, *signature.samples, job_, notes) : signature.reference;
  const Graph& graph = *signature.prepared;
  if (!needs_calibration(job_) && has_samples && compensates_compact_layers(graph, job_))
    return {{}, signature.samples.get()};
  if (!needs_calibration(job_) || !has_unquantized_layers(graph, job_)) return {};
  if (has_samples) return calibrate(graph, *signature.samples, job_.target->layout, notes);
  if (path.empty()) {
    throw Error(
        ErrorKind::Usage, "integer activations need --calibration",
        "give some typical inputs; `--calibration random` gives a model for timing, and int8-weights needs no data");
  }
  if (path != kRandomCalibration) return {read_statistics(path, graph, job_.target->layout)};
  notes.warn("the model was calibrated on random inputs: it is for timing only, and its answers mean nothing");
  return {calibrate(graph, *random_samples_for(graph), job_.target->layout, notes).statistics};
}

std::shared_ptr<Graph> Quantizer::quantize_signature(Signature& signature, Notes& notes) {
  Calibration calibration = calibration_for(signature, notes);
  const Graph& graph = *signature.prepared;
  QuantizeJob job = job_;
  if (arguments_->text("calibration") == kRandomCalibration) job.effort = Effort::Fast;
  HighEffort high;
  if (job.effort == Effort::High && calibration.samples != nullptr && needs_calibration(job)) {
    high = plan_high_effort(graph, calibration, job, notes);
    job.tuning = high.tuning;
    calibration = high.calibration;
  } else if (job.effort == Effort::High) {
    notes.note("high effort adds nothing without samples to fit integer layers to");
  }
  if (!budget_.is_set()) return quantize_graph(graph, calibration, job, notes);
  BudgetResult result = meet_budget(graph, calibration, *signature.samples, job, budget_, notes);
  raised_.insert(raised_.end(), result.raised.begin(), result.raised.end());
  return result.graph;
}

void Quantizer::quantize(Model& model, Notes& notes) {
  timing_ = stream::recorded_timing(model);
  Bodies references;
  for (const auto& graph : model.graphs) {
    if (job_.scheme != nullptr && needs_calibration(job_) && model.graphs.size() > 1 && !graph->states().empty()) {
      throw Error(ErrorKind::Unsupported, "signatures that share state cannot be calibrated together",
                  "pick one with --signature");
    }
    signatures_.push_back({references.emplace_back(prepared_for_quantizing(*graph))});
  }
  expect_layers_exist(job_.overrides, references, is_in_source_, notes);
  for (size_t i = 0; i < model.graphs.size(); ++i) {
    model.graphs[i] = job_.scheme != nullptr ? quantize_signature(signatures_[i], notes) : model.graphs[i]->clone();
    if (port_type_) change_port_types(*model.graphs[i], *port_type_);
  }
}

std::vector<LayerError> Quantizer::layer_errors(const Model& model, Notes& notes) const {
  constexpr size_t kSamples = 32;
  if (signatures_.empty()) return {};
  const auto& [reference, given, prepared] = signatures_[0];
  const std::unique_ptr<Samples> samples = given ? scattered_part(*given, kSamples) : random_samples_for(*reference);
  if (samples->size() == 0) return {};
  return measure_layer_errors(prepared ? *prepared : *reference, model.main(), job_.target->layout, *samples, notes);
}

void Quantizer::measure(const Model& model, Notes& notes) {
  constexpr double kPoorDb = 15;
  if (arguments_->has("no-check") && !budget_.is_set()) return;
  for (size_t i = 0; i < signatures_.size(); ++i) {
    const auto& [reference, given, prepared] = signatures_[i];
    if (!given && is_too_large_to_try(*reference)) continue;
    const size_t few = job_.effort == Effort::Fast ? 2 : 8;
    const std::unique_ptr<Samples> samples = given ? scattered_part(*given, few) : random_samples_for(*reference);
    const Samples& used = budget_.is_set() ? *given : *samples;
    try {
      const Score score = score_against(*reference, *model.graphs[i], used, budget_.most_drop.has_value());
      if (!budget_.allows(score)) {
        throw Error(ErrorKind::CheckFailed,
                    fmt::format("the final model misses the accuracy budget, with {}", decibels_text(score.worst_db)),
                    "--io-type rounds the inputs and outputs too");
      }
      if (score_ && score_->worst_db < score.worst_db) continue;
      score_ = score;
      scored_on_ = counted(std::ssize(used), given ? "calibration sample" : "random sample");
    } catch (const Error& error) {
      if (given || error.kind() == ErrorKind::Internal) throw;
      notes.warn(fmt::format("the quantization error was not measured: {}", error.what()));
    }
  }
  // Ranges that were made for real data say nothing about random inputs.
  const bool is_telling = signatures_[0].samples != nullptr || !arguments_->has("calibration");
  if (score_ && score_->worst_db < kPoorDb && is_telling) {
    notes.warn(
        fmt::format("quantizing leaves only {} of signal to noise; `sprat compare` shows where it is lost, and "
                    "--min-snr wins it back",
                    decibels_text(score_->worst_db)));
  }
}

std::string Quantizer::recipe_path() const {
  const std::string output = arguments_->text("output");
  return output.substr(0, output.size() - extension_of(output).size()) + ".recipe.toml";
}

std::optional<OutputFile> Quantizer::found_recipe() const {
  if (!budget_.is_set() && found_palettes_.empty()) return std::nullopt;
  Recipe recipe = {{}, job_.overrides, arguments_->recipe().tables};
  recipe.layers.insert(recipe.layers.end(), raised_.begin(), raised_.end());
  recipe.layers.insert(recipe.layers.end(), found_palettes_.begin(), found_palettes_.end());
  constexpr std::string_view kLeftOut[] = {"model",    "output", "recipe", "min-snr",
                                           "max-drop", "trace",  "report", "project"};
  for (const CommandOption& option : *options_) {
    if (!arguments_->has(option.name) || std::ranges::count(kLeftOut, option.name) > 0) continue;
    recipe.options[std::string(option.name)] =
        option.kind == CommandOption::Kind::Flag ? std::vector<std::string>{"true"} : arguments_->all(option.name);
  }
  return OutputFile{recipe_path(), {Bytes(to_toml(recipe))}};
}

SummaryRows Quantizer::summary() const {
  if (job_.scheme == nullptr) return {};
  const std::string error = score_ ? fmt::format(", {} on {}", decibels_text(score_->worst_db), scored_on_) : "";
  const std::string drop = budget_.most_drop ? fmt::format(", {:.2f} points of top-1 lost", score_->drop) : "";
  SummaryRows rows = {{"quantized", std::string(job_.scheme->name) + error + drop}};
  if (makes_palettes()) rows.emplace_back("palettes", palette_summary());
  if (!budget_.is_set()) return rows;
  const int64_t floats = std::ranges::count(raised_, float_scheme().name, &LayerOverride::scheme);
  rows.emplace_back("raised", fmt::format("{} to 16 bits and {} to float, as {} records",
                                          counted(std::ssize(raised_) - floats, "layer"), floats, recipe_path()));
  return rows;
}

void Quantizer::describe(Json& json) const {
  if (job_.scheme == nullptr) return;
  Json about = Json::object().set("scheme", job_.scheme->name);
  about.set("snr_db", score_ ? Json(score_->worst_db) : Json());
  if (budget_.most_drop) about.set("top1_drop", score_->drop);
  if (budget_.is_set()) {
    Json raised = Json::array();
    for (const LayerOverride& layer : raised_)
      raised.push(Json::object().set("name", layer.name).set("scheme", layer.scheme));
    about.set("raised", raised).set("recipe", recipe_path());
  }
  if (makes_palettes()) {
    Json layers = Json::object();
    for (const auto& [bits, count] : palette_layers_) layers.set(std::to_string(bits), count);
    about.set("palette_layers", layers);
  }
  json.set("quantization", about);
}

}  // namespace sprat
