#include "driver/source.h"

#include <algorithm>

#include "driver/extend.h"
#include "driver/front_tables.h"
#include "driver/lent_model.h"
#include "formats/onnx/reader.h"
#include "formats/pt2/reader.h"
#include "formats/tflite/reader.h"
#include "ir/verifier.h"
#include "stream/timing.h"
#include "support/file.h"
#include "support/text.h"
#include "support/zip.h"

namespace sprat {
namespace {

// Names may hold '=', and values never do.
std::pair<std::string, std::string> name_and_value(std::string_view option, const std::string& setting,
                                                   std::string_view example) {
  const size_t equals = setting.rfind('=');
  if (equals == std::string::npos) usage_error("--{} takes {}, not '{}'", option, example, setting);
  return {setting.substr(0, equals), setting.substr(equals + 1)};
}

[[noreturn]] void refuse_keras() {
  throw Error(ErrorKind::Unsupported, "this is a Keras or HDF5 file",
              "load it in Keras 3, and save it with model.export(\"model.onnx\", format=\"onnx\")");
}

// Says what a file is when it is one of the things that people mistake for a model.
void refuse_known_strangers(const Bytes& file) {
  const std::string_view text = file.text();
  const auto has_at = [&](size_t offset, std::string_view mark) {
    return text.size() >= offset && text.substr(offset).starts_with(mark);
  };
  if (text.empty()) malformed("the file is empty");
  if (text.starts_with("version https://git-lfs")) {
    throw Error(ErrorKind::Malformed, "this is a Git LFS pointer, not the model itself",
                "run `git lfs pull`, or download the file with its 'raw' link");
  }
  if (text.starts_with("\x89HDF")) refuse_keras();
  const std::string start = lowercase(text.substr(0, 64));
  if (start.find("<!doctype html") != std::string::npos || start.find("<html") != std::string::npos) {
    throw Error(ErrorKind::Malformed, "this is a web page, not a model", "download the file again, by its direct link");
  }
  constexpr std::string_view kExport =
      "load it into its PyTorch module, then use torch.export.export and torch.export.save";
  if (text.starts_with("\x80\x02\x8a")) {
    throw Error(ErrorKind::Unsupported, "this is a pickle from torch.save, which holds no graph", std::string(kExport));
  }
  if (has_at(4, std::string_view("\0\0\0\0{\"", 6))) {
    throw Error(ErrorKind::Unsupported, "this is a safetensors file, which holds no graph", std::string(kExport));
  }
  if (has_at(4, "ET12")) {
    throw Error(ErrorKind::Unsupported, "this is an ExecuTorch program", "give Sprat the .pt2 that it was made from");
  }
  if (text.starts_with("\x1f\x8b")) throw Error(ErrorKind::Malformed, "this is a gzip file", "unpack it first");
}

Model read_by_content(const Bytes& file, const ReadOptions& options, Notes& notes) {
  const std::string_view identifier = file.size() >= 8 ? file.text().substr(4, 4) : "";
  if (identifier == "TFL3" || identifier == "CIR0") return tflite::read(file, options, notes);
  refuse_known_strangers(file);
  if (ZipArchive::has_signature(file)) {
    if (ZipArchive(file).find("model.weights.h5") != nullptr) refuse_keras();
    return pt2::read(file, options, notes);
  }
  if (onnx::looks_like_onnx(file)) return onnx::read(file, options, notes);
  malformed("this is not a .pt2, ONNX, TFLite or Circle model");
}

template <class Settings>
void expect_known_inputs(std::string_view option, const Settings& settings, const std::vector<Port>& inputs) {
  std::vector<std::string> names;
  for (const Port& port : inputs) {
    names.push_back(port.name);
    if (!port.signature_name.empty() && port.signature_name != port.name) names.push_back(port.signature_name);
  }
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(names, name) > 0) continue;
    throw Error(ErrorKind::Usage, fmt::format("--{} names '{}', which is not an input", option, name),
                suggestion(name, names));
  }
}

