#include "formats/c/routine.h"

#include <algorithm>
#include <bit>
#include <map>

#include "formats/c/fusion.h"
#include "formats/c/sound_layer.h"
#include "ops/queries.h"
#include "support/checked_math.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::c {
namespace {

Layer layer_for(const Node& node, Lowering& lowering) {
  for (const auto make : {state_layer, view_layer, control_layer, weighted_layer, matmul_layer, transposed_layer,
                          pool_layer, recurrent_layer, softmax_layer, sound_layer}) {
    if (std::optional<Layer> layer = make(node, lowering)) return std::move(*layer);
  }
  return program_layer(node, lowering);
}

Layer described(Layer layer, const std::vector<const Node*>& nodes) {
  std::vector<std::string> operators;
  for (const Node* node : nodes) {
    operators.emplace_back(node->op_name());
    layer.macs += count_macs(*node);
  }
  layer.task.name = fmt::format("{} {}", join(operators, "+"), nodes.front()->name());
  layer.shape = to_string(nodes.back()->result()->shape());
  return layer;
}

std::vector<Layer> layers_for(const Group& group, Lowering& lowering) {
  if (group.node != nullptr && is_framed_on_demand(*group.node)) return {};
  if (group.node != nullptr && !group.steps.empty()) {
    std::optional<Layer> fused = residual_layer(*group.node, group.steps[0], lowering);
    if (fused) return {described(std::move(*fused), group.nodes())};
  }
  std::vector<Layer> layers;
  if (group.node != nullptr) layers.push_back(described(layer_for(*group.node, lowering), {group.node}));
  if (!group.steps.empty()) {
    layers.push_back(described(loop_layer(group.steps, group.kept, lowering), Group{.steps = group.steps}.nodes()));
  }
  return layers;
}

Layer copy_layer(std::string name, plan::Task task, int64_t bytes,
                 std::function<std::pair<std::string, std::string>(const Site&, Source&)> to_and_from) {
  task.name = std::move(name);
  task.cost = static_cast<double>(bytes);
  return {.task = std::move(task),
          .kernel = "copy",
          .write = [bytes, to_and_from = std::move(to_and_from)](const Site& site, Source& source) {
            const auto [to, from] = to_and_from(site, source);
            return copy_statement(to, from, bytes, source);
          }};
}

// A loop over a table of the stage's steps, with a call for each of its layers.
std::string interleaved(const plan::Stage& stage, const std::vector<std::string>& calls, Source& source) {
  if (calls.size() == 1) {
    return fmt::format("for (int32_t row = 0; row < {}; ++row) {{\n{}}}\n", stage.steps.size(), indented(calls[0]));
  }
  constexpr int64_t kMembers = 32;
  Ints codes;
  for (const plan::Step& step : stage.steps) codes.push_back(step.row * kMembers + step.member);
  const ElementType element = std::ranges::max(codes) <= UINT16_MAX ? ElementType::U16 : ElementType::I32;
  const std::string table = source.constant(Tensor::from_ints({element, {std::ssize(codes)}}, codes), false);

  std::string cases;
  for (size_t member = 0; member < calls.size(); ++member) {
    cases += fmt::format("case {}:\n{}  break;\n", member, indented(calls[member]));
  }
  source.count_outside({"stage", {{"layers", std::ssize(calls)}}});
  return fmt::format(
      "for (int32_t step = 0; step < {0}; ++step) {{\n  const int32_t row = {1}[step] / {2};\n"
      "  switch ({1}[step] % {2}) {{\n{3}  }}\n}}\n",
      codes.size(), table, kMembers, indented(indented(cases)));
}

// What any layer's function has. Rings whose length is no power of two need a real division.
Piece frame_of(const plan::Task& task, const plan::Plan& plan, bool in_steps) {
  std::vector<plan::BufferId> buffers = task.writes;
  for (const plan::Read& read : task.reads) buffers.push_back(read.buffer);
  int64_t rings = 0, odd_rings = 0;
  for (const plan::BufferId buffer : buffers) {
    const int64_t rows = plan.ring_rows[buffer];
    if (rows > 1) ++(std::has_single_bit(static_cast<uint64_t>(rows)) ? rings : odd_rings);
  }
  return {"layer", {{"in_steps", in_steps}, {"rings", rings}, {"odd_rings", odd_rings}}};
}

}  // namespace

Routine::Routine(const Graph& graph, const COptions& options, const std::string& prefix) : lowering_(options, prefix) {
  plan::Workload& workload = lowering_.workload;
  for (const Value* input : graph.public_inputs()) workload.inputs.push_back(lowering_.buffer(input));

  // Other states than residents are copied into the arena and back. An empty buffer keeps the copies in that order.
  std::map<size_t, plan::BufferId> loaded;
  for (size_t index = 0; index < graph.states().size(); ++index) {
    const Value* value = graph.inputs()[graph.public_inputs().size() + index];
    const int64_t offset = state_offsets_.emplace_back(state_bytes_);
    state_bytes_ += round_up(value->type().byte_size(), 4);
    if (keep_in_place(graph, index, offset, lowering_)) continue;
    const plan::BufferId buffer = lowering_.buffer(value);
    loaded[index] = workload.add_buffer({});
    add(copy_layer("load " + graph.states()[index].name, {.writes = {buffer, loaded[index]}}, value->type().byte_size(),
                   [=](const Site& site, Source&) { return std::pair(site.whole(buffer), state_address(offset)); }));
  }
  add_nodes(graph);
  for (const Value* output : graph.public_outputs()) workload.outputs.push_back(materialize(output));
  for (const auto& [index, token] : loaded) {
    const Value* value = graph.outputs()[graph.public_outputs().size() + index];
    const plan::BufferId buffer = materialize(value);
    const int64_t offset = state_offsets_[index];
    add(copy_layer("store " + graph.states()[index].name, {.reads = {{buffer}, {token}}}, value->type().byte_size(),
                   [=](const Site& site, Source&) { return std::pair(state_address(offset), site.whole(buffer)); }));
  }
}

