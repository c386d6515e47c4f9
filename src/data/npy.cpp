#include "data/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ir/axes.h"
#include "support/checked_math.h"
#include "support/text.h"
#include "support/zip.h"

namespace sprat {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::pair<std::string_view, ElementType> kNpyCodes[] = {
    {"f4", ElementType::F32}, {"f2", ElementType::F16}, {"f8", ElementType::F64}, {"i1", ElementType::I8},
    {"u1", ElementType::U8},  {"i2", ElementType::I16}, {"u2", ElementType::U16}, {"i4", ElementType::I32},
    {"u4", ElementType::U32}, {"i8", ElementType::I64}, {"u8", ElementType::U64}, {"b1", ElementType::Bool},
};

// The text after `'key':` in the header, which is a Python dictionary.
std::string_view header_entry(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == std::string::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string::npos) malformed("the array's header has no '{}'", key);
  return header.substr(start);
}

ElementType parse_npy_element(std::string_view entry) {
  const std::string_view code = entry.substr(1, entry.find_first_of("'\"", 1) - 1);
  for (const auto& [name, element] : kNpyCodes) {
    if (code.size() == 3 && code.ends_with(name)) return element;
  }
  unsupported("the array holds '{}'; only plain numbers and booleans are read", printable(code.substr(0, 20)));
}

Ints parse_npy_sizes(std::string_view entry) {
  const size_t close = entry.find(')');
  if (!entry.starts_with('(') || close == std::string::npos) malformed("the array's shape is not a tuple");
  Ints sizes;
  for (const std::string& part : split_at(entry.substr(1, close - 1), ',')) {
    const size_t start = part.find_first_not_of(' ');
    if (start == std::string::npos) continue;
    int64_t size = -1;
    std::from_chars(part.data() + start, part.data() + part.size(), size);
    if (size < 0) malformed("'{}' is not the size of an axis", printable(part));
    sizes.push_back(size);
  }
  if (std::ssize(sizes) > kMaxRank + 1) unsupported("the array has {} axes", sizes.size());
  return sizes;
}

Bytes from_fortran_order(const Bytes& data, const Ints& sizes, size_t width) {
  Bytes result = Bytes::allocate(data.size());
  const Ints strides = strides_of(sizes);
  for (size_t from = 0; from < data.size() / width; ++from) {
    size_t to = 0, rest = from;
    for (size_t axis = 0; axis < sizes.size(); rest /= sizes[axis++]) to += rest % sizes[axis] * strides[axis];
    std::memcpy(const_cast<uint8_t*>(result.data()) + to * width, data.data() + from * width, width);
  }
  return result;
}

}  // namespace

NpyArray::NpyArray(const Bytes& file) {
  if (!file.text().starts_with(kNpyMagic)) malformed("this is not a NumPy array");
  const size_t length_bytes = file.slice(kNpyMagic.size(), 1).data()[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.slice(8, length_bytes).data(), length_bytes);
  const std::string_view header = file.slice(8 + length_bytes, length).text();

  element_ = parse_npy_element(header_entry(header, "descr"));
  big_endian_ = header_entry(header, "descr")[1] == '>';
  sizes_ = parse_npy_sizes(header_entry(header, "shape"));
  auto bytes = static_cast<int64_t>(size_of(element_));
  for (const int64_t size : sizes_) bytes = checked_multiply(bytes, size);
  data_ = file.slice(8 + length_bytes + length, bytes);
  if (header_entry(header, "fortran_order").starts_with("True") && bytes > 0) {
    data_ = from_fortran_order(data_, sizes_, size_of(element_));
  }
}

Tensor NpyArray::tensor_of(std::span<const int64_t> sizes, const Bytes& data) const {
  const Type type = {element_, to_shape(sizes)};
  type.validate();
  if (!big_endian_ && element_ != ElementType::Bool) return {type, data};
  Tensor tensor(type, Bytes::copy_of(data.data(), data.size()));
  auto* bytes = static_cast<uint8_t*>(tensor.mutable_data());
  for (size_t at = 0; at < data.size(); at += size_of(element_)) {
    std::reverse(bytes + at, bytes + at + size_of(element_));
    if (element_ == ElementType::Bool) bytes[at] = bytes[at] != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor NpyArray::whole() const { return tensor_of(sizes_, data_); }

Tensor NpyArray::row(int64_t index) const {
  const size_t bytes = data_.size() / sizes_.at(0);
  return tensor_of(std::span(sizes_).subspan(1), data_.slice(index * bytes, bytes));
}

Tensor read_npy(const Bytes& file) { return NpyArray(file).whole(); }

std::vector<NamedTensor> read_npz(const Bytes& file) {
  const ZipArchive archive(file);
  std::vector<NamedTensor> tensors;
  for (const ZipArchive::Member& member : archive.members()) {
    if (!member.name.ends_with(".npy")) continue;
    tensors.push_back({member.name.substr(0, member.name.size() - 4), read_npy(archive.read(member))});
  }
  return tensors;
}

OutputFile write_npy(std::string path, const Tensor& tensor) {
  const Type& type = tensor.type();
  // NumPy has no bfloat16.
  if (type.element == ElementType::BF16) return write_npy(std::move(path), Tensor::of(type.shape, tensor.to_reals()));
  std::string header = "{'descr': '";
  header += size_of(type.element) == 1 ? '|' : '<';
  for (const auto& [name, element] : kNpyCodes) {
    if (element == type.element) header += name;
  }
  header += "', 'fortran_order': False, 'shape': (" + join(type.sizes(), ", ") + (type.rank() == 1 ? ",), }" : "), }");
  constexpr int64_t kPrefixBytes = 10;
  header.resize(round_up(kPrefixBytes + std::ssize(header) + 1, 64) - kPrefixBytes - 1, ' ');
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  return {std::move(path), {Bytes(std::string(kNpyMagic) + version_and_length + header), tensor.bytes()}};
}

OutputFile write_npz(std::string path, std::span<const NamedTensor> tensors) {
  std::vector<OutputFile> members;
  for (const NamedTensor& named : tensors) members.push_back(write_npy(named.name + ".npy", named.tensor));
  return write_zip(std::move(path), members);
}

}  // namespace sprat
