#include "ops/define.h"

#include <algorithm>

#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {

AxisRule acts_along_no_axis() {
  return {[](const Attributes&, const Node&) { return Ints{}; },
          [](const Attributes& attributes, const Ints&) { return attributes; }};
}

void expect_axis(int64_t axis, const Type& type) {
  if (axis < 0 || axis >= type.rank()) malformed("axis {} is out of range for {}", axis, to_string(type.shape));
}

void expect_axes(const Ints& axes, const Type& type) {
  for (const int64_t axis : axes) expect_axis(axis, type);
  if (std::ranges::adjacent_find(axes, std::greater_equal{}) != axes.end()) {
    malformed("the axes [{}] are not sorted and distinct", join(axes));
  }
}

void expect_rank(const Type& type, int64_t rank, std::string_view role) {
  if (type.rank() != rank) malformed("{} must have rank {}, not the shape {}", role, rank, to_string(type.shape));
}

void expect_size(const Dim& size, const Dim& wanted, std::string_view role) {
  if (!may_be_equal(size, wanted)) malformed("{} must be {}, not {}", role, wanted.to_string(), size.to_string());
}

void expect_shape(const Type& type, const Shape& wanted, std::string_view role) {
  if (!std::ranges::equal(type.shape, wanted, may_be_equal)) {
    malformed("{} must have the shape {}, not {}", role, to_string(wanted), to_string(type.shape));
  }
}

void expect_one_for_each_axis(size_t count, const Type& type, std::string_view role) {
  if (count != type.shape.size()) malformed("{} has {} entries for the shape {}", role, count, to_string(type.shape));
}

void expect_same_element(const Type& a, const Type& b) {
  if (a.element != b.element) malformed("its inputs are {} and {}", to_string(a.element), to_string(b.element));
  if (a.is_quantized() != b.is_quantized()) malformed("only one of its inputs is quantized");
}

void expect_indices(const Type& type) {
  if (type.element != ElementType::I32 && type.element != ElementType::I64) {
    malformed("indices must be i32 or i64, not {}", to_string(type.element));
  }
}

void expect_real(const Type& type) {
  if (!is_float(type.element) && !type.is_quantized()) {
    malformed("it takes floats or quantized values, not plain {}", to_string(type.element));
  }
}

int64_t nominal_count(std::span<const Dim> shape) {
  int64_t count = 1;
  for (const Dim& size : shape) count = checked_multiply(count, size.is_number() ? size.number() : 1);
  return count;
}

}  // namespace sprat
