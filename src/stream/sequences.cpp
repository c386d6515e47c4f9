#include "stream/sequences.h"

#include <algorithm>
#include <functional>
#include <mutex>

#include "ops/folding.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat::stream {
namespace {

// `size` items from `first` on, with zeros for those past the end.
Tensor items_of(const Tensor& tensor, int64_t axis, int64_t first, int64_t size) {
  const Type& type = tensor.type();
  const int64_t there = std::clamp<int64_t>(type.size(axis) - first, 0, size);
  Shape shape = type.shape;
  shape[axis] = size;
  if (there == 0) return Tensor::filled(type.with_shape(shape), 0);
  Slice slice = {Shape(type.rank()), shape, Ints(type.rank(), 1)};
  slice.starts[axis] = first;
  slice.sizes[axis] = there;
  Pad pad = {Ints(type.rank()), Ints(type.rank())};
  pad.after[axis] = size - there;
  return compute(pad, {compute(slice, {tensor})});
}

// The steps of each sequence, one after another. Only the last of a sequence answers for its label.
class StepSamples : public Samples {
 public:
  using Sequence = std::vector<Tensor>;

  StepSamples(std::unique_ptr<Samples> sequences, const std::function<int64_t(const Sequence&)>& count_steps,
              std::function<Tensor(const Tensor&, size_t input, int64_t step)> cut)
      : sequences_(std::move(sequences)), cut_(std::move(cut)) {
    for (size_t i = 0; i < sequences_->size(); ++i) starts_.push_back(starts_.back() + count_steps(sequences_->at(i)));
  }

  size_t size() const override { return starts_.back(); }
  std::optional<int64_t> label(size_t index) const override { return sequences_->label(sequence_of(index)); }
  bool starts_sequence(size_t index) const override { return std::ranges::binary_search(starts_, index); }
  bool is_judged(size_t index) const override { return starts_sequence(index + 1); }

  std::string name(size_t index) const override {
    return fmt::format("{}_{}", sequences_->name(sequence_of(index)), index - starts_[sequence_of(index)]);
  }

  std::vector<Tensor> at(size_t index) const override {
    const std::lock_guard lock(mutex_);
    if (held_.empty() || held_index_ != sequence_of(index)) held_ = sequences_->at(held_index_ = sequence_of(index));
    std::vector<Tensor> step;
    for (size_t i = 0; i < held_.size(); ++i) {
      step.push_back(cut_(held_[i], i, static_cast<int64_t>(index - starts_[held_index_])));
    }
    return step;
  }

 private:
  size_t sequence_of(size_t index) const { return std::ranges::upper_bound(starts_, index) - starts_.begin() - 1; }

  std::unique_ptr<Samples> sequences_;
  std::function<Tensor(const Tensor&, size_t, int64_t)> cut_;
  std::vector<size_t> starts_ = {0};
  // The sequence that was last asked for, so that a file is not read again for each step.
  mutable std::mutex mutex_;
  mutable Sequence held_;
  mutable size_t held_index_ = 0;
};

std::unique_ptr<Samples> open_with_shapes(const std::string& path, const Graph& graph, Notes* notes,
                                          const std::function<Shape(Shape, size_t input)>& change) {
  const std::shared_ptr<Graph> copy = graph.clone();
  for (size_t i = 0; Value * input : copy->public_inputs()) {
    input->set_type(input->type().with_shape(change(input->shape(), i++)));
  }
  return open_samples(path, *copy, {}, notes);
}

// Null if the data does not suit. The files of a folder show that only when they are read.
std::unique_ptr<Samples> if_suitable(const std::function<std::unique_ptr<Samples>()>& open) {
  try {
    std::unique_ptr<Samples> samples = open();
    samples->at(0);
    return samples;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Usage) throw;
    return nullptr;
  }
}

