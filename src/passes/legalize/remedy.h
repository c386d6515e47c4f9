#pragma once

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/build.h"
#include "passes/pass.h"
#include "targets/kernels.h"
#include "targets/limits.h"

// A legalizing pass is one function that looks at a node and names the remedy, if it needs one. Other passes ask the
// same function, so they never build what it would take apart. A remedy may build nodes that need remedies of their
// own.

namespace sprat::legalize {

struct Site {
  const Node& node;
  // It folds constants as it goes.
  Builder& b;
  const Target& target;
  Notes& notes;
  const PassOptions& options;

  Value* x() const { return node.input(0); }
  const Type& result() const { return node.result()->type(); }
};

// Builds the node's results in another way, or gives none if that must wait until the model is quantized.
using Remedy = Values (*)(const Site&);
using Diagnosis = Remedy (*)(const Node&, const Target&);

struct LegalizingPass {
  Pass pass;
  Diagnosis diagnose;
};

bool apply_remedy(Diagnosis diagnose, Node& node, Rewriter& rewriter, const PassContext& context);

template <Diagnosis kDiagnose>
LegalizingPass legalizing_pass(std::string_view name, std::string_view summary) {
  bool (*rule)(Node&, Rewriter&, const PassContext&) = [](Node& node, Rewriter& rewriter, const PassContext& context) {
    return apply_remedy(kDiagnose, node, rewriter, context);
  };
  return {{.name = name, .summary = summary, .groups = {Group::Legalize}, .rules = {rule}}, kDiagnose};
}

// Whether the processor that the target would like to use has no kernel for the node. An NPU takes no floats, so those
// are judged by the core beside it. Quantized Circle files are mostly for other tools than onert, so they keep more.
bool lacks_kernel(const Node& node, const Target& target);

// The operator's own decomposition.
Values decompose(const Site& site);

// The node again, on other inputs and perhaps with other attributes. Its results keep their storage.
Values rebuilt(const Site& site, const Attributes& attributes, const Values& inputs);

}  // namespace sprat::legalize
