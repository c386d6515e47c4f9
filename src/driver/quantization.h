#pragma once

#include "driver/output.h"
#include "passes/optimizer.h"
#include "quantize/layer_errors.h"
#include "quantize/search.h"
#include "stream/timing.h"

// The part of convert that quantizes.

namespace sprat {

// --quantize and all that goes with it.
CommandOptions quantization_options();

class Quantizer {
 public:
  // Throws Usage for options that do not go together. The arguments must outlive it.
  Quantizer(const Arguments& arguments, const CommandOptions& options, const Target& target);

  // Whether the model is to change at all: its arithmetic, or the types of its ports.
  bool has_work() const { return job_.scheme != nullptr || port_type_; }
  bool makes_integers() const { return job_.scheme != nullptr && needs_calibration(job_); }
  // Before any pass runs: notes which of the recipe's layers there are, and tells the optimizer of a statistics file.
  void begin(const Model& source, Optimizer& optimizer);
  // Of a model that is optimized for the target.
  void quantize(Model& model, Notes& notes);
  // After the last pass, which could otherwise join layers and their palettes.
  bool makes_palettes() const;
  // Also tells the C writer to expect them.
  void add_palettes(Model& model, COptions& options, Notes& notes);
  // Measures the final model against the one that quantize() was given, and warns if it is poor. Throws CheckFailed if
  // it misses a budget.
  void measure(const Model& model, Notes& notes);

  // For each layer of the first signature. Empty if nothing was quantized.
  std::vector<LayerError> layer_errors(const Model& model, Notes& notes) const;

  // The recipe that a search found, if there was one.
  std::optional<OutputFile> found_recipe() const;
  SummaryRows summary() const;
  void describe(Json& json) const;

 private:
  struct Signature {
    std::shared_ptr<Graph> reference;
    // Null if there are only statistics, or none are needed.
    std::unique_ptr<Samples> samples;
    // What is quantized: the reference, or its smoothed twin.
    std::shared_ptr<Graph> prepared;
  };

  std::shared_ptr<Graph> quantize_signature(Signature& signature, Notes& notes);
  Calibration calibration_for(Signature& signature, Notes& notes) const;
  std::string recipe_path() const;
  std::string palette_summary() const;

  const Arguments* arguments_;
  const CommandOptions* options_;
  QuantizeJob job_;
  Budget budget_;
  std::optional<ElementType> port_type_;
  std::optional<stream::Timing> timing_;
  std::vector<Signature> signatures_;
  std::vector<bool> is_in_source_;  // for each of the recipe's layers
  std::vector<LayerOverride> raised_;
  std::vector<LayerOverride> found_palettes_;
  // How many layers have indices of each width.
  std::map<int64_t, int64_t> palette_layers_;
  std::optional<Score> score_;
  std::string scored_on_;
};

}  // namespace sprat
