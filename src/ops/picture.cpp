#include "ops/picture.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/program.h"
#include "ops/spatial.h"
#include "runtime/generic/picture.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

constexpr int64_t kPixelLevels = 256;

Type infer_pixels(const PreparePixels& op, const Operands& in) {
  const Type& x = in[0];
  expect_rank(x, 4, "the picture");
  if (x.element != ElementType::U8 || x.is_quantized()) malformed("it takes plain u8, not {}", x.to_string());
  expect_size(x.shape[3], bytes_per_pixel(op.from), "the bytes of a pixel");
  if (op.to > PixelFormat::Grey) malformed("it gives rgb, bgr or grey");
  if (std::min({x.size(1), x.size(2), op.height, op.width}) < 1) malformed("its picture is empty");
  const int64_t channels = bytes_per_pixel(op.to);
  const Type numbers = {ElementType::F32, {channels}};
  if (in[1] != numbers || in[2] != numbers) malformed("its mean and deviation must be {}", numbers.to_string());
  const Type result = {ElementType::F32, {x.shape[0], op.height, op.width, channels}};
  return op.quantized ? result.with_quantization(ElementType::I8, 1, 0) : result;
}

int64_t nearest_position(int64_t index, int64_t input, int64_t output) {
  return (2 * index + 1) * input / (2 * output);
}

// For each result along one axis, two positions and the share of the second.
Ints pixel_positions(int64_t input, int64_t output, bool blends) {
  constexpr int64_t kWhole = 2048;
  Ints table;
  for (int64_t i = 0; i < output; ++i) {
    const int64_t halves = std::max<int64_t>((2 * i + 1) * input - output, 0), unit = 2 * output;
    const int64_t first = blends ? halves / unit : nearest_position(i, input, output);
    table.insert(table.end(), {first, std::min(first + 1, input - 1), (halves % unit * kWhole + output) / unit});
  }
  return table;
}

void lower_pixels(const PreparePixels& op, Program& program) {
  const Slot x = program.input(0), y = program.output();
  const std::optional<Tensor> mean = program.constant_in(program.input(1)),
                              deviation = program.constant_in(program.input(2));
  if (!mean || !deviation) unsupported("its mean and deviation must be constant");
  const auto is_uniform = [](const Tensor& numbers) {
    return std::ranges::count(numbers.values<float>(), numbers.values<float>()[0]) == numbers.element_count();
  };
  const size_t tables = is_uniform(*mean) && is_uniform(*deviation) ? 1 : mean->element_count();
  const Ints from = x.type.sizes();
  const bool blends = op.bilinear && (from[1] != op.height || from[2] != op.width);
  const sprat_picture picture = {checked_int32(from[0]),
                                 checked_int32(from[1]),
                                 checked_int32(from[2]),
                                 checked_int32(from[3]),
                                 static_cast<int32_t>(op.from),
                                 checked_int32(op.height),
                                 checked_int32(op.width),
                                 static_cast<int32_t>(op.to),
                                 blends ? 1 : 0,
                                 static_cast<int32_t>(size_of(y.type.element)),
                                 checked_int32(tables > 1 ? kPixelLevels : 0)};
  program.call(
      SPRAT_KERNEL(sprat_prepare_pixels),
      {Record::of("sprat_picture", picture), x, y, program.table(pixel_positions(from[1], op.height, blends)),
       program.table(pixel_positions(from[2], op.width, blends)),
       program.constant(level_table(mean->values<float>().first(tables), deviation->values<float>(), y.type))});
}

Value* floor_of_product(Builder& b, Value* x, double factor) {
  return build::unary(b, UnaryKind::Floor, build::binary(b, BinaryKind::Mul, x, factor));
}

Value* rounded_levels(Builder& b, Value* x) {
  return build::unary(b, UnaryKind::Floor, build::binary(b, BinaryKind::Add, x, 0.5));
}

