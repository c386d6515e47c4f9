#pragma once

#include <optional>

#include "ir/builder.h"

// The states of a streamed graph: earlier items, and how many runs there have been.

namespace sprat::stream {

// A sequence, of which each run has the next items. Item j of run r is the sequence's item r * count() + j - lag.
// Those that come before its item 0 mean nothing, unless there is a `fill`.
struct Flow {
  Value* chunk = nullptr;
  int64_t axis = 0;
  int64_t lag = 0;
  // The value of all that comes before the first real item. Only with it can the lag be negative.
  std::optional<double> fill;

  int64_t count() const { return chunk->type().size(axis); }
};

class Memory {
 public:
  // With `uses_rings`, long histories stay where they are written, which pays where state is changed in place.
  Memory(Builder& builder, bool uses_rings) : b_(builder), uses_rings_(uses_rings) {}

  // `size` items from `first` on, where 0 is the first of this run and earlier ones are negative.
  Value* span(const Flow& flow, int64_t first, int64_t size);
  // The items at those places, of which the first is the earliest, from a ring. Null if moving the history along is
  // cheaper.
  Value* from_ring(const Flow& flow, const Ints& places);
  // The same sequence with a lag that is no less.
  Flow delayed(const Flow& flow, int64_t lag);
  // The same sequence with `fill` before its item 0.
  Flow filled(Flow flow, double fill);

  // Adds a state, which is `start` in each run up to number `first_run`. Returns its index and its value.
  std::pair<size_t, Value*> carried(std::string_view role, Value* start, const Type& type, int64_t first_run);
  // Call it last.
  void finish();

 private:
  std::pair<size_t, Value*> add_state(std::string_view role, Tensor initial);
  // True where this run's number is at least the tensor's.
  Value* has_reached(const Ints& runs, Shape shape);

  Builder& b_;
  bool uses_rings_;
  std::pair<size_t, Value*> counter_ = {0, nullptr};
  int64_t last_counted_ = 0;
};

}  // namespace sprat::stream
