// Conv and FullyConnected with constant weights, on the tuned kernels.

#include "formats/c/kernel_family.h"
#include "formats/c/slide.h"
#include "ops/linear.h"
#include "ops/queries.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// The assembly's immediate operands hold no more than this.
constexpr int64_t kLargestSize = 60'000;
constexpr int64_t kLargestOutPitchInTile = 4000;
constexpr int64_t kMostDepthwiseTaps = 128;

struct Weighted {
  Slide slide;
  Filters filters;
  int64_t groups = 1;
};

std::optional<Weighted> weighted_of(const Node& node, Lowering& lowering) {
  const auto* conv = node.get_if<Conv>();
  const auto* dense = node.get_if<FullyConnected>();
  if (conv == nullptr && dense == nullptr) return std::nullopt;
  if ((conv != nullptr ? conv->dynamic_range : dense->dynamic_range) != DynamicRange::Off) return std::nullopt;
  const Value* input = node.input(0);
  const Tensor* weights = node.input(1)->constant();
  const Value* bias = node.input(2);
  if (input->constant() != nullptr || weights == nullptr || (bias != nullptr && bias->constant() == nullptr)) return {};
  if (input->type().element_count() == 0 || node.result()->type().element_count() == 0) return std::nullopt;

  Filters filters{input->type(), node.result()->type(), *weights, {}, conv ? conv->activation : dense->activation,
                  !conv};
  if (bias != nullptr) filters.bias = *bias->constant();
  if (filters.depth() > kLargestSize || filters.channels() > kLargestSize) return std::nullopt;
  if (dense != nullptr) return Weighted{Slide::over_vectors(node, lowering), filters};

  if (conv->layout != Layout::ChannelsLast || conv->window.same_padding) return std::nullopt;
  const Slide slide =
      Slide::over_image(node, {weights->type().size(1), weights->type().size(2)}, conv->window, lowering);
  if (input->type().size(0) != 1 && !slide.is_pointwise()) return std::nullopt;
  if (slide.pixel * slide.window.stride[1] > 16 * kLargestSize) return std::nullopt;
  return Weighted{slide, filters, conv->groups};
}

// A layer's output channels, as equal parts that run one after another: its groups, or slices whose weights fit the
// buffer that they are read into. The last slice may repeat some channels of the one before.
struct Parts {
  int64_t count = 1;
  int64_t channels = 0;
  int64_t bytes = 0;
  bool is_streamed = false;
  Tensor weights;
};

Parts parts_of(const KernelFamily& family, int64_t channels, int64_t groups, bool can_slice, int64_t buffer) {
  Parts parts{.count = groups, .channels = channels / groups};
  std::vector<uint8_t> packed;
  family.pack(0, 1, packed);
  const int64_t most = buffer / std::ssize(packed) * family.lanes;
  if (can_slice && groups == 1 && most > 0 && most < channels) {
    parts.count = (channels + most - 1) / most;
    parts.channels = plan::align_up((channels + parts.count - 1) / parts.count, family.lanes);
  }
  parts.is_streamed = parts.channels <= most;

  packed.clear();
  for (int64_t part = 0; part < parts.count; ++part) {
    family.pack(std::min(part * parts.channels, channels - parts.channels), parts.channels, packed);
  }
  parts.bytes = std::ssize(packed) / parts.count;
  parts.weights = {{family.packed_as, {std::ssize(packed) / 4}}, Bytes::copy_of(packed.data(), packed.size())};
  return parts;
}

// Streamed weights go after the kernel's own scratch.
void reserve_scratch(plan::Task& task, const Parts& parts, int64_t bytes) {
  task.scratch = task.scratch_in_steps = parts.is_streamed ? plan::align_up(bytes, 8) + parts.bytes : bytes;
  if (!parts.is_streamed) return;
  const auto bytes_read = static_cast<double>(parts.bytes * parts.count);
  task.cost += bytes_read;
  task.cost_in_steps += bytes_read * static_cast<double>(task.steps);
}

// Statements that declare `weights`, for the part with the number `part` if there are several.
std::string weights_text(const Parts& parts, int64_t buffer, const std::string& prefix, bool streams, Source& source) {
  std::string address = source.constant(parts.weights, parts.is_streamed || !streams);
  if (parts.count > 1) address += fmt::format(" + part * {}", parts.bytes / 4);
  if (!parts.is_streamed) return fmt::format("const void *weights = {};\n", address);
  source.count_code(40);
  return fmt::format(
      "void *weights = arena + {};\nif ({}_read_weights(context->user, weights, {}, {}) != 0) return 1;\n", buffer,
      prefix, address, parts.bytes);
}

Layer depthwise_layer(const Weighted& weighted, const KernelFamily& family, const Lowering& lowering) {
  const Slide& slide = weighted.slide;
  const int64_t channels = weighted.filters.channels();
  const int64_t taps = weighted.filters.depth();
  const Parts parts = parts_of(family, channels, 1, false, lowering.options.weight_buffer);
  Layer layer{.task = slide.task(1), .kernel = "depthwise " + family.name, .overread = family.overread};
  layer.task.cost = family.cost_alone * static_cast<double>(slide.out_pixels() * channels);
  layer.task.cost_in_steps = layer.task.cost + static_cast<double>(slide.out_height * (60 + slide.pixel));
  reserve_scratch(layer.task, parts, 4 * taps + plan::align_up(slide.pixel, 4));

  layer.write = [=, buffer = layer.task.scratch - parts.bytes, prefix = lowering.prefix,
                 streams = lowering.options.weight_buffer > 0](const Site& site, Source& source) {
    const std::string kernel = family.define({1, channels, slide.pixel * slide.window.stride[1], 0}, source);
    source.count_driver("depthwise", 420);
    return fmt::format(
        "static const sprat_depthwise_layer layer = {{\n  {},\n  {}}};\n{}"
        "sprat_depthwise_rows(arena, &layer, weights, {});\n",
        slide.initializer(site), kernel, weights_text(parts, site.scratch() + buffer, prefix, streams, source),
        site.row_range(slide.out_height));
  };
  return layer;
}

