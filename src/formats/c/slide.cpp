#include "formats/c/slide.h"

#include "support/error.h"

namespace sprat::c {
namespace {

int64_t last_axis_bytes(const Type& type) {
  return type.size(type.rank() - 1) * static_cast<int64_t>(size_of(type.element));
}

// How far the end of what is written gets ahead of the first byte that is still to be read.
int64_t lead_of(const Slide& slide, int64_t tile) {
  int64_t first_needed = slide.height * slide.width * slide.pixel;
  int64_t lead = -first_needed;
  for (int64_t index = slide.out_pixels() - 1; index >= 0; --index) {
    const int64_t top = index / slide.out_width * slide.window.stride[0] - slide.window.pad_before[0];
    const int64_t left = index % slide.out_width * slide.window.stride[1] - slide.window.pad_before[1];
    const int64_t start = (std::max<int64_t>(top, 0) * slide.width + std::max<int64_t>(left, 0)) * slide.pixel;
    first_needed = std::min(first_needed, start);
    lead = std::max(lead, std::min(index + tile, slide.out_pixels()) * slide.out_pixel - first_needed);
  }
  const int64_t growth = slide.out_pixels() * slide.out_pixel - slide.height * slide.width * slide.pixel;
  return lead + (slide.images - 1) * std::max<int64_t>(growth, 0);
}

}  // namespace

Slide Slide::over_vectors(const Node& node, Lowering& lowering) {
  const Type& input = node.input(0)->type();
  Slide slide{.input = lowering.buffer(node.input(0)), .output = lowering.buffer(node.result())};
  slide.pixel = last_axis_bytes(input);
  slide.out_pixel = last_axis_bytes(node.result()->type());
  slide.out_element = static_cast<int64_t>(size_of(node.result()->type().element));
  slide.height = slide.out_height = Lowering::rows_of(input);
  slide.width = slide.out_width = input.byte_size() / slide.pixel / slide.height;
  if (input.is_quantized()) slide.pad_byte = input.zero_point();
  return slide;
}

Slide Slide::over_image(const Node& node, const Pair& kernel, const Window& window, Lowering& lowering) {
  Slide slide = over_vectors(node, lowering);
  slide.kernel = kernel;
  slide.window = window;
  if (!slide.is_pointwise()) slide.take_sizes(node);
  return slide;
}

void Slide::take_sizes(const Node& node) {
  const Type& type = node.input(0)->type();
  images = type.size(0);
  height = type.size(1);
  width = type.size(2);
  out_height = node.result()->type().size(1);
  out_width = node.result()->type().size(2);
}

std::string Slide::for_each_image(const std::string& statement, Source& source) const {
  if (images == 1) return statement;
  source.count({"images"});
  return fmt::format("for (int32_t image = 0; image < {}; ++image) {{\n{}}}\n", images, indented(statement));
}

plan::Task Slide::task(int64_t tile) const {
  plan::Read read{input, plan::RowWindow{window.stride[0], window.extent(kernel, 0), window.pad_before[0]}};
  if (tile > 0) read.lead = lead_of(*this, tile);
  return {.reads = {read}, .writes = {output}, .steps = images == 1 && out_height > 1 ? out_height : 0};
}

std::string Slide::initializer(const Site& site) const {
  return fmt::format(
      "{{.input = {}, .output = {}, .scratch = {}, .pad_byte = {},\n"
      "   .height = {}, .width = {}, .pixel = {}, .out_height = {}, .out_width = {}, .out_pixel = {},\n"
      "   .kernel_h = {}, .kernel_w = {}, .stride_h = {}, .stride_w = {}, .dilation_h = {}, .dilation_w = {}, .pad_top "
      "= {}, .pad_left = {}}}",
      site.rows(input, width * pixel), site.rows(output, has_gaps() ? out_pitch : out_width * out_pixel, out_start),
      site.scratch(), pad_byte, height, width, pixel, out_height, out_width, out_pixel, kernel[0], kernel[1],
      window.stride[0], window.stride[1], window.dilation[0], window.dilation[1], window.pad_before[0],
      window.pad_before[1]);
}

}  // namespace sprat::c
