// Connected elementwise operators as one nest of loops, in which the values between them are variables.

#include <algorithm>
#include <set>

#include "formats/c/loop_nest.h"
#include "ops/lowering.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::c {
namespace {

std::string variable_of(const Value* value) { return fmt::format("v{}", value->id()); }

class LoopText {
 public:
  LoopText(const LoopNest& nest, const Site& site, Source& source) : nest_(nest), site_(site), source_(source) {}

  std::string of(const std::vector<Step>& steps) {
    const Ints& sizes = nest_.sizes();
    std::vector<std::string> outer(sizes.size());
    for (const Step& step : steps) {
      const size_t depth = nest_.home(step.result()).depth;
      if (depth < sizes.size()) add_step(step, outer, outer[depth]);
    }
    std::string text;
    for (const LoopNest::Pass& pass : nest_.passes()) {
      text += pass.on_runs ? runs_text(*pass.steps[0]) : elements_text(pass, outer);
      std::erase_if(declared_, [&](size_t id) { return innermost_.contains(id); });
    }
    if (in_strips()) {
      source_.count({"strips_loop"});
      text = fmt::format(
          "for (int32_t at = 0; at < {0}; at += {1}) {{\n  const int32_t count = {0} - at < {1} ? {0} - at : "
          "{1};\n{2}}}\n",
          sizes.back(), kStrip, indented(text));
    }
    for (size_t axis = sizes.size(); axis-- > 0;) {
      text.insert(0, outer[axis]);
      if (axis > 0) text = loop(axis - 1, "0", std::to_string(sizes[axis - 1]), text);
    }
    return text;
  }

 private:
  bool in_strips() const { return nest_.passes().size() > 1; }

  std::string loop(size_t axis, std::string_view first, std::string_view end, std::string_view body) {
    source_.count({"loop", {{"streams", std::ssize(nest_.streams())}}});
    return fmt::format("for (int32_t i{0} = {1}; i{0} < {2}; ++i{0}) {{\n{3}}}\n", axis, first, end, indented(body));
  }

  // In units of that many bytes, for the first `axes` loop counters.
  std::string index_text(size_t stream, size_t axes, int64_t unit) const {
    std::vector<std::string> terms;
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t stride = nest_.streams()[stream].strides[axis] * unit;
      if (stride != 0) terms.push_back(stride == 1 ? fmt::format("i{}", axis) : fmt::format("i{} * {}", axis, stride));
    }
    return terms.empty() ? "0" : join(terms, " + ");
  }

  std::string strip_of(const Value* value) const {
    return fmt::format("arena + {}", site_.scratch() + nest_.home(value).strip.value_or(0));
  }

  // The value's element in memory.
  std::string element_of(const Value* value, std::string_view constness) const {
    const std::optional<size_t> stream = nest_.home(value).stream;
    const size_t axes = nest_.sizes().size();
    return fmt::format("(({0}{1} *)({0}void *){2})[{3}]", constness, type_name(value->type().element),
                       stream ? fmt::format("p{}", *stream) : "(" + strip_of(value) + ")",
                       stream ? index_text(*stream, axes, 1) : fmt::format("i{} - at", axes - 1));
  }

  // Loads the operands that no variable holds yet, each as far out as it can be, and stores the result if it must.
  void add_step(const Step& step, std::vector<std::string>& outer, std::string& text) {
    const auto declare = [&](const Value* value) {
      if (nest_.home(value).depth == outer.size()) innermost_.insert(value->id());
      return declared_.insert(value->id()).second;
    };
    Step::Names operands;
    for (const Value* operand : step.operands) {
      operands.push_back(variable_of(operand));
      if (!declare(operand)) continue;
      const size_t depth = nest_.home(operand).depth;
      (depth < outer.size() ? outer[depth] : text) += fmt::format(
          "const {} {} = {};\n", type_name(operand->type().element), operands.back(), element_of(operand, "const "));
    }
    const Value* result = step.result();
    declare(result);
    text += fmt::format("{} {} = 0;\n", type_name(result->type().element), variable_of(result));
    text += step.on_elements(operands, variable_of(result), source_);
    const LoopNest::Home& home = nest_.home(result);
    if (home.stream || home.strip) text += fmt::format("{} = {};\n", element_of(result, ""), variable_of(result));
  }

  std::string elements_text(const LoopNest::Pass& pass, std::vector<std::string>& outer) {
    std::string body;
    for (const Step* step : pass.steps) add_step(*step, outer, body);
    const Ints& sizes = nest_.sizes();
    if (sizes.empty()) return body;
    return loop(sizes.size() - 1, in_strips() ? "at" : "0", in_strips() ? "at + count" : std::to_string(sizes.back()),
                body);
  }

  std::string runs_text(const Step& step) const {
    const auto address = [&](const Value* value) {
      const std::optional<size_t> stream = nest_.home(value).stream;
      if (!stream) return strip_of(value);
      const std::string outer = index_text(*stream, nest_.sizes().size() - 1, element_bytes(value));
      return fmt::format("p{} + {}{}", *stream, outer,
                         in_strips() ? fmt::format(" + at * {}", element_bytes(value)) : "");
    };
    Step::Names operands;
    for (const Value* operand : step.operands) operands.push_back(address(operand));
    return step.on_runs(operands, address(step.result()), in_strips() ? "count" : std::to_string(nest_.sizes().back()),
                        source_);
  }

