#include <algorithm>

#include "driver/commands/commands.h"
#include "driver/model_report.h"
#include "driver/source.h"
#include "driver/streaming.h"
#include "quantize/layer_errors.h"
#include "report/table.h"
#include "stream/sequences.h"
#include "support/text.h"

namespace sprat {
namespace {

struct ErrorListing {
  Table table = Table("llrrrrr", "  ");
  Json json = Json::array();

  void add(const std::string& name, const LayerError& error) {
    const Node* node = error.match.candidate->producer();
    const Noise& noise = error.accumulated;
    const std::string operation(node != nullptr ? node->op_name() : "input");
    const double saturated =
        static_cast<double>(error.saturated) / static_cast<double>(std::max<int64_t>(noise.count, 1));
    table.add({name, operation + (error.is_rescaled ? " *" : ""), decibels_text(error.alone.signal_to_noise_db()),
               decibels_text(noise.signal_to_noise_db()), fmt::format("{:.5f}", noise.cosine()),
               fmt::format("{:.2f}%", 100 * noise.peak_over_range()), fmt::format("{:.2f}%", 100 * saturated)});
    Json entry =
        Json::object().set("name", name).set("operator", operation).set("reference", error.match.reference->name());
    entry.set("snr_db", noise.signal_to_noise_db())
        .set("alone_snr_db", error.alone.signal_to_noise_db())
        .set("exact", noise.is_zero());
    entry.set("cosine", noise.cosine())
        .set("peak_error_over_range", noise.peak_over_range())
        .set("saturated", saturated);
    json.push(entry.set("rescaled", error.is_rescaled));
  }
};

Outcome show_errors(std::vector<LayerError> errors, const Graph& candidate, size_t samples) {
  std::ranges::stable_sort(errors, {}, [](const LayerError& error) {
    return (error.match.output < 0 ? error.alone : error.accumulated).signal_to_noise_db();
  });
  ErrorListing layers, outputs;
  layers.table.add({"layer", "operator", "alone", "accumulated", "cosine", "peak error", "saturated"});
  outputs.table.add({"output", "operator", "alone", "accumulated", "cosine", "peak error", "saturated"});
  for (const LayerError& error : errors) {
    if (error.match.output >= 0) {
      outputs.add(candidate.output_ports()[error.match.output].name, error);
    } else {
      layers.add(error.match.candidate->producer()->name(), error);
    }
  }
  const bool has_rescaled = std::ranges::any_of(errors, &LayerError::is_rescaled);
  return {fmt::format("{}{}\n{}\nsignal to noise on {}, the worst first\n", layers.table.text(),
                      has_rescaled ? "  * its channels were equalized, and are scaled back here\n" : "",
                      outputs.table.text(), counted(static_cast<int64_t>(samples), "sample")),
          Json::object().set("samples", samples).set("outputs", outputs.json).set("layers", layers.json)};
}

// The second model is usually made from the first, and then no longer has the inputs that were given values.
Model load_candidate(const std::string& path, ReadOptions reading, Notes& notes) {
  try {
    return load_model(path, reading, notes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Usage || reading.input_values.empty()) throw;
    reading.input_values.clear();
    return load_model(path, reading, notes);
  }
}

Outcome compare_models(const Arguments& arguments, Notes& notes) {
  constexpr size_t kRandomSamples = 4;
  const std::string first = arguments.text("reference"), second = arguments.text("candidate");
  Model reference = load_source(first, arguments, read_options_from(arguments), notes);
  Model candidate = load_candidate(second, read_options_from(arguments), notes);
  if (stream::recorded_timing(reference).has_value() != stream::recorded_timing(candidate).has_value() ||
      (arguments.has("data") && is_fed_sequences(reference, arguments.text("data")))) {
    notes.note(
        "a streamed model is compared over whole windows, at its outputs; convert without --stream to see layers");
    reference = over_window(reference);
    candidate = over_window(candidate);
  }
  if (!arguments.has("data")) notes.note("the inputs are random; a quantized model is judged fairly only with --data");
  const std::unique_ptr<Samples> samples =
      arguments.has("data")
          ? stream::open_steps(arguments.text("data"), reference.main(), {}, image_options_from(arguments), &notes)
          : samples_of(random_samples(reference.main(), kRandomSamples));
  if (samples->size() == 0) unsupported("{}: the model is too large to run on random inputs", first);
  const bool is_channels_last = candidate.source == Format::Tflite || candidate.source == Format::Circle;
  const Layout layout = is_channels_last ? Layout::ChannelsLast : Layout::ChannelsFirst;
  const std::vector<LayerError> errors = about_file(first + " and " + second, [&] {
    return measure_layer_errors(reference.main(), candidate.main(), layout, *samples, notes);
  });
  if (arguments.has("report")) {
    const ModelReport report = {
        .title = second,
        .summary = fmt::format("against {}, on {}", first, counted(std::ssize(*samples), "sample")),
        .graph = &candidate.main(),
        .errors = errors};
    write_files({report.as_page(arguments.text("report"))});
  }
  return show_errors(errors, candidate.main(), samples->size());
}

}  // namespace

Command compare_command() {
  using enum CommandOption::Kind;
  return {
      .name = "compare",
      .summary = "Show the error of one model against another, at each layer and output",
      .example = "sprat compare model.pt2 model.tflite --data samples.npz",
      .options = CommandOptions{{"reference", "A", "The model that is taken to be right", Operand},
                                {"candidate", "B", "The model whose errors are shown", Operand},
                                {"data", "DATA", "Samples for A; without them the inputs are random"},
                                kReportOption} +
                 source_options() + image_options(),
      .run = compare_models,
  };
}

}  // namespace sprat
