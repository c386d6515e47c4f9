#include "driver/quantization.h"
#include "quantize/palette_search.h"
#include "support/text.h"

namespace sprat {
namespace {

bool fits_budgets(const Graph& graph, const COptions& options) {
  try {
    write_c(graph, options);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::CheckFailed) throw;
    return false;
  }
}

}  // namespace

bool Quantizer::makes_palettes() const { return asks_for_palettes(job_); }

void Quantizer::add_palettes(Model& model, COptions& options, Notes& notes) {
  if (!makes_integers()) usage_error("--palette is for layers with integer activations, as --quantize int8 makes");
  if (job_.target->format != Format::C) notes.note("only generated C stores palettes: here each weight takes a byte");
  options.expects_palettes = true;
  for (size_t i = 0; i < signatures_.size(); ++i) {
    PaletteGoal goal = {signatures_[i].reference.get(), signatures_[i].samples.get(), budget_};
    if (options.flash) goal.fits = [&](const Graph& graph) { return fits_budgets(graph, options); };
    const PaletteResult result = with_palettes(*model.graphs[i], job_, goal, notes);
    model.graphs[i] = result.graph;
    found_palettes_.insert(found_palettes_.end(), result.found.begin(), result.found.end());
    for (const auto& [bits, layers] : result.layers_by_bits) palette_layers_[bits] += layers;
  }
}

std::string Quantizer::palette_summary() const {
  std::vector<std::string> parts;
  for (const auto& [bits, layers] : palette_layers_)
    parts.push_back(fmt::format("{} with {} bits", counted(layers, "layer"), bits));
  return (parts.empty() ? "none" : join(parts)) + (found_palettes_.empty() ? "" : ", as " + recipe_path() + " records");
}

}  // namespace sprat
