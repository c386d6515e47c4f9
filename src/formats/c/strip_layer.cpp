#include <algorithm>
#include <set>

#include "formats/c/depthwise_layer.h"
#include "formats/c/int8_layer.h"
#include "formats/c/packed_weights.h"
#include "support/checked_math.h"

namespace sprat::c {
namespace {

constexpr int64_t kMostStripPixels = 6;
constexpr int64_t kMostStripTaps = 9;

// Neighbouring outputs. Of the input columns that they span, those from `first` to `end` exist.
struct StripShape {
  int64_t pixels = 0, first = 0, end = 0;

  friend bool operator==(const StripShape&, const StripShape&) = default;
};

// A sprat_strip.
struct Strips {
  StripShape shape;
  int64_t calls = 1;
  int64_t column = 0;
};

// Cuts a row as evenly as it can.
std::vector<Strips> strips_of_row(const Slide& slide, int64_t most_pixels) {
  const int64_t stride = slide.window.stride[1];
  std::vector<Strips> row;
  for (int64_t x = 0, left = ceil_divide(slide.out_width, most_pixels); left > 0; --left) {
    const int64_t pixels = ceil_divide(slide.out_width - x, left);
    const int64_t start = x * stride - slide.window.pad_before[1];
    const int64_t span = (pixels - 1) * stride + slide.window.extent(slide.kernel, 1);
    const StripShape shape{pixels, std::clamp<int64_t>(-start, 0, span),
                           std::clamp<int64_t>(slide.width - start, 0, span)};
    if (!row.empty() && row.back().shape == shape && shape.first < shape.end) {
      ++row.back().calls;
    } else {
      row.push_back({shape, 1, std::clamp<int64_t>(start, 0, slide.width - 1)});
    }
    x += pixels;
  }
  return row;
}

struct StripWork {
  int64_t cost = 0;
  int64_t code_bytes = 0;
};

// The columns that some taps of a strip read.
int64_t columns_read(const Slide& slide, int64_t pixels, int64_t first_tap, int64_t end_tap) {
  std::set<int64_t> columns;
  for (int64_t tap = first_tap; tap < end_tap; ++tap) {
    for (int64_t p = 0; p < pixels; ++p) columns.insert(p * slide.window.stride[1] + tap * slide.window.dilation[1]);
  }
  return std::ssize(columns);
}

// For one channel.
StripWork strip_work(const Slide& slide, int64_t pixels, const Int8Layer& layer, bool is_dsp) {
  const auto [rows, taps] = slide.kernel;
  const int64_t extras =
      int{layer.rounds_negatives()} + 3 * int{layer.range.low > INT8_MIN} + 3 * int{layer.range.high < INT8_MAX};
  if (!is_dsp) {
    const int64_t row = columns_read(slide, pixels, 0, taps) + 2 * pixels * taps + taps + 8;
    return {rows * row + 13 * pixels + 10, (rows == 2 ? 8 : 4) * row + 50 * pixels + 60};
  }
  int64_t loads = 0;
  for (int64_t tap = 0; tap < taps; tap += 3) loads += columns_read(slide, pixels, tap, std::min(tap + 3, taps));
  const int64_t instructions =
      rows / 2 * 3 * loads + rows % 2 * loads + (rows + 1) / 2 * ((pixels + 1) * taps + 5) + (5 + extras) * pixels + 12;
  return {instructions + rows / 2 * (loads + 1) + rows % 2 * (loads / 3 + 1) + 4, 4 * instructions + 4 * rows};
}

Piece strip_piece(const Slide& slide, const StripShape& shape, const Int8Layer& layer, bool is_dsp) {
  const int64_t span = (shape.pixels - 1) * slide.window.stride[1] + slide.window.extent(slide.kernel, 1);
  const int64_t copies = is_dsp ? slide.kernel[0] : slide.kernel[0] == 2 ? 2 : 1;
  return layer.with_stores({is_dsp ? "dsp_strip" : "scalar_strip",
                            {{"work", strip_work(slide, shape.pixels, layer, is_dsp).code_bytes},
                             {"padding", copies * (span - shape.end + shape.first)},
                             {"one_row", slide.kernel[0] == 1}}},
                           shape.pixels);
}

KernelFamily strip_packing(const Int8Layer& layer, const Pair& kernel) {
  KernelFamily family{.lanes = 1};
  family.pack = [layer, kernel](int64_t first, int64_t count, std::vector<uint8_t>& packed) {
    const auto [rows, taps] = kernel;
    for (int64_t index = first; index < first + count; ++index) {
      const std::span<const int8_t> weights = layer.weights.values<int8_t>().subspan(index * layer.depth);
      for (int64_t at = 0; at < (rows + 1) / 2 * taps * 2; ++at) {
        const int64_t y = at / (2 * taps) * 2 + at % 2;
        append_bytes(packed, static_cast<int16_t>(y < rows ? 2 * weights[y * taps + at / 2 % taps] : 0));
      }
      const Channel& channel = layer.channels[index];
      append_bytes(packed, std::array{2 * channel.bias, channel.multiplier, layer.offset(channel), channel.shift});
    }
  };
  return family;
}

}  // namespace

std::optional<Layer> strip_layer(const Slide& slide, const Filters& filters, const Lowering& lowering) {
  const InstructionSet instructions = lowering.core.instructions;
  const bool is_dsp = instructions == InstructionSet::Armv7em;
  const int64_t channels = filters.channels();
  if ((!is_dsp && instructions != InstructionSet::Scalar) || lowering.wants_small_code()) return std::nullopt;
  if (slide.pixel != channels || slide.out_pixel != channels || std::ranges::max(slide.kernel) > kMostStripTaps)
    return {};
  // Every column must be within the reach of a load's offset.
  const int64_t spare_columns = (is_dsp ? 4095 : 2047) / channels + 1 - slide.window.extent(slide.kernel, 1);
  const std::optional<Int8Layer> folded = spare_columns >= 0 ? fold_layer(filters) : std::nullopt;
  if (!folded) return std::nullopt;
  const int64_t most_pixels = std::min(kMostStripPixels, spare_columns / slide.window.stride[1] + 1);
  const PackedWeights weights(strip_packing(*folded, slide.kernel), channels, 1, lowering);
  if (weights.parts() > 1) return std::nullopt;

  const std::vector<Strips> row = strips_of_row(slide, most_pixels);
  const bool has_padded_rows = slide.window.pad_before[0] > 0 || slide.window.pad_after[0] > 0;
  Layer layer{.task = slide.task(row[0].shape.pixels),
              .kernel = is_dsp ? "depthwise dsp strips" : "depthwise scalar strips"};
  layer.flash = weights.bytes();
  int64_t padding = 0;
  for (const Strips& strips : row) {
    const StripWork work = strip_work(slide, strips.shape.pixels, *folded, is_dsp);
    layer.flash += work.code_bytes;
    const int64_t call = work.cost * channels + 50 + 12 * slide.kernel[0];
    layer.task.cost += static_cast<double>(slide.images * slide.out_height * strips.calls * call);
    if (has_padded_rows) padding = std::max(padding, round_up((strips.shape.end - strips.shape.first) * channels, 4));
  }
  layer.task.cost_in_steps = layer.task.cost + 60.0 * static_cast<double>(slide.out_height);
  const int64_t buffer = weights.reserve(layer.task, 4 * slide.kernel[0] + padding);

  layer.write = [=, folded = *folded](const Site& site, Source& source) {
    std::string list;
    for (const auto& [shape, calls, column] : row) {
      const std::string kernel =
          source.kernel(is_dsp ? "SPRAT_DSP_STRIP" : "SPRAT_SCALAR_STRIP",
                        fmt::format("{}, {}, {}, {}, {}, {}, {}, {}, {}, {}", shape.pixels, slide.kernel[0],
                                    slide.kernel[1], slide.window.stride[1], slide.window.dilation[1], shape.first,
                                    shape.end, channels, slide.pad_byte, folded.output_arguments()),
                        strip_piece(slide, shape, folded, is_dsp));
      list += fmt::format("{}{{{}, {}, {}, {}}}", list.empty() ? "" : ", ", kernel, calls, shape.pixels, column);
    }
    source.count_driver({"strips",
                         {{"several", row.size() > 1},
                          {"flat", slide.height == 1},
                          {"padded", has_padded_rows},
                          {"one_row", site.in_steps()}}});
    source.count_outside({"strip_list", {{"strips", row.size() > 1 ? std::ssize(row) : 0}}});
    const std::string call = fmt::format("sprat_strip_rows(arena, &layer, weights, {}, {});\n", slide.image(),
                                         site.row_range(slide.out_height));
    return fmt::format(
        "static const sprat_strip strips[] = {{{}}};\nstatic const sprat_strip_layer layer = {{\n  .slide = {},\n"
        "  .strips = strips, .strip_count = {}, .padding_bytes = {}}};\n{}",
        list, slide.initializer(site), row.size(), padding,
        weights.for_each_part(slide.for_each_image(call, source), site.scratch() + buffer, source));
  };
  return layer;
}

}  // namespace sprat::c
