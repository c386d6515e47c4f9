#include "runtime/generic/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/define.h"
#include "ops/spatial.h"
#include "ops/window_lowering.h"
#include "support/checked_math.h"

// Positions are worked out here, in the precision that TFLite uses, so that no C compiler can round them otherwise.

namespace sprat {
namespace {

// How many inputs and outputs share out an axis between them.
Pair resize_spans(ResizeGrid grid, int64_t input, int64_t output) {
  return grid == ResizeGrid::AlignCorners && output > 1 ? Pair{input - 1, output - 1} : Pair{input, output};
}

float resize_step(ResizeGrid grid, int64_t input, int64_t output) {
  const auto [from, to] = resize_spans(grid, input, output);
  return static_cast<float>(from) / static_cast<float>(to);
}

Ints nearest_sources(ResizeGrid grid, int64_t input, int64_t output) {
  const float step = resize_step(grid, input, output), offset = grid == ResizeGrid::HalfPixel ? 0.5F : 0;
  Ints sources;
  for (int64_t i = 0; i < output; ++i) {
    const float position = (static_cast<float>(i) + offset) * step;
    const float whole = grid == ResizeGrid::AlignCorners ? std::round(position) : std::floor(position);
    sources.push_back(std::min(static_cast<int64_t>(whole), input - 1));
  }
  return sources;
}

// Signed integers have positions in 1024ths.
double bilinear_position(ResizeGrid grid, int64_t input, int64_t output, int64_t index, bool is_fixed_point) {
  const bool is_centred = grid == ResizeGrid::HalfPixel;
  if (is_fixed_point) {
    const auto [from, to] = resize_spans(grid, input, output);
    const int64_t step = (1024 * from + to / 2) / to;
    const int64_t position = index * step + (is_centred ? step / 2 - 512 : 0);
    return static_cast<double>(position) / 1024;
  }
  const float offset = is_centred ? 0.5F : 0;
  return (static_cast<float>(index) + offset) * resize_step(grid, input, output) - offset;
}

// The two tables that the bilinear kernels take for one axis.
std::vector<Argument> bilinear_tables(Program& program, ResizeGrid grid, int64_t axis) {
  const Type& x = program.inputs()[0].type;
  const int64_t input = x.size(axis), output = program.output().type.size(axis);
  const bool is_fixed_point = x.element == ElementType::I8 || x.element == ElementType::I16;
  const auto inside = [&](double whole) { return std::clamp<int64_t>(static_cast<int64_t>(whole), 0, input - 1); };
  Ints sources;
  std::vector<float> shares;
  for (int64_t i = 0; i < output; ++i) {
    const double position = bilinear_position(grid, input, output, i, is_fixed_point);
    const int64_t first = inside(std::floor(position));
    sources.insert(sources.end(), {first, inside(std::ceil(position))});
    const double share = std::min(position - static_cast<double>(first), 1.0);
    shares.push_back(static_cast<float>(is_fixed_point ? share * 1024 : share));
  }
  const Type type = {is_fixed_point ? ElementType::I32 : ElementType::F32, {output}};
  return {program.table(sources), program.constant(Tensor::from_reals(type, shares))};
}

Kernel bilinear_kernel(ElementType element) {
  switch (element) {
    case ElementType::F32: return SPRAT_KERNEL(sprat_resize_bilinear_f32);
    case ElementType::U8: return SPRAT_KERNEL(sprat_resize_bilinear_u8);
    case ElementType::I8: return SPRAT_KERNEL(sprat_resize_bilinear_i8);
    case ElementType::I16: return SPRAT_KERNEL(sprat_resize_bilinear_i16);
    default: return {};
  }
}

Type infer_resize(const Resize& op, const Operands& in) {
  const ImageShape x = ImageShape::of(in[0].shape, op.layout);
  if (x.height == 0 || x.width == 0) malformed("its image is empty");
  return in[0].with_shape(ImageShape{x.batch, op.height, op.width, x.channels}.in(op.layout));
}

void lower_resize(const Resize& op, Program& program) {
  if (lower_between_transposes(op, program)) return;
  const Slot x = program.input(0), y = program.output();
  const Ints from = x.type.sizes(), to = y.type.sizes();
  const auto sizes = [&](int64_t channels) {
    return Record::of("sprat_resizing",
                      sprat_resizing{checked_int32(from[0]), checked_int32(from[1]), checked_int32(from[2]),
                                     checked_int32(channels), checked_int32(to[1]), checked_int32(to[2])});
  };
  if (op.kind == ResizeKind::Nearest) {
    return program.call(SPRAT_KERNEL(sprat_resize_nearest),
                        {sizes(from[3] * static_cast<int64_t>(size_of(x.type.element))), x, y,
                         program.table(nearest_sources(op.grid, from[1], to[1])),
                         program.table(nearest_sources(op.grid, from[2], to[2]))});
  }
  const Kernel kernel = bilinear_kernel(x.type.element);
  if (!kernel) return;
  const std::vector<Argument> rows = bilinear_tables(program, op.grid, 1),
                              columns = bilinear_tables(program, op.grid, 2);
  program.call(kernel, {sizes(from[3]), x, y, rows[0], rows[1], columns[0], columns[1]});
}

}  // namespace

std::span<const std::string_view> enum_names(ResizeKind /*kind*/) {
  static constexpr std::string_view kNames[] = {"resize_nearest", "resize_bilinear"};
  return kNames;
}

std::span<const std::string_view> enum_names(ResizeGrid /*grid*/) {
  static constexpr std::string_view kNames[] = {"asymmetric", "half_pixel", "align_corners"};
  return kNames;
}

const Operator Resize::kOperator = define<Resize>({
    .name = "resize",
    .summary = "Resamples images to another height and width.",
    .is_family = true,
    .infer = infer_resize,
    .traits = +[](const Resize& op) { return op.kind == ResizeKind::Nearest ? kMovesData : Traits{}; },
    .scales = kSameScale,
    .lower = lower_resize,
});

}  // namespace sprat
