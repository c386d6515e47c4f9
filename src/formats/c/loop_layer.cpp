// Connected elementwise operators as one loop, in which the values between them are variables.

#include <algorithm>

#include "formats/c/elementwise_step.h"
#include "ops/lowering.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::c {
namespace {

// Vector kernels pass on this many elements at a time.
constexpr int64_t kStrip = 64;
constexpr int64_t kStripBytes = 4 * kStrip;

// A value in memory that the loop reads or writes.
struct Stream {
  const Value* value;
  // Nothing for a constant.
  std::optional<plan::BufferId> buffer;
  // In elements, for each axis of the loop.
  Ints strides;
  // Its buffer has the same rows as the result's.
  bool has_rows = false;
  bool is_written = false;
};

// The loop's axes, with those merged that every stream runs through evenly.
struct Nest {
  Ints sizes;
  // For each stream.
  std::vector<Ints> strides;
};

Nest nest_of(const Ints& sizes, const std::vector<Stream>& streams) {
  Nest nest{{}, std::vector<Ints>(streams.size())};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    bool merges = !nest.sizes.empty();
    for (size_t i = 0; i < streams.size() && merges; ++i) {
      merges = nest.strides[i].back() == sizes[axis] * streams[i].strides[axis];
    }
    if (!merges) nest.sizes.push_back(1);
    nest.sizes.back() *= sizes[axis];
    for (size_t i = 0; i < streams.size(); ++i) {
      if (!merges) nest.strides[i].emplace_back();
      nest.strides[i].back() = streams[i].strides[axis];
    }
  }
  return nest;
}

// For the first `axes` loop counters.
std::string index_text(const Ints& strides, size_t axes, int64_t unit) {
  std::vector<std::string> terms;
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t stride = strides[axis] * unit;
    if (stride != 0) terms.push_back(stride == 1 ? fmt::format("i{}", axis) : fmt::format("i{} * {}", axis, stride));
  }
  return terms.empty() ? "0" : join(terms, " + ");
}

int64_t element_bytes(const Value* value) { return static_cast<int64_t>(size_of(value->type().element)); }
std::string variable_of(const Value* value) { return fmt::format("v{}", value->id()); }

class Loop {
 public:
  Loop(const std::vector<Step>& steps, const std::vector<const Value*>& kept, Lowering& lowering)
      : steps_(steps),
        sizes_(kept[0]->type().sizes()),
        rows_(Lowering::rows_of(kept[0]->type())),
        uses_section_(lowering.options.weight_buffer == 0) {
    const auto add = [&](const Value* value, bool is_written) {
      Stream stream{value, {}, broadcast_strides(value->type(), sizes_), false, is_written};
      if (value->constant() == nullptr) stream.buffer = lowering.buffer(value);
      stream.has_rows = stream.buffer && Lowering::rows_of(value->type()) == rows_;
      streams_.push_back(std::move(stream));
    };
    for (const Step& step : steps) {
      for (const Value* operand : step.operands) {
        if (std::ranges::count(steps, operand, &Step::result) == 0 && stream_of(operand) == streams_.size())
          add(operand, false);
      }
    }
    for (const Value* value : kept) add(value, true);

    const bool is_vector_core = lowering.core.instructions == InstructionSet::Helium;
    has_runs_ = std::ranges::all_of(steps, [](const Step& step) { return static_cast<bool>(step.on_runs); }) &&
                (is_vector_core || steps.size() == 1);
  }

  plan::Task task() const {
    plan::Task task;
    const Value* result = streams_.back().value;
    const bool has_one_result = std::ranges::count(streams_, true, &Stream::is_written) == 1;
    for (const Stream& stream : streams_) {
      if (!stream.buffer) continue;
      if (stream.is_written) {
        task.writes.push_back(*stream.buffer);
        continue;
      }
      plan::Read& read = task.reads.emplace_back(plan::Read{*stream.buffer});
      if (stream.has_rows) read.window = plan::RowWindow{};
      const bool keeps_ahead = stream.value->type().element_count() == result->type().element_count() &&
                               element_bytes(stream.value) >= element_bytes(result);
      if (has_one_result && keeps_ahead) read.lead = 0;
    }
    for (const Step& step : steps_) task.cost += step.cost * static_cast<double>(result->type().element_count());
    task.scratch = task.scratch_in_steps = has_runs_ ? kStripBytes * (std::ssize(steps_) - 1) : 0;
    task.steps = has_one_result && rows_ > 1 ? rows_ : 0;
    task.cost_in_steps = task.cost + 50.0 * static_cast<double>(rows_);
    return task;
  }

