#include "formats/c/loop_nest.h"

#include <algorithm>

#include "ir/axes.h"
#include "ops/lowering.h"

namespace sprat::c {

LoopNest::LoopNest(const std::vector<Step>& steps, const std::vector<const Value*>& kept, const Core& core,
                   bool for_one_row)
    : steps_(steps), has_vectors_(core.instructions == InstructionSet::Helium) {
  Shape shape;
  for (const Value* value : kept) shape = broadcast_shapes(shape, value->shape());
  Ints sizes = kept[0]->type().with_shape(shape).sizes();
  add_streams(kept, sizes);
  if (for_one_row) sizes[1] = 1;
  merge_axes(sizes);

  for (const Stream& stream : streams_) {
    size_t& depth = homes_[stream.value->id()].depth;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) depth = stream.strides[axis] != 0 ? axis + 1 : depth;
  }
  for (const Step& step : steps_) {
    size_t& depth = homes_[step.result()->id()].depth;
    for (const Value* operand : step.operands) depth = std::max(depth, home(operand).depth);
  }
  form_passes();
  give_strips();
}

void LoopNest::add_streams(const std::vector<const Value*>& kept, const Ints& sizes) {
  const auto add = [&](const Value* value, bool is_written) {
    homes_[value->id()].stream = streams_.size();
    streams_.push_back({value, broadcast_strides(value->type(), sizes), is_written});
  };
  for (const Step& step : steps_) {
    for (const Value* operand : step.operands) {
      if (!homes_.contains(operand->id())) add(operand, false);
    }
    homes_[step.result()->id()] = {};
  }
  for (const Value* value : kept) add(value, true);
}

void LoopNest::merge_axes(const Ints& sizes) {
  std::vector<Ints> merged(streams_.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    bool merges = !sizes_.empty();
    for (size_t i = 0; i < streams_.size() && merges; ++i) {
      merges = merged[i].back() == sizes[axis] * streams_[i].strides[axis];
    }
    if (!merges) sizes_.push_back(1);
    sizes_.back() *= sizes[axis];
    for (size_t i = 0; i < streams_.size(); ++i) {
      if (!merges) merged[i].emplace_back();
      merged[i].back() = streams_[i].strides[axis];
    }
  }
  for (size_t i = 0; i < streams_.size(); ++i) streams_[i].strides = std::move(merged[i]);
}

void LoopNest::form_passes() {
  constexpr int64_t kLanes = 4;
  const auto is_innermost = [&](const Value* value) { return home(value).depth == sizes_.size(); };
  const auto count = std::ranges::count_if(steps_, is_innermost, &Step::result);
  // Without vectors, registers are a faster way between steps than strips.
  const bool likes_runs = !sizes_.empty() && (count == 1 || (has_vectors_ && sizes_.back() >= kLanes));
  for (const Step& step : steps_) {
    if (!is_innermost(step.result())) continue;
    const bool on_runs = likes_runs && step.on_runs && std::ranges::all_of(step.operands, is_innermost);
    if (on_runs || passes_.empty() || passes_.back().on_runs) passes_.push_back({.on_runs = on_runs});
    passes_.back().steps.push_back(&step);
  }
}

// A strip is used again once its value has been read for the last time.
void LoopNest::give_strips() {
  std::map<size_t, size_t> last_pass;
  int64_t strip_bytes = 0;
  for (size_t pass = 0; pass < passes_.size(); ++pass) {
    for (const Step* step : passes_[pass].steps) {
      for (const Value* operand : step->operands) last_pass[operand->id()] = pass;
      strip_bytes = std::max(strip_bytes, kStrip * element_bytes(step->result()));
    }
  }
  std::vector<size_t> busy_until;
  for (size_t pass = 0; pass < passes_.size(); ++pass) {
    for (const Step* step : passes_[pass].steps) {
      const size_t id = step->result()->id();
      if (homes_[id].stream || last_pass[id] <= pass) continue;
      auto idle = std::ranges::find_if(busy_until, [&](size_t last) { return last < pass; });
      if (idle == busy_until.end()) idle = busy_until.emplace(idle);
      *idle = last_pass[id];
      homes_[id].strip = (idle - busy_until.begin()) * strip_bytes;
    }
  }
  scratch_ = std::ssize(busy_until) * strip_bytes;
}

double LoopNest::times_at(size_t depth) const { return static_cast<double>(product(std::span(sizes_).first(depth))); }

double LoopNest::cost() const {
  constexpr double kLayer = 50, kStartOfPass = 25, kWithoutVectors = 15;
  const auto on_elements = [&](const Step& step) { return has_vectors_ && step.on_runs ? kWithoutVectors : step.cost; };
  double cost = kLayer;
  for (const Step& step : steps_) {
    const size_t depth = home(step.result()).depth;
    if (depth < sizes_.size()) cost += on_elements(step) * times_at(depth);
  }
  for (const Stream& stream : streams_) cost += (has_vectors_ ? 0.5 : 2) * times_at(home(stream.value).depth);
  const double elements = times_at(sizes_.size());
  const int64_t run = sizes_.empty() ? 1 : passes_.size() > 1 ? std::min(sizes_.back(), kStrip) : sizes_.back();
  for (const Pass& pass : passes_) {
    for (const Step* step : pass.steps) cost += (pass.on_runs ? step->cost : on_elements(*step)) * elements;
    if (pass.on_runs) cost += kStartOfPass * elements / static_cast<double>(run);
  }
  return cost;
}

}  // namespace sprat::c
