#pragma once

#include "stream/passage.h"

// Which nodes of a graph work in steps, and on how many items.

namespace sprat::stream {

struct StreamedInput {
  size_t index = 0;
  int64_t axis = 0;
};

// What becomes of one value.
struct Course {
  enum class Kind : uint8_t {
    Timeless,  // it depends on no streamed input
    Steps,     // each run makes its next items
    Window,    // each run makes all of it, for the latest window
  };

  Kind kind = Kind::Timeless;
  int64_t axis = kNoAxis;
  // For Steps: how many items each run makes, and how many at the window's start do not depend on where it ends.
  int64_t count = 0;
  int64_t sure = 0;
  // For Window, the first node that needed the whole of it. For Steps, the one that makes the last items unsure.
  const Node* cause = nullptr;
};

struct Plan {
  std::vector<StreamedInput> inputs;
  // By value id, and by node id. A node on timeless values has a Whole passage too.
  std::vector<Course> courses;
  std::vector<Passage> passages;
  // What each run spends on the whole window.
  int64_t window_macs = 0;
  // The first node that needs the whole window and still gives a sequence, which is then worked out in every run.
  const Node* bottleneck = nullptr;
  // Whether padding or recurrent state tells the start of the stream from any later place.
  bool remembers_start = false;

  const Course& of(const Value& value) const { return courses[value.id()]; }
  int64_t step(const Graph& graph) const { return of(*graph.inputs()[inputs[0].index]).count; }
};

// Throws Unsupported, naming the node, if the graph cannot stream.
Plan plan_stream(const Graph& graph, const std::vector<StreamedInput>& inputs);

}  // namespace sprat::stream