  std::string text(const Site& site, Source& source) const {
    Ints sizes = sizes_;
    if (site.in_steps()) sizes[1] = 1;
    const Nest nest = nest_of(sizes, streams_);
    const bool by_runs = has_runs_ && !nest.sizes.empty() &&
                         std::ranges::all_of(nest.strides, [](const Ints& strides) { return strides.back() == 1; });
    std::string body = by_runs ? runs_text(nest, site, source) : elements_text(nest, source);
    for (size_t axis = nest.sizes.size() - (by_runs ? 1 : 0); axis-- > 0;) {
      body =
          fmt::format("for (int32_t i{0} = 0; i{0} < {1}; ++i{0}) {{\n{2}}}\n", axis, nest.sizes[axis], indented(body));
      source.count_code(8 + 6 * std::ssize(streams_));
    }
    std::string starts;
    for (size_t i = 0; i < streams_.size(); ++i) {
      starts += fmt::format("{}int8_t *const p{} = {};\n", streams_[i].is_written ? "" : "const ", i,
                            start_of(streams_[i], site, source));
      source.count_code(site.in_steps() ? 20 : 6);
    }
    return starts + body;
  }

 private:
  size_t stream_of(const Value* value) const {
    return std::ranges::find(streams_, value, &Stream::value) - streams_.begin();
  }

  std::string start_of(const Stream& stream, const Site& site, Source& source) const {
    if (stream.buffer && stream.has_rows) return site.part(*stream.buffer);
    const Tensor* constant = stream.value->constant();
    std::string start = stream.buffer
                            ? site.whole(*stream.buffer)
                            : "(const int8_t *)" + source.constant(*constant, uses_section_ && is_large(*constant));
    if (site.in_steps() && stream.strides[1] != 0) {
      start += fmt::format(" + row * {}", stream.strides[1] * element_bytes(stream.value));
    }
    return start;
  }

  std::string elements_text(const Nest& nest, Source& source) const {
    std::string loads, work, stores;
    for (size_t i = 0; i < streams_.size(); ++i) {
      const Value* value = streams_[i].value;
      const std::string_view type = type_name(value->type().element);
      const std::string index = index_text(nest.strides[i], nest.sizes.size(), 1);
      if (streams_[i].is_written) {
        stores += fmt::format("(({} *)(void *)p{})[{}] = {};\n", type, i, index, variable_of(value));
      } else {
        loads += fmt::format("const {0} {1} = ((const {0} *)(const void *)p{2})[{3}];\n", type, variable_of(value), i,
                             index);
      }
    }
    for (const Step& step : steps_) {
      Step::Names operands;
      for (const Value* operand : step.operands) operands.push_back(variable_of(operand));
      work += fmt::format("{} {} = 0;\n", type_name(step.result()->type().element), variable_of(step.result()));
      work += step.on_elements(operands, variable_of(step.result()), source);
    }
    return loads + work + stores;
  }

  // The innermost axis at once, or in strips if there are values between the steps.
  std::string runs_text(const Nest& nest, const Site& site, Source& source) const {
    const bool in_strips = steps_.size() > 1;
    const auto address = [&](const Value* value) {
      const size_t i = stream_of(value);
      if (i == streams_.size()) {
        const int64_t step = std::ranges::find(steps_, value, &Step::result) - steps_.begin();
        return fmt::format("arena + {}", site.scratch() + step * kStripBytes);
      }
      const std::string outer = index_text(nest.strides[i], nest.sizes.size() - 1, element_bytes(value));
      return fmt::format("p{} + {}{}", i, outer, in_strips ? fmt::format(" + at * {}", element_bytes(value)) : "");
    };
    std::string text;
    for (const Step& step : steps_) {
      Step::Names operands;
      for (const Value* operand : step.operands) operands.push_back(address(operand));
      text += step.on_runs(operands, address(step.result()), in_strips ? "count" : std::to_string(nest.sizes.back()),
                           source);
    }
    if (!in_strips) return text;
    return fmt::format(
        "for (int32_t at = 0; at < {0}; at += {1}) {{\n  const int32_t count = {0} - at < {1} ? {0} - at : "
        "{1};\n{2}}}\n",
        nest.sizes.back(), kStrip, indented(text));
  }

  std::vector<Step> steps_;
  Ints sizes_;
  int64_t rows_;
  bool uses_section_;
  // Those that are read come first.
  std::vector<Stream> streams_;
  bool has_runs_ = false;
};

}  // namespace

Layer loop_layer(const std::vector<Step>& steps, const std::vector<const Value*>& kept, Lowering& lowering) {
  const Loop loop(steps, kept, lowering);
  return {.task = loop.task(),
          .kernel = steps.size() == 1 ? steps[0].kernel : fmt::format("loop of {}", steps.size()),
          .write = [loop](const Site& site, Source& source) { return loop.text(site, source); },
          .extra_stack = std::ranges::count(steps, "elementwise", &Step::kernel) > 0 ? kStackOfGenericKernels : 0,
          .inlines_calls = true};
}

}  // namespace sprat::c
