#include "front/picture.h"

#include "front/normalization.h"
#include "front/splice.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr int64_t kSignedOffset = 128;

struct PictureLayout {
  // [batch, height, width, channels]
  Shape shape;
  // In the input; 3 for one without that axis.
  int64_t channel_axis = 3;
};

PictureLayout picture_layout(const Value& input) {
  Shape shape = input.shape();
  if (shape.size() == 3 && may_be_equal(shape[0], 1)) shape.emplace_back(1);
  const auto is_colour = [&](size_t axis) { return shape[axis] == Dim(1) || shape[axis] == Dim(3); };
  if (shape.size() != 4 || !(is_colour(3) || is_colour(1)))
    usage_error("the input '{}' is {}, not pictures of 1 or 3 channels", printable(input.name()),
                to_string(input.shape()));
  const PictureLayout layout =
      is_colour(3) ? PictureLayout{shape} : PictureLayout{permuted(shape, to_channels_last(4)), 1};
  if (!layout.shape[1].is_number() || !layout.shape[2].is_number()) {
    throw Error(ErrorKind::Usage, fmt::format("the input {} has an open size", to_string(input.shape())),
                "fix it with --input-shape");
  }
  return layout;
}

std::vector<float> for_each_channel(std::vector<float> numbers, int64_t channels, std::string_view key) {
  if (numbers.size() == 1) numbers.resize(channels, float{numbers[0]});
  if (std::ssize(numbers) != channels)
    usage_error("{} has {} numbers for {}", key, numbers.size(), counted(channels, "channel"));
  return numbers;
}

// Bytes with this type mean what the normalized levels do in `storage`, if there is such a type.
std::optional<Type> as_scale_of_bytes(const Normalization& normalization, const Type& storage) {
  if (size_of(storage.element) != 1) return std::nullopt;
  const int64_t offset = storage.element == ElementType::I8 ? kSignedOffset : 0;
  const Ints stored = level_table(normalization.mean, normalization.deviation, storage).to_ints();
  for (size_t i = 0; i < stored.size(); ++i) {
    if (stored[i] + offset != static_cast<int64_t>(i % 256)) return std::nullopt;
  }
  return storage.with_quantization(ElementType::U8, storage.scale(), storage.zero_point() + offset);
}

// The integers in which the normalized picture is made, or nothing for floats.
std::optional<Type> normalized_storage(Graph& graph, const Value& input, int64_t channel_axis,
                                       Normalization& normalization, Notes& notes) {
  const Type& type = input.type();
  if (std::optional<Type> storage = quantized_storage(input)) return storage;
  if (type.element == ElementType::U8) return type.with_quantization(ElementType::U8, 1, 0);
  if (!is_float(type.element) && !type.is_quantized())
    unsupported("a picture cannot be made in plain {}", to_string(type.element));
  if (!normalization.fits_one_scale()) {
    if (input.rank() != 4 || !fold_into_first_layers(graph, input, channel_axis, normalization)) return std::nullopt;
    notes.note("the picture's mean and deviation are folded into the first layer");
  }
  // Signed, so that quantizing to int8 later finds the pixels' own grid.
  return type.with_quantization(ElementType::I8, 1 / normalization.deviation[0],
                                static_cast<int64_t>(normalization.mean[0]) - kSignedOffset);
}

}  // namespace

Pair picture_size(const Value& input) {
  const Shape shape = picture_layout(input).shape;
  return {shape[1].number(), shape[2].number()};
}

void add_picture_front_end(Graph& graph, Value& input, const PictureSettings& settings, Notes& notes) {
  const Type wanted = input.type();
  const PictureLayout layout = picture_layout(input);
  const int64_t channels = layout.shape[3].number();
  Normalization normalization = {for_each_channel(settings.mean, channels, "mean"),
                                 for_each_channel(settings.deviation, channels, "std")};
  const std::optional<Type> storage = normalized_storage(graph, input, layout.channel_axis, normalization, notes);

  const PixelFormat colours = settings.model_is_bgr ? PixelFormat::Bgr : PixelFormat::Rgb;
  const PreparePixels op = {settings.camera,          channels == 1 ? PixelFormat::Grey : colours,
                            layout.shape[1].number(), layout.shape[2].number(),
                            settings.bilinear,        storage.has_value()};
  const Pair size = settings.size.value_or(Pair{op.height, op.width});
  const Type bytes = {ElementType::U8, {layout.shape[0], size[0], size[1], bytes_per_pixel(op.from)}};
  bytes.validate();
  const bool only_normalizes = storage && op.from == op.to && size == Pair{op.height, op.width};
  const std::optional<Type> scaled = only_normalizes ? as_scale_of_bytes(normalization, *storage) : std::nullopt;
  if (scaled) notes.note("the picture needs no work: the input's scale and zero point say what its bytes mean");

  splice_before(graph, input, scaled ? bytes.with_storage_of(*scaled) : bytes, "picture", [&](Builder& b) {
    Value* x = &input;
    if (!scaled) {
      const Values operands = {x, b.constant(Tensor::of(normalization.mean)),
                               b.constant(Tensor::of(normalization.deviation))};
      x = storage ? b.add_as(*storage, op, operands) : b.add(op, operands);
    } else if (!same_storage(*scaled, *storage)) {
      x = b.add_as(*storage, Quantize{}, {x});
    }
    if (wanted.element == ElementType::U8 && !wanted.is_quantized()) x = b.add(Cast{ElementType::U8}, {x});
    return build::reshape(b, layout.channel_axis == 1 ? build::transpose(b, x, to_channels_first(4)) : x, wanted.shape);
  });
}

}  // namespace sprat
