#pragma once

#include "data/samples.h"
#include "support/notes.h"

// How well a model does on samples, in the arithmetic that it really has.

namespace sprat {

struct Accuracy {
  int64_t samples = 0;
  int64_t top1 = 0;
  int64_t top5 = 0;

  // Of equal scores the first wins. A single score is a probability of class 1, and a single integer the class itself.
  void add(const Tensor& scores, int64_t label);
  void add(const Accuracy& other);
  double percent(int64_t correct) const { return 100 * static_cast<double>(correct) / static_cast<double>(samples); }
};

// On the first output. Throws Usage if a sample has no label.
Accuracy measure_accuracy(const Graph& graph, const Samples& samples, Notes& notes);

struct Score {
  // Signal to noise against the reference: of the worst output, and the mean over the outputs.
  double worst_db = 0;
  double mean_db = 0;
  // For comparing candidates only: it goes by the mean size of the samples' errors, which a few do not sway as they do
  // the mean square.
  double steady_db = 0;
  // Points of top-1 that the candidate loses, if labels were asked for.
  double drop = 0;
};

// The samples suit the reference. Where an Opaque node hides an output, the node's inputs are scored instead.
Score score_against(const Graph& reference, const Graph& candidate, const Samples& samples, bool uses_labels = false);

}  // namespace sprat
