#include <algorithm>
#include <functional>

#include "driver/check.h"
#include "driver/commands/commands.h"
#include "driver/extend.h"
#include "driver/integer_stage.h"
#include "driver/output.h"
#include "driver/source.h"
#include "ops/queries.h"
#include "passes/optimizer.h"
#include "prune/pruner.h"
#include "quantize/statistics_file.h"
#include "report/table.h"
#include "support/text.h"
#include "targets/channel_multiple.h"

namespace sprat {
namespace {

CommandOptions prune_options() {
  CommandOptions options = convert_command().options;
  const auto named = [&](std::string_view name) { return std::ranges::find(options, name, &CommandOption::name); };
  named("output")->is_required = true;
  named("flash")->help = "Remove channels until the model is within this much flash, in any format";
  named("calibration")->help = "Samples, to refit the layers on, and for --quantize";
  options.insert(
      named("output") + 1,
      {{"sparsity", "SHARE", "The share of each layer's channels to remove, from 0 up to 1"},
       {"macs", "COUNT", "Remove channels until the model is within these MACs, as 1200000 or 50%"},
       {"criterion", "l1|l2|fpgm|activation", "How channels are ranked; by default activation with samples, else l2"},
       {"multiple", "N", "Layers keep a multiple of N channels; the default suits the target"},
       {"no-refit", "", "Leave the weights that stay as they are, even with --calibration",
        CommandOption::Kind::Flag}});
  return options;
}

Arguments for_convert_without(const Arguments& arguments, const std::vector<std::string_view>& names) {
  Arguments rest;
  for (const CommandOption& option : convert_command().options) {
    if (arguments.has(option.name) && std::ranges::count(names, option.name) == 0)
      rest.set(option.name, arguments.all(option.name));
  }
  rest.set_recipe({.layers = arguments.recipe().layers});
  return rest;
}

struct Expense {
  int64_t macs = 0;
  int64_t flash = 0;
};

int64_t flash_of(const EncodedModel& encoded) {
  if (encoded.footprint) return encoded.footprint->flash();
  int64_t bytes = 0;
  for (const OutputFile& file : encoded.files) bytes += static_cast<int64_t>(file.size());
  return bytes;
}

// One run of the command. The arguments and notes must outlive it.
class Pruning {
 public:
  Pruning(const Arguments& arguments, Notes& notes)
      : arguments_(arguments),
        notes_(notes),
        quantizes_(arguments.has("quantize") || !arguments.recipe().layers.empty()),
        converting_(for_convert_without(
            arguments, {searches_palettes_ ? "" : "flash", "io-layout", quantizes_ ? "" : "calibration"})),
        target_(*output_options_from(converting_).target),
        sparsity_(arguments.real("sparsity")),
        most_flash_(searches_palettes_ ? std::nullopt : arguments.byte_size("flash")) {
    check_options();
  }

  Outcome run() {
    const std::string path = arguments_.text("model");
    ReadOptions reading = read_options_from(arguments_);
    reading.open_batch_is_one = target_.format == Format::C;
    model_ = load_model(path, reading, notes_);
    extend_model(model_, arguments_, notes_);
    about_file(path, [&] { prepare(); });
    read_mac_budget();
    if (has_samples()) samples_ = open_samples(calibration_, model_.main(), image_options_from(arguments_), &notes_);
    job_.samples = samples_.get();
    return about_file(path, [&] { return prune(Pruner(model_.main(), job_, notes_)); });
  }

 private:
  bool has_samples() const { return !calibration_.empty() && calibration_ != "random"; }

