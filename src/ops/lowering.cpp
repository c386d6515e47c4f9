#include "ops/lowering.h"

#include "ir/axes.h"
#include "ops/conversion.h"
#include "runtime/generic/stored.h"
#include "runtime/generic/walk.h"

namespace sprat {

std::optional<int32_t> stored_format(ElementType element) {
  switch (element) {
    case ElementType::I8: return SPRAT_STORED_I8;
    case ElementType::Bool:
    case ElementType::U8: return SPRAT_STORED_U8;
    case ElementType::I16: return SPRAT_STORED_I16;
    case ElementType::U16: return SPRAT_STORED_U16;
    case ElementType::I32: return SPRAT_STORED_I32;
    default: return std::nullopt;
  }
}

Slot walk_table(Program& program, const Ints& sizes, const Ints& first_strides, const Ints& second_strides) {
  Ints table = {0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    int64_t size = sizes[axis];
    if (size == 1) continue;
    const size_t end = table.size();
    if (table[0] > 0 && table[end - 2] == size * first_strides[axis] && table[end - 1] == size * second_strides[axis]) {
      size *= table[end - 3];
      table.resize(end - 3);
      --table[0];
    }
    table.insert(table.end(), {size, first_strides[axis], second_strides[axis]});
    ++table[0];
  }
  return program.table(table[0] > 0 ? table : Ints{1, 1, 1, 1});
}

Ints broadcast_strides(const Type& type, const Ints& sizes) {
  const Ints own = to_ints(raised_to_rank(type.shape, std::ssize(sizes)));
  Ints strides = strides_of(own);
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

void copy_elements(Program& program, const Slot& from, const Slot& to) {
  if (from.type.element_count() == 0) return;
  program.call(SPRAT_KERNEL(sprat_copy_elements), {from, to, from.type.element_count(), size_of(from.type.element)});
}

void copy_strided(Program& program, const Ints& sizes, const Slot& from, const Ints& from_strides, const Slot& to,
                  const Ints& to_strides) {
  if (product(sizes) == 0) return;
  program.call(SPRAT_KERNEL(sprat_copy_strided),
               {from, to, walk_table(program, sizes, from_strides, to_strides), size_of(from.type.element)});
}

AroundAxis around_axis(const Type& type, int64_t axis) {
  const Ints sizes = type.sizes();
  const std::span<const int64_t> all(sizes);
  return {product(all.first(axis)), sizes.at(axis), product(all.subspan(axis + 1))};
}

Slot as_f32(Program& program, const Slot& slot) {
  if (!slot || slot.type.element == ElementType::F32) return slot;
  if (slot.type.is_quantized()) return program.apply(Dequantize{}, {slot});
  return program.apply(Cast{ElementType::F32}, {slot});
}

void convert_into(Program& program, const Slot& from, const Slot& to) {
  if (same_storage(from.type, to.type)) {
    copy_elements(program, from, to);
  } else if (to.type.is_quantized()) {
    program.apply_into({to}, Quantize{}, {from.type.is_quantized() ? from : as_f32(program, from)});
  } else if (from.type.is_quantized() && to.type.element == ElementType::F32) {
    program.apply_into({to}, Dequantize{}, {from});
  } else {
    program.apply_into({to}, Cast{to.type.element}, {from.type.is_quantized() ? as_f32(program, from) : from});
  }
}

}  // namespace sprat
