#include "formats/c/fusion.h"

#include <algorithm>

#include "ir/operator.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/queries.h"

namespace sprat::c {
namespace {

// More would run out of registers, and make C compilers slow.
constexpr size_t kMostSteps = 32;

// Goes from the outputs to the inputs. A group runs at the place of its last node.
class Grouper {
 public:
  Grouper(const Graph& graph, const Lowering& lowering)
      : lowering_(lowering), tables_(find_tables(graph)), readers_(graph.value_limit()), places_(graph.node_limit()) {
    const std::vector<Node*> nodes = graph.nodes();
    for (size_t place = 0; place < nodes.size(); ++place) places_[nodes[place]->id()] = place;
    for (const Value* output : graph.outputs()) readers_[output->id()].push_back(kCaller);
    for (size_t place = nodes.size(); place-- > 0;) add(*nodes[place], place);
  }

  std::vector<Group> groups() && {
    std::vector<Group> ordered;
    for (auto& [place, group] : groups_) ordered.push_back(std::move(group));
    return ordered;
  }

 private:
  static constexpr size_t kCaller = SIZE_MAX;

  void add(const Node& node, size_t place) {
    const auto is_read = [&](const Value* value) { return !readers_[value->id()].empty(); };
    if (!node.traits().has_effects && std::ranges::none_of(node.results(), is_read)) return;
    const auto table = node.results().empty() ? tables_.end() : tables_.find(node.result()->id());
    const std::optional<Step> step =
        table != tables_.end() ? table_step(node, table->second, lowering_.core) : elementwise_step(node, lowering_);

    const std::vector<size_t> none;
    const std::vector<size_t>& readers = node.results().size() == 1 ? readers_[node.result()->id()] : none;
    const size_t first_reader = readers.empty() ? kCaller : std::ranges::min(readers);
    const bool is_read_elsewhere = std::ranges::count(readers, first_reader) != std::ssize(readers);
    if (first_reader != kCaller) {
      const Group& next = groups_.at(first_reader);
      if (step ? joins_loop(*step, next, is_read_elsewhere) : readers.size() == 1 && takes_residual(node, next)) {
        place = first_reader;
      }
    }

    Group& group = groups_[place];
    if (!step) {
      group.node = &node;
      for (const Value* input : node.inputs()) note_reader(input, place);
      return;
    }
    if (group.steps.empty() || is_read_elsewhere) group.kept.insert(group.kept.begin(), node.result());
    group.steps.insert(group.steps.begin(), *step);
    for (const Value* operand : step->operands) note_reader(operand, place);
  }

  void note_reader(const Value* value, size_t place) {
    if (value != nullptr) readers_[value->id()].push_back(place);
  }

  bool joins_loop(const Step& step, const Group& loop, bool is_read_elsewhere) const {
    if (loop.node != nullptr || loop.steps.size() == kMostSteps) return false;
    // A smaller result would be computed again wherever it is broadcast.
    if (step.result()->shape() != loop.kept[0]->shape()) return false;
    // A loop with two results can work neither in place nor by rows.
    if (is_read_elsewhere && lowering_.wants_least_ram()) return false;
    // One step that has no vector kernel would slow the others down.
    const bool has_runs = static_cast<bool>(step.on_runs);
    return lowering_.core.instructions != InstructionSet::Helium ||
           has_runs == static_cast<bool>(loop.steps[0].on_runs);
  }

  bool takes_residual(const Node& node, const Group& sum) const {
    if (sum.node != nullptr || sum.steps.size() != 1) return false;
    const Step& addition = sum.steps[0];
    const auto* binary = addition.node->get_if<Binary>();
    if (binary == nullptr || binary->kind != BinaryKind::Add || addition.operands.size() != 2 || addition.can_fail)
      return false;
    if (!(node.is<Conv>() || node.is<FullyConnected>()) || is_depthwise(node) || !node.result()->type().is_static())
      return false;

    const Value* addend = addition.operands[addition.operands[0] == node.result() ? 1 : 0];
    const Type& type = addition.result()->type();
    const auto lines_up = [&](const Value* value) {
      return value->shape() == type.shape && value->type().element == type.element && value->constant() == nullptr;
    };
    // Waiting for a later addend would keep the node's input alive.
    return std::ranges::all_of(addition.operands, lines_up) &&
           (addend->producer() == nullptr || places_[addend->producer()->id()] < places_[node.id()]);
  }

  const Lowering& lowering_;
  std::map<size_t, Table> tables_;
  // For each value, the places of the groups that read it.
  std::vector<std::vector<size_t>> readers_;
  // For each node.
  std::vector<size_t> places_;
  std::map<size_t, Group> groups_;
};

}  // namespace

std::vector<const Node*> Group::nodes() const {
  std::vector<const Node*> all;
  if (node != nullptr) all.push_back(node);
  for (const Step& step : steps) all.push_back(step.node);
  return all;
}

std::vector<Group> group_nodes(const Graph& graph, const Lowering& lowering) {
  return Grouper(graph, lowering).groups();
}

}  // namespace sprat::c
