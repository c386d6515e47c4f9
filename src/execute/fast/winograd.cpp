#include "execute/fast/winograd.h"

#include <array>
#include <atomic>

#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr int64_t kTilePlaces = 16;
constexpr int64_t kTilesPerTask = 24;

Pair tile_grid(const Patches& patches) {
  return {ceil_divide(patches.output[0], 2), ceil_divide(patches.output[1], 2)};
}

int64_t tile_count(const Patches& patches) { return patches.batch * tile_grid(patches)[0] * tile_grid(patches)[1]; }

struct TileCorner {
  TileCorner(Pair grid, int64_t tile)
      : image(tile / grid[1] / grid[0]), y(tile / grid[1] % grid[0] * 2), x(tile % grid[1] * 2) {}

  int64_t image, y, x;
};

std::array<float, 4> spread_taps(float a, float b, float c) { return {a, (a + c + b) / 2, (a + c - b) / 2, c}; }

}  // namespace

// With few tiles, reading the larger weights costs more than the products save.
bool WinogradConvolution::suits(const Patches& patches, int64_t outputs) {
  constexpr int64_t kFewestChannels = 32;
  const auto fills_vectors = [](int64_t channels) {
    return channels >= kFewestChannels && channels % kColumnPadding == 0;
  };
  return !patches.transposed && patches.groups == 1 && patches.kernel == Pair{3, 3} &&
         patches.window.stride == Pair{1, 1} && patches.window.dilation == Pair{1, 1} &&
         fills_vectors(patches.channels) && fills_vectors(outputs) && tile_count(patches) >= 2 * kTilesPerTask &&
         3 * tile_count(patches) <= patches.rows();
}

WinogradConvolution::WinogradConvolution(const Patches& patches, const float* weights, std::vector<float> bias,
                                         Activation clamp)
    : patches_(patches), bias_(std::move(bias)), clamp_(clamp), zeros_(patches.channels) {
  const int64_t inputs = patches.channels, outputs = std::ssize(bias_), plane = inputs * outputs + kColumnPadding;
  const Buffer<float> spread(kTilePlaces * plane);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t input = 0; input < inputs; ++input) {
      const auto tap = [&](int64_t y, int64_t x) { return weights[((output * 3 + y) * 3 + x) * inputs + input]; };
      std::array<float, 4> rows[3];
      for (int64_t y = 0; y < 3; ++y) rows[y] = spread_taps(tap(y, 0), tap(y, 1), tap(y, 2));
      for (int64_t x = 0; x < 4; ++x) {
        const std::array<float, 4> column = spread_taps(rows[0][x], rows[1][x], rows[2][x]);
        for (int64_t y = 0; y < 4; ++y) spread.data()[(4 * y + x) * plane + output * inputs + input] = column[y];
      }
    }
  }
  for (int64_t place = 0; place < kTilePlaces; ++place)
    matrices_.emplace_back(spread.data() + place * plane, inputs, outputs, 1, inputs);
}

bool WinogradConvolution::run(const float* image, float* result) const {
  const int64_t tiles = tile_count(patches_), tasks = tiles / kTilesPerTask;
  std::atomic<bool> is_finite = true;
  parallel_ranges(tasks, 1, [&](int64_t task, int64_t next) {
    const int64_t first = task * kTilesPerTask;
    if (!run_tiles(image, first, next == tasks ? tiles - first : kTilesPerTask, result)) is_finite = false;
  });
  return is_finite;
}

bool WinogradConvolution::run_tiles(const float* image, int64_t first, int64_t count, float* result) const {
  const int64_t inputs = patches_.channels, outputs = std::ssize(bias_);
  // The gap keeps the planes in different sets of the cache.
  const int64_t input_plane = count * inputs + kColumnPadding, sum_plane = count * outputs + kColumnPadding;
  const Buffer<float> spread(kTilePlaces * input_plane), sums(kTilePlaces * sum_plane), beyond_edge(outputs);
  for (int64_t i = 0; i < count; ++i) {
    const TileCorner corner(tile_grid(patches_), first + i);
    TileInputs tile = {.channels = inputs, .planes = spread.data() + i * inputs, .plane_stride = input_plane};
    for (int64_t place = 0; place < kTilePlaces; ++place) {
      const int64_t y = patches_.source(0, corner.y, place / 4), x = patches_.source(1, corner.x, place % 4);
      const int64_t pixel = (corner.image * patches_.input[0] + y) * patches_.input[1] + x;
      tile.pixels[place] = y < 0 || x < 0 ? zeros_.data() : image + pixel * inputs;
    }
    spread_tile(tile);
  }
  for (int64_t place = 0; place < kTilePlaces; ++place) {
    for (int64_t panel = 0; panel < matrices_[place].panels(); ++panel) {
      float* const to = sums.data() + place * sum_plane + panel * PackedMatrix<float>::kPanelColumns;
      matrices_[place].multiply_panel(panel,
                                      {.rows = count,
                                       .a = spread.data() + place * input_plane,
                                       .a_row_stride = inputs,
                                       .c = to,
                                       .c_stride = outputs},
                                      0, inputs);
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    const TileCorner corner(tile_grid(patches_), first + i);
    TileOutputs tile = {outputs, sums.data() + i * outputs, sum_plane, bias_.data(), clamp_};
    for (int64_t place = 0; place < 4; ++place) {
      const int64_t y = corner.y + place / 2, x = corner.x + place % 2;
      const int64_t pixel = (corner.image * patches_.output[0] + y) * patches_.output[1] + x;
      tile.pixels[place] =
          y < patches_.output[0] && x < patches_.output[1] ? result + pixel * outputs : beyond_edge.data();
    }
    if (!collect_tile(tile)) return false;
  }
  return true;
}

}  // namespace sprat
