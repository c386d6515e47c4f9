#pragma once

#include "compose/read_options.h"
#include "data/samples.h"
#include "driver/command.h"
#include "ir/model.h"

// Reading the model and the samples that a command names.

namespace sprat {

// --input-shape, --input-value and --signature, which every command that reads a model takes.
CommandOptions source_options();
ReadOptions read_options_from(const Arguments& arguments);

// --mean, --std and --bgr, for every command that reads samples.
CommandOptions image_options();
ImageOptions image_options_from(const Arguments& arguments);

// Tells the format by the content. Errors name the file.
Model load_model(const std::string& path, ReadOptions options, Notes& notes);
Model read_model(const Bytes& file, const ReadOptions& options, Notes& notes);

// Runs a step of work on a file, so that its errors name the file.
template <class Step>
auto about_file(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw std::string_view(error.what()).starts_with(path + ":") ? error : error.within(path);
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::Unsupported, "there is not enough memory").within(path);
  }
}

}  // namespace sprat
