#include "driver/output.h"

#include <algorithm>

#include "driver/check.h"
#include "driver/facts.h"
#include "driver/source.h"
#include "formats/onnx/writer.h"
#include "formats/tflite/writer.h"
#include "report/table.h"
#include "stream/timing.h"
#include "support/text.h"

namespace sprat {
namespace {

Format format_of_output(const std::string& path) {
  for (const Format format : {Format::Tflite, Format::Circle, Format::Onnx, Format::C}) {
    if (extension_of(path) == fmt::format(".{}", to_string(format))) return format;
  }
  throw Error(ErrorKind::Usage, fmt::format("{}: the extension names no format that Sprat writes", path),
              "use .tflite, .circle, .onnx or .c");
}

void add_footprint(const Footprint& footprint, Table& table, Json& json) {
  const std::string state = footprint.state > 0 ? ", state " + with_commas(footprint.state) : "";
  table.add({"RAM", fmt::format("{}: arena {} (lower bound {}){}, stack at most {}", bytes_text(footprint.ram()),
                                with_commas(footprint.arena), with_commas(footprint.arena_lower_bound), state,
                                with_commas(footprint.stack))});
  table.add({"flash", fmt::format("{}: constants {}, code at most {}", bytes_text(footprint.flash()),
                                  with_commas(footprint.constants), with_commas(footprint.code))});
  json.set("ram_bytes", footprint.ram()).set("flash_bytes", footprint.flash()).set("arena_bytes", footprint.arena);
  json.set("arena_lower_bound_bytes", footprint.arena_lower_bound).set("state_bytes", footprint.state);
}

}  // namespace

CommandOptions output_options() {
  return {
      {.name = "output",
       .placeholder = "FILE",
       .help = "The .tflite, .circle, .onnx or .c file to write",
       .is_required = true,
       .letter = 'o'},
      {"target", "NAME", "The runtime or core; see `sprat list targets`"},
  };
}

CommandOptions c_options() {
  return {
      {"optimize", "speed|ram|flash", "What C is tuned for within the budgets; the default is speed"},
      {"ram", "SIZE", "For C, the most RAM (arena, state and stack), as 65536 or 64K"},
      {"flash", "SIZE", "For C, the most flash"},
      {"weight-buffer", "SIZE", "For C, read weights through a callback, in tiles of this size"},
  };
}

COptions c_options_from(const Arguments& arguments, const Target& target) {
  return {.target = std::string(target.name),
          .optimize = static_cast<Optimize>(arguments.choice("optimize", {"speed", "ram", "flash"}).value_or(0)),
          .ram = arguments.byte_size("ram"),
          .flash = arguments.byte_size("flash"),
          .weight_buffer = arguments.byte_size("weight-buffer").value_or(0)};
}

const Target& target_named(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) names.emplace_back(target.name);
  const std::optional<size_t> place = arguments.choice("target", names);
  return place ? all_targets()[*place] : find_target(Format::Tflite, "");
}

OutputOptions output_options_from(const Arguments& arguments) {
  OutputOptions options = {.path = arguments.text("output")};
  options.target = &find_target(format_of_output(options.path), arguments.text("target"));
  for (const CommandOption& option : c_options()) {
    if (options.target->format != Format::C && arguments.has(option.name))
      usage_error("--{} is only for .c outputs", option.name);
  }
  options.c = c_options_from(arguments, *options.target);
  options.c.path = options.path;
  return options;
}

void expect_one_signature(const Model& model, Format format) {
  if (model.graphs.size() == 1) return;
  std::vector<std::string> names;
  for (const auto& graph : model.graphs) names.push_back(graph->name);
  throw Error(ErrorKind::Unsupported, fmt::format("a .{} file holds only one signature", to_string(format)),
              "pick one with --signature: " + join(names));
}

EncodedModel encode_model(const Model& given, const OutputOptions& options, Notes& notes) {
  Model model = given;
  stream::refresh_record(model);
  const Format format = options.target->format;
  if (format == Format::Tflite || format == Format::Circle) {
    tflite::Written written = tflite::write(model, *options.target, notes);
    return {.files = {{options.path, std::move(written.pieces)}}, .builtins = written.operators};
  }
  expect_one_signature(model, format);
  if (format == Format::Onnx) return {onnx::write(model, options.path, notes)};
  CModel code = write_c(model.main(), options.c);
  return {.files = std::move(code.files), .footprint = code.footprint, .arena = std::move(code.arena)};
}

std::optional<Model> read_back(const Model& model, const EncodedModel& encoded, const Target& target) {
  if (target.format == Format::C || has_too_many_weights_to_check(model)) return std::nullopt;
  if (target.format == Format::Onnx && (has_quantized_arithmetic(model) || !model.main().states().empty())) {
    return std::nullopt;
  }
  Notes unheard;
  try {
    return read_model(encoded.files[0].joined(), {}, unheard);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Unsupported) return std::nullopt;
    throw Error(ErrorKind::CheckFailed, fmt::format("the result does not read back: {}", error.what()),
                "--no-check writes the file anyway");
  }
}

Outcome summarize(const Model& model, const EncodedModel& encoded, const Target& target, const SummaryRows& more) {
  const ModelFacts facts = ModelFacts::of(model);
  const std::string open_sizes = facts.has_open_sizes ? ", with open sizes counted as 1" : "";
  std::vector<std::string> paths;
  int64_t size = 0;
  for (const OutputFile& file : encoded.files) {
    paths.push_back(file.path);
    size += static_cast<int64_t>(file.size());
  }

  Table table("", "  ");
  const bool file_differs = encoded.builtins && *encoded.builtins != facts.operator_count;
  table.add(
      {"operators", facts.operators_text() + (file_differs ? fmt::format("; {} in the file", *encoded.builtins) : "")});
  table.add({"MACs", with_commas(facts.macs) + open_sizes});
  table.add({"size", bytes_text(size) + (encoded.footprint ? " of source" : "")});
  Json json = Json::object();
  json.set("files", paths).set("format", to_string(target.format)).set("target", target.name);
  json.set("operators", facts.operators_json()).set("macs", facts.macs).set("size_bytes", size);
  if (encoded.builtins) json.set("builtins", *encoded.builtins);
  if (encoded.footprint) {
    add_footprint(*encoded.footprint, table, json);
  } else {
    table.add({"RAM", bytes_text(facts.activation_bytes) + " of live tensors at the peak" + open_sizes});
    table.add({"flash", bytes_text(size) + ", and the runtime"});
    json.set("ram_bytes", facts.activation_bytes).set("flash_bytes", size);
  }
  for (const auto& [label, text] : more) table.add({label, text});
  return {fmt::format("wrote {} for {}\n{}", printable(join(paths, " and ")), target.name, table.text()), json};
}

}  // namespace sprat
