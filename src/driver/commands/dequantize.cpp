#include "quantize/dequantize.h"

#include "driver/check.h"
#include "driver/commands/commands.h"
#include "driver/output.h"
#include "driver/source.h"
#include "front/standard_operators.h"
#include "ir/verifier.h"
#include "passes/optimizer.h"

namespace sprat {
namespace {

Outcome dequantize_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model");
  const OutputOptions output = output_options_from(arguments);
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = output.target->format == Format::C;
  Model model = load_source(path, arguments, reading, notes);
  const EncodedModel encoded = about_file(path, [&] {
    use_standard_operators(model.main());
    for (std::shared_ptr<Graph>& graph : model.graphs) graph = dequantized(*graph);
    // What the source says of its integer inputs and its memory no longer holds.
    model.metadata.clear();
    verify(model);
    const Model plain = model.clone();
    Optimizer({}, *output.target, notes).optimize(model);
    EncodedModel files = encode_model(model, output, notes);
    if (!arguments.has("no-check"))
      expect_same_answers(plain, read_back(model, files, *output.target).value_or(model), "converting", notes);
    return files;
  });
  write_files(encoded.files);
  return summarize(model, encoded, *output.target);
}

}  // namespace

Command dequantize_command() {
  return {
      .name = "dequantize",
      .summary = "Turn a quantized model into a plain float one",
      .example = "sprat dequantize int8.tflite -o float.onnx",
      .options = CommandOptions{kModelOperand} + output_options() + source_options() +
                 CommandOptions{{"no-check", "", "Skip running the result", CommandOption::Kind::Flag}},
      .run = dequantize_model,
  };
}

}  // namespace sprat
