#include "ir/type.h"

#include <algorithm>
#include <cmath>

#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {
namespace {

const Quantization& per_tensor_parameters(const Type& type) {
  if (!type.is_quantized()) unsupported("a tensor of type {} has no scale, but one is needed", type.to_string());
  if (!type.quantization->per_tensor()) unsupported("a tensor has a scale for each channel where only one can be used");
  return *type.quantization;
}

int64_t wanted_scale_count(const Type& type) {
  const Quantization& parameters = *type.quantization;
  if (parameters.per_tensor()) return 1;
  if (parameters.axis >= type.rank()) {
    malformed("scales run along axis {} of a tensor of rank {}", parameters.axis, type.rank());
  }
  if (parameters.block_size == 0) return type.size(parameters.axis);
  Ints blocks = type.sizes();
  blocks[parameters.axis] = ceil_divide(blocks[parameters.axis], parameters.block_size);
  return product(blocks);
}

void validate_quantization(const Type& type) {
  const Quantization& parameters = *type.quantization;
  if (!is_integer(type.element)) malformed("a tensor of {} cannot be quantized", to_string(type.element));
  if (parameters.block_size < 0 || parameters.block_size > kMaxElements ||
      (parameters.block_size > 0 && parameters.per_tensor())) {
    malformed("{} is not a valid size for quantization blocks", parameters.block_size);
  }
  if (parameters.bits < 0 || parameters.bits >= static_cast<int64_t>(8 * size_of(type.element))) {
    malformed("{} cannot hold {}-bit values", to_string(type.element), parameters.bits);
  }
  const int64_t wanted = wanted_scale_count(type);
  if (std::ssize(parameters.scales) != wanted || std::ssize(parameters.zero_points) != wanted) {
    malformed("a tensor of shape {} has {} and {}, not {}", to_string(type.shape),
              counted(std::ssize(parameters.scales), "scale"),
              counted(std::ssize(parameters.zero_points), "zero point"), wanted);
  }
  for (const float scale : parameters.scales) {
    if (!(scale > 0) || std::isinf(scale)) malformed("a scale is {}, but scales must be positive and finite", scale);
  }
  const int64_t lowest = std::max<int64_t>(lowest_of(type.element), INT32_MIN);
  const int64_t highest = std::min<int64_t>(highest_of(type.element), INT32_MAX);
  for (const int64_t zero_point : parameters.zero_points) {
    if (zero_point < lowest || zero_point > highest) {
      malformed("the zero point {} is out of range for {}", zero_point, to_string(type.element));
    }
  }
}

}  // namespace

bool operator==(const Quantization& a, const Quantization& b) {
  return a.axis == b.axis && a.block_size == b.block_size && a.bits == b.bits && a.scales == b.scales &&
         a.zero_points == b.zero_points;
}

float Type::scale() const { return per_tensor_parameters(*this).scales.at(0); }

int32_t Type::zero_point() const { return static_cast<int32_t>(per_tensor_parameters(*this).zero_points.at(0)); }

int64_t Type::lowest() const {
  const bool narrow = is_quantized() && quantization->bits > 0 && lowest_of(element) < 0;
  return narrow ? -(int64_t{1} << (quantization->bits - 1)) : lowest_of(element);
}

int64_t Type::highest() const {
  if (!is_quantized() || quantization->bits == 0) return highest_of(element);
  return lowest() + static_cast<int64_t>((uint64_t{1} << quantization->bits) - 1);
}

Type Type::with_quantization(ElementType storage, Quantization parameters) const {
  return {storage, shape, std::make_shared<const Quantization>(std::move(parameters))};
}

Type Type::with_quantization(ElementType storage, float scale, int64_t zero_point) const {
  return with_quantization(storage, Quantization{{scale}, {zero_point}});
}

void Type::validate() const {
  if (rank() > kMaxRank) unsupported("a tensor has rank {}; the limit is {}", rank(), kMaxRank);
  // Axes of size 0 are left out, so that the strides of an empty tensor are in range too.
  int64_t elements = 1;
  for (const Dim& dim : shape) {
    if (!dim.is_number() || dim == 0) continue;
    if (dim.number() < 0) malformed("the shape {} has a negative size", sprat::to_string(shape));
    if (dim.number() > kMaxElements / elements) {
      unsupported("a tensor of shape {} has more than the limit of {} elements", sprat::to_string(shape),
                  with_commas(kMaxElements));
    }
    elements *= dim.number();
  }
  if (is_quantized()) validate_quantization(*this);
}

std::string Type::to_string() const {
  std::string text = fmt::format("{}{}", sprat::to_string(element), sprat::to_string(shape));
  if (!is_quantized()) return text;
  std::vector<std::string> parts;
  if (quantization->bits > 0) parts.push_back(fmt::format("bits {}", quantization->bits));
  if (!quantization->per_tensor()) parts.push_back(fmt::format("axis {}", quantization->axis));
  if (quantization->block_size > 0) parts.push_back(fmt::format("block {}", quantization->block_size));
  for (size_t i = 0; i < std::min(quantization->scales.size(), quantization->zero_points.size()); ++i) {
    parts.push_back(fmt::format("{}:{}", quantization->scales[i], quantization->zero_points[i]));
  }
  return fmt::format("{}<{}>", text, join(parts));
}

bool same_storage(const Type& a, const Type& b) {
  if (a.element != b.element) return false;
  return a.quantization == b.quantization || (a.quantization && b.quantization && *a.quantization == *b.quantization);
}

bool operator==(const Type& a, const Type& b) { return a.shape == b.shape && same_storage(a, b); }

}  // namespace sprat
