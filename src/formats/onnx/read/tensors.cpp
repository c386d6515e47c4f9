#include "formats/onnx/read/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "formats/onnx/data_types.h"
#include "support/checked_math.h"
#include "support/file.h"

namespace sprat::onnx {
namespace {

std::string external_entry(const TensorProto& proto, std::string_view key) {
  for (const auto& [name, value] : proto.external) {
    if (name == key) return value;
  }
  return {};
}

uint64_t external_number(const TensorProto& proto, std::string_view key, uint64_t otherwise) {
  const std::string text = external_entry(proto, key);
  uint64_t number = otherwise;
  if (!text.empty() && std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) {
    malformed("its {} '{}' is not a number of bytes", key, text);
  }
  return number;
}

}  // namespace

Tensor unpack_narrow(const Type& type, int64_t bits, const Bytes& packed) {
  const int64_t count = type.element_count();
  if (std::ssize(packed) != ceil_divide(count * bits, 8)) {
    malformed("{} bytes do not hold {} values of {} bits", packed.size(), count, bits);
  }
  Tensor tensor = Tensor::zeros(type);
  auto* values = static_cast<uint8_t*>(tensor.mutable_data());
  const int sign = type.element == ElementType::I8 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int field = (packed.data()[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    values[i] = static_cast<uint8_t>((field ^ sign) - sign);
  }
  return tensor;
}

const Bytes& TensorLoader::external_file(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(folder_, error), error);
  // Links are followed first, so that none can lead out of the folder.
  const fs::path path = fs::weakly_canonical(folder / location, error);
  const fs::path relative = path.lexically_relative(folder);
  if (error || location.find('\0') != std::string::npos || relative.empty() || *relative.begin() == "..") {
    throw Error(ErrorKind::Malformed, fmt::format("its data is in '{}', outside the model's folder", location),
                "copy the data beside the model; links that lead elsewhere are not followed");
  }
  if (!fs::is_regular_file(path, error)) {
    throw Error(ErrorKind::Malformed, fmt::format("its data file '{}' is missing", location),
                "the file that was exported with the model must stay beside it");
  }
  return files_[location] = map_file(path.string());
}

Bytes TensorLoader::stored_bytes(const TensorProto& proto, size_t width, int64_t size) {
  if (!proto.external.empty() && proto.raw.empty()) {
    const uint64_t length = external_number(proto, "length", 0);
    if (length != 0 && length != size) malformed("its data has {} bytes, not {}", length, size);
    return external_file(external_entry(proto, "location")).slice(external_number(proto, "offset", 0), size);
  }
  if (!proto.floats.empty()) return Bytes::copy_of(proto.floats.data(), proto.floats.size());
  if (proto.integers.empty()) return proto.raw;
  std::string bytes(proto.integers.size() * width, '\0');
  for (size_t i = 0; i < proto.integers.size(); ++i) std::memcpy(&bytes[i * width], &proto.integers[i], width);
  return Bytes(std::move(bytes));
}

Tensor TensorLoader::load_sparse(const TensorProto& proto, const Type& type) {
  if (type.byte_size() > int64_t{1} << 30) unsupported("it is too large to make dense");
  const Tensor values = load(proto.sparse[0]);
  const Ints indices = load(proto.sparse[1]).to_ints();
  // An element's place is one row-major index, or one index for each axis.
  const Ints sizes = std::ssize(indices) == values.element_count() ? Ints{type.element_count()} : proto.dims;
  if (indices.size() != values.element_count() * sizes.size()) malformed("its indices do not match its values");

  Tensor dense = Tensor::zeros(type);
  const size_t width = size_of(type.element);
  for (int64_t i = 0; i < values.element_count(); ++i) {
    int64_t place = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t index = indices[i * sizes.size() + axis];
      if (index < 0 || index >= sizes[axis]) malformed("its index {} is out of range", index);
      place = place * sizes[axis] + index;
    }
    std::memcpy(static_cast<uint8_t*>(dense.mutable_data()) + place * width, values.bytes().data() + i * width, width);
  }
  return dense;
}

Tensor TensorLoader::load(const TensorProto& proto) try {
  const auto [element, bits] = decode_data_type(proto.data_type);
  Type type = {element, to_shape(proto.dims)};
  type.validate();
  if (bits != 0) type = type.with_quantization(element, {.scales = {1}, .zero_points = {0}, .bits = bits});
  if (!proto.sparse.empty()) return load_sparse(proto, type);
  if (bits != 0) return unpack_narrow(type, bits, stored_bytes(proto, 1, ceil_divide(type.element_count() * bits, 8)));

  Tensor tensor(type, stored_bytes(proto, size_of(element), type.byte_size()));
  if (element == ElementType::Bool && std::ranges::any_of(tensor.values<uint8_t>(), [](int v) { return v > 1; })) {
    malformed("a bool is neither 0 nor 1");
  }
  return tensor;
} catch (const Error& error) {
  throw proto.name.empty() ? error : error.within(fmt::format("tensor '{}'", proto.name));
}

}  // namespace sprat::onnx
