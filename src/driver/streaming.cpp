#include "driver/streaming.h"

#include <algorithm>
#include <charconv>

#include "execute/runnable.h"
#include "ops/build.h"
#include "ops/queries.h"
#include "passes/order.h"
#include "stream/replay.h"
#include "stream/sequences.h"
#include "stream/state_pairs.h"
#include "stream/steps.h"
#include "support/text.h"

namespace sprat {
namespace {

// Names may hold ':', as TensorFlow's do.
stream::StreamedInput parse_streamed_input(const Graph& graph, const std::string& setting) {
  const size_t colon = setting.rfind(':');
  const char* end = setting.data() + setting.size();
  int64_t axis = 0;
  const std::from_chars_result parsed = std::from_chars(setting.data() + (colon + 1), end, axis);
  if (colon == std::string::npos || parsed.ec != std::errc() || parsed.ptr != end) {
    usage_error("--stream takes NAME:AXIS, not '{}'", printable(setting));
  }
  const std::string name = setting.substr(0, colon);
  std::vector<std::string> names;
  for (const Port& port : graph.input_ports()) {
    names.push_back(port.name);
    if (name != port.name && (name.empty() || name != port.signature_name)) continue;
    const Shape& shape = graph.inputs()[names.size() - 1]->shape();
    const int64_t place = axis < 0 ? axis + std::ssize(shape) : axis;
    if (place < 0 || place >= std::ssize(shape) || (shape[place].is_number() && shape[place].number() < 2)) {
      usage_error("--stream: '{}' is {}, which has no window along axis {}", printable(name), to_string(shape), axis);
    }
    return {names.size() - 1, place};
  }
  throw Error(ErrorKind::Usage, fmt::format("--stream names '{}', which is not an input", printable(name)),
              suggestion(name, names));
}

Model optimized_copy(const Model& model, const Target& target, const Optimizer& optimizer, bool legalizes) {
  std::vector<const Pass*> passes = all_passes();
  if (!legalizes) std::erase_if(passes, [](const Pass* pass) { return answers_to(*pass, "legalize"); });
  Model copy = model.clone();
  Notes unheard;
  const PassOptions options = {.will_quantize = true, .statistics_version = optimizer.options().statistics_version};
  Optimizer(options, target, unheard, passes).optimize(copy);
  return copy;
}

Model with_states(const Model& model) {
  Model copy = model.clone();
  stream::restore_states(copy);
  return copy;
}

}  // namespace

std::vector<stream::StreamedInput> Streamer::streamed_inputs(const Graph& graph) const {
  std::vector<stream::StreamedInput> inputs;
  for (const std::string& setting : arguments_.all("stream")) {
    const stream::StreamedInput input = parse_streamed_input(graph, setting);
    if (std::ranges::count(inputs, input.index, &stream::StreamedInput::index) > 0) {
      usage_error("--stream names '{}' twice", printable(graph.input_ports()[input.index].name));
    }
    inputs.push_back(input);
  }
  std::ranges::sort(inputs, {}, &stream::StreamedInput::index);
  return inputs;
}

bool Streamer::can_wait(const Model& model, const stream::Plan& plan, const Optimizer& optimizer) const {
  // A convolution that is quantized at run time takes its range from all that it is given.
  if (arguments_.text("quantize").ends_with("-dynamic")) return false;
  const Model legal = optimized_copy(model, target_, optimizer, true);
  try {
    const stream::Plan later = stream::plan_stream(legal.main(), plan.inputs);
    return later.step(legal.main()) == plan.step(model.main()) && later.window_macs <= plan.window_macs &&
           (later.bottleneck == nullptr || plan.bottleneck != nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return false;
  }
}

void Streamer::begin(Model& model, Optimizer& optimizer) {
  if (!is_wanted()) return;
  if (model.graphs.size() > 1) {
    throw Error(ErrorKind::Usage, "--stream takes one signature", "pick it with --signature");
  }
  const std::vector<stream::StreamedInput> inputs = streamed_inputs(model.main());
  stream::forget_recurrent_states(model.main());
  const Model plain = optimized_copy(model, target_, optimizer, false);
  if (can_wait(plain, stream::plan_stream(plain.main(), inputs), optimizer)) return;
  model = plain;
  stream(model, optimizer);
}

void Streamer::stream(Model& model, Optimizer& optimizer) {
  const std::shared_ptr<Graph> window = model.graphs[0];
  const stream::Plan plan = stream::plan_stream(*window, streamed_inputs(*window));
  const stream::Streamed streamed = stream::in_steps(*window, plan, target_.format == Format::C);
  optimizer.stage("stream", model, [&] { model.graphs[0] = streamed.graph; });
  stream::record_timing(model, timing_.emplace(streamed.timing));
  window_macs_ = count_macs(*window);
  equals_every_window_ = !plan.remembers_start;

  if (plan.bottleneck != nullptr) {
    notes_.note(fmt::format("from {} on, every step works out the whole window, because {}",
                            plan.bottleneck->describe(), plan.passages[plan.bottleneck->id()].obstacle));
  }
  for (size_t i = 0; i < timing_->outputs.size(); ++i) {
    const stream::Course& course = plan.of(*window->outputs()[i]);
    sure_.push_back(course.sure);
    if (course.kind != stream::Course::Kind::Steps || course.sure == timing_->outputs[i].length) continue;
    equals_every_window_ = false;
    notes_.warn(
        fmt::format("{} pads the end of the window, where the stream goes on: '{}' differs from the source in "
                    "the last {} of a window",
                    course.cause->describe(), window->output_ports()[i].name,
                    counted(timing_->outputs[i].length - course.sure, "item")));
  }
}

void Streamer::hand_over_states(Model& model) const {
  if (target_.format != Format::Circle) return;
  stream::refresh_record(model);
  model.main().expose_states();
}

bool Streamer::can_be_checked(const Model& streamed) const {
  if (!timing_) return true;
  // Loops inside a step draw on the same allowance.
  const int64_t most = kTrialRun.loop_step_limit / (streamed.main().may_have_bodies() ? 16 : 1);
  if (timing_->runs(streamed.main(), timing_->window()) < most) return true;
  notes_.warn("the result was not checked, because a window has too many steps to run in passing");
  return false;
}

Model Streamer::comparable(const Model& model) const {
  if (!is_wanted()) return model;
  Model result = over_window(with_states(model));
  stream::forget_recurrent_states(result.main());
  Builder b(result.main());
  for (size_t i = 0; i < sure_.size(); ++i) {
    const int64_t axis = timing_->outputs[i].axis;
    if (axis != stream::kNoAxis) b.graph().set_output(i, build::slice(b, b.graph().outputs()[i], axis, 0, sure_[i]));
  }
  return result;
}

void Streamer::add_summary(const Model& model, SummaryRows& rows) const {
  if (!timing_) return;
  const Graph& graph = model.main();
  const size_t leader = timing_->leading_input();
  rows.emplace_back("stream", fmt::format("each run takes {} of the window's {} in '{}'; a whole window is {} MACs",
                                          with_commas(timing_->inputs[leader].items_in_run(*graph.inputs()[leader])),
                                          counted(timing_->window(), "item"), graph.input_ports()[leader].name,
                                          with_commas(window_macs_)));
  for (size_t i = 0; i < timing_->outputs.size(); ++i) {
    const stream::PortTiming& port = timing_->outputs[i];
    const std::string text = port.axis == stream::kNoAxis
                                 ? counted(port.delay, "run") + ", and then answers for the latest window"
                                 : fmt::format("{}, and has {} in each run", counted(port.delay, "item"),
                                               port.items_in_run(*graph.outputs()[i]));
    rows.emplace_back("delay", fmt::format("'{}' is delayed by {}", graph.output_ports()[i].name, text));
  }
}

void Streamer::describe(const Model& model, Json& json) const {
  if (!timing_) return;
  const Model stateful = with_states(model);
  const Graph& graph = stateful.main();
  const auto about = [](const Port& port, const Value& value, const stream::PortTiming& timing) {
    Json entry = Json::object().set("name", port.name);
    entry.set("axis", timing.axis == stream::kNoAxis ? Json() : Json(timing.axis));
    return entry.set("step", timing.items_in_run(value)).set("window", timing.length);
  };
  Json inputs = Json::array(), outputs = Json::array(), states = Json::array();
  for (size_t i = 0; i < timing_->inputs.size(); ++i) {
    inputs.push(about(graph.input_ports()[i], *graph.inputs()[i], timing_->inputs[i]));
  }
  for (size_t i = 0; i < timing_->outputs.size(); ++i) {
    const stream::PortTiming& timing = timing_->outputs[i];
    outputs.push(about(graph.output_ports()[i], *graph.outputs()[i], timing).set("delay", timing.delay));
  }
  for (const State& state : graph.states()) {
    states.push(Json::object().set("name", state.name).set("start", stream::start_of(state)));
  }
  Json all = Json::object().set("inputs", inputs).set("outputs", outputs);
  if (target_.format == Format::Onnx || target_.format == Format::Circle) all.set("states", states);
  json.set("stream", all.set("window_macs", window_macs_).set("equals_every_window", equals_every_window_));
}

Model over_window(Model model) {
  if (const std::optional<stream::Timing> timing = stream::recorded_timing(model)) {
    model.graphs = {stream::replayed(model.main(), *timing, timing->window())};
  }
  return model;
}

bool is_fed_sequences(const Model& model, const std::string& data) {
  const std::optional<stream::Timing> timing = stream::recorded_timing(model);
  return timing && stream::open_sequences(data, model.main(), *timing, nullptr) != nullptr;
}

}  // namespace sprat