Value* unpacked_rgb565(Builder& b, Value* bytes, bool red_first) {
  const auto times = [&](Value* x, double factor) { return build::binary(b, BinaryKind::Mul, x, factor); };
  Value *high = build::slice(b, bytes, 3, red_first ? 0 : 1, 1), *low = build::slice(b, bytes, 3, red_first ? 1 : 0, 1);
  Value *red = floor_of_product(b, high, 1.0 / 8), *low_green = floor_of_product(b, low, 1.0 / 32);
  Value* green = build::add(b, times(build::sub(b, high, times(red, 8)), 8), low_green);
  Value* blue = build::sub(b, low, times(low_green, 32));
  return build::concat(
      b,
      {floor_of_product(b, red, 33.0 / 4), floor_of_product(b, green, 65.0 / 16), floor_of_product(b, blue, 33.0 / 4)},
      3);
}

Value* nearest_along(Builder& b, Value* x, int64_t axis, int64_t size) {
  if (x->type().size(axis) == size) return x;
  Ints positions;
  for (int64_t i = 0; i < size; ++i) positions.push_back(nearest_position(i, x->type().size(axis), size));
  return build::gather(b, x, build::ints(b, positions, ElementType::I32), axis);
}

Value* recoloured(Builder& b, Value* x, PixelFormat from, PixelFormat to) {
  if (from == to) return x;
  if (from == PixelFormat::Grey) return build::concat(b, {x, x, x}, 3);
  const Values channels = build::split(b, x, 3, {1, 1, 1});
  if (to != PixelFormat::Grey) return build::concat(b, {channels[2], channels[1], channels[0]}, 3);
  const auto share = [&](size_t channel, double weight) {
    return build::binary(b, BinaryKind::Mul, channels[from == PixelFormat::Bgr ? 2 - channel : channel],
                         weight / 65536);
  };
  return rounded_levels(b, build::add(b, build::add(b, share(0, 19595), share(1, 38470)), share(2, 7471)));
}

// In floats, which hold all the levels exactly. Only bilinear resizing may round otherwise than the kernel.
Values decompose_pixels(const PreparePixels& op, const Node& node, Builder& b) {
  const Type& source = node.input(0)->type();
  Value* x = build::cast(b, node.input(0), ElementType::F32);
  const bool is_packed = op.from > PixelFormat::Grey;
  if (!op.bilinear) x = nearest_along(b, nearest_along(b, x, 1, op.height), 2, op.width);
  if (is_packed) x = unpacked_rgb565(b, x, op.from == PixelFormat::Rgb565Be);
  if (op.bilinear && (source.size(1) != op.height || source.size(2) != op.width))
    x = rounded_levels(b, b.add(Resize{ResizeKind::Bilinear, op.height, op.width, ResizeGrid::HalfPixel}, {x}));
  x = recoloured(b, x, is_packed ? PixelFormat::Rgb : op.from, op.to);
  x = build::div(b, build::sub(b, x, node.input(1)), node.input(2));
  return {op.quantized ? b.add_as(node.result()->type(), Quantize{}, {x}) : x};
}

}  // namespace

Tensor level_table(std::span<const float> mean, std::span<const float> deviation, const Type& storage) {
  std::vector<float> reals;
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    for (int64_t level = 0; level < kPixelLevels; ++level) {
      reals.push_back((static_cast<float>(level) - mean[channel]) / deviation[channel]);
    }
  }
  return Tensor::from_reals(storage.with_shape({std::ssize(mean), kPixelLevels}), reals);
}

std::span<const std::string_view> enum_names(PixelFormat /*format*/) {
  static constexpr std::string_view kNames[] = {"rgb", "bgr", "grey", "rgb565", "rgb565_be"};
  return kNames;
}

const Operator PreparePixels::kOperator = define<PreparePixels>({
    .name = "prepare_pixels",
    .summary = "Unpacks, resizes and normalizes a camera's picture.",
    .min_inputs = 3,
    .data_inputs = 1,
    .infer = infer_pixels,
    .scales = kOwnScale,
    .lower = lower_pixels,
    .decompose = decompose_pixels,
});

}  // namespace sprat
