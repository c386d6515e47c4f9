#include "front/anchors.h"

#include <cmath>

#include "support/checked_math.h"
#include "support/error.h"

namespace sprat {
namespace {

struct AnchorShape {
  double scale;
  double ratio;
};

void add_layer_shapes(const AnchorSettings& settings, size_t layer, std::vector<AnchorShape>& shapes) {
  const size_t last = settings.strides.size() - 1;
  const auto scale_of = [&](size_t index) {
    const double share = last == 0 ? 0.5 : static_cast<double>(index) / static_cast<double>(last);
    return index > last ? 1 : std::lerp(settings.scales[0], settings.scales[1], share);
  };
  if (layer == 0 && settings.reduced_first) {
    shapes.insert(shapes.end(), {{0.1, 1}, {scale_of(0), 2}, {scale_of(0), 0.5}});
    return;
  }
  for (const double ratio : settings.ratios) shapes.push_back({scale_of(layer), ratio});
  shapes.push_back({std::sqrt(scale_of(layer) * scale_of(layer + 1)), 1});
}

float cell_centre(int64_t cell, int64_t cells) {
  return static_cast<float>((static_cast<double>(cell) + 0.5) / static_cast<double>(cells));
}

}  // namespace

Tensor generate_anchors(const AnchorSettings& settings, const Pair& picture) {
  constexpr int64_t kMostAnchors = 1 << 24;
  std::vector<float> numbers;
  for (size_t layer = 0; layer < settings.strides.size();) {
    const int64_t stride = settings.strides[layer];
    std::vector<AnchorShape> shapes;
    for (; layer < settings.strides.size() && settings.strides[layer] == stride; ++layer)
      add_layer_shapes(settings, layer, shapes);
    const int64_t rows = round_up(picture[0], stride) / stride, columns = round_up(picture[1], stride) / stride;
    if (rows * columns * std::ssize(shapes) + std::ssize(numbers) / 4 > kMostAnchors)
      usage_error("the settings give over {} anchors", kMostAnchors);
    for (int64_t cell = 0; cell < rows * columns; ++cell) {
      for (const auto& [scale, ratio] : shapes) {
        numbers.insert(numbers.end(),
                       {cell_centre(cell / columns, rows), cell_centre(cell % columns, columns),
                        static_cast<float>(scale / std::sqrt(ratio)), static_cast<float>(scale * std::sqrt(ratio))});
      }
    }
  }
  return Tensor::of({std::ssize(numbers) / 4, 4}, numbers);
}

}  // namespace sprat