// A convolution as a matrix product, with `tile` pixels at a time.
class Product {
 public:
  Product(const Weighted& weighted, KernelFamily family, const Lowering& lowering)
      : slide_(weighted.slide),
        family_(std::move(family)),
        groups_(weighted.groups),
        channels_(weighted.filters.channels()),
        parts_(parts_of(family_, channels_, groups_, true, lowering.options.weight_buffer)),
        prefix_(lowering.prefix),
        streams_(lowering.options.weight_buffer > 0),
        tile_(slide_.out_pixels() >= family_.tile && slide_.out_pixel <= kLargestOutPitchInTile ? family_.tile : 1) {
    const int64_t window_bytes = slide_.kernel[0] * slide_.kernel[1] * slide_.pixel / groups_;
    patch_ = slide_.is_pointwise() ? 0 : plan::align_up(window_bytes, 4);
  }

  Layer layer() const {
    Layer layer{.task = slide_.task(parts_.count == 1 ? tile_ : 0), .overread = family_.overread};
    layer.kernel = (slide_.is_pointwise() ? "pointwise " : "conv ") + family_.name;
    layer.task.cost = cost(slide_.out_pixels());
    layer.task.cost_in_steps = static_cast<double>(slide_.out_height) * (cost(slide_.out_width) + 60);
    reserve_scratch(layer.task, parts_, tile_ * (patch_ + family_.scratch_per_pixel));
    layer.write = [*this, buffer = layer.task.scratch - parts_.bytes](const Site& site, Source& source) {
      return text(site, site.scratch() + buffer, source);
    };
    return layer;
  }

 private:
  double cost(int64_t pixels) const {
    constexpr double kCall = 60;
    const int64_t alone = tile_ == 1 ? pixels : pixels % tile_;
    const auto channels = static_cast<double>(channels_);
    return static_cast<double>(pixels - alone) *
               (family_.cost_in_tile * channels + kCall / static_cast<double>(tile_)) +
           static_cast<double>(alone) * (family_.cost_alone * channels + kCall);
  }

  std::string text(const Site& site, int64_t buffer, Source& source) const {
    const int64_t pixels = site.in_steps() ? slide_.out_width : slide_.out_pixels();
    const int64_t tile = pixels >= tile_ ? tile_ : 1;
    const auto kernel = [&](int64_t count) {
      return family_.define({count, parts_.channels, patch_ > 0 ? patch_ : slide_.pixel, slide_.out_pixel}, source);
    };
    const std::string layer = fmt::format("static const sprat_conv_layer layer = {{\n  {},\n  {}, {}, {}, {}, {}}};\n",
                                          slide_.initializer(site), kernel(tile), kernel(pixels % tile == 0 ? tile : 1),
                                          tile, patch_, groups_);

    const int64_t element = slide_.out_pixel / channels_;
    std::string channels = "0, 0";
    if (groups_ > 1) {
      channels = fmt::format("part * {}, part * {}", slide_.pixel / groups_, slide_.out_pixel / groups_);
    } else if (parts_.count > 1) {
      channels = fmt::format("0, part * {0} < {1} ? part * {0} : {1}", parts_.channels * element,
                             (channels_ - parts_.channels) * element);
    }
    source.count_driver(patch_ > 0 ? "conv" : "pointwise", patch_ > 0 ? 700 : 110);
    const std::string call = fmt::format(
        "{}sprat_{}_rows(arena, &layer, weights, {}, {});\n", weights_text(parts_, buffer, prefix_, streams_, source),
        patch_ > 0 ? "conv" : "pointwise", channels, site.row_range(slide_.out_height));
    if (parts_.count == 1) return layer + call;
    return fmt::format("{}for (int32_t part = 0; part < {}; ++part) {{\n{}}}\n", layer, parts_.count, indented(call));
  }

  Slide slide_;
  KernelFamily family_;
  int64_t groups_, channels_;
  Parts parts_;
  std::string prefix_;
  bool streams_;
  int64_t tile_;
  // The bytes of a gathered window; 0 if pixels are read where they are.
  int64_t patch_ = 0;
};

}  // namespace

std::optional<Layer> weighted_layer(const Node& node, Lowering& lowering) {
  const std::optional<Weighted> weighted = weighted_of(node, lowering);
  if (!weighted) return std::nullopt;
  const Filters& filters = weighted->filters;
  // With a depth multiplier, each input channel is a group of a matrix product.
  const bool by_taps =
      is_depthwise(node) && weighted->groups == filters.channels() && filters.depth() <= kMostDepthwiseTaps;
  const KernelWish wish{lowering.core, by_taps, lowering.options.optimize == Optimize::Flash};
  for (const auto choose : {int8_kernels, float_kernels}) {
    if (std::optional<KernelFamily> family = choose(filters, wish)) {
      return by_taps ? depthwise_layer(*weighted, *family, lowering) : Product(*weighted, *family, lowering).layer();
    }
  }
  return std::nullopt;
}

}  // namespace sprat::c
