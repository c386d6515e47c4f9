#include "passes/layout/io_layout.h"

#include <set>

#include "ops/movement.h"
#include "ops/picture.h"
#include "ops/window.h"
#include "passes/layout/views.h"
#include "passes/match.h"

namespace sprat {
namespace {

constexpr int64_t kImageRank = 4;

// Searches outwards from a port, through transposes and operators that keep their axes.
std::optional<int64_t> channel_axis_of_port(Value* port) {
  // In each, transpose(root, order) lines up with the port.
  std::vector<View> reached = {view_behind(port)};
  std::set<size_t> seen = {reached[0].root->id()};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Terminal& terminal : terminals_of(*reached[i].root)) {
      const Node* node = terminal.node;
      if (node == nullptr || node->is<Return>()) continue;
      const Ints to_port = compose(inverse(terminal.order), reached[i].order);
      if (const Layout* layout = node->attributes().find<Layout>(); layout != nullptr && terminal.index == 0) {
        return inverse(to_port)[channel_axis(*layout)];
      }
      if (node->is<PreparePixels>()) return inverse(to_port)[channel_axis(Layout::ChannelsLast)];
      if (!node->op().axes) continue;
      for (const Values* values : {&node->inputs(), &node->results()}) {
        for (Value* value : *values) {
          if (value == nullptr || value->rank() != kImageRank || value->constant() != nullptr) continue;
          const View view = view_behind(value);
          if (seen.insert(view.root->id()).second) reached.push_back({view.root, compose(view.order, to_port)});
        }
      }
    }
  }
  return std::nullopt;
}

Ints order_for_port(Value* port, Format source, Layout wanted) {
  if (port->rank() != kImageRank) return {};
  const Layout usual = source == Format::Pt2 || source == Format::Onnx ? Layout::ChannelsFirst : Layout::ChannelsLast;
  const Layout other = wanted == Layout::ChannelsLast ? Layout::ChannelsFirst : Layout::ChannelsLast;
  if (channel_axis_of_port(port).value_or(channel_axis(usual)) != channel_axis(other)) return {};
  return wanted == Layout::ChannelsLast ? to_channels_last(kImageRank) : to_channels_first(kImageRank);
}

}  // namespace

bool move_input_channels(Graph& graph, Format source, Layout wanted) {
  bool has_changed = false;
  for (Value* input : graph.public_inputs()) {
    const Ints order = order_for_port(input, source, wanted);
    if (order.empty()) continue;
    has_changed = true;
    const std::vector<Use> uses = input->uses();
    input->set_type(infer_types(Transpose{order}, {{&input->type()}}).at(0));
    Value* as_before = Builder(graph).add(Transpose{inverse(order)}, {input});
    for (const Use& use : uses) use.user->set_input(use.index, as_before);
  }
  graph.tidy();
  return has_changed;
}

bool move_output_channels(Graph& graph, Format source, Layout wanted) {
  bool has_changed = false;
  for (size_t index = 0; index < graph.output_ports().size(); ++index) {
    Value* output = graph.outputs()[index];
    const Ints order = order_for_port(output, source, wanted);
    if (order.empty()) continue;
    has_changed = true;
    graph.set_output(index, Builder(graph).add(Transpose{order}, {output}));
  }
  graph.tidy();
  return has_changed;
}

}  // namespace sprat