std::unique_ptr<Samples> steps_of_windows(std::unique_ptr<Samples> windows, const Graph& graph, const Timing& timing) {
  Ints counts;
  for (size_t i = 0; i < timing.inputs.size(); ++i) {
    counts.push_back(timing.inputs[i].axis == kNoAxis ? 0 : graph.inputs()[i]->type().size(timing.inputs[i].axis));
  }
  const size_t leader = timing.leading_input();
  const auto count_steps = [&](const std::vector<Tensor>& window) {
    const PortTiming& port = timing.inputs[leader];
    return ceil_divide(std::max(window[leader].type().size(port.axis), port.length), counts[leader]);
  };
  return std::make_unique<StepSamples>(
      std::move(windows), count_steps, [counts, ports = timing.inputs](const Tensor& all, size_t i, int64_t step) {
        return counts[i] == 0 ? all : items_of(all, ports[i].axis, step * counts[i], counts[i]);
      });
}

// Steps have their inputs' shapes, with or without the ones at the front.
std::unique_ptr<Samples> steps_of_stacks(const std::string& path, const Graph& graph, Notes* notes) {
  std::vector<Type> types;
  for (const Value* input : graph.public_inputs()) types.push_back(input->type());
  if (!std::ranges::all_of(types, &Type::is_static)) return nullptr;
  const auto count_steps = [](const std::vector<Tensor>& stacks) {
    const auto steps_in = [](const Tensor& stack) { return stack.type().size(0); };
    const auto [fewest, most] = std::ranges::minmax(stacks, {}, steps_in);
    if (steps_in(fewest) != steps_in(most) || steps_in(most) == 0) usage_error("the inputs need the same steps");
    return steps_in(most);
  };
  const auto cut = [types](const Tensor& stack, size_t i, int64_t step) {
    return items_of(stack, 0, step, 1).reinterpreted(types[i]);
  };
  for (const int64_t dropped : {int64_t{0}, int64_t{1}, kMaxRank}) {
    const auto as_stack = [&](Shape shape, size_t /*input*/) {
      for (int64_t i = 0; i < dropped && !shape.empty() && shape[0] == Dim(1); ++i) shape.erase(shape.begin());
      shape.insert(shape.begin(), Dim::symbol("steps"));
      return shape;
    };
    if (auto stacks = if_suitable([&] { return open_with_shapes(path, graph, notes, as_stack); })) {
      return std::make_unique<StepSamples>(std::move(stacks), count_steps, cut);
    }
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Samples> open_sequences(const std::string& path, const Graph& streamed, const Timing& timing,
                                        Notes* notes) {
  std::unique_ptr<Samples> samples = open_with_shapes(path, streamed, notes, [&](Shape shape, size_t i) {
    if (timing.inputs[i].axis != kNoAxis) shape[timing.inputs[i].axis] = Dim::symbol("time");
    return shape;
  });
  const size_t leader = timing.leading_input();
  return samples->at(0)[leader].type().shape == streamed.inputs()[leader]->shape() ? nullptr : std::move(samples);
}

std::vector<Tensor> with_length(std::vector<Tensor> sequence, const Graph& streamed, const Timing& timing,
                                int64_t length) {
  for (size_t i = 0; i < sequence.size(); ++i) {
    const PortTiming& port = timing.inputs[i];
    if (port.axis == kNoAxis) continue;
    sequence[i] = items_of(sequence[i], port.axis, 0, timing.items(streamed, *streamed.inputs()[i], port, length));
  }
  return sequence;
}

std::unique_ptr<Samples> open_steps(const std::string& path, const Graph& graph, const std::optional<Timing>& timing,
                                    const ImageOptions& images, Notes* notes) {
  if (timing) {
    if (auto windows = open_sequences(path, graph, *timing, notes)) {
      return steps_of_windows(std::move(windows), graph, *timing);
    }
  } else if (!graph.states().empty()) {
    if (auto steps = if_suitable([&] { return open_samples(path, graph, images, notes); })) return steps;
    if (auto steps = steps_of_stacks(path, graph, notes)) return steps;
  }
  return open_samples(path, graph, images, notes);
}

}  // namespace sprat::stream
