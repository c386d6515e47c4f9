#include "stream/replay.h"

#include <functional>

#include "compose/scan.h"
#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat::stream {
namespace {

// A loop over the runs. It carries a row of each output for each run, and the states.
class Replay {
 public:
  Replay(const Graph& streamed, const Timing& timing, int64_t length)
      : streamed_(streamed), timing_(timing), length_(length), runs_(timing.runs(streamed, length)) {}

  std::shared_ptr<Graph> graph() const {
    auto graph = std::make_shared<Graph>();
    graph->name = streamed_.name;
    Builder b(*graph);
    Values inputs, carried;
    for (size_t i = 0; i < timing_.inputs.size(); ++i) inputs.push_back(add_input(b, i));
    for (const Value* output : streamed_.public_outputs()) {
      carried.push_back(build::filled(b, output->type().with_shape({runs_, output->type().element_count()}), 0));
    }
    for (const State& state : streamed_.states()) carried.push_back(b.constant(state.initial));
    const Values ends = build::counted_loop(b, runs_, carried, inputs, std::bind_front(&Replay::step, this));
    for (size_t i = 0; i < timing_.outputs.size(); ++i) {
      graph->add_output(streamed_.output_ports()[i], meaningful_part(b, ends[i], i));
    }
    return graph;
  }

 private:
  int64_t length_of(const Value& value, const PortTiming& port) const {
    return timing_.items(streamed_, value, port, length_);
  }

  // Zeros follow the sequence, for the runs that bring out its last answers.
  Value* add_input(Builder& b, size_t index) const {
    const Value& input = *streamed_.inputs()[index];
    const PortTiming& port = timing_.inputs[index];
    Type type = input.type();
    if (port.axis != kNoAxis) type.shape[port.axis] = length_of(input, port);
    Value* given = b.graph().add_input(streamed_.input_ports()[index], type);
    if (port.axis == kNoAxis) return given;
    Pad pad = {Ints(input.rank()), Ints(input.rank())};
    pad.after[port.axis] = checked_multiply(runs_, port.items_in_run(input)) - length_of(input, port);
    Shape by_runs = input.shape();
    by_runs.insert(by_runs.begin() + port.axis, runs_);
    return build::reshape(b, b.add(pad, {given}), by_runs);
  }

  Value* meaningful_part(Builder& b, Value* rows, size_t index) const {
    const Value& output = *streamed_.outputs()[index];
    const PortTiming& port = timing_.outputs[index];
    const int64_t length = length_of(output, port);
    Shape shape = output.shape();
    if (port.axis == kNoAxis) {
      if (length > 1 && shape.empty()) shape = {1};
      if (length > 1) shape[0] = shape[0] * length;
      return build::reshape(b, build::slice(b, rows, 0, port.delay, length), shape);
    }
    const int64_t outside = product(std::span(shape).first(port.axis)).number();
    Value* joined = build::swap_axes(b, build::reshape(b, rows, {runs_, outside, -1}), 0, 1);
    shape[port.axis] = shape[port.axis] * runs_;
    return build::slice(b, build::reshape(b, joined, shape), port.axis, port.delay, length);
  }

  Values step(Builder& b, Value* run, const Values& carried, Values arguments) const {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (timing_.inputs[i].axis != kNoAxis) arguments[i] = build::gather(b, arguments[i], run, timing_.inputs[i].axis);
    }
    arguments.insert(arguments.end(), carried.begin() + std::ssize(timing_.outputs), carried.end());
    Values results = b.inline_graph(streamed_, arguments);
    Value* place = build::mul(b, run, build::ints(b, {1, 0}, ElementType::I32));
    for (size_t i = 0; i < timing_.outputs.size(); ++i) {
      results[i] = b.add(UpdateSlice{}, {carried[i], build::reshape(b, results[i], {1, -1}), place});
    }
    return results;
  }

  const Graph& streamed_;
  const Timing& timing_;
  int64_t length_;
  int64_t runs_;
};

}  // namespace

std::shared_ptr<Graph> replayed(const Graph& streamed, const Timing& timing, int64_t length) {
  return Replay(streamed, timing, length).graph();
}

}  // namespace sprat::stream
