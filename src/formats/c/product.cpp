#include "formats/c/product.h"

#include <bit>

#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {

std::optional<Product> Product::cheapest(const Slide& slide, const Filters& filters, int64_t groups,
                                         const Lowering& lowering) {
  if (std::max(slide.pixel, slide.out_pixel) > kLargestPitch) return std::nullopt;
  std::optional<KernelFamily> family =
      cheapest_kernels(filters, {lowering.core, false, lowering.wants_small_code(), lowering.options.expects_palettes});
  if (!family) return std::nullopt;
  return Product(slide, filters, groups, std::move(*family), lowering);
}

Product::Product(const Slide& slide, const Filters& filters, int64_t groups, KernelFamily family,
                 const Lowering& lowering)
    : slide_(slide),
      family_(std::move(family)),
      groups_(groups),
      channels_(filters.channels()),
      weights_(family_, channels_, groups, lowering) {
  if (!slide_.is_pointwise()) {
    patch_ = round_up(slide_.kernel[0] * slide_.kernel[1] * slide_.pixel / groups_, 4);
    const int64_t runs = slide_.kernel[0] * (groups_ > 1 || slide_.window.dilation[1] > 1 ? slide_.kernel[1] : 1);
    const bool is_helium = lowering.core.instructions == InstructionSet::Helium;
    const double per_byte = is_helium ? 0.2 : 0.7;
    gathering_cost_ = per_byte * static_cast<double>(patch_) + 8.0 * static_cast<double>(runs) + 20;
  }
  const int64_t pitch = std::max(patch_ > 0 ? patch_ : slide_.pixel, slide_.out_pixel);
  if (slide_.out_pixels() >= family_.tile && pitch <= family_.largest_pitch_in_tile) tile_ = family_.tile;
}

bool Product::absorb(Residual residual, plan::BufferId sum) {
  if (weights_.parts() > 1) return false;
  residual_ = std::move(residual);
  slide_.output = sum;
  return true;
}

Layer Product::layer() const {
  Layer layer{.task = slide_.task(weights_.parts() == 1 ? tile_ : 0), .overread = family_.overread};
  layer.kernel = (slide_.is_pointwise() ? "pointwise " : "conv ") + family_.name;
  layer.flash = weights_.bytes();
  layer.task.cost = static_cast<double>(slide_.images) * cost(slide_.out_pixels());
  layer.task.cost_in_steps = static_cast<double>(slide_.out_height) * (cost(slide_.out_width) + 60);
  if (residual_) {
    layer.kernel += " + add";
    layer.task.reads.push_back({residual_->addend, plan::RowWindow{}, 0});
  }
  const int64_t buffer = weights_.reserve(layer.task, kernel_scratch() + (residual_ ? tile_ * slide_.out_pixel : 0));
  layer.write = [*this, buffer](const Site& site, Source& source) {
    return text(site, site.scratch() + buffer, source);
  };
  return layer;
}

double Product::cost(int64_t pixels) const {
  constexpr double kCall = 60;
  const auto parts = static_cast<double>(weights_.parts());
  const auto channels = parts * static_cast<double>(round_up(weights_.channels_in_part(), family_.lanes));
  const double besides = parts * gathering_cost_ + (residual_ ? residual_->addition.cost * channels : 0);
  const int64_t alone = tile_ == 1 ? pixels : pixels % tile_;
  const double each_in_tile = family_.cost_in_tile * channels + parts * kCall / static_cast<double>(tile_);
  const double each_alone = family_.cost_alone * channels + parts * kCall;
  return static_cast<double>(pixels - alone) * each_in_tile + static_cast<double>(alone) * each_alone +
         static_cast<double>(pixels) * besides;
}

