#include "targets/limits.h"

#include <algorithm>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"

namespace sprat {

Limits limits_of(const Target& target) {
  if (target.name == "litert-gpu") {
    return {.rank = 4, .has_int64 = false, .has_open_sizes = false, .has_loops = false};
  }
  if (target.name == "tflm")
    return {.rank = 5,
            .concat_inputs = 10,
            .has_int64 = false,
            .has_open_sizes = false,
            .has_per_channel_int4_fully_connected = false};
  if (target.name == "ethos-u") {
    return {.rank = 4,
            .concat_inputs = 10,
            .has_int64 = false,
            .has_open_sizes = false,
            .has_loops = false,
            .has_grouped_conv = false};
  }
  if (target.format == Format::Circle) return {.has_grouped_conv = false};
  return {};
}

int64_t rank_limit(const Target& target, const Node& node) {
  int64_t limit = kMaxRank;
  if (node.is<Slice>() || node.is<Pad>() || node.is<MatMul>() || node.is<Select>()) limit = 5;
  if (node.is<Transpose>()) limit = 6;
  if (node.is<Broadcast>()) limit = 8;
  if (const auto* binary = node.get_if<Binary>()) {
    using enum BinaryKind;
    const BinaryKind kind = binary->kind;
    limit = kind == Add || kind == Sub || kind == Mul ? 6 : kind == Div || kind == Maximum || kind == Minimum ? 5 : 4;
  }
  if (target.format == Format::Circle && limit < kMaxRank) limit = 4;
  return std::min(limit, limits_of(target).rank);
}

std::optional<Tensor> byte_slopes(const Value& slopes) {
  if (slopes.constant() == nullptr || slopes.constant()->element_count() == 0) return std::nullopt;
  if (slopes.type().element == ElementType::I8) return *slopes.constant();
  Ints values = slopes.constant()->to_ints();
  const auto [lowest, highest] = std::ranges::minmax(values);
  const int64_t zero_point = lowest < INT8_MIN ? INT8_MIN - lowest : std::min<int64_t>(INT8_MAX - highest, 0);
  if (std::max<int64_t>(highest, 0) - std::min<int64_t>(lowest, 0) > UINT8_MAX) return std::nullopt;
  for (int64_t& value : values) value += zero_point;
  return Tensor::from_ints(slopes.type().with_quantization(ElementType::I8, slopes.type().scale(), zero_point), values);
}

bool is_builtin_scatter(const Node& node) {
  const auto& scatter = node.as<ScatterNd>();
  const Node* broadcast = node.input(0)->producer_if<Broadcast>();
  const Tensor* base = (broadcast != nullptr ? broadcast : &node)->input(0)->constant();
  return scatter.mode == ScatterMode::Add && !scatter.wraps && base != nullptr && !base->type().is_quantized() &&
         base->bytes().text().find_first_not_of('\0') == std::string_view::npos && node.input(1)->rank() > 1;
}

}  // namespace sprat
