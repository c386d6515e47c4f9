#pragma once

#include "driver/command.h"
#include "formats/c/writer.h"
#include "targets/target.h"

// The last steps of every command that writes a model.

namespace sprat {

struct OutputOptions {
  std::string path;
  const Target* target = nullptr;
  // Its path and target are set from the members above.
  COptions c;
};

// -o and --target.
CommandOptions output_options();
// --optimize, --ram, --flash and --weight-buffer.
CommandOptions c_options();
COptions c_options_from(const Arguments& arguments, const Target& target);
// The extension picks the format. Throws Usage if it is not one, or an option does not suit it.
OutputOptions output_options_from(const Arguments& arguments);

// For commands that write no model: --target, of any format, or else litert.
const Target& target_named(const Arguments& arguments);

// A model as files that are not yet on disk.
struct EncodedModel {
  std::vector<OutputFile> files;
  std::optional<Footprint> footprint;
  // How many operators a TFLite or Circle file has.
  std::optional<int64_t> builtins;
  std::vector<ArenaBlock> arena;
};

// Throws Unsupported, for a format that cannot hold several.
void expect_one_signature(const Model& model, Format format);

// The model must have been optimized for the target.
EncodedModel encode_model(const Model& given, const OutputOptions& options, Notes& notes);

// What a reader makes of the files, so that the check covers the writer too. Nothing for C, for a model too large
// to check, and for ONNX where the format changes the arithmetic or the interface.
std::optional<Model> read_back(const Model& model, const EncodedModel& encoded, const Target& target);

// Lines for the summary, as a label and a text.
using SummaryRows = std::vector<std::pair<std::string, std::string>>;
// Says what was written: operators, MACs, size, RAM and flash, and then `more`.
Outcome summarize(const Model& model, const EncodedModel& encoded, const Target& target, const SummaryRows& more = {});

}  // namespace sprat
