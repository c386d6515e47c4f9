#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/sound.h"
#include "support/notes.h"

namespace sprat {

struct SoundSettings {
  Frames frames;
  SoundFeatures features;
  // The length of the new input. The default is the least that gives the model's frames.
  std::optional<int64_t> samples;
  // Whether the model wants [features, frames]. The default follows from its shape.
  std::optional<bool> features_first;
};

// Makes an input of features take 16-bit PCM, as [batch, samples]. Throws Usage if the settings do not suit it.
void add_sound_front_end(Graph& graph, Value& input, SoundSettings settings, Notes& notes);

}  // namespace sprat
