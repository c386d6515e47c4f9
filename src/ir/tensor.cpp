#include "ir/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/strided_view.h"
#include "runtime/generic/half.h"
#include "support/checked_math.h"
#include "support/streamed.h"
#include "support/text.h"

namespace sprat {
namespace {

struct Half {
  uint16_t bits;
  Half() = default;
  explicit Half(double value) : bits(sprat_narrow_f16(static_cast<float>(value))) {}
  explicit operator double() const { return sprat_widen_f16(bits); }
};

struct Brain {
  uint16_t bits;
  Brain() = default;
  explicit Brain(double value) : bits(sprat_narrow_bf16(static_cast<float>(value))) {}
  explicit operator double() const { return sprat_widen_bf16(bits); }
};

// Calls visit with a pointer of the tensor's element type.
template <class Visit>
void visit_data(const Tensor& tensor, Visit visit) {
  void* data = const_cast<uint8_t*>(tensor.bytes().data());
  switch (tensor.type().element) {
    case ElementType::F32: return visit(static_cast<float*>(data));
    case ElementType::F16: return visit(static_cast<Half*>(data));
    case ElementType::BF16: return visit(static_cast<Brain*>(data));
    case ElementType::F64: return visit(static_cast<double*>(data));
    case ElementType::I8: return visit(static_cast<int8_t*>(data));
    case ElementType::U8:
    case ElementType::Bool: return visit(static_cast<uint8_t*>(data));
    case ElementType::I16: return visit(static_cast<int16_t*>(data));
    case ElementType::U16: return visit(static_cast<uint16_t*>(data));
    case ElementType::I32: return visit(static_cast<int32_t*>(data));
    case ElementType::U32: return visit(static_cast<uint32_t*>(data));
    case ElementType::I64: return visit(static_cast<int64_t*>(data));
    case ElementType::U64: return visit(static_cast<uint64_t*>(data));
  }
}

// The scale and zero point of each element; 1 and 0 if the type has none.
class ElementScales {
 public:
  explicit ElementScales(const Type& type) : parameters_(type.quantization.get()) {
    if (parameters_ == nullptr || parameters_->per_tensor()) return;
    inner_ = product(std::span(type.shape).subspan(parameters_->axis + 1)).number();
    length_ = type.size(parameters_->axis);
  }

  std::pair<double, double> at(int64_t element) const {
    if (parameters_ == nullptr) return {1, 0};
    int64_t index = parameters_->per_tensor() ? 0 : element / inner_ % length_;
    if (const int64_t block = parameters_->block_size; block > 0) {
      index = (element / (inner_ * length_) * ceil_divide(length_, block) + index / block) * inner_ + element % inner_;
    }
    return {parameters_->scales[index], static_cast<double>(parameters_->zero_points[index])};
  }

