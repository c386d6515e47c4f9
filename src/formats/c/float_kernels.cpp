#include "formats/c/kernel_family.h"
#include "support/error.h"

namespace sprat::c {

std::optional<KernelFamily> float_kernels(const Filters& filters, const KernelWish& wish) {
  const auto is_f32 = [](const Type& type) { return type.element == ElementType::F32; };
  if (!is_f32(filters.input) || !is_f32(filters.weights.type())) return std::nullopt;
  if (filters.bias && !is_f32(filters.bias->type())) return std::nullopt;

  const int64_t depth = filters.depth();
  const bool has_unit = wish.core.has_float_unit;
  KernelFamily family{.name = "float", .tile = has_unit && !wish.small_code ? 4 : 1, .packed_as = ElementType::F32};
  family.cost_in_tile = (has_unit ? 3 : 100) * static_cast<double>(depth) + 12;
  family.cost_alone = (has_unit ? 5 : 100) * static_cast<double>(depth) + 12;
  family.pack = [filters, depth](int64_t first, int64_t count, std::vector<uint8_t>& packed) {
    const std::span<const float> weights = filters.weights.values<float>();
    for (int64_t group = first; group < first + count; group += 4) {
      for (int64_t k = -1; k < depth; ++k) {
        for (int64_t channel = group; channel < group + 4; ++channel) {
          float value = 0;
          if (channel < first + count && k >= 0) value = weights[channel * depth + k];
          if (channel < first + count && k < 0 && filters.bias) value = filters.bias->values<float>()[channel];
          append_bytes(packed, value);
        }
      }
    }
  };
  const std::string limits = float_literal(filters.activation.low) + ", " + float_literal(filters.activation.high);
  family.define = [=, is_depthwise = wish.is_depthwise, core = wish.core](const KernelShape& shape, Source& source) {
    source.count_library("float");
    const bool is_helium = core.instructions == InstructionSet::Helium;
    const int64_t each_pixel = is_helium ? 90 : has_unit ? 340 : 700;
    const int64_t code = source.scaled_code(each_pixel * shape.pixels * (shape.channels % 4 == 0 ? 10 : 18) / 10 + 190);
    if (is_depthwise) {
      return source.kernel("SPRAT_FLOAT_DEPTHWISE",
                           fmt::format("{}, {}, {}, {}", depth, shape.channels, shape.pitch, limits), code);
    }
    return source.kernel("SPRAT_FLOAT_MATMUL",
                         fmt::format("{}, {}, {}, {}, {}, {}", shape.pixels, depth, shape.pitch, shape.channels,
                                     shape.out_pitch, limits),
                         code);
  };
  return family;
}

}  // namespace sprat::c