void Routine::add(Layer layer) {
  overread_ = std::max(overread_, layer.overread);
  extra_stack_ = std::max(extra_stack_, layer.extra_stack);
  lowering_.workload.tasks.push_back(layer.task);
  layers_.push_back(std::move(layer));
}

void Routine::add_nodes(const Graph& graph) {
  std::vector<std::string> refusals;
  std::string hint;
  for (const Group& group : group_nodes(graph, lowering_)) {
    const Node* node = group.nodes().front();
    try {
      if (node->results().empty()) unsupported("it is run only for its effects");
      for (Layer& layer : layers_for(group, lowering_)) add(std::move(layer));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.within(node->describe());
      refusals.push_back(fmt::format("\n  {}: {}", node->describe(), error.what()));
      if (hint.empty()) hint = error.hint();
    }
  }
  if (refusals.empty()) return;
  throw Error(ErrorKind::Unsupported,
              fmt::format("{} cannot be written as C{}", counted(std::ssize(refusals), "operator"), join(refusals, "")),
              hint.empty() ? "cut the model before them with `sprat extract`" : hint);
}

plan::BufferId Routine::materialize(const Value* value) {
  if (value->constant() == nullptr) return lowering_.buffer(value);
  const plan::BufferId buffer = lowering_.workload.add_buffer({value->type().byte_size(), 1, 8});
  add(copy_layer("constant " + value->name(), {.writes = {buffer}}, value->type().byte_size(),
                 [=](const Site& site, Source& source) {
                   return std::pair(site.whole(buffer), source.constant(*value->constant()));
                 }));
  return buffer;
}

void Routine::plan_memory(std::optional<int64_t> budget) {
  if (budget) budget = std::max<int64_t>(*budget - overread_, 0);
  plan_ = plan::make_plan(lowering_.workload, budget);
}

std::vector<std::string> Routine::fullest_layers() const {
  std::vector<std::string> names;
  if (plan_.stages.empty()) return names;
  for (const plan::TaskId task : plan_.stages[plan_.fullest_stage].tasks) names.push_back(layers_[task].task.name);
  return names;
}

std::vector<ArenaBlock> Routine::arena_blocks() const {
  const plan::Workload& workload = lowering_.workload;
  std::map<plan::BufferId, ArenaBlock> buffers;
  const auto use = [&](plan::BufferId id, const std::string& name, int64_t step) {
    const plan::Buffer& buffer = workload.buffers[id];
    const int64_t bytes = plan_.ring_rows[id] > 0 ? plan_.ring_rows[id] * buffer.pitch() : buffer.bytes;
    buffers.try_emplace(id, name, plan_.offsets[id], bytes, step).first->second.last_step = step;
  };
  std::vector<ArenaBlock> blocks;
  for (const plan::BufferId input : workload.inputs) use(input, "input", 0);
  for (int64_t step = 0; const plan::Stage& stage : plan_.stages) {
    for (const plan::TaskId id : stage.tasks) {
      const plan::Task& task = workload.tasks[id];
      for (const plan::Read& read : task.reads) use(read.buffer, task.name, step);
      for (const plan::BufferId written : task.writes) use(written, task.name, step);
      if (!stage.steps.empty() && task.carry > 0)
        blocks.push_back({task.name, plan_.carry_offsets[id], task.carry, step, step});
    }
    if (stage.scratch > 0)
      blocks.push_back({"scratch", plan_.scratch_offsets[stage.tasks[0]], stage.scratch, step, step});
    ++step;
  }
  for (const plan::BufferId output : workload.outputs)
    use(output, "output", std::max<int64_t>(std::ssize(plan_.stages) - 1, 0));
  for (const auto& [id, block] : buffers) blocks.push_back(block);
  return blocks;
}

std::string Routine::write(Source& source, std::vector<CLayer>* listed) const {
  std::string text;
  for (const plan::Stage& stage : plan_.stages) {
    const bool in_steps = !stage.steps.empty();
    std::vector<std::string> calls;
    for (const plan::TaskId task : stage.tasks) {
      const Layer& layer = layers_[task];
      if (!layer.write) continue;
      const std::string body = layer.write(Site(lowering_.workload, plan_, task, in_steps), source);
      const std::string name = source.unique_name("layer");
      source.add_function(fmt::format(
          "/* {} {} */\nstatic SPRAT_NOINLINE {}int {}(int8_t *arena, const {}_context *context{}) {{\n"
          "  (void)arena, (void)context{};\n{}  return 0;\n}}\n",
          comment_text(layer.task.name), layer.shape, layer.inlines_calls ? "SPRAT_FLATTEN " : "", name,
          lowering_.prefix, in_steps ? ", int32_t row" : "", in_steps ? ", (void)row" : "", indented(body)));
      source.count(frame_of(layer.task, plan_, in_steps));
      source.end_function(name);
      source.count_outside({"run_layer"});
      const std::string call = fmt::format("{}(arena, context{})", name, in_steps ? ", row" : "");
      if (listed == nullptr) {
        calls.push_back(fmt::format("if ({} != 0) return 1;\n", call));
      } else {
        calls.push_back(fmt::format("RUN_LAYER({}, {});\n", listed->size(), call));
        listed->push_back(
            {layer.task.name, layer.kernel + (in_steps ? ", by rows" : ""), layer.shape, layer.macs, name});
      }
    }
    text += in_steps ? interleaved(stage, calls, source) : join(calls, "");
  }
  return text;
}

}  // namespace sprat::c
