#include "formats/tflite/tensors.h"

#include <algorithm>
#include <cstring>

#include "formats/tflite/ggml.h"
#include "formats/tflite/sparse.h"
#include "support/checked_math.h"

namespace sprat::tflite {
namespace {

struct StoredType {
  TensorType type;
  ElementType element;
  int64_t bits = 0;  // if several values share a byte
};

constexpr StoredType kStoredTypes[] = {
    {TensorType::F32, ElementType::F32},   {TensorType::F16, ElementType::F16},  {TensorType::BF16, ElementType::BF16},
    {TensorType::F64, ElementType::F64},   {TensorType::I8, ElementType::I8},    {TensorType::U8, ElementType::U8},
    {TensorType::I16, ElementType::I16},   {TensorType::U16, ElementType::U16},  {TensorType::I32, ElementType::I32},
    {TensorType::U32, ElementType::U32},   {TensorType::I64, ElementType::I64},  {TensorType::U64, ElementType::U64},
    {TensorType::Bool, ElementType::Bool}, {TensorType::I4, ElementType::I8, 4}, {TensorType::U4, ElementType::U8, 4},
    {TensorType::I2, ElementType::I8, 2},
};

const StoredType* find_stored_type(TensorType type) {
  const auto* found = std::ranges::find(kStoredTypes, type, &StoredType::type);
  return found == std::end(kStoredTypes) ? nullptr : found;
}

[[noreturn]] void refuse_type(const FileTensor& tensor) {
  std::string what = fmt::format("type {}", static_cast<int>(tensor.type));
  if (tensor.type == TensorType::String) what = "strings";
  if (tensor.type == TensorType::Resource) what = "a resource";
  if (tensor.type == TensorType::Variant) what = "a tensor list";
  if (is_microscaled(tensor.type)) what = "stored MX values, for whose scales Circle defines no place";
  unsupported("tensor '{}' holds {}", tensor.name, what);
}

Quantization block_quantization(const FileTensor& tensor, const Subgraph& graph) {
  const auto parameter = [&](int64_t index) {
    if (graph.tensors[index].blocks) malformed("the scales of tensor '{}' have block scales themselves", tensor.name);
    return constant_of(graph.tensors[index], graph);
  };
  Quantization q{.scales = parameter(tensor.blocks->scales).to_reals(),
                 .axis = std::ssize(tensor.shape) - 1,
                 .block_size = tensor.blocks->block_size};
  if (tensor.blocks->zero_points >= 0) q.zero_points = parameter(tensor.blocks->zero_points).to_ints();
  return q;
}

std::optional<Quantization> quantization_of(const FileTensor& tensor, const Subgraph& graph) {
  Quantization q = tensor.blocks ? block_quantization(tensor, graph) : tensor.quantization;
  // Some converters give plain integers one scale of 0. On a narrow constant it means that all values are 0.
  const bool narrow_constant =
      !tensor.content.empty() && tensor.type != TensorType::I32 && tensor.type != TensorType::I64;
  if (q.scales.empty() || (q.scales == std::vector{0.0F} && !narrow_constant)) return std::nullopt;
  std::ranges::replace(q.scales, 0.0F, std::numeric_limits<float>::denorm_min());

  if (q.zero_points.size() < 2) q.zero_points.resize(q.scales.size(), q.zero_points.empty() ? 0 : q.zero_points[0]);
  if (tensor.blocks) return q;
  if (q.scales.size() == 1) {
    q.axis = -1;
    q.zero_points.resize(1);
  } else if (tensor.shape.size() == 1) {
    q.axis = 0;  // old converters give a bias the axis of its weights
  }
  return q;
}

// The low bits of each byte come first.
Tensor unpacked(const Bytes& packed, const Type& type, int64_t bits) {
  const int64_t count = type.element_count();
  const int64_t per_byte = 8 / bits;
  if (static_cast<int64_t>(packed.size()) < ceil_divide(count, per_byte)) malformed("packed values are cut short");
  Tensor result = Tensor::zeros(type);
  auto* out = static_cast<int8_t*>(result.mutable_data());
  const int sign = type.element == ElementType::I8 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int stored = (packed.data()[i / per_byte] >> (i % per_byte * bits)) & ((1 << bits) - 1);
    out[i] = static_cast<int8_t>((stored ^ sign) - sign);
  }
  return result;
}

Bytes packed_nibbles(const Bytes& values) {
  std::string packed((values.size() + 1) / 2, '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    packed[i / 2] = static_cast<char>(packed[i / 2] | (values.data()[i] & 15) << (i % 2 * 4));
  }
  return Bytes(std::move(packed));
}

}  // namespace

bool is_plain_data(const FileTensor& tensor) { return find_stored_type(tensor.type) != nullptr; }

Type type_of(const FileTensor& tensor, const Subgraph& graph) {
  Type type{ElementType::F32, to_shape(tensor.shape)};
  if (tensor.type == TensorType::Complex64) {
    type.shape.emplace_back(2);
  } else if (const StoredType* stored = find_stored_type(tensor.type)) {
    type.element = stored->element;
    if (std::optional<Quantization> q = is_integer(type.element) ? quantization_of(tensor, graph) : std::nullopt) {
      q->bits = stored->bits;
      type = type.with_quantization(type.element, *std::move(q));
    }
  } else if (!is_microscaled(tensor.type) || !tensor.content.empty() || tensor.is_variable) {
    refuse_type(tensor);
  }
  type.validate();
  return type;
}

Tensor constant_of(const FileTensor& tensor, const Subgraph& graph) {
  if (is_ggml(tensor.type)) return decode_ggml(tensor);
  Type type = type_of(tensor, graph);
  if (tensor.sparsity) return densified(type, *tensor.sparsity, tensor.content);
  const StoredType* stored = find_stored_type(tensor.type);
  if (stored != nullptr && stored->bits != 0) return unpacked(tensor.content, type, stored->bits);

  // The runtimes allow a buffer that is longer than its tensor.
  const auto size = static_cast<size_t>(type.byte_size());
  if (tensor.content.size() < size) {
    malformed("tensor '{}' needs {} bytes, but has {}", tensor.name, size, tensor.content.size());
  }
  return {std::move(type), tensor.content.slice(0, size)};
}

TensorType tensor_type(ElementType element) {
  return std::ranges::find(kStoredTypes, element, &StoredType::element)->type;
}

FileTensor file_tensor(const Type& type, const DimBindings& examples) {
  FileTensor tensor{.type = tensor_type(type.element)};
  for (const Dim& dim : type.shape) {
    const Dim example = dim.substitute(examples);
    const bool is_usable = dim.is_number() || (example.is_number() && example.number() > 0);
    tensor.shape.push_back(is_usable ? checked_int32(example.number()) : 1);
    if (!type.is_static()) tensor.signature.push_back(dim.is_number() ? dim.number() : -1);
  }
  if (type.is_quantized() && type.quantization->block_size == 0) tensor.quantization = *type.quantization;
  return tensor;
}

FileTensor file_tensor(const Tensor& constant) {
  const Type& type = constant.type();
  FileTensor tensor = file_tensor(type);
  tensor.content = constant.bytes();
  const int64_t bits = type.is_quantized() ? type.quantization->bits : 0;
  if (bits > 0 && bits <= 4 && size_of(type.element) == 1) {
    tensor.type = type.element == ElementType::I8 ? TensorType::I4 : TensorType::U4;
    tensor.content = packed_nibbles(tensor.content);
  }
  return tensor;
}

}  // namespace sprat::tflite
