#include <algorithm>

#include "formats/c/kernel_family.h"
#include "support/error.h"

namespace sprat::c {
namespace {

Piece float_piece(const KernelShape& shape, int64_t depth, int64_t bounds, bool is_depthwise) {
  const int64_t batch = depth % 3 == 0 ? 3 : depth % 5 == 0 ? 5 : 1;
  const int64_t steps = is_depthwise ? batch : in_fours(depth);
  const int64_t groups = is_ragged(shape) ? 2 : 1;
  const int64_t stores = shape.pixels * stores_of(shape);
  return {is_depthwise ? "float_depthwise" : "float_matmul",
          {{"steps", steps},
           {"pixel_steps", steps * shape.pixels},
           {"products", steps * shape.pixels * lanes_of(shape)},
           {"last_steps", is_ragged(shape) ? steps * shape.pixels : 0},
           {"last_products", steps * (stores - shape.pixels * lanes_of(shape))},
           {"lone_lanes", shape.channels % 4 * shape.pixels},
           {"loop", depth >= (is_depthwise ? batch + 1 : 8)},
           {"group_loop", shape.channels >= 8},
           {"stores", stores},
           {"bounds", bounds * stores},
           {"vector_bounds", bounds * shape.pixels * groups},
           {"two_bounds", bounds / 2}}};
}

}  // namespace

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
  family.pack_at_run_time = [bias = filters.bias](const std::string& to, const std::string& from,
                                                  const std::string& first, const std::string& matrix, Source& source) {
    source.count({"pack_floats"});
    return fmt::format("sprat_pack_floats({}, {}, {}, {});\n", to, from,
                       bias ? source.constant(*bias) + " + " + first : "NULL", matrix);
  };
  const std::string limits = float_literal(filters.activation.low) + ", " + float_literal(filters.activation.high);
  const int64_t bounds = int{filters.activation.low != -kInfinity} + int{filters.activation.high != kInfinity};
  family.define = [=, is_depthwise = wish.is_depthwise](const KernelShape& shape, Source& source) {
    const Piece code = float_piece(shape, depth, bounds, is_depthwise);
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
