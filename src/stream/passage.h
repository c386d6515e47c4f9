#pragma once

#include <optional>

#include "ir/graph.h"

// How the time axis passes through one node. An item is one index of that axis.

namespace sprat::stream {

inline constexpr int64_t kNoAxis = -1;

// Result item i reads `taps` input items, `dilation` apart, from i * stride - before on.
struct Reach {
  int64_t taps = 1;
  int64_t dilation = 1;
  int64_t stride = 1;
  // Negative if the first items are dropped.
  int64_t before = 0;
  // What stands before the first item.
  double fill = 0;

  int64_t extent() const { return (taps - 1) * dilation + 1; }
};

struct Passage {
  enum class Kind : uint8_t {
    Apart,      // each item is worked on alone, and becomes `spread` items
    Padded,     // items are only put in front and behind
    Sliding,    // by `reach`
    Recurrent,  // state passes from each item to the next
    Whole,      // it needs the whole window
  };

  Kind kind = Kind::Whole;
  // Of the results, unless time ends here.
  int64_t axis = kNoAxis;
  Reach reach;
  int64_t spread = 1;
  // Why it needs the whole window.
  std::string_view obstacle;
};

// `axes` has each input's time axis, or kNoAxis. At least one has one.
Passage passage_through(const Node& node, const Ints& axes);

// The item, if the node is a slice that takes just one.
std::optional<int64_t> only_item_read(const Node& node, int64_t axis);

// The attributes that make `count` result items from input items that are already padded and cropped, and lie as
// `reach` says.
Attributes attributes_for_step(const Node& node, const Passage& passage, int64_t count, const Reach& reach);

}  // namespace sprat::stream
