#pragma once

#include "driver/output.h"
#include "passes/optimizer.h"
#include "stream/plan.h"
#include "stream/timing.h"

// The part of convert that turns a model over a window into one that takes steps.

namespace sprat {

inline constexpr CommandOption kStreamOption = {"stream", "NAME:AXIS",
                                                "Take one step of this input's axis in each run, and keep state",
                                                CommandOption::Kind::Repeated};

// A model is best streamed last: it is then quantized on whole windows, and gives the same integers as without
// --stream. Where the target's operators would hide the time axis, as a loop in place of a GRU does, it is streamed
// first. Without --stream, nothing here changes anything.
class Streamer {
 public:
  // The arguments, target and notes must outlive it.
  Streamer(const Arguments& arguments, const Target& target, Notes& notes)
      : arguments_(arguments), target_(target), notes_(notes) {}

  bool is_wanted() const { return arguments_.has("stream"); }
  // Before optimizing. Throws Unsupported, naming the node, if the model cannot stream.
  void begin(Model& model, Optimizer& optimizer);
  // If begin() has left the model as it was, call stream() after quantizing, and then optimize again.
  bool is_pending() const { return is_wanted() && !timing_; }
  void stream(Model& model, Optimizer& optimizer);
  // Circle's runtime has no variables, so there the states become inputs and outputs.
  void hand_over_states(Model& model) const;

  // Whether comparable() can be run in passing. It warns if not.
  bool can_be_checked(const Model& streamed) const;
  // The model, from before or after streaming, over one window, and without the items that depend on where that ends.
  Model comparable(const Model& model) const;

  void add_summary(const Model& model, SummaryRows& rows) const;
  void describe(const Model& model, Json& json) const;

 private:
  std::vector<stream::StreamedInput> streamed_inputs(const Graph& graph) const;
  bool can_wait(const Model& model, const stream::Plan& plan, const Optimizer& optimizer) const;

  const Arguments& arguments_;
  const Target& target_;
  Notes& notes_;
  std::optional<stream::Timing> timing_;
  // For each output that has a time axis, how many of a window's items are sure.
  Ints sure_;
  int64_t window_macs_ = 0;
  bool equals_every_window_ = false;
};

// If the model is streamed, one without state that takes a whole window. Otherwise the model itself.
Model over_window(Model model);
// Whether the model is streamed, and the data holds windows or recordings, not single steps.
bool is_fed_sequences(const Model& model, const std::string& data);

}  // namespace sprat
