#include "ops/define.h"
#include "ops/fixed_point.h"
#include "ops/spatial.h"
#include "ops/window_lowering.h"
#include "runtime/generic/pooling.h"

namespace sprat {
namespace {

Type infer_pool(const Pool& op, const Operands& in) {
  if (op.kind == PoolKind::Average || !op.activation.is_none()) expect_real(in[0]);
  op.window.validate(op.kernel);
  ImageShape image = ImageShape::of(in[0].shape, op.layout);
  image.height = op.window.output_size(op.kernel, 0, image.height);
  image.width = op.window.output_size(op.kernel, 1, image.width);
  return in[0].with_shape(image.in(op.layout));
}

Kernel pool_kernel(bool is_max, ElementType element) {
  switch (element) {
    case ElementType::F32: return is_max ? SPRAT_KERNEL(sprat_max_pool_f32) : SPRAT_KERNEL(sprat_average_pool_f32);
    case ElementType::I8: return is_max ? SPRAT_KERNEL(sprat_max_pool_i8) : SPRAT_KERNEL(sprat_average_pool_i8);
    case ElementType::Bool:
    case ElementType::U8: return is_max ? SPRAT_KERNEL(sprat_max_pool_u8) : SPRAT_KERNEL(sprat_average_pool_u8);
    case ElementType::I16: return is_max ? SPRAT_KERNEL(sprat_max_pool_i16) : SPRAT_KERNEL(sprat_average_pool_i16);
    default: return {};
  }
}

void lower_pool(const Pool& op, Program& program) {
  if (lower_between_transposes(op, program)) return;
  const Slot x = program.input(0), y = program.output();
  const Kernel kernel = pool_kernel(op.kind == PoolKind::Max, x.type.element);
  if (!kernel || (x.type.is_quantized() && !x.type.quantization->per_tensor())) return;
  const WindowRecords window = window_records(op.window, op.kernel, x.type, y.type);
  std::vector<Argument> arguments = {window.down, window.across, x.type.size(0), x.type.size(3), x, y};
  if (y.type.is_quantized()) {
    const StoredRange range = stored_range(op.activation, y.type);
    arguments.insert(arguments.end(), {range.low, range.high});
  } else if (is_float(y.type.element)) {
    arguments.insert(arguments.end(), {op.activation.low, op.activation.high});
  } else {
    arguments.insert(arguments.end(), {lowest_of(y.type.element), highest_of(y.type.element)});
  }
  program.call(kernel, std::move(arguments));
}

}  // namespace

std::span<const std::string_view> enum_names(PoolKind /*kind*/) {
  static constexpr std::string_view kNames[] = {"max_pool", "average_pool"};
  return kNames;
}

const Operator Pool::kOperator = define<Pool>({
    .name = "pool",
    .summary = "The maximum or the average of each window of an image.",
    .is_family = true,
    .infer = infer_pool,
    .traits =
        +[](const Pool& op) { return Traits{.keeps_order = op.kind == PoolKind::Max && op.activation.is_none()}; },
    .scales = kSameScale,
    .lower = lower_pool,
});

}  // namespace sprat