  void check_options() {
    job_.layers = arguments_.recipe().sparsities;
    const std::optional<size_t> chosen = arguments_.choice("criterion", {"l1", "l2", "fpgm", "activation"});
    const Criterion usual = has_samples() ? Criterion::Activation : Criterion::L2;
    job_.criterion = chosen ? static_cast<Criterion>(*chosen) : usual;
    job_.multiple = arguments_.count("multiple").value_or(channel_multiple(target_));
    job_.refits = has_samples() && !arguments_.has("no-refit");
    if (job_.multiple == 0) usage_error("--multiple must be at least 1");
    if (sparsity_ && (*sparsity_ < 0 || *sparsity_ >= 1)) usage_error("--sparsity must be at least 0 and less than 1");
    if (!sparsity_ && !most_flash_ && !arguments_.has("macs") && job_.layers.empty()) {
      throw Error(ErrorKind::Usage, "prune needs --sparsity, --macs, --flash or a recipe whose layers have a sparsity",
                  "for example: sprat prune model.onnx -o small.tflite --sparsity 0.25");
    }
    if (job_.criterion == Criterion::Activation && !has_samples())
      throw Error(ErrorKind::Usage, "--criterion activation needs samples", "give them with --calibration");
    if (has_samples() && is_statistics_file(calibration_))
      throw Error(ErrorKind::Usage, "statistics do not hold for a pruned model", "give --calibration the samples");
  }

  void read_mac_budget() {
    if (!arguments_.has("macs")) return;
    const std::string text = arguments_.text("macs");
    const std::optional<double> percent = text.ends_with('%') ? real_in(text.substr(0, text.size() - 1)) : std::nullopt;
    most_macs_ =
        percent && *percent > 0 && *percent <= 100
            ? std::optional(static_cast<int64_t>(*percent / 100 * static_cast<double>(count_macs(model_.main()))))
            : count_in(text);
    if (!most_macs_) usage_error("--macs takes a whole number, or a share such as 50%, not '{}'", printable(text));
  }

  // Folds batch norms and the like into their layers. Layers otherwise stay as the source has them, with all their
  // channels in order, so that a sparsity is a share of the channels that the user knows.
  void prepare() {
    if (model_.graphs.size() > 1) {
      throw Error(ErrorKind::Unsupported, "signatures that may share weights cannot be pruned together",
                  "pick one with --signature");
    }
    PassOptions options = {.only = arguments_.list("passes"), .skip = arguments_.list("skip-pass")};
    options.skip.insert(options.skip.end(), {"legalize", "layout", "remove-dead-channels", "merge-sibling-layers",
                                             "fold-shuffles", "recognize-masked-softmax"});
    if (arguments_.choice("io-layout", {"nhwc"})) options.io_layout = Layout::ChannelsLast;
    options.will_quantize = quantizes_;
    Optimizer optimizer(options, target_, notes_);
    optimizer.change_io_layout(model_);
    use_integer_operators(model_, target_, optimizer, false, notes_);
    const Model source = model_.clone();
    optimizer.optimize(model_);
    model_.main().tidy();
    if (!arguments_.has("no-check")) expect_same_answers(source, model_, "optimizing", notes_, 1);
  }

  // Converts the graph, and writes it if `approves` its cost.
  Outcome convert(const std::shared_ptr<Graph>& graph, const Arguments& arguments, Notes& notes,
                  const std::function<bool(const Expense&)>& approves) const {
    Model model = model_;
    model.graphs = {graph};
    return convert_loaded([&](const std::string&, const ReadOptions&, Notes&) { return model; }, arguments, notes, {},
                          [&](const Model& result, const EncodedModel& encoded) {
                            return approves({count_macs(result.main()), flash_of(encoded)});
                          });
  }

  // Sizes hardly depend on the weights' values, so this neither refits nor calibrates.
  Expense estimate(const Pruner& pruner, const Pruner::Plan& plan) const {
    const std::shared_ptr<Graph> graph = pruner.narrowed(plan);
    Expense cost = {count_macs(*graph), 0};
    if (!most_flash_) return cost;
    Arguments trial =
        for_convert_without(converting_, {"min-snr", "max-drop", "trace", "check-passes", "report", "project", "ram"});
    trial.set("no-check", {});
    if (quantizes_) trial.set("calibration", {"random"});
    Notes unheard;
    convert(graph, trial, unheard, [&](const Expense& measured) {
      cost = measured;
      return false;
    });
    return cost;
  }

  bool fits(const Expense& cost) const {
    return cost.macs <= most_macs_.value_or(INT64_MAX) && cost.flash <= most_flash_.value_or(INT64_MAX);
  }

