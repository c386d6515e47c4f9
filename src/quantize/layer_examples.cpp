#include "quantize/layer_examples.h"

#include <algorithm>

#include "execute/noise.h"
#include "ir/axes.h"
#include "ir/operator.h"
#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr int64_t kColumnsAtOnce = 16;

// One tap of neighbouring columns. A null source is padding.
struct TapSources {
  const void* first[kColumnsAtOnce] = {};
  int64_t channel_stride[kColumnsAtOnce] = {};
};

template <class T>
void copy_tap(const TapSources& from, const Type& type, const Patches& shape, const Matrix& to) {
  const float scale = type.is_quantized() ? type.scale() : 1;
  const auto zero = static_cast<T>(type.is_quantized() ? type.zero_point() : 0);
  const T* first[kColumnsAtOnce];
  for (int64_t i = 0; i < kColumnsAtOnce; ++i)
    first[i] = from.first[i] != nullptr ? static_cast<const T*>(from.first[i]) : &zero;
  const int64_t width = shape.group_channels(), depth = shape.depth(), columns = to.columns();
  for (int64_t group = 0, channel = 0; group < shape.groups; ++group) {
    for (int64_t k = 0; k < width; ++k, ++channel) {
      float* row = to[group * depth + k];
      for (int64_t i = 0; i < columns; ++i)
        row[i] = scale * static_cast<float>(first[i][channel * from.channel_stride[i]] - zero);
    }
  }
}

}  // namespace

LayerPositions::LayerPositions(const Node& layer, std::span<const Tensor> inputs, int64_t wanted)
    : outputs_(layer.input(1)->type().size(0)) {
  const auto* layout = layer.attributes().find<Layout>();
  channels_first_ = layout != nullptr && *layout == Layout::ChannelsFirst;
  const auto turned = [&](const Type& type) {
    return channels_first_ ? type.with_shape(permuted(type.shape, to_channels_last(4))) : type;
  };
  SplitMix random(layer.id());
  for (size_t sample = 0; sample < inputs.size(); ++sample) {
    const Type& input = inputs[sample].type();
    if (sample > 0 && input == inputs[sample - 1].type()) {
      patches_.push_back(patches_.back());
    } else {
      Operands operands = layer.operands();
      operands.types[0] = &input;
      const Type result = infer_types(layer.attributes(), operands)[0];
      patches_.push_back(Patches::of(layer.attributes(), turned(input), operands[1], turned(result)));
    }
    const int64_t rows = patches_.back().rows(), count = std::min(rows, ceil_divide(wanted, std::ssize(inputs)));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t first = rows * i / count;
      positions_.push_back({sample, first + random.below(rows * (i + 1) / count - first)});
    }
  }
}

Matrix LayerPositions::gather(std::span<const Tensor> tensors, bool is_input) const {
  const Patches shape = is_input ? patches_[0] : Patches{.channels = outputs_};
  const Type& type = tensors[0].type();
  Matrix all(shape.groups * shape.depth(), count());
  parallel_ranges(count(), kColumnsAtOnce, [&](int64_t first, int64_t end) {
    std::vector<TapSources> taps(shape.taps());
    Ints pixels(shape.taps());
    for (int64_t column = first; column < end; ++column) {
      const auto [sample, row] = positions_[column];
      pixels[0] = row;
      if (is_input) patches_[sample].source_pixels(row, pixels.data());
      const Pair size = is_input ? patches_[sample].input : patches_[sample].output;
      const int64_t plane = channels_first_ ? size[0] * size[1] : 1;
      for (int64_t tap = 0; tap < shape.taps(); ++tap) {
        if (pixels[tap] < 0) continue;
        const int64_t at = channels_first_ ? pixels[tap] / plane * plane * shape.channels + pixels[tap] % plane
                                           : pixels[tap] * shape.channels;
        taps[tap].first[column - first] = tensors[sample].bytes().data() + at * size_of(type.element);
        taps[tap].channel_stride[column - first] = plane;
      }
    }
    const auto copy = type.element == ElementType::F32  ? copy_tap<float>
                      : type.element == ElementType::I8 ? copy_tap<int8_t>
                      : type.element == ElementType::U8 ? copy_tap<uint8_t>
                                                        : copy_tap<int16_t>;
    for (int64_t tap = 0; tap < shape.taps(); ++tap) {
      const int64_t top = tap * shape.group_channels();
      copy(taps[tap], type, shape, all.column_range(first, end - first).row_range(top, all.rows() - top));
    }
  });
  return all;
}

Matrix LayerPositions::windows(std::span<const Tensor> inputs) const { return gather(inputs, true); }
Matrix LayerPositions::pixels(std::span<const Tensor> results) const { return gather(results, false); }

}  // namespace sprat
