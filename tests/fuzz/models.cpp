#include "formats/c/writer.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"
#include "formats/pt2/reader.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer.h"
#include "fuzz/harness.h"
#include "ir/verifier.h"
#include "passes/optimizer.h"

namespace sprat::fuzz {
namespace {

void optimize_and_write(Model& model, const Target& target, Notes& notes) {
  Optimizer({}, target, notes).optimize(model);
  try {
    verify(model);
  } catch (const Error& error) {
    internal_error("the optimized graph is not valid: {}", error.what());
  }
  if (target.format == Format::Onnx) {
    onnx::write(model, "model.onnx", notes);
  } else if (target.format == Format::C) {
    write_c(model.main(), {.target = std::string(target.name)});
  } else {
    tflite::write(model, target, notes);
  }
}

int convert_with(Model (*read)(const Bytes&, const ReadOptions&, Notes&), const uint8_t* data, size_t size) {
  for (const Target& target :
       tries_every_target ? all_targets() : all_targets().subspan(size / 4 % all_targets().size(), 1)) {
    allowing_refusal([&] {
      Notes notes;
      Model model = read(file_from(data, size), {.open_batch_is_one = target.format == Format::C}, notes);
      for (const auto& graph : model.graphs) graph->tidy();
      verify(model);
      optimize_and_write(model, target, notes);
    });
  }
  return 0;
}

}  // namespace
}  // namespace sprat::fuzz

int sprat_fuzz_pt2(const uint8_t* data, size_t size) { return sprat::fuzz::convert_with(sprat::pt2::read, data, size); }

int sprat_fuzz_onnx(const uint8_t* data, size_t size) {
  return sprat::fuzz::convert_with(sprat::onnx::read, data, size);
}

// Circle too.
int sprat_fuzz_tflite(const uint8_t* data, size_t size) {
  return sprat::fuzz::convert_with(sprat::tflite::read, data, size);
}
