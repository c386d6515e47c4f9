#include "passes/legalize/legalize.h"

#include <algorithm>

#include "ops/folding.h"
#include "ops/linear.h"
#include "ops/spatial.h"
#include "passes/legalize/number_types.h"
#include "passes/legalize/remedy.h"

namespace sprat::legalize {

extern const LegalizingPass kComputeInFloat32;
extern const LegalizingPass kFitQuantizedKernels;
extern const LegalizingPass kSkipEmptyTensors;
extern const LegalizingPass kExpandConversions;
extern const LegalizingPass kLoopRecurrentLayers;
extern const Pass kUnrollLoops;
extern const LegalizingPass kExpandConvolutions;
extern const LegalizingPass kExpandPooling;
extern const LegalizingPass kExpandReductions;
extern const LegalizingPass kExpandScatters;
extern const LegalizingPass kExpandGathers;
extern const LegalizingPass kExpandMoves;
extern const LegalizingPass kExpandUnary;
extern const LegalizingPass kExpandIntegerArithmetic;
extern const LegalizingPass kExpandBinary;
extern const LegalizingPass kLowerRanks;
extern const LegalizingPass kChangeIntegerTypes;

namespace {

// Large operators come before those that they are built from. Integers change their type only when nothing else helps.
constexpr const LegalizingPass* kLegalizingPasses[] = {
    &kComputeInFloat32,        &kFitQuantizedKernels, &kSkipEmptyTensors, &kExpandConversions,
    &kLoopRecurrentLayers,     &kExpandConvolutions,  &kExpandPooling,    &kExpandReductions,
    &kExpandScatters,          &kExpandGathers,       &kExpandMoves,      &kExpandUnary,
    &kExpandIntegerArithmetic, &kExpandBinary,        &kLowerRanks,       &kChangeIntegerTypes,
};

class FoldingRewriter : public Builder {
 public:
  explicit FoldingRewriter(Rewriter& rewriter) : Builder(rewriter.graph()), rewriter_(rewriter) {
    set_origin(rewriter.origin());
  }

 protected:
  Values create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies) override {
    if (bodies.empty()) {
      if (std::optional<Values> folded = try_fold(rewriter_, attributes, inputs, results)) return *std::move(folded);
    }
    return rewriter_.add_many_as(results, std::move(attributes), std::move(inputs), std::move(bodies));
  }

 private:
  Rewriter& rewriter_;
};

}  // namespace

bool apply_remedy(Diagnosis diagnose, Node& node, Rewriter& rewriter, const PassContext& context) {
  const Remedy remedy = uses_builtins(context.target) ? diagnose(node, context.target) : nullptr;
  if (remedy == nullptr) return false;
  FoldingRewriter builder(rewriter);
  const Values results = remedy({node, builder, context.target, context.notes, context.options});
  if (!results.empty()) rewriter.replace(node, results);
  return !results.empty();
}

bool lacks_kernel(const Node& node, const Target& target) {
  const Number number = number_of(node);
  const bool is_for_fallback =
      data_type_of(node).is_quantized() ? target.format == Format::Circle : target.is_microcontroller;
  return !has_kernel(is_for_fallback ? fallback_of(target) : target, kernel_name(node), number);
}

Values decompose(const Site& site) { return site.node.op().decompose(site.node.attributes(), site.node, site.b); }

Values rebuilt(const Site& site, const Attributes& attributes, const Values& inputs) {
  std::vector<Type> storages;
  for (const Value* result : site.node.results()) storages.push_back(result->type());
  return site.b.add_many_as(storages, attributes, inputs);
}

}  // namespace sprat::legalize

namespace sprat {

std::span<const Pass* const> legalize_passes() {
  static const std::vector<const Pass*> kPasses = [] {
    std::vector<const Pass*> passes = {&legalize::kUnrollLoops};
    for (const legalize::LegalizingPass* entry : legalize::kLegalizingPasses) passes.push_back(&entry->pass);
    return passes;
  }();
  return kPasses;
}

bool has_remedy(const Node& node, const Target& target) {
  const auto finds_one = [&](const legalize::LegalizingPass* entry) {
    return entry->diagnose(node, target) != nullptr;
  };
  return uses_builtins(target) && std::ranges::any_of(legalize::kLegalizingPasses, finds_one);
}

bool fit_arithmetic(Model& model, const Target& target, Notes& notes) {
  if (uses_builtins(target)) legalize::warn_of_float64(model, target, notes);
  const PassOptions options;
  const PassContext context{target, options, notes};
  const auto fit = [&](Node& node, Rewriter& rewriter) {
    const auto applies = [&](const legalize::LegalizingPass& entry) {
      return legalize::apply_remedy(entry.diagnose, node, rewriter, context);
    };
    // Once they are apart, the groups of such a layer each quantize their own input.
    const bool quantizes_input = node.is<Conv>() && node.as<Conv>().dynamic_range != DynamicRange::Off;
    return (quantizes_input && applies(legalize::kExpandConvolutions)) || applies(legalize::kComputeInFloat32) ||
           applies(legalize::kFitQuantizedKernels) || applies(legalize::kExpandConversions) ||
           (node.is<Pool>() && node.result()->type().is_quantized() && applies(legalize::kExpandPooling));
  };
  RewriteCount count;
  for (const auto& signature : model.graphs) {
    for (Graph* graph : with_bodies(*signature)) Rewriter(*graph, count).apply(fit);
  }
  return count.done > 0;
}

bool needs_legalizing(const Node& node, const Target& target) {
  return uses_builtins(target) && (!can_run(target, node) || has_remedy(node, target));
}

}  // namespace sprat