 private:
  const Quantization* parameters_;
  int64_t inner_ = 1;
  int64_t length_ = 1;
};

template <class RealAt>
Tensor tensor_of_reals(Type type, RealAt real_at) {
  Tensor tensor = Tensor::zeros(std::move(type));
  const ElementScales scales(tensor.type());
  const int64_t count = tensor.element_count();
  const int64_t lowest = tensor.type().lowest();
  const int64_t highest = tensor.type().highest();
  const bool is_truth = tensor.type().element == ElementType::Bool;
  visit_data(tensor, [&]<class T>(T* data) {
    for (int64_t i = 0; i < count; ++i) {
      const double real = real_at(i);
      if constexpr (std::is_integral_v<T>) {
        const auto [scale, zero_point] = scales.at(i);
        const double stored = is_truth ? real != 0 : (std::isnan(real) ? 0 : std::round(real / scale)) + zero_point;
        data[i] = static_cast<T>(stored <= static_cast<double>(lowest)    ? lowest
                                 : stored >= static_cast<double>(highest) ? highest
                                                                          : static_cast<int64_t>(stored));
      } else {
        data[i] = T(real);
      }
    }
  });
  return tensor;
}

void expect_value_count(const Type& type, size_t count) {
  type.validate();
  if (type.element_count() != static_cast<int64_t>(count)) {
    malformed("a tensor of shape {} is given {}", to_string(type.shape), counted(count, "value"));
  }
}

}  // namespace

Tensor::Tensor(Type type, Bytes bytes) : type_(std::move(type)), bytes_(std::move(bytes)) {
  type_.validate();
  if (type_.byte_size() != static_cast<int64_t>(bytes_.size())) {
    malformed("a tensor of {}{} needs {}, but has {}", to_string(type_.element), to_string(type_.shape),
              counted(type_.byte_size(), "byte"), with_commas(bytes_.size()));
  }
  if (bytes_.source() != nullptr) return;
  const size_t width = size_of(type_.element);
  if (bytes_.data() == nullptr || reinterpret_cast<uintptr_t>(bytes_.data()) % width != 0) {
    bytes_ = viewed_bytes(bytes_, width, {{element_count()}, {1}});
  }
}

Tensor Tensor::zeros(Type type) {
  type.validate();
  Bytes bytes = Bytes::allocate(type.byte_size());
  return {std::move(type), std::move(bytes)};
}

Tensor Tensor::from_reals(Type type, std::span<const float> values) {
  expect_value_count(type, values.size());
  if (type.element == ElementType::F32) return {std::move(type), Bytes::copy_of(values.data(), values.size_bytes())};
  return tensor_of_reals(std::move(type), [&](int64_t i) { return values[i]; });
}

Tensor Tensor::filled(Type type, double real) {
  return tensor_of_reals(std::move(type), [&](int64_t) { return real; });
}

Tensor Tensor::from_ints(Type type, std::span<const int64_t> values) {
  expect_value_count(type, values.size());
  Tensor tensor = zeros(std::move(type));
  const ElementType element = tensor.type().element;
  const int64_t lowest = lowest_of(element);
  const int64_t highest = highest_of(element);
  visit_data(tensor, [&]<class T>(T* data) {
    for (const int64_t value : values) {
      if constexpr (std::is_integral_v<T>) {
        if (value < lowest || value > highest) unsupported("{} does not fit in {}", value, to_string(element));
        *data++ = static_cast<T>(value);
      } else {
        *data++ = T(static_cast<double>(value));
      }
    }
  });
  return tensor;
}

std::vector<float> Tensor::to_reals() const {
  if (type_.element == ElementType::F32) return {values<float>().begin(), values<float>().end()};
  std::vector<float> reals(element_count());
  const ElementScales scales(type_);
  visit_data(*this, [&](const auto* data) {
    for (size_t i = 0; i < reals.size(); ++i) {
      const auto [scale, zero_point] = scales.at(i);
      reals[i] = static_cast<float>(scale * (static_cast<double>(data[i]) - zero_point));
    }
  });
  return reals;
}

double Tensor::real_at(int64_t index) const {
  if (index < 0 || index >= element_count())
    malformed("a constant of shape {} has too few values", to_string(type_.shape));
  double stored = 0;
  visit_data(*this, [&](const auto* data) { stored = static_cast<double>(data[index]); });
  const auto [scale, zero_point] = ElementScales(type_).at(index);
  return scale * (stored - zero_point);
}

Ints Tensor::to_ints() const {
  if (is_float(type_.element)) malformed("integers are needed, but the tensor holds {}", to_string(type_.element));
  Ints ints(element_count());
  visit_data(*this, [&]<class T>(const T* data) {
    if constexpr (std::is_integral_v<T>) std::copy_n(data, ints.size(), ints.begin());
  });
  return ints;
}

uint64_t Tensor::hash() const {
  auto hash = static_cast<uint64_t>(type_.element);
  all_parts(bytes_, 1, [&](size_t /*offset*/, const Bytes& part) {
    hash = hash * 1000003 + std::hash<std::string_view>()(part.text());
    return true;
  });
  for (const Dim& dim : type_.shape) hash = hash * 1000003 + dim.number();
  return hash;
}

bool operator==(const Tensor& a, const Tensor& b) { return a.type_ == b.type_ && SameContent()(a.bytes_, b.bytes_); }

void Tensor::expect_element(ElementType element) const {
  const ElementType own = type_.element;
  const bool as_bits = (own == ElementType::Bool && element == ElementType::U8) ||
                       ((own == ElementType::F16 || own == ElementType::BF16) && element == ElementType::U16);
  if (own != element && !as_bits)
    malformed("{} is needed, but the tensor holds {}", to_string(element), to_string(own));
}

}  // namespace sprat
