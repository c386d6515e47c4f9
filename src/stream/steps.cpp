#include "stream/steps.h"

#include <algorithm>
#include <map>

#include "ops/build.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "stream/memory.h"
#include "support/checked_math.h"

namespace sprat::stream {
namespace {

// Nodes that work in steps never read what needs the whole window, so they come first. Their lags then say in which
// run the first window is complete.
class StepBuilder {
 public:
  StepBuilder(const Graph& window, const Plan& plan, Graph& result, bool uses_rings)
      : window_(window),
        plan_(plan),
        b_(result),
        memory_(b_, uses_rings),
        flows_(window.value_limit()),
        twins_(window.value_limit()) {}

  Timing build() {
    Timing timing;
    for (size_t i = 0; i < window_.inputs().size(); ++i) timing.inputs.push_back(add_input(i));
    add_nodes([](Course::Kind kind) { return kind != Course::Kind::Window; });
    find_first_answer();
    add_nodes([](Course::Kind kind) { return kind == Course::Kind::Window; });
    b_.set_origin(nullptr);
    for (size_t i = 0; i < window_.outputs().size(); ++i) timing.outputs.push_back(add_output(i));
    memory_.finish();
    return timing;
  }

 private:
  // Items of a flow that stand for a value in the latest window.
  struct Excerpt {
    Flow flow;
    int64_t first = 0;
    int64_t size = 0;
  };

  bool flows(const Value* value) const { return value != nullptr && plan_.of(*value).kind == Course::Kind::Steps; }

  PortTiming add_input(size_t index) {
    const Value& input = *window_.inputs()[index];
    const Course& course = plan_.of(input);
    Type type = input.type();
    if (flows(&input)) type.shape[course.axis] = course.count;
    Value* twin = b_.graph().add_input(window_.input_ports()[index], type);
    if (!flows(&input)) {
      twins_[input.id()] = twin;
      return {};
    }
    flows_[input.id()] = {twin, course.axis};
    return {course.axis, input.type().size(course.axis)};
  }

  PortTiming add_output(size_t index) {
    const Value* output = window_.outputs()[index];
    if (!flows(output)) {
      b_.graph().add_output(window_.output_ports()[index], whole(output));
      return {.delay = plan_.of(*output).kind == Course::Kind::Window ? first_answer_ : 0};
    }
    const Flow& made = flows_[output->id()];
    const Flow flow = memory_.delayed(made, std::max<int64_t>(made.lag, 0));
    b_.graph().add_output(window_.output_ports()[index], flow.chunk);
    return {flow.axis, output->type().size(flow.axis), flow.lag};
  }

  void add_nodes(bool (*is_wanted)(Course::Kind)) {
    for (const Node* node : window_.nodes()) {
      if (!is_wanted(plan_.of(*node->result()).kind)) continue;
      b_.set_origin(node->shared_origin());
      try {
        add_node(*node, plan_.passages[node->id()]);
      } catch (const Error& error) {
        throw error.within(node->describe() + " cannot stream");
      }
    }
  }

  void add_node(const Node& node, const Passage& passage) {
    switch (passage.kind) {
      case Passage::Kind::Apart: return add_apart(node, passage);
      case Passage::Kind::Padded: return add_padded(node, passage);
      case Passage::Kind::Sliding: return add_sliding(node, passage);
      case Passage::Kind::Recurrent: return add_recurrent(node);
      case Passage::Kind::Whole: return add_whole(node);
    }
  }

  Values add_like(const Node& node, Attributes attributes, Values operands) {
    std::vector<Type> storages;
    for (const Value* result : node.results()) storages.push_back(result->type());
    Bodies bodies;
    for (const auto& body : node.bodies()) bodies.push_back(body->clone());
    Values results = b_.add_many_as(storages, std::move(attributes), std::move(operands), std::move(bodies));
    for (size_t i = 0; i < results.size(); ++i) results[i]->set_name(node.result(i)->name());
    return results;
  }

