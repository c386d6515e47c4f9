#include "driver/commands/commands.h"
#include "driver/source.h"
#include "driver/streaming.h"
#include "quantize/score.h"
#include "stream/sequences.h"
#include "support/text.h"

namespace sprat {
namespace {

Outcome evaluate_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model");
  Model model = load_source(path, arguments, read_options_from(arguments), notes);
  if (is_fed_sequences(model, arguments.text("data"))) model = over_window(model);
  const std::unique_ptr<Samples> samples =
      stream::open_steps(arguments.text("data"), model.main(), {}, image_options_from(arguments), &notes);
  const Accuracy accuracy = about_file(path, [&] { return measure_accuracy(model.main(), *samples, notes); });
  const double top1 = accuracy.percent(accuracy.top1), top5 = accuracy.percent(accuracy.top5);
  return {fmt::format("top-1 {:.2f}%, top-5 {:.2f}% on {}\n", top1, top5, counted(accuracy.samples, "sample")),
          Json::object().set("samples", accuracy.samples).set("top1", top1).set("top5", top5)};
}

}  // namespace

Command evaluate_command() {
  return {
      .name = "evaluate",
      .summary = "Measure top-1 and top-5 on labelled samples, in the model's own arithmetic",
      .example = "sprat evaluate model.tflite --data test.npz",
      .options =
          CommandOptions{kModelOperand,
                         {.name = "data", .placeholder = "DATA", .help = "Samples with labels", .is_required = true}} +
          source_options() + image_options(),
      .run = evaluate_model,
  };
}

}  // namespace sprat
