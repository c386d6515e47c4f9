#pragma once

#include <map>

#include "formats/c/elementwise_step.h"

namespace sprat::c {

// Vector kernels pass on this many elements at a time.
inline constexpr int64_t kStrip = 64;

// The loops for connected elementwise steps, and where in them each step goes.
class LoopNest {
 public:
  // A value in memory that the loops read or write.
  struct Stream {
    const Value* value;
    // In elements, for each loop.
    Ints strides;
    bool is_written = false;
  };
  // Where a value is.
  struct Home {
    // The loops that it changes with are among this many outer ones. It is worked out just inside them.
    size_t depth = 0;
    std::optional<size_t> stream;
    // In scratch, if it goes from one pass to another and is in no stream.
    std::optional<int64_t> strip;
  };
  // Steps of the innermost loop that go over a strip together: one on runs, or any number on elements.
  struct Pass {
    std::vector<const Step*> steps;
    bool on_runs = false;
  };

  // The steps must outlive it. Only the results in `kept` are stored.
  LoopNest(const std::vector<Step>& steps, const std::vector<const Value*>& kept, const Core& core,
           bool for_one_row = false);

  // With those axes merged that every stream runs through evenly.
  const Ints& sizes() const { return sizes_; }
  const std::vector<Stream>& streams() const { return streams_; }
  const Home& home(const Value* value) const { return homes_.at(value->id()); }
  const std::vector<Pass>& passes() const { return passes_; }
  int64_t scratch() const { return scratch_; }
  // In cycles, for the whole layer.
  double cost() const;

 private:
  void add_streams(const std::vector<const Value*>& kept, const Ints& sizes);
  void merge_axes(const Ints& sizes);
  void form_passes();
  void give_strips();
  double times_at(size_t depth) const;

  const std::vector<Step>& steps_;
  bool has_vectors_;
  Ints sizes_;
  std::vector<Stream> streams_;
  std::map<size_t, Home> homes_;
  std::vector<Pass> passes_;
  int64_t scratch_ = 0;
};

inline int64_t element_bytes(const Value* value) { return static_cast<int64_t>(size_of(value->type().element)); }

}  // namespace sprat::c