Piece Product::piece(const Site& site) const {
  const int64_t pixels = site.in_steps() || slide_.has_gaps() ? slide_.out_width : slide_.out_pixels();
  const bool has_rest = pixels > tile_ && pixels % tile_ != 0;
  Piece piece{patch_ > 0 ? "conv" : "pointwise",
              {{"rest", has_rest},
               {"adds", residual_ ? 1 + int{has_rest} : 0},
               {"short_adds", residual_ && tile_ * slide_.out_pixel < 4},
               {"one_pixel", pixels == 1}}};
  if (patch_ == 0) return piece;

  const Window& window = slide_.window;
  const int64_t tap = slide_.pixel / groups_, run = slide_.kernel[1] * tap;
  const auto is_clipped = [&](size_t axis, int64_t inputs, int64_t outputs) {
    return window.pad_before[axis] > 0 ||
           (outputs - 1) * window.stride[axis] - window.pad_before[axis] + window.extent(slide_.kernel, axis) > inputs;
  };
  const bool clips_rows = is_clipped(0, slide_.height, slide_.out_height),
             clips_columns = is_clipped(1, slide_.width, slide_.out_width);
  const bool by_taps = window.dilation[1] > 1 || groups_ > 1;
  const bool has_inside =
      !by_taps && slide_.width >= slide_.kernel[1] && slide_.height >= window.extent(slide_.kernel, 0);
  const int64_t runs = has_inside ? unrolled_outer(slide_.kernel[0]) : 0;
  const int64_t word_runs = tap % 4 == 0 ? runs : 0;
  const auto is_odd = [](int64_t dilation) { return !std::has_single_bit(static_cast<uint64_t>(dilation)); };
  piece.features.insert(piece.features.end(), {{"inside", has_inside},
                                               {"runs", runs},
                                               {"block_runs", run >= 16 ? runs : 0},
                                               {"word_runs", run % 16 >= 4 ? runs : 0},
                                               {"byte_runs", run % 4 != 0 ? runs : 0},
                                               {"aligned_block_runs", run >= 16 ? word_runs : 0},
                                               {"ring_runs", site.is_ring(slide_.input) ? runs : 0},
                                               {"clips", clips_rows || clips_columns || !has_inside},
                                               {"clips_rows", clips_rows},
                                               {"clips_columns", clips_columns},
                                               {"tall", slide_.kernel[0] > 1},
                                               {"wide", slide_.kernel[1] > 1},
                                               {"by_taps", by_taps},
                                               {"aligned", tap % 4 == 0},
                                               {"dilated", int{window.dilation[0] > 1} + int{window.dilation[1] > 1}},
                                               {"divides", is_odd(window.dilation[0]) || is_odd(window.dilation[1])},
                                               {"one_row", slide_.out_height == 1 || site.in_steps()},
                                               {"one_column", slide_.out_width == 1},
                                               {"gaps", slide_.has_gaps()}});
  return piece;
}

std::string Product::descriptor(const Site& site, Source& source) const {
  const int64_t pixels = site.in_steps() || slide_.has_gaps() ? slide_.out_width : slide_.out_pixels();
  const int64_t tile = pixels >= tile_ ? tile_ : 1;
  const auto kernel = [&](int64_t count) {
    const bool is_rare = count < tile && 12 * (pixels % tile) <= pixels;
    return family_.define(
        tile_shape(count, weights_.channels_in_part(), patch_ > 0 ? patch_ : slide_.pixel, slide_.out_pixel, is_rare),
        source);
  };
  const std::string whole_tile = kernel(tile);
  const std::string rest = pixels % tile == 0 ? "NULL" : kernel(1);
  std::string sum;
  if (residual_) {
    sum = fmt::format(",\n  .add = {}, .addend = {}, .staging = {}",
                      function_on_runs(residual_->addition, residual_->place, source),
                      site.rows(residual_->addend, slide_.out_width * slide_.out_pixel), kernel_scratch());
  }
  return fmt::format(
      "static const sprat_conv_layer layer = {{\n  .slide = {},\n"
      "  .tile_kernel = {}, .pixel_kernel = {}, .tile = {}, .patch = {}, .groups = {}{}}};\n",
      slide_.initializer(site), whole_tile, rest, tile, patch_, groups_, sum);
}

std::string Product::text(const Site& site, int64_t buffer, Source& source) const {
  const std::string driver = patch_ > 0 ? "conv" : "pointwise";
  source.count_driver(piece(site));
  std::string in_start = groups_ > 1 ? fmt::format("part * {}", slide_.pixel / groups_) : "0";
  std::string out_start = weights_.start_of_part(slide_.out_element);
  if (slide_.images > 1) {
    in_start += fmt::format(" + image * {}", slide_.height * slide_.width * slide_.pixel);
    out_start +=
        fmt::format(" + image * {}", slide_.has_gaps() ? slide_.out_image : slide_.out_pixels() * slide_.out_pixel);
  }
  const std::string call = fmt::format("sprat_{}_rows(arena, &layer, weights, {}, {}, {});\n", driver, in_start,
                                       out_start, slide_.has_gaps() ? "y, y + 1" : site.row_range(slide_.out_height));
  const std::string rows = slide_.has_gaps() ? fmt::format("for (int32_t y = 0; y < {}; ++y) ", slide_.out_height) : "";
  const std::string layer = descriptor(site, source);
  return layer + weights_.for_each_part(slide_.for_each_image(rows + call, source), buffer, source);
}

}  // namespace sprat::c
