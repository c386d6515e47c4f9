#include "formats/onnx/write/node_writers.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/fixed_point.h"
#include "ops/indexing.h"

namespace sprat::onnx {
namespace {

const NodeWriter& find_writer(const Node& node) {
  static const std::vector<NodeWriters> families = {arithmetic_writers(), layer_writers(), movement_writers(),
                                                    sequence_writers()};
  for (const NodeWriters& family : families) {
    const auto found = std::ranges::find(family, &node.op(), &NodeWriter::op);
    if (found != family.end()) return *found;
  }
  unsupported("ONNX has no such operator");
}

// Integer kernels take a bias to have the scale of the input times the weights, whatever its type says.
Value* bias_with_scales(Builder& b, const Node& node) {
  Value* bias = node.input(2);
  const Quantization& weights = *node.input(1)->type().quantization;
  Quantization scales = {weights.scales, Ints(weights.scales.size()), weights.per_tensor() ? -1 : 0};
  for (float& scale : scales.scales) scale *= node.input(0)->type().scale();
  const Type type = bias->type().with_quantization(bias->type().element, scales);
  return bias->constant() != nullptr ? b.constant(bias->constant()->reinterpreted(type), bias->name())
                                     : b.add_as(type, Cast{type.element}, {bias});
}

// Few of ONNX's operators take bf16, and Range takes no 16-bit float.
bool lacks_kernels(const Node& node, ElementType element) {
  return element == ElementType::BF16 || (element == ElementType::F16 && node.is<Range>());
}

Values real_inputs(Builder& b, const Node& node) {
  Values inputs = node.inputs();
  if (node.traits().has_weights && node.input(0)->type().is_quantized() && node.input(2) != nullptr) {
    inputs[2] = bias_with_scales(b, node);
  }
  for (Value*& input : inputs) {
    if (input == nullptr) continue;
    if (input->type().is_quantized()) input = b.add(Dequantize{}, {input});
    if (lacks_kernels(node, input->type().element)) input = b.add(Cast{ElementType::F32}, {input});
  }
  return inputs;
}

// Quantizing clamps too, which is all that most activations of integer operators do.
bool is_implied_by_range(const Activation& activation, const Type& result) {
  if (!result.is_quantized() || !result.quantization->per_tensor()) return false;
  const StoredRange range = stored_range(activation, result);
  return range.low <= result.lowest() && range.high >= result.highest();
}

void note_other_arithmetic(Emitter& e, const Node& node) {
  if (node.traits().keeps_order || !node.result()->type().is_quantized()) return;
  e.writing().notes.note(
      "ONNX computes quantized operators in floats, between DequantizeLinear and QuantizeLinear, so their results can "
      "differ by a step from integer arithmetic");
}

}  // namespace

Value* Site::widened(size_t index) const {
  return input(index) != nullptr ? build::cast(e.b, input(index), element()) : nullptr;
}

Names write_operator(Emitter& e, const Node& node) {
  for (const auto write : {write_conversion, write_control_flow}) {
    if (Names results = write(e, node); !results.empty()) return results;
  }
  const NodeWriter& writer = find_writer(node);
  // A lookup in a table should not dequantize the whole table.
  const bool works_on_stored = node.is<ShapeOf>() || (node.is<Gather>() && node.input(0)->constant() != nullptr &&
                                                      same_storage(node.input(0)->type(), node.result()->type()));
  if (works_on_stored) return writer.write({e, node, node.inputs()});

  Site site = {e, node, real_inputs(e.b, node)};
  const Layout* layout = node.attributes().find<Layout>();
  const bool transposes = layout != nullptr && *layout == Layout::ChannelsLast;
  if (transposes) site.inputs[0] = build::transpose(e.b, site.inputs[0], to_channels_first(4));
  Names results = writer.write(site);

  const Activation* activation = node.attributes().find<Activation>();
  if (activation != nullptr && !is_implied_by_range(*activation, node.result()->type())) {
    results[0] = clamped(e, results[0], site.element(), *activation);
  }
  if (transposes) results[0] = e.op("Transpose", {results[0]}, {{"perm", to_channels_last(4)}});
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& type = node.result(i)->type();
    if (type.is_quantized()) results[i] = quantized(e, results[i], type);
    if (lacks_kernels(node, type.element)) results[i] = e.cast(results[i], ElementType::F32, type.element);
  }
  note_other_arithmetic(e, node);
  return results;
}

Names write_decomposed(const Site& site, const Attributes& attributes) {
  if (!attributes.op().decompose) unsupported("ONNX has no such operator");
  Values inputs;
  for (size_t i = 0; i < site.inputs.size(); ++i) inputs.push_back(site.widened(i));
  Builder plain(site.e.b.graph());
  const Node& whole = *plain.add_many(attributes, inputs)[0]->producer();
  return site.e.names(attributes.op().decompose(attributes, whole, site.e.b));
}

Name as_output(Emitter& e, const Name& name) {
  const GraphProto& out = e.out();
  const auto makes_it = [&](const NodeProto& node) { return std::ranges::count(node.outputs, name) > 0; };
  const bool suits =
      std::ranges::any_of(out.nodes, makes_it) && std::ranges::count(out.outputs, name, &ValueInfoProto::name) == 0;
  return suits ? name : e.op("Identity", {name});
}

}  // namespace sprat::onnx
