#pragma once

#include "quantize/input_moments.h"

// Palettes: the int8 weights of a layer take only a few values, so generated C can store short indices in their place.
// The layer is still an ordinary integer layer, which every kernel runs as it is.

namespace sprat {

// An integer layer with enough signed weights in each channel to outweigh the channel's own constants.
bool suits_palette(const Node& node);
// Whether indices of that width save more than the palette and the code that unpacks them take.
bool is_worth_palette(const Node& layer, int64_t bits);

// At most 2^bits values, 0 among them, that lie near the samples: k-means in one dimension. They are sorted.
std::vector<float> cluster_values(std::span<const float> samples, int64_t bits);

struct PaletteLayer {
  Tensor weights;
  std::optional<Tensor> bias;
};

// `groups` holds the moments of each group of channels, or of one that stands for all.
PaletteLayer fit_palette(const Node& layer, int64_t bits, std::span<const InputMoments> groups);

}  // namespace sprat