  Attributes step_attributes(const Node& node, const Reach& reach) const {
    return attributes_for_step(node, plan_.passages[node.id()], plan_.of(*node.result()).count, reach);
  }

  // With the node's other inputs, which are timeless.
  Values operands_after(Value* first, const Node& node) {
    Values operands = {first};
    for (const Value* input : std::span(node.inputs()).subspan(1)) operands.push_back(whole(input));
    return operands;
  }

  // Branches that are ahead wait for the one that is furthest behind.
  void add_apart(const Node& node, const Passage& passage) {
    // Padding reaches the layer that it is for through these, and so costs no delay.
    const bool passes_fill = node.is<Reshape>() || node.is<Transpose>();
    const Flow& first = flows_[node.input(0)->id()];
    int64_t lag = passes_fill ? first.lag : 0;
    for (const Value* input : node.inputs()) lag = flows(input) ? std::max(lag, flows_[input->id()].lag) : lag;
    Values operands;
    for (const Value* input : node.inputs()) {
      operands.push_back(flows(input) ? memory_.delayed(flows_[input->id()], lag).chunk : whole(input));
    }
    const Values results = add_like(node, step_attributes(node, {}), operands);
    for (size_t i = 0; i < results.size(); ++i) {
      flows_[node.result(i)->id()] = {results[i], passage.axis, lag * passage.spread,
                                      passes_fill ? first.fill : std::nullopt};
    }
  }

  void add_padded(const Node& node, const Passage& passage) {
    Flow flow = flows_[node.inputs().back()->id()];
    if (flow.fill != passage.reach.fill && flow.lag < 0) flow = memory_.delayed(flow, 0);
    if (passage.reach.before > 0) flow = memory_.filled(flow, passage.reach.fill);
    if (flow.fill != passage.reach.fill) flow.fill.reset();
    if (node.is<Pad>()) flow.chunk = add_like(node, step_attributes(node, {}), {flow.chunk})[0];
    flow.lag -= passage.reach.before;
    flows_[node.result()->id()] = flow;
  }

  void add_sliding(const Node& node, const Passage& passage) {
    Reach reach = passage.reach;
    Flow flow = flows_[node.input(0)->id()];
    if (reach.before > 0) flow = memory_.filled(flow, reach.fill);
    const int64_t count = flow.count() / reach.stride;
    const int64_t lag =
        std::max<int64_t>(ceil_divide(flow.lag + reach.extent() - reach.stride - reach.before, reach.stride), 0);
    const int64_t first = flow.lag - lag * reach.stride - reach.before;

    Value* items = reach.dilation > 1 ? memory_.from_ring(flow, tap_places(reach, first, count)) : nullptr;
    if (items != nullptr) {
      reach = {.taps = reach.taps, .stride = reach.taps};
    } else {
      items = memory_.span(flow, first, (count - 1) * reach.stride + reach.extent());
    }
    if (count == 1) reach.stride = 1;
    Value* result = add_like(node, step_attributes(node, reach), operands_after(items, node))[0];
    flows_[node.result()->id()] = {result, passage.axis, lag};
  }

  static Ints tap_places(const Reach& reach, int64_t first, int64_t count) {
    Ints places;
    for (int64_t item = 0; item < count; ++item) {
      for (int64_t tap = 0; tap < reach.taps; ++tap)
        places.push_back(first + item * reach.stride + tap * reach.dilation);
    }
    return places;
  }

