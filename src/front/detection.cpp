#include "front/detection.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/conversion.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

size_t output_index(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const Port& port : graph.output_ports()) {
    if (name == port.name || name == port.signature_name) return names.size();
    names.push_back(printable(port.name));
  }
  throw Error(ErrorKind::Usage, fmt::format("the model has no output '{}'", printable(name)),
              "its outputs are: " + join(names));
}

// The integers behind a float value, if it is made from some with one scale.
Value* before_dequantizing(Value* value) {
  const Node* source = value->producer_if<Dequantize>();
  return source != nullptr && source->input(0)->type().quantization->per_tensor() ? source->input(0) : value;
}

Value* in_f32(Builder& b, Value* value) {
  return value->type().is_quantized() ? b.add(Dequantize{}, {value}) : build::cast(b, value, ElementType::F32);
}

// As [1, anchors, the rest]. An open batch must be 1 when the model runs.
Value* by_anchor(Builder& b, Value* value, int64_t anchors, const std::string& name) {
  const Shape& shape = value->shape();
  const Dim count = product(std::span(shape).subspan(shape.size() > 2 && may_be_equal(shape[0], 1) ? 1 : 0));
  const bool is_real = is_float(value->type().element) || value->type().is_quantized();
  if (!is_real || shape.empty() || !count.is_number() || (count != shape.back() * anchors && count != Dim(anchors))) {
    usage_error("the output '{}' is {}, which does not suit {}", printable(name), value->type().to_string(),
                counted(anchors, "anchor"));
  }
  return build::reshape(b, before_dequantizing(value), {1, anchors, count.number() / anchors});
}

Value* as_probabilities(Builder& b, Value* scores, ScoreFunction function) {
  if (function == ScoreFunction::None) return scores;
  const Attributes op = function == ScoreFunction::Sigmoid ? Attributes(Unary{UnaryKind::Sigmoid}) : Softmax{.axis = 2};
  const Type& type = scores->type();
  if (!type.is_quantized()) return b.add(op, {scores});
  // The ranges that integer kernels insist on.
  const bool is_wide = type.element == ElementType::I16;
  return b.add_as(
      type.with_quantization(type.element, is_wide ? 1.0F / 32768 : 1.0F / 256, is_wide ? 0 : lowest_of(type.element)),
      op, {scores});
}

Values add_detect_boxes(Builder& b, const DetectBoxes& op, Value* codes, Value* scores, Value* anchors) {
  if (op.quantizable && codes->type().is_quantized() && scores->type().is_quantized()) {
    if (const Tensor* known = before_dequantizing(anchors)->constant())
      return b.add_many(op, {codes, scores, b.constant(Tensor::of(anchors->shape(), known->to_reals()))});
  }
  return b.add_many(op, {in_f32(b, codes), in_f32(b, scores), anchors});
}

}  // namespace

void add_post_process(Graph& graph, const RawDetector& detector, DetectBoxes op) {
  const size_t codes_at = output_index(graph, detector.boxes), scores_at = output_index(graph, detector.scores);
  if (codes_at == scores_at) usage_error("the boxes and the scores must be different outputs");
  Builder b(graph);
  b.set_origin(Origin{.name = "detection"});
  const int64_t anchors = detector.anchors.type().size(0);
  Value* codes = by_anchor(b, graph.outputs()[codes_at], anchors, detector.boxes);
  Value* scores = by_anchor(b, graph.outputs()[scores_at], anchors, detector.scores);
  if (codes->type().size(2) < 4)
    usage_error("'{}' has fewer than 4 numbers for each anchor", printable(detector.boxes));
  op.classes = scores->type().size(2) - (detector.has_background ? 1 : 0);
  if (op.classes < 1) usage_error("'{}' has no score but the background's", printable(detector.scores));
  codes = detector.x_first ? build::gather(b, codes, build::ints(b, {1, 0, 3, 2}, ElementType::I32), 2)
                           : build::slice(b, codes, 2, 0, 4);
  const Values results =
      add_detect_boxes(b, op, codes, as_probabilities(b, scores, detector.function), b.constant(detector.anchors));

  graph.remove_output(std::max(codes_at, scores_at));
  graph.remove_output(std::min(codes_at, scores_at));
  const std::array<std::string, 4> names = {"boxes", "classes", "scores", "count"};
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(graph.output_ports(), names[i], &Port::name) > 0)
      usage_error("the model has another output named '{}'", names[i]);
    results[i]->set_name(names[i]);
    graph.add_output({names[i]}, results[i]);
  }
  graph.remove_dead_nodes();
}

Node* find_post_process(const Graph& graph) {
  std::vector<Node*> nodes = graph.nodes();
  std::erase_if(nodes, [](const Node* node) { return !node->is<DetectBoxes>(); });
  return nodes.size() == 1 ? nodes[0] : nullptr;
}

void change_post_process(Graph& graph, Node& node, const DetectBoxes& op, const std::optional<Tensor>& anchors) {
  if (anchors && anchors->type().shape != node.input(2)->shape())
    usage_error("there are {} anchors, but the model needs {}", anchors->type().size(0), node.input(2)->type().size(0));
  Builder b(graph);
  b.insert_before(&node);
  b.set_origin(node.shared_origin());
  const Values results = add_detect_boxes(b, op, before_dequantizing(node.input(0)), before_dequantizing(node.input(1)),
                                          anchors ? b.constant(*anchors) : node.input(2));
  for (size_t i = 0; i < results.size(); ++i) {
    Value& old = *node.result(i);
    const auto is_inside = [](const Use& use) { return !use.user->is<Return>(); };
    if (old.shape() != results[i]->shape() && std::ranges::any_of(old.uses(), is_inside))
      usage_error("the model goes on to compute with its detections, so their number cannot change");
    results[i]->set_name(old.name());
    graph.replace_all_uses(old, *results[i]);
  }
  graph.remove_dead_nodes();
}

}  // namespace sprat