  // A plan whose estimate fits the budgets with `margin` added.
  Pruner::Plan search(const Pruner& pruner, const Expense& margin) const {
    Pruner::Plan least = pruner.plan_for(sparsity_.value_or(0));
    if (!most_macs_ && !most_flash_) return least;
    Expense cost;
    const std::optional<Pruner::Plan> found = pruner.plan_that_fits(least, [&](const Pruner::Plan& plan) {
      cost = estimate(pruner, plan);
      cost = {cost.macs + margin.macs, cost.flash + margin.flash};
      return fits(cost);
    });
    if (found) return *found;
    const bool misses_macs = cost.macs > most_macs_.value_or(INT64_MAX);
    throw Error(ErrorKind::CheckFailed,
                "with every channel removed that can be, the model still needs " +
                    (misses_macs ? with_commas(cost.macs) + " MACs" : bytes_text(cost.flash) + " of flash"),
                job_.multiple > 1 ? "--multiple 1 allows narrower layers" : "");
  }

  // The real result can cost a little more than its estimate, as when refitting gives a layer a bias. The margin then
  // grows, so that no plan is tried twice.
  Outcome prune(const Pruner& pruner) const {
    for (Expense margin;;) {
      const Pruner::Plan plan = search(pruner, margin);
      Expense cost;
      Outcome outcome = convert(pruner.pruned(plan, notes_), converting_, notes_,
                                [&](const Expense& measured) { return fits(cost = measured); });
      if (fits(cost)) return described(std::move(outcome), pruner.layers(plan));
      const Expense estimated = estimate(pruner, plan);
      margin = {std::max(margin.macs, cost.macs - estimated.macs),
                std::max(margin.flash, cost.flash - estimated.flash)};
    }
  }

  Outcome described(Outcome outcome, const std::vector<PrunedLayer>& layers) const {
    Json list = Json::array();
    int64_t channels = 0, removed = 0, narrowed = 0;
    for (const PrunedLayer& layer : layers) {
      const Node* conversion = layer.weights->producer();
      Json entry = Json::object().set("name", layer.node->name());
      entry.set("weights", (conversion != nullptr ? conversion->input(0) : layer.weights)->name());
      list.push(entry.set("channels", layer.channels).set("kept", layer.kept).set("groups", layer.groups));
      channels += layer.channels;
      removed += layer.channels - std::ssize(layer.kept);
      narrowed += std::ssize(layer.kept) < layer.channels ? 1 : 0;
    }
    if (layers.empty()) {
      notes_.warn("no channel can be removed: each reaches an output, or an operator that needs them all");
    } else if (removed == 0 && sparsity_.value_or(0) > 0) {
      notes_.warn(
          fmt::format("no channel was removed, since layers keep a multiple of {}; see --multiple", job_.multiple));
    }
    const int64_t macs = count_macs(model_.main());
    const bool refitted = job_.refits && removed > 0;
    outcome.text = fmt::format("removed {} of {} channels from {}{}; the source has {} MACs\n{}", with_commas(removed),
                               with_commas(channels), counted(narrowed, "layer"), refitted ? ", and refitted" : "",
                               with_commas(macs), outcome.text);
    outcome.json.set("pruning", Json::object().set("source_macs", macs).set("refitted", refitted).set("layers", list));
    return outcome;
  }

  const Arguments& arguments_;
  Notes& notes_;
  const std::string calibration_ = arguments_.text("calibration");
  // Then the palettes meet --flash, and pruning does not.
  const bool searches_palettes_ = arguments_.text("palette") == "search";
  const bool quantizes_;
  // What is left for `convert` to do.
  const Arguments converting_;
  const Target& target_;
  const std::optional<double> sparsity_;
  const std::optional<int64_t> most_flash_;
  std::optional<int64_t> most_macs_;
  PruneJob job_;
  Model model_;
  std::unique_ptr<Samples> samples_;
};

}  // namespace

Command prune_command() {
  return {
      .name = "prune",
      .summary = "Remove a model's least important channels, and convert it",
      .example = "sprat prune model.onnx -o small.tflite --macs 50% --calibration samples.npz",
      .options = prune_options(),
      .run = [](const Arguments& arguments, Notes& notes) { return Pruning(arguments, notes).run(); },
  };
}

}  // namespace sprat