  // The state starts anew in the run that begins with item 0.
  void add_recurrent(const Node& node) {
    const Flow& given = flows_[node.input(0)->id()];
    const int64_t count = given.count(), length = node.result()->type().size(1);
    const Flow x = memory_.delayed(given, round_up(std::max<int64_t>(given.lag, 0), count));
    Values operands = operands_after(x.chunk, node);
    std::vector<size_t> states(node.results().size());
    for (size_t i = 1; i < states.size(); ++i) {
      std::tie(states[i], operands[i]) =
          memory_.carried(i == 1 ? "hidden" : "cell", operands[i], node.result(i)->type(), x.lag / count);
    }
    const Values results = add_like(node, node.attributes(), operands);
    for (size_t i = 1; i < states.size(); ++i) b_.graph().set_next_state(states[i], results[i]);

    const Flow y = flows_[node.result()->id()] = {results[0], 1, x.lag};
    if (!node.result(1)->uses().empty()) last_states_[node.result(1)->id()] = {y, length - 1, 1};
    if (!node.is<Lstm>() || node.result(Lstm::kCell)->uses().empty()) return;
    if (length % count != 0) unsupported("its last cell is read, and the window ends inside a step");
    const Flow cells = {build::unsqueeze(b_, results[Lstm::kCell], {1}), 1, x.lag / count};
    last_states_[node.result(Lstm::kCell)->id()] = {cells, length / count - 1, 1};
  }

  Excerpt excerpt_for(const Node& user, const Value& value) const {
    const Flow& flow = flows_[value.id()];
    if (const std::optional<int64_t> item = only_item_read(user, flow.axis)) return {flow, *item, 1};
    return {flow, 0, value.type().size(flow.axis)};
  }

  void find_first_answer() {
    const auto wait_for = [&](const Excerpt& excerpt) {
      const int64_t runs = ceil_divide(excerpt.first + excerpt.size + excerpt.flow.lag, excerpt.flow.count());
      first_answer_ = std::max(first_answer_, runs - 1);
    };
    for (const auto& [id, excerpt] : last_states_) wait_for(excerpt);
    for (const Node* node : window_.nodes()) {
      for (const Value* input : node->inputs()) {
        if (flows(input) && !flows(node->result())) wait_for(excerpt_for(*node, *input));
      }
    }
  }

  Value* latest(const Excerpt& excerpt) {
    const Flow& flow = excerpt.flow;
    return memory_.span(flow, excerpt.first + flow.lag - first_answer_ * flow.count(), excerpt.size);
  }

  // All of a value, for the latest window.
  Value* whole(const Value* value) {
    if (value == nullptr) return nullptr;
    Value*& twin = twins_[value->id()];
    if (twin != nullptr) return twin;
    if (value->constant() != nullptr) return twin = b_.constant(*value->constant(), value->name());
    if (!flows(value)) return twin = build::reshape(b_, latest(last_states_.at(value->id())), value->shape());
    const Flow& flow = flows_[value->id()];
    return twin = latest({flow, 0, value->type().size(flow.axis)});
  }

  void add_whole(const Node& node) {
    const Value* first = node.input(0);
    Values results;
    if (const int64_t axis = flows(first) ? plan_.of(*first).axis : kNoAxis;
        axis != kNoAxis && only_item_read(node, axis)) {
      Slice slice = node.as<Slice>();
      slice.starts[axis] = 0;
      results = add_like(node, slice, {latest(excerpt_for(node, *first))});
    } else {
      Values operands;
      for (const Value* input : node.inputs()) operands.push_back(whole(input));
      results = add_like(node, node.attributes(), operands);
    }
    for (size_t i = 0; i < results.size(); ++i) twins_[node.result(i)->id()] = results[i];
  }

  const Graph& window_;
  const Plan& plan_;
  Builder b_;
  Memory memory_;
  // By the window's value ids.
  std::vector<Flow> flows_;
  Values twins_;
  std::map<size_t, Excerpt> last_states_;
  int64_t first_answer_ = 0;
};

}  // namespace

Streamed in_steps(const Graph& window, const Plan& plan, bool uses_rings) {
  const auto graph = std::make_shared<Graph>();
  graph->name = window.name;
  const Timing timing = StepBuilder(window, plan, *graph, uses_rings).build();
  graph->remove_dead_nodes();
  return {graph, timing};
}

}  // namespace sprat::stream