std::vector<float> reals_of_option(const Arguments& arguments, std::string_view name) {
  std::vector<float> reals;
  for (const std::string& item : arguments.list(name)) reals.push_back(static_cast<float>(parse_real(name, item)));
  return reals;
}

}  // namespace

CommandOptions source_options() {
  return {
      {"input-shape", "NAME=1x3x224x224", "Fix an input's open dimensions; repeatable", CommandOption::Kind::Repeated},
      {"input-value", "NAME=16000", "Turn an input into a constant; repeatable", CommandOption::Kind::Repeated},
      {"signature", "NAME", "Read only this signature"},
      {"recipe", "FILE.toml", "Options, settings for single layers, and steps before and after the model; flags win"},
  };
}

ReadOptions read_options_from(const Arguments& arguments) {
  ReadOptions options = {.signature = arguments.text("signature")};
  for (const std::string& setting : arguments.all("input-shape")) {
    auto [name, text] = name_and_value("input-shape", setting, "NAME=1x3x224x224");
    if (options.input_shapes.contains(name)) usage_error("--input-shape names '{}' twice", name);
    Ints& sizes = options.input_shapes[name];
    std::ranges::replace(text, ',', 'x');
    if (text.empty()) continue;
    for (const std::string& size : split_at(text, 'x')) sizes.push_back(parse_count("input-shape", size));
  }
  for (const std::string& setting : arguments.all("input-value")) {
    const auto [name, text] = name_and_value("input-value", setting, "NAME=16000");
    if (options.input_values.contains(name)) usage_error("--input-value names '{}' twice", name);
    for (const std::string& item : split_at(lowercase(text), ',')) {
      options.input_values[name].push_back(item == "true" ? 1 : item == "false" ? 0 : parse_real("input-value", item));
    }
  }
  return options;
}

CommandOptions image_options() {
  return {
      {"mean", "M[,M...]", "Pixels of 0..255 become (pixel - mean) / std", CommandOption::Kind::Several},
      {"std", "S[,S...]", "Like --mean, one number or one for each channel", CommandOption::Kind::Several},
      {"bgr", "", "Swap the red and blue of images", CommandOption::Kind::Flag},
  };
}

ImageOptions image_options_from(const Arguments& arguments) {
  if (const std::optional<bool> is_bgr = has_bgr_camera(arguments.recipe())) {
    for (const char* option : {"mean", "std", "bgr"}) {
      if (arguments.has(option))
        usage_error("--{} cannot go with a [picture] table, which does that in the model", option);
    }
    return {.bgr = *is_bgr};
  }
  ImageOptions options = {.bgr = arguments.has("bgr")};
  if (arguments.has("mean")) options.mean = reals_of_option(arguments, "mean");
  if (arguments.has("std")) options.deviation = reals_of_option(arguments, "std");
  if (std::ranges::count(options.deviation, 0.0F) > 0) usage_error("--std cannot be 0");
  return options;
}

Model read_model(const Bytes& file, const ReadOptions& options, Notes& notes) {
  Model model = read_by_content(file, options, notes);
  stream::restore_states(model);
  for (const auto& graph : model.graphs) graph->tidy();
  verify(model);
  return model;
}

Model load_model(const std::string& path, ReadOptions options, Notes& notes) {
  const Bytes file = map_file(path);
  std::vector<Port> inputs;
  options.folder = folder_of(path);
  options.seen_inputs = &inputs;
  return about_file(path, [&] {
    std::optional<Model> lent = borrow_model(path, options, notes);
    Model model = lent ? std::move(*lent) : read_model(file, options, notes);
    expect_known_inputs("input-shape", options.input_shapes, inputs);
    expect_known_inputs("input-value", options.input_values, inputs);
    if (!options.signature.empty() && model.main().name != options.signature) {
      usage_error("there is no signature '{}'", options.signature);
    }
    return model;
  });
}

Model load_source(const std::string& path, const Arguments& arguments, const ReadOptions& options, Notes& notes) {
  Model model = load_model(path, options, notes);
  extend_model(model, arguments, notes);
  return model;
}

}  // namespace sprat
