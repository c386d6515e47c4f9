#include "ops/queries.h"

#include "ir/operator.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/recurrent.h"

namespace sprat {

int64_t channel_axis(const Node& node) {
  const auto* layout = node.attributes().find<Layout>();
  return layout != nullptr ? channel_axis(*layout) : node.input(0)->rank() - 1;
}

bool is_depthwise(const Node& node) {
  const auto* conv = node.get_if<Conv>();
  return conv != nullptr && conv->groups > 1 && node.input(1)->shape()[3] == 1;
}

bool can_fuse_activation(const Node& node) {
  if (node.is<Clamp>() || node.attributes().find<Activation>() == nullptr) return false;
  const Type& result = node.result()->type();
  if (!is_float(result.element) && !result.is_quantized()) return false;
  if (node.is<Svdf>()) return !result.is_quantized();
  return !node.is<Binary>() || node.as<Binary>().kind <= BinaryKind::Div;
}

bool is_executable(const Node& node) { return !node.is<Opaque>(); }

int64_t count_macs(const Node& node) {
  int64_t macs = node.op().macs ? node.op().macs(node.attributes(), node) : 0;
  for (const auto& body : node.bodies()) macs += count_macs(*body);
  return macs;
}

int64_t count_macs(const Graph& graph) {
  int64_t macs = 0;
  for (const Node* node : graph.nodes()) macs += count_macs(*node);
  return macs;
}

}  // namespace sprat
