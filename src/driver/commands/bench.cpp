#include "driver/bench/measure.h"
#include "driver/commands/commands.h"
#include "driver/integer_stage.h"
#include "driver/output.h"
#include "driver/quantization.h"
#include "driver/source.h"
#include "driver/streaming.h"
#include "passes/optimizer.h"
#include "report/table.h"
#include "support/text.h"

namespace sprat {
namespace {

using bench::Cost;
using bench::Measurement;

std::vector<std::string> cost_cells(const Cost& cost, int64_t macs, const Cost& total) {
  std::vector<std::string> cells = {macs > 0 ? with_commas(macs) : ""};
  for (const std::optional<int64_t>& figure : {cost.instructions, cost.cycles, cost.nanoseconds}) {
    if (figure) cells.push_back(with_commas(*figure));
  }
  const auto spent = static_cast<double>(cost.best_measure());
  cells.push_back(macs > 0 ? fmt::format("{:.2f}", spent / static_cast<double>(macs)) : "");
  cells.push_back(
      fmt::format("{:.1f}%", 100 * spent / static_cast<double>(std::max<int64_t>(total.best_measure(), 1))));
  return cells;
}

Json& add_cost(Json& json, const Cost& cost, int64_t macs) {
  json.set("macs", macs).set("instructions", cost.instructions).set("cycles", cost.cycles);
  return json.set("nanoseconds", cost.nanoseconds);
}

std::string profile_text(const Measurement& result, int64_t macs) {
  Table table("lllrrrrr");
  const auto add = [&](std::vector<std::string> cells, const std::vector<std::string>& more) {
    cells.insert(cells.end(), more.begin(), more.end());
    table.add(std::move(cells));
  };
  const Cost& total = result.cost;
  std::vector<std::string> heads = {"layer", "kernel", "result", "MACs",
                                    total.instructions ? "instructions" : "nanoseconds"};
  if (total.cycles) heads.emplace_back("cycles");
  add(heads, {"per MAC", "share"});
  for (size_t index = 0; index < result.layers.size(); ++index) {
    constexpr size_t kLongestName = 32;
    const CLayer& layer = result.layers[index];
    add({layer.name.substr(0, kLongestName), layer.kernel, layer.shape},
        cost_cells(result.layer_costs[index], layer.macs, total));
  }
  add({"total", "", ""}, cost_cells(total, macs, total));
  return table.text();
}

std::string memory_text(const Measurement& result) {
  const Footprint& declared = result.declared;
  const auto figure = [](const std::optional<int64_t>& measured, int64_t bound) {
    return measured ? fmt::format("{} (convert says {})", bytes_text(*measured), with_commas(bound))
                    : fmt::format("about {}, not measured on the host", bytes_text(bound));
  };
  Table table;
  table.add({"RAM", figure(result.ram, declared.ram())});
  table.add({"  arena", bytes_text(declared.arena)});
  if (declared.state > 0) table.add({"  state", bytes_text(declared.state)});
  table.add({"  stack", figure(result.stack, declared.stack)});
  table.add({"flash", figure(result.flash, declared.flash())});
  table.add({"answers", fmt::format("{} against `sprat run`, on {}", decibels_text(result.signal_to_noise_db),
                                    counted(result.samples, "random sample"))});
  return table.text();
}

CommandOptions bench_options() {
  const CommandOptions own = {
      {"target", "NAME", "The core to emulate; the default, portable, runs on this machine"},
      {"compiler", "gcc|clang", "What builds the model's C; the default is gcc"},
      {"c-flags", "FLAGS", "Its flags, in place of -O2: --c-flags=\"-Os -g\""},
      kStreamOption,
  };
  // Searches write files, which is for convert to do.
  CommandOptions quantizing = quantization_options();
  std::erase_if(quantizing, [](const CommandOption& option) {
    return option.name != "quantize" && option.name != "calibration" && option.name != "effort" &&
           option.name != "io-type" && option.name != "weight-bits" && option.name != "palette";
  });
  return CommandOptions{kModelOperand} + own + source_options() + c_options() + quantizing + image_options();
}

Outcome bench_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model");
  const Target& target = find_target(Format::C, arguments.text("target"));
  bench::BuildOptions build;
  if (arguments.choice("compiler", {"gcc", "clang"})) build.compiler = arguments.text("compiler");
  if (arguments.has("c-flags")) build.c_flags = arguments.text("c-flags");
  COptions options = c_options_from(arguments, target);
  const CommandOptions declared = bench_options();
  Quantizer quantizer(arguments, declared, target);
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = true;

  Model model = load_source(path, arguments, reading, notes);
  const Measurement result = about_file(path, [&] {
    expect_one_signature(model, Format::C);
    Optimizer optimizer({}, target, notes);
    quantizer.begin(model, optimizer);
    use_integer_operators(model, target, optimizer, false, notes);
    Streamer streamer(arguments, target, notes);
    streamer.begin(model, optimizer);
    optimizer.expect_quantizing(quantizer.makes_integers());
    optimizer.optimize(model);
    if (quantizer.has_work()) {
      quantizer.quantize(model, notes);
      optimizer.expect_quantizing(false);
      optimizer.optimize(model);
    }
    if (streamer.is_pending()) {
      streamer.stream(model, optimizer);
      optimizer.optimize(model);
    }
    if (quantizer.makes_palettes()) quantizer.add_palettes(model, options, notes);
    return bench::measure(model.main(), options, build);
  });
  if (result.cost.instructions) notes.note("these are counts from an emulator, not times on silicon");

  int64_t macs = 0;
  Json layers = Json::array();
  for (size_t index = 0; index < result.layers.size(); ++index) {
    const CLayer& layer = result.layers[index];
    Json json = Json::object().set("name", layer.name).set("kernel", layer.kernel).set("shape", layer.shape);
    layers.push(add_cost(json, result.layer_costs[index], layer.macs));
    macs += layer.macs;
  }
  Json json = Json::object().set("target", target.name).set("layers", layers);
  add_cost(json, result.cost, macs).set("snr_db", result.signal_to_noise_db);
  json.set("ram_bytes", result.ram).set("stack_bytes", result.stack).set("flash_bytes", result.flash);
  json.set("arena_bytes", result.declared.arena).set("state_bytes", result.declared.state);
  json.set("declared_ram_bytes", result.declared.ram()).set("declared_flash_bytes", result.declared.flash());
  return {profile_text(result, macs) + "\n" + memory_text(result), json};
}

}  // namespace

Command bench_command() {
  return {
      .name = "bench",
      .summary = "Build a model's C, run it on an emulated board, check it, and show what each layer costs",
      .example = "sprat bench model.tflite --target cortex-m4",
      .options = bench_options(),
      .run = bench_model,
  };
}

}  // namespace sprat
