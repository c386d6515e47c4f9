#include "formats/tflite/ggml.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

// Scales may be negative in GGML but not in Sprat. There, q under the scale -s is -1 - q under s and a zero point of
// -1.

namespace sprat::tflite {
namespace {

constexpr int64_t kGgmlBlock = 32;

bool has_nibbles(TensorType type) { return type == TensorType::GgmlQ40 || type == TensorType::GgmlQ41; }

float half_at(const Bytes& bytes, size_t offset) {
  return static_cast<float>(Tensor(Type{ElementType::F16}, bytes.slice(offset, 2)).real_at(0));
}

// The low nibbles hold the first half of a block.
int ggml_value(const uint8_t* values, int64_t i, bool nibbles) {
  return nibbles ? ((values[i % 16] >> (i / 16 * 4)) & 15) - 8 : static_cast<int8_t>(values[i]);
}

}  // namespace

bool is_ggml(TensorType type) { return type >= TensorType::GgmlQ81 && type <= TensorType::GgmlQ40; }

Tensor decode_ggml(const FileTensor& tensor) {
  const Type type{ElementType::I8, to_shape(tensor.shape)};
  type.validate();
  if (tensor.shape.empty() || tensor.shape.back() % kGgmlBlock != 0) malformed("GGML rows must be whole blocks of 32");
  const bool nibbles = has_nibbles(tensor.type);
  const size_t header = tensor.type == TensorType::GgmlQ40 || tensor.type == TensorType::GgmlQ80 ? 2 : 4;
  const size_t stride = header + (nibbles ? kGgmlBlock / 2 : kGgmlBlock);
  const Bytes content = tensor.content.slice(0, type.element_count() / kGgmlBlock * stride);

  Quantization q{.axis = type.rank() - 1, .block_size = kGgmlBlock, .bits = nibbles ? 4 : 0};
  std::vector<int8_t> values;
  std::vector<float> reals;
  for (size_t start = 0; start < content.size(); start += stride) {
    const float scale = half_at(content, start);
    const float lowest = tensor.type == TensorType::GgmlQ41 ? half_at(content, start + 2) : 0;
    q.scales.push_back(scale == 0 ? 1 : std::abs(scale));
    q.zero_points.push_back(scale < 0 ? -1 : 0);
    for (int64_t i = 0; i < kGgmlBlock; ++i) {
      const int value = ggml_value(content.data() + start + header, i, nibbles);
      if (tensor.type == TensorType::GgmlQ41) reals.push_back(static_cast<float>(value + 8) * scale + lowest);
      values.push_back(static_cast<int8_t>(scale == 0 ? 0 : scale < 0 ? -1 - value : value));
    }
  }
  if (tensor.type == TensorType::GgmlQ41) return Tensor::of(type.shape, reals);
  const Type quantized = type.with_quantization(ElementType::I8, std::move(q));
  quantized.validate();
  return Tensor::of(values).reinterpreted(quantized);
}

std::optional<FileTensor> encode_ggml(const Tensor& constant) {
  const Type& type = constant.type();
  const Quantization* q = type.quantization.get();
  if (q == nullptr || type.element != ElementType::I8 || q->block_size != kGgmlBlock || q->axis != type.rank() - 1 ||
      type.size(q->axis) % kGgmlBlock != 0) {
    return std::nullopt;
  }
  std::vector<float> scales = q->scales;
  for (size_t block = 0; block < scales.size(); ++block) {
    if (q->zero_points[block] != 0 && q->zero_points[block] != -1) return std::nullopt;
    if (q->zero_points[block] == -1) scales[block] = -scales[block];
  }
  const Tensor halves = Tensor::from_reals({ElementType::F16, {Dim(std::ssize(scales))}}, scales);
  if (halves.to_reals() != scales) return std::nullopt;

  const bool nibbles = q->bits > 0 && q->bits <= 4;
  const std::span<const int8_t> values = constant.values<int8_t>();
  std::string content;
  for (size_t block = 0; block < scales.size(); ++block) {
    content += halves.bytes().text().substr(2 * block, 2);
    const auto at = [&](int64_t i) { return values[block * kGgmlBlock + i] ^ static_cast<int>(q->zero_points[block]); };
    for (int64_t i = 0; i < (nibbles ? kGgmlBlock / 2 : kGgmlBlock); ++i) {
      content += static_cast<char>(nibbles ? (at(i) + 8) | (at(i + 16) + 8) << 4 : at(i));
    }
  }
  return FileTensor{.type = nibbles ? TensorType::GgmlQ40 : TensorType::GgmlQ80,
                    .shape = type.sizes(),
                    .content = Bytes(std::move(content))};
}

}  // namespace sprat::tflite
