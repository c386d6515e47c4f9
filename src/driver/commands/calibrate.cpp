#include <algorithm>

#include "driver/commands/commands.h"
#include "driver/integer_stage.h"
#include "driver/output.h"
#include "driver/source.h"
#include "driver/streaming.h"
#include "passes/optimizer.h"
#include "quantize/quantize_graph.h"
#include "quantize/statistics_file.h"
#include "stream/sequences.h"
#include "support/text.h"

namespace sprat {
namespace {

int64_t oldest_version_among(const std::vector<std::string>& data) {
  int64_t oldest = kStatisticsVersion;
  for (const std::string& path : data) {
    if (is_statistics_file(path)) oldest = std::min(oldest, statistics_version(path));
  }
  return oldest;
}

// The graph as convert would have it when it starts to quantize.
std::shared_ptr<Graph> graph_to_calibrate(Model& model, const Arguments& arguments, const Target& target,
                                          int64_t version, Notes& notes) {
  PassOptions options = {.will_quantize = true, .statistics_version = version};
  if (arguments.choice("io-layout", {"nhwc"})) options.io_layout = Layout::ChannelsLast;
  Optimizer optimizer(options, target, notes);
  if (model.graphs.size() > 1)
    throw Error(ErrorKind::Usage, "the model has several signatures", "pick one with --signature");
  optimizer.change_io_layout(model);
  use_integer_operators(model, target, optimizer, false, notes);
  Streamer(arguments, target, notes).begin(model, optimizer);
  optimizer.optimize(model);
  return prepared_for_quantizing(model.main());
}

Outcome calibrate_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model"), output = arguments.text("output");
  const Target& target = target_named(arguments);
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = target.format == Format::C || arguments.has("stream");
  Model model = load_source(path, arguments, reading, notes);
  const int64_t version = oldest_version_among(arguments.all("data"));
  const std::shared_ptr<Graph> graph =
      about_file(path, [&] { return graph_to_calibrate(model, arguments, target, version, notes); });

  Statistics all(graph->value_limit());
  for (const std::string& data : arguments.all("data")) {
    Statistics shard;
    if (is_statistics_file(data)) {
      shard = read_statistics(data, *graph, target.layout);
    } else {
      const std::unique_ptr<Samples> samples =
          stream::open_steps(data, *graph, stream::recorded_timing(model), image_options_from(arguments), &notes);
      about_file(path, [&] {
        observe(*graph, *samples, {target.layout, true, std::vector<bool>(all.size(), true)}, shard, notes);
      });
    }
    for (size_t id = 0; id < all.size(); ++id) all[id].merge(shard[id]);
  }
  write_files({write_statistics(output, *graph, all, version)});

  int64_t samples = 0, values = 0;
  for (const ValueStatistics& seen : all) {
    samples = std::max(samples, seen.samples);
    values += seen.samples > 0 ? 1 : 0;
  }
  return {
      fmt::format("wrote {}: {} over {}\n", printable(output), counted(values, "value"), counted(samples, "sample")),
      Json::object().set("files", std::vector{output}).set("values", values).set("samples", samples)};
}

}  // namespace

Command calibrate_command() {
  using enum CommandOption::Kind;
  return {
      .name = "calibrate",
      .summary = "Save what samples show of a model's ranges, or merge such files",
      .example = "sprat calibrate model.onnx --data samples.npz -o model.stats",
      .options = CommandOptions{kModelOperand,
                                {"data", "DATA...", "Samples, or files from calibrate to merge", Several, true},
                                {"output", "STATS", "The file to write, for `convert --calibration`", Value, true, 'o'},
                                {"target", "NAME", "What the model will be converted for; the default is litert"},
                                {"io-layout", "nhwc", "As it will be given to convert"},
                                {"stream", "NAME:AXIS", "As it will be given to convert", Repeated}} +
                 source_options() + image_options(),
      .run = calibrate_model,
  };
}

}  // namespace sprat
