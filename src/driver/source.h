#pragma once

#include "compose/read_options.h"
#include "data/samples.h"
#include "driver/command.h"
#include "ir/model.h"
#include "support/about_file.h"

// Reading the model and the samples that a command names.

namespace sprat {

// --input-shape, --input-value, --signature and --recipe, which every command that reads a model takes.
CommandOptions source_options();
ReadOptions read_options_from(const Arguments& arguments);

// --mean, --std and --bgr, for every command that reads samples.
CommandOptions image_options();
ImageOptions image_options_from(const Arguments& arguments);

// Tells the format by the content. Errors name the file.
Model load_model(const std::string& path, ReadOptions options, Notes& notes);
// Likewise, and then adds what the recipe describes.
Model load_source(const std::string& path, const Arguments& arguments, const ReadOptions& options, Notes& notes);
Model read_model(const Bytes& file, const ReadOptions& options, Notes& notes);

}  // namespace sprat