  const LoopNest& nest_;
  const Site& site_;
  Source& source_;
  // The values that variables hold, and those whose variables last for only one pass.
  std::set<size_t> declared_, innermost_;
};

// The most results that wait to be read at once.
int64_t most_waiting(const std::vector<Step>& steps) {
  std::set<size_t> results, waiting;
  for (const Step& step : steps) results.insert(step.result()->id());
  size_t most = 0;
  for (size_t index = steps.size(); index-- > 0;) {
    waiting.erase(steps[index].result()->id());
    for (const Value* operand : steps[index].operands) {
      if (results.contains(operand->id())) waiting.insert(operand->id());
    }
    most = std::max(most, waiting.size());
  }
  return static_cast<int64_t>(most);
}

class Loop {
 public:
  Loop(const std::vector<Step>& steps, const std::vector<const Value*>& kept, Lowering& lowering)
      : steps_(steps),
        kept_(kept),
        core_(&lowering.core),
        rows_(kept.size() == 1 ? Lowering::rows_of(kept[0]->type()) : 1),
        uses_section_(lowering.options.weight_buffer == 0) {
    const LoopNest whole = nest(false);
    for (const LoopNest::Stream& stream : whole.streams()) {
      if (stream.value->constant() == nullptr) buffers_[stream.value->id()] = lowering.buffer(stream.value);
    }
  }

  plan::Task task() const {
    const LoopNest whole = nest(false);
    plan::Task task{.scratch = whole.scratch(), .cost = whole.cost()};
    // The last result is stored after all else is done with an element, so it alone can take an operand's place.
    const Value* last = kept_.back();
    for (size_t index = kept_.size(); index-- > 0;) task.writes.push_back(buffers_.at(kept_[index]->id()));
    const auto is_full = [&](const Value* value) { return value->type().element_count() == product(whole.sizes()); };
    for (const LoopNest::Stream& stream : whole.streams()) {
      if (stream.is_written || stream.value->constant() != nullptr) continue;
      plan::Read& read = task.reads.emplace_back(plan::Read{buffers_.at(stream.value->id())});
      if (has_rows(stream.value)) read.window = plan::RowWindow{};
      if (is_full(last) && is_full(stream.value) && element_bytes(stream.value) >= element_bytes(last)) read.lead = 0;
    }
    if (rows_ == 1) return task;
    const LoopNest row = nest(true);
    task.steps = rows_;
    task.scratch_in_steps = row.scratch();
    task.cost_in_steps = std::max(task.cost, row.cost() * static_cast<double>(rows_));
    return task;
  }

  // Registers hold the first few addresses and values.
  int64_t spilled_bytes() const {
    return 8 * std::max<int64_t>(std::ssize(nest(false).streams()) + most_waiting(steps_) - 8, 0);
  }

  std::string text(const Site& site, Source& source) const {
    const LoopNest loops = nest(site.in_steps());
    std::string starts;
    for (size_t index = 0; const LoopNest::Stream& stream : loops.streams()) {
      starts += fmt::format("{}int8_t *const p{} = {};\n", stream.is_written ? "" : "const ", index++,
                            start_of(stream.value, site, source));
      source.count({"stream"});
    }
    return starts + LoopText(loops, site, source).of(steps_);
  }

 private:
  LoopNest nest(bool for_one_row) const { return {steps_, kept_, *core_, for_one_row}; }
  bool has_rows(const Value* value) const { return Lowering::rows_of(value->type()) == rows_; }

  std::string start_of(const Value* value, const Site& site, Source& source) const {
    const Tensor* constant = value->constant();
    if (constant == nullptr && has_rows(value)) return site.part(buffers_.at(value->id()));
    std::string start = constant == nullptr
                            ? site.whole(buffers_.at(value->id()))
                            : "(const int8_t *)" + source.constant(*constant, uses_section_ && is_large(*constant));
    const int64_t pitch = site.in_steps() ? broadcast_strides(value->type(), kept_[0]->type().sizes())[1] : 0;
    if (pitch != 0) start += fmt::format(" + row * {}", pitch * element_bytes(value));
    return start;
  }

  std::vector<Step> steps_;
  std::vector<const Value*> kept_;
  const Core* core_;
  // Only a loop with one result can run by rows.
  int64_t rows_;
  bool uses_section_;
  std::map<size_t, plan::BufferId> buffers_;
};

}  // namespace

Layer loop_layer(const std::vector<Step>& steps, const std::vector<const Value*>& kept, Lowering& lowering) {
  const Loop loop(steps, kept, lowering);
  const bool is_generic = std::ranges::count(steps, "elementwise", &Step::kernel) > 0;
  return {.task = loop.task(),
          .kernel = steps.size() == 1 ? steps[0].kernel : fmt::format("loop of {}", steps.size()),
          .write = [loop](const Site& site, Source& source) { return loop.text(site, source); },
          .extra_stack = (is_generic ? kStackOfGenericKernels : 0) + loop.spilled_bytes(),
          .inlines_calls = true};
}

}  // namespace sprat::c
