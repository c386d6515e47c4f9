#pragma once

#include <optional>

#include "ir/graph.h"
#include "support/notes.h"

namespace sprat {

// Pixels of 0..255 become (pixel - mean) / deviation, with one number or one for each channel.
struct ImageOptions {
  std::vector<float> mean = {0};
  std::vector<float> deviation = {1};
  bool bgr = false;

  bool keeps_pixels() const { return mean == std::vector<float>{0} && deviation == std::vector<float>{1}; }
};

// Samples for a graph's public inputs, read on demand.
class Samples {
 public:
  Samples() = default;
  Samples(const Samples&) = delete;
  Samples& operator=(const Samples&) = delete;
  virtual ~Samples() = default;

  virtual size_t size() const = 0;
  // One tensor for each input, of that input's type. Safe to call from several threads.
  virtual std::vector<Tensor> at(size_t index) const = 0;
  virtual std::optional<int64_t> label(size_t index) const = 0;
  // The file's stem for a sample from a folder, else its number.
  virtual std::string name(size_t index) const = 0;
  // Where the samples are the steps of sequences: whether state starts anew at this one, and whether its label counts.
  virtual bool starts_sequence(size_t /*index*/) const { return false; }
  virtual bool is_judged(size_t /*index*/) const { return true; }
};

// One sample in the input's type, with a batch axis if it lacked one. Throws Usage if it does not suit.
Tensor as_input(const Tensor& data, const Value& input);

// Opens a .npz file, or a .npy, image or .wav file or a folder of those. `notes` hears of files that are left out, and
// of values that do not seem to suit the model.
std::unique_ptr<Samples> open_samples(const std::string& path, const Graph& graph, const ImageOptions& images = {},
                                      Notes* notes = nullptr);

// Samples that are already in memory, without labels.
std::unique_ptr<Samples> samples_of(std::vector<std::vector<Tensor>> samples);

// A view of those with these indices. `all` must outlive it.
std::unique_ptr<Samples> part_of(const Samples& all, std::vector<size_t> indices);
// `count` of them, from all over, in an order that has nothing to do with theirs. It is the same every time.
// Where they are the steps of sequences, it is that many whole sequences.
std::unique_ptr<Samples> scattered_part(const Samples& all, size_t count);

}  // namespace sprat
