#pragma once

#include <map>

#include "quantize/layer_plan.h"
#include "quantize/statistics.h"

namespace sprat {

// The scale and zero point of every activation. Values that must share them are solved together, so a requantize is
// left only where two fixed scales meet, or where sharing would ruin a value for its other readers.
class ScalePlan {
 public:
  // The arguments must outlive it.
  ScalePlan(const Graph& graph, const LayerPlan& layers, const Statistics& statistics, const QuantizeJob& job,
            Notes& notes);

  // For a real operand or result of a node with that scheme.
  Type storage_of(const Value& value, const Scheme& scheme) const;
  // Beyond this, no reader can tell the value's elements apart.
  Interval useful_range(const Value& value) const;

 private:
  // A value under one kind of activation.
  struct Slot {
    const Value* value;
    const Scheme* scheme;
    size_t parent;
    // Of a root: fixed by an operator or the source, or else solved in the end.
    std::optional<Type> storage;
    // It is read by something that does not simply pass it on.
    bool is_read = false;
    // Must be held, whatever was seen.
    Interval required;
  };

  size_t slot_of(const Value& value, const Scheme& scheme);
  size_t root_of(size_t slot) const;
  void tie(size_t first, size_t second);
  void add_node(const Node& node, const Scheme& scheme);
  void add_recurrent_node(const Node& node, const Scheme& scheme);
  bool may_share(const Node& node, const Value& input, size_t slot) const;
  void find_useful_ranges(const Graph& graph);
  Interval useful_to(const Use& use) const;
  Interval seen_range(const Value& value) const;
  Interval needed_range(const Slot& slot) const;
  void solve();
  void warn_of_lost_parts(const Node& node, Notes& notes) const;

  const LayerPlan* layers_;
  const Statistics* statistics_;
  const QuantizeJob* job_;
  std::vector<Slot> slots_;
  std::multimap<size_t, size_t> slots_by_value_;
  std::vector<Interval> useful_;
};

// The settings that govern a value's range: its producer's, or else its first reader's.
const Settings& settings_for(const Value& value, const LayerPlan& layers);

}  // namespace sprat
