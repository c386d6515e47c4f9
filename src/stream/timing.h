#pragma once

#include <optional>

#include "ir/model.h"
#include "stream/passage.h"

// How the runs of a streamed model line up with the window that it was made from.

namespace sprat::stream {

struct PortTiming {
  // kNoAxis for an input that is given whole, and for an output that answers for the latest window.
  int64_t axis = kNoAxis;
  // Of the axis, in one window.
  int64_t length = 1;
  // For an output: how many items, or without an axis how many runs, come before the first that means something.
  int64_t delay = 0;

  int64_t items_in_run(const Value& value) const { return axis == kNoAxis ? 1 : value.type().size(axis); }
};

struct Timing {
  std::vector<PortTiming> inputs;
  std::vector<PortTiming> outputs;

  // The first input that has an axis.
  size_t leading_input() const;
  // How many items, or answers, one of the graph's ports has when the leading input has `length`.
  int64_t items(const Graph& graph, const Value& value, const PortTiming& port, int64_t length) const;
  // How many runs it takes until all of those are through.
  int64_t runs(const Graph& graph, int64_t length) const;
  int64_t window() const { return inputs[leading_input()].length; }
};

// The stored value of the state's first element. In a streamed graph without rings, all its elements start with it.
std::string start_of(const State& state);

// It travels in a written model's metadata, so that commands which read it can feed it windows.
void record_timing(Model& model, const Timing& timing);
// Nothing if there is no record, or the inputs and outputs have changed since. Throws Malformed if it is damaged.
std::optional<Timing> recorded_timing(const Model& model);
// Brings the record up to date with states whose types have changed.
void refresh_record(Model& model);
// For a streamed model from a format that has made inputs and outputs of its states.
void restore_states(Model& model);

}  // namespace sprat::stream
