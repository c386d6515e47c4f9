#pragma once

#include "ir/dim.h"

namespace sprat {

// The gather of channels that turns a channel-major DepthToSpace into a plain one.
inline Ints block_major_channels(int64_t channels, int64_t block) {
  Ints order;
  for (int64_t offset = 0; offset < block * block; ++offset) {
    for (int64_t channel = offset; channel < channels; channel += block * block) order.push_back(channel);
  }
  return order;
}

}  // namespace sprat
