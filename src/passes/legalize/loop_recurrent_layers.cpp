// Recurrent layers that the target has no fused operator for. The products with the inputs are taken for all steps at
// once, and a loop does the rest, so the file does not grow with the sequence.

#include "compose/scan.h"
#include "ops/linear.h"
#include "ops/recurrent.h"
#include "passes/legalize/remedy.h"
#include "passes/legalize/term.h"
#include "targets/fused_state.h"

namespace sprat::legalize {
namespace {

// One input for each gate, one above the other.
Value* stacked_gates(const Site& site, size_t first) {
  Values parts;
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
    Value* part = site.node.input(first + gate);
    const Tensor* constant = part->constant();
    const bool is_compact = constant != nullptr && part->type().element != ElementType::F32;
    parts.push_back(is_compact ? site.b.constant(Tensor::of(part->shape(), constant->to_reals())) : part);
  }
  return build::concat(site.b, parts, 0);
}

std::vector<Term> equal_parts(Builder& b, Value* rows, int64_t count) {
  std::vector<Term> parts;
  for (Value* part : build::split(b, rows, 1, Shape(count, rows->type().size(1) / count))) parts.push_back({b, part});
  return parts;
}

Values lstm_as_loop(const Site& site) {
  using enum UnaryKind;
  const Node& node = site.node;
  const auto& lstm = node.as<Lstm>();
  const auto step = [&](Builder& b, Value* row, const Values& state, const Values& weights) {
    const std::vector<Term> gates =
        equal_parts(b, build::add(b, row, b.add(FullyConnected{}, {state[0], weights[0]})), Lstm::kGates);
    const Term sum = gates[Lstm::kForgetGate](Sigmoid) * Term{b, state[1]} +
                     gates[Lstm::kInputGate](Sigmoid) * gates[Lstm::kCellGate](Tanh);
    const Term cell = lstm.cell_clip > 0 ? sum.clamped(-lstm.cell_clip, lstm.cell_clip) : sum;
    return Values{(gates[Lstm::kOutputGate](Sigmoid) * cell(Tanh)).value, cell.value};
  };
  Value* rows = site.b.add(FullyConnected{},
                           {site.x(), stacked_gates(site, Lstm::kInputWeights), stacked_gates(site, Lstm::kBias)});
  return build::scan(site.b, rows, {node.input(Lstm::kHidden), node.input(Lstm::kCell)},
                     {stacked_gates(site, Lstm::kRecurrentWeights)}, lstm.reverse, step);
}

Values gru_as_loop(const Site& site) {
  using enum UnaryKind;
  const Node& node = site.node;
  const auto& gru = node.as<Gru>();
  const int64_t units = node.input(Gru::kHidden)->type().size(1);
  const auto step = [&](Builder& b, Value* row, const Values& state, const Values& weights) {
    const Term hidden{b, state[0]};
    const std::vector<Term> fresh = equal_parts(b, row, 3);
    const std::vector<Term> old =
        equal_parts(b, b.add(FullyConnected{}, {state[0], weights[0], weights[1]}), gru.reset_after_matmul ? 3 : 2);
    const Term update = (fresh[0] + old[0])(Sigmoid);
    const Term reset = (fresh[1] + old[1])(Sigmoid);
    const Term recalled = gru.reset_after_matmul
                              ? reset * old[2]
                              : Term{b, b.add(FullyConnected{}, {(reset * hidden).value, weights[2], weights[3]})};
    const Term candidate = (fresh[2] + recalled)(Tanh);
    return Values{(candidate + update * (hidden - candidate)).value};
  };
  Values weights = {node.input(Gru::kRecurrentWeights), node.input(Gru::kRecurrentBias)};
  if (!gru.reset_after_matmul) {
    const auto part = [&](Value* whole, int64_t first, int64_t gates) {
      return whole != nullptr ? build::slice(site.b, whole, 0, first * units, gates * units) : nullptr;
    };
    weights = {part(weights[0], 0, 2), part(weights[1], 0, 2), part(weights[0], 2, 1), part(weights[1], 2, 1)};
  }
  Value* rows = site.b.add(FullyConnected{}, {site.x(), node.input(Gru::kInputWeights), node.input(Gru::kInputBias)});
  return build::scan(site.b, rows, {node.input(Gru::kHidden)}, weights, gru.reverse, step);
}

Remedy diagnose_recurrent(const Node& node, const Target& target) {
  if (!node.is<Gru>() && !node.is<Lstm>()) return nullptr;
  if (node.input(0)->type().is_quantized() || (node.is<Lstm>() && has_fused_form(node, target))) return nullptr;
  if (!limits_of(target).has_loops && node.input(0)->shape()[1].is_number()) return decompose;
  return node.is<Gru>() ? gru_as_loop : lstm_as_loop;
}

}  // namespace

extern const LegalizingPass kLoopRecurrentLayers = legalizing_pass<diagnose_recurrent>(
    "loop-recurrent-layers", "Turns recurrent layers that have no fused operator into loops, or unrolls them.");

}  // namespace sprat::legalize
