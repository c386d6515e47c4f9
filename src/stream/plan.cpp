#include "stream/plan.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ops/queries.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::stream {
namespace {

constexpr std::string_view kPadsTheEnd = "it pads the end of the window, where a stream goes on";

[[noreturn]] void refuse_node(const Node& node, std::string_view reason) {
  throw Error(ErrorKind::Unsupported, fmt::format("{} cannot stream: {}", node.describe(), reason),
              "use causal or unpadded layers, or stream the part before it, cut out with `sprat extract`");
}

// Follows time through the graph. What it learns on the way, that the step must be longer or that a node must wait
// for the whole window, makes it start again.
class Planner {
 public:
  Planner(const Graph& graph, const std::vector<StreamedInput>& inputs) : graph_(graph), inputs_(inputs) {
    for (const StreamedInput& input : inputs) shared_length_ = std::gcd(shared_length_, length_of(input));
  }

  Plan plan() {
    while (!attempt()) {
    }
    return plan_;
  }

 private:
  int64_t length_of(const StreamedInput& input) const { return graph_.inputs()[input.index]->type().size(input.axis); }

  bool attempt() {
    plan_ = {inputs_, std::vector<Course>(graph_.value_limit()), std::vector<Passage>(graph_.node_limit())};
    for (const StreamedInput& input : inputs_) {
      const int64_t length = length_of(input), count = checked_multiply(length / shared_length_, multiple_);
      plan_.courses[graph_.inputs()[input.index]->id()] = {Course::Kind::Steps, input.axis, count, length};
    }
    return std::ranges::all_of(graph_.nodes(), [&](const Node* node) { return add(*node); }) &&
           std::ranges::all_of(graph_.outputs(), [&](const Value* output) { return is_sure(*output, 1); });
  }

  bool add(const Node& node) {
    Ints axes;
    std::set<int64_t> counts;
    const Node* earlier = nullptr;
    for (const Value* input : node.inputs()) {
      const Course course = input != nullptr ? plan_.of(*input) : Course{};
      axes.push_back(course.axis);
      if (course.kind == Course::Kind::Steps) counts.insert(course.count);
      // The node to blame is the one from which the sequence comes.
      if (course.kind == Course::Kind::Window && (earlier == nullptr || course.axis != kNoAxis)) earlier = course.cause;
    }
    if (counts.empty() && earlier == nullptr) return true;
    Passage& passage = plan_.passages[node.id()];
    if (std::ranges::max(axes) != kNoAxis) passage = passage_through(node, axes);
    if (passage.kind != Passage::Kind::Whole && (earlier != nullptr || counts.size() > 1 || waiting_.contains(&node))) {
      passage = {.axis = passage.axis,
                 .obstacle = counts.size() > 1 ? "its operands advance at different rates" : kPadsTheEnd};
    }
    return passage.kind == Passage::Kind::Whole ? add_whole(node, earlier != nullptr ? *earlier : node)
                                                : add_steps(node, *counts.begin());
  }

  bool add_whole(const Node& node, const Node& cause) {
    const Passage& passage = plan_.passages[node.id()];
    for (const Value* input : node.inputs()) {
      if (input == nullptr || plan_.of(*input).kind != Course::Kind::Steps) continue;
      const int64_t axis = plan_.of(*input).axis;
      if (!is_sure(*input, only_item_read(node, axis).value_or(input->type().size(axis) - 1) + 1)) return false;
    }
    plan_.window_macs += count_macs(node);
    if (passage.axis != kNoAxis && plan_.bottleneck == nullptr) plan_.bottleneck = &cause;
    for (const Value* result : node.results()) {
      const bool has_time = passage.axis != kNoAxis && result->rank() == node.result()->rank();
      plan_.courses[result->id()] = {
          .kind = Course::Kind::Window, .axis = has_time ? passage.axis : kNoAxis, .cause = &cause};
    }
    return true;
  }

  bool add_steps(const Node& node, int64_t count) {
    const Passage& passage = plan_.passages[node.id()];
    const Reach& reach = passage.reach;
    if (count % reach.stride != 0) {
      multiple_ = checked_multiply(multiple_, reach.stride / std::gcd(count, reach.stride));
      return false;
    }
    const int64_t length = node.result()->type().size(passage.axis);
    Course course = {Course::Kind::Steps, passage.axis, checked_multiply(count / reach.stride, passage.spread), length};
    for (const Value* input : node.inputs()) {
      if (input == nullptr || plan_.of(*input).kind != Course::Kind::Steps) continue;
      const Course& from = plan_.of(*input);
      const int64_t room = from.sure + reach.before - reach.extent();
      const int64_t sure = room < 0 ? 0 : (room / reach.stride + 1) * passage.spread;
      if (sure >= course.sure) continue;
      course.sure = sure;
      course.cause = from.cause != nullptr ? from.cause : &node;
    }
    plan_.remembers_start = plan_.remembers_start || reach.before > 0 || passage.kind == Passage::Kind::Recurrent;
    for (const Value* result : node.results()) plan_.courses[result->id()] = course;
    if (passage.kind != Passage::Kind::Recurrent) return true;
    for (const Value* last : std::span(node.results()).subspan(1)) {
      if (!last->uses().empty() && !is_sure(*node.result(), length)) return false;
      plan_.courses[last->id()] = {.kind = Course::Kind::Window, .cause = &node};
    }
    return true;
  }

  // Whether the first `items` of the value are sure. If not, the node that spoils them is made to wait.
  bool is_sure(const Value& value, int64_t items) {
    const Course& course = plan_.of(value);
    if (course.kind != Course::Kind::Steps || course.sure >= items) return true;
    waiting_.insert(course.cause);
    multiple_ = 1;
    return false;
  }

  const Graph& graph_;
  const std::vector<StreamedInput>& inputs_;
  int64_t shared_length_ = 0;
  int64_t multiple_ = 1;
  std::set<const Node*> waiting_;
  Plan plan_;
};

void expect_fixed_sizes(const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    if (input->type().is_static()) continue;
    throw Error(ErrorKind::Unsupported,
                fmt::format("streaming needs fixed sizes, and '{}' is {}", input->name(), to_string(input->shape())),
                "give it the shape of one window with --input-shape");
  }
  for (const Node* node : graph.nodes()) {
    const auto is_static = [](const Value* result) { return result->type().is_static(); };
    if (!std::ranges::all_of(node->results(), is_static)) refuse_node(*node, "its sizes depend on the data");
    if (node->results().empty()) refuse_node(*node, "it is run for its effects");
  }
}

}  // namespace

Plan plan_stream(const Graph& graph, const std::vector<StreamedInput>& inputs) {
  if (!graph.states().empty()) unsupported("the model already keeps state, so it has no window to stream");
  expect_fixed_sizes(graph);
  Plan plan = Planner(graph, inputs).plan();
  const auto refuse = [&](const Node& node) { refuse_node(node, plan.passages[node.id()].obstacle); };
  for (const Value* output : graph.outputs()) {
    const Course& course = plan.of(*output);
    if (course.kind == Course::Kind::Window && course.axis != kNoAxis) refuse(*course.cause);
  }
  const auto saves_work = [&](const Node* node) {
    const Passage& passage = plan.passages[node->id()];
    return passage.kind != Passage::Kind::Whole && (count_macs(*node) > 0 || passage.reach.taps > 1);
  };
  if (plan.bottleneck != nullptr && std::ranges::none_of(graph.nodes(), saves_work)) refuse(*plan.bottleneck);
  return plan;
}

}  // namespace sprat::stream
