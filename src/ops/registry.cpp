#include "ops/registry.h"

#include "ir/operator.h"
#include "ops/control.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/microscale.h"
#include "ops/movement.h"
#include "ops/picture.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/signal.h"
#include "ops/sound.h"
#include "ops/spatial.h"

namespace sprat {
namespace {

template <class... T>
constexpr std::array<const Operator*, sizeof...(T)> kOperatorsOf = {&T::kOperator...};

}  // namespace

std::span<const Operator* const> all_operators() {
  // clang-format off
  return kOperatorsOf<
      Conv, TransposedConv, FullyConnected, MatMul,
      Pool, Resize, DepthToSpace, SpaceToDepth, SpaceToBatch, BatchToSpace,
      Unary, Binary, Clamp, Select,
      Cast, Quantize, Dequantize, Microscale,
      Reshape, Transpose, Slice, Split, Concat, Pad, Broadcast, Tile,
      Gather, GatherElements, GatherNd, ScatterElements, ScatterNd, UpdateSlice,
      Reduce, ArgReduce, CumSum, TopK, Softmax, Normalize,
      Lstm, Gru, Svdf,
      Frames, SoundFeatures, Rfft, PreparePixels, DetectBoxes,
      DimValues, ShapeOf, DynamicReshape, DynamicBroadcast, DynamicSlice, Range, NonZero,
      If, While, Opaque>;
  // clang-format on
}

std::vector<Attributes> all_named_operators() {
  std::vector<Attributes> all;
  for (const Operator* op : all_operators()) {
    const size_t members = op->is_family ? std::get<EnumField>(Attributes(*op).fields()[0].pointer).names.size() : 1;
    for (size_t member = 0; member < members; ++member) {
      const Attributes& attributes = all.emplace_back(*op);
      if (op->is_family) *std::get<EnumField>(attributes.fields()[0].pointer).value = member;
    }
  }
  return all;
}

std::optional<Attributes> find_operator(std::string_view name) {
  static const std::vector<Attributes> all = all_named_operators();
  for (const Attributes& attributes : all) {
    if (attributes.name() == name) return attributes.copy();
  }
  return std::nullopt;
}

}  // namespace sprat
