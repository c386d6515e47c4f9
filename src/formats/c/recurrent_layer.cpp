// LSTM and GRU, with each gate's two products on the tuned kernels.

#include <algorithm>
#include <numeric>

#include "formats/c/packed_weights.h"
#include "formats/c/program_text.h"
#include "ops/function_tables.h"
#include "ops/queries.h"
#include "ops/recurrent.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {
namespace {

bool has_constant_parameters(const Node& node, size_t first) {
  return std::all_of(node.inputs().begin() + static_cast<int64_t>(first), node.inputs().end(),
                     [](const Value* value) { return value == nullptr || value->constant() != nullptr; });
}

// The products of x for every gate, and then those of the hidden state.
std::vector<Filters> products_of(const Node& node) {
  const Type& hidden = node.input(Lstm::kHidden)->type();
  const int64_t units = hidden.size(1);
  const bool is_lstm = node.is<Lstm>();
  const Type sums = hidden.is_quantized()
                        ? Type{}.with_quantization(is_lstm ? ElementType::I16 : ElementType::I32, 0x1p-12F, 0)
                        : hidden;
  std::vector<Filters> products;
  for (const size_t side : {0, 1}) {
    for (int64_t gate = 0; gate < (is_lstm ? 4 : 3); ++gate) {
      Ints rows(units);
      std::iota(rows.begin(), rows.end(), is_lstm ? 0 : gate * units);
      const Value* weights = node.input(is_lstm ? Lstm::kInputWeights + 4 * side + gate : Gru::kInputWeights + side);
      const Value* bias = !is_lstm    ? node.input(Gru::kInputBias + side)
                          : side == 0 ? node.input(Lstm::kBias + gate)
                                      : nullptr;
      Filters filters{node.input(side)->type(), sums, picked_along(*weights->constant(), 0, rows), {}, {}};
      if (bias != nullptr) filters.bias = picked_along(*bias->constant(), 0, rows);
      if (filters.bias && hidden.is_quantized()) {
        const ElementType element = hidden.element == ElementType::I16 ? ElementType::I64 : ElementType::I32;
        filters.bias = Tensor::from_ints({element, {units}}, filters.bias->to_ints());
      }
      products.push_back(std::move(filters));
    }
  }
  return products;
}

class Recurrence {
 public:
  Recurrence(const Node& node, std::shared_ptr<const Program> program, Lowering& lowering)
      : node_(&node), program_(std::move(program)), units_(node.input(Lstm::kHidden)->type().size(1)) {
    for (const Value* input : node.inputs()) {
      const bool is_in_arena = input != nullptr && input->constant() == nullptr;
      inputs_.push_back(is_in_arena ? std::optional(lowering.buffer(input)) : std::nullopt);
    }
    for (const Value* result : node.results()) outputs_.push_back(lowering.buffer(result));
  }

  bool add_product(const Filters& filters, const Lowering& lowering) {
    const std::optional<KernelFamily> family =
        cheapest_kernels(filters, {lowering.core, false, lowering.wants_small_code()});
    if (!family) return false;
    gates_.push_back({*family, PackedWeights(*family, units_, 1, lowering)});
    sum_bytes_ = static_cast<int64_t>(size_of(filters.result.element));
    return true;
  }

  // Scratch holds the sums, a GRU's hidden state after its reset gate, and then what the kernels need.
  Layer layer() const {
    Layer layer{.task = {.writes = outputs_, .scratch = program_->scratch_bytes()}, .inlines_calls = true};
    layer.kernel = "recurrent " + gates_[0].family.name;
    for (const std::optional<plan::BufferId>& input : inputs_) {
      if (input) layer.task.reads.push_back({*input});
    }
    Ints buffers;
    for (const Gate& gate : gates_) {
      buffers.push_back(gate.weights.reserve(layer.task, kernel_scratch() + gate.family.scratch_per_pixel));
      layer.overread = std::max(layer.overread, gate.family.overread);
    }
    layer.task.cost = 2.0 * static_cast<double>(count_macs(*node_));
    layer.write = [*this, buffers](const Site& site, Source& source) { return text(site, buffers, source); };
    return layer;
  }

 private:
  struct Gate {
    KernelFamily family;
    PackedWeights weights;
  };

  int64_t reset_offset() const { return round_up(std::ssize(gates_) * units_ * sum_bytes_, 8); }
  int64_t kernel_scratch() const { return reset_offset() + (resets_first() ? round_up(4 * units_, 8) : 0); }
  bool resets_first() const { return node_->is<Gru>() && !node_->as<Gru>().reset_after_matmul; }

  // The operator's own program sets the states up, and its last call has the scales.
  std::string start_text(const Site& site, Source& source) const {
    Addresses addresses{.scratch = fmt::format("arena + {}", site.scratch())};
    for (const std::optional<plan::BufferId>& input : inputs_)
      addresses.inputs.push_back(input ? site.whole(*input) : "");
    for (const plan::BufferId output : outputs_) addresses.outputs.push_back(site.whole(output));
    return calls_text(*program_, std::span(program_->calls()).first(program_->calls().size() - 1), addresses, source);
  }

  std::string scales_text(Source& source) const {
    std::string text;
    for (const std::string_view type : {"sprat_hidden_scaling", "sprat_cell_scaling"}) {
      if (const Record* record = find_record(program_->calls().back(), type))
        text += ", " + record_text(*record, source);
    }
    return text.empty() ? text : ", " + source.constant(sigmoid_table()) + text;
  }

  std::string step_text(const Site& site, const Ints& buffers, Source& source) const {
    const bool is_float = !node_->input(0)->type().is_quantized();
    const auto call = [&](std::string_view name, const std::string& arguments) {
      const std::string kernel = fmt::format("sprat_{}_{}", name, is_float ? "f32" : "quantized");
      source.count(
          {kernel,
           {{"resets_first", resets_first()}, {"clips", node_->is<Lstm>() && node_->as<Lstm>().cell_clip > 0}}});
      return fmt::format("{}((const void *)sums, {}, (void *)hidden, {}{});\n", kernel, units_, arguments,
                         scales_text(source));
    };
    std::string text;
    for (size_t index = 0; index < gates_.size(); ++index) {
      const Gate& gate = gates_[index];
      std::string vector = index < gates_.size() / 2 ? "x" : "hidden";
      if (resets_first() && index + 1 == gates_.size()) {
        vector = fmt::format("sums + {}", reset_offset());
        text += call("gru_reset", fmt::format("(void *)({})", vector));
      }
      const std::string product =
          fmt::format("{}({}, weights, sums + {} + {}, sums + {});\n",
                      gate.family.define({1, gate.weights.channels_in_part()}, source), vector,
                      index * units_ * sum_bytes_, gate.weights.start_of_part(sum_bytes_), kernel_scratch());
      text += fmt::format("{{\n{}}}\n",
                          indented(gate.weights.for_each_part(product, site.scratch() + buffers[index], source)));
      source.count({"gate"});
    }
    if (node_->is<Gru>()) return text + call("gru_step", resets_first() ? "0" : "1");
    const float clip = node_->as<Lstm>().cell_clip;
    const std::string cell =
        fmt::format("(void *)({} + item * {})", site.whole(outputs_[2]), units_ * (is_float ? 4 : 2));
    return text + call("lstm_step", is_float ? cell + ", " + float_literal(clip > 0 ? clip : kInfinity) : cell);
  }

  std::string text(const Site& site, const Ints& buffers, Source& source) const {
    const Type& x = node_->input(0)->type();
    const auto element = static_cast<int64_t>(size_of(x.element));
    const bool reverse = node_->is<Lstm>() ? node_->as<Lstm>().reverse : node_->as<Gru>().reverse;
    const std::string row =
        fmt::format("item * {} + {}", x.size(1), reverse ? fmt::format("{} - step", x.size(1) - 1) : "step");
    std::string step = fmt::format("const int32_t row = {};\nconst int8_t *const x = {} + row * {};\n", row,
                                   site.whole(inputs_[0].value_or(0)), x.size(2) * element);
    step += step_text(site, buffers, source);
    step += copy_statement(fmt::format("{} + row * {}", site.whole(outputs_[0]), units_ * element), "hidden",
                           units_ * element, source);
    source.count({"recurrence", {{"items", x.size(0) > 1}, {"steps", x.size(1) > 1}}});
    return fmt::format(
        "{}int8_t *const sums = arena + {};\nfor (int32_t item = 0; item < {}; ++item) {{\n"
        "  int8_t *const hidden = {} + item * {};\n  for (int32_t step = 0; step < {}; ++step) {{\n{}  }}\n}}\n",
        start_text(site, source), site.scratch(), x.size(0), site.whole(outputs_[1]), units_ * element, x.size(1),
        indented(indented(step)));
  }

  const Node* node_;
  std::shared_ptr<const Program> program_;
  int64_t units_;
  int64_t sum_bytes_ = 4;
  std::vector<std::optional<plan::BufferId>> inputs_;
  std::vector<plan::BufferId> outputs_;
  std::vector<Gate> gates_;
};

}  // namespace

std::optional<Layer> recurrent_layer(const Node& node, Lowering& lowering) {
  if (!node.is<Lstm>() && !node.is<Gru>()) return std::nullopt;
  const size_t first_parameter = node.is<Lstm>() ? size_t{Lstm::kInputWeights} : size_t{Gru::kInputWeights};
  const Type& x = node.input(0)->type();
  if (node.input(0)->constant() != nullptr || !has_constant_parameters(node, first_parameter)) return std::nullopt;
  if (x.element_count() == 0 || node.result()->type().element_count() == 0 || node.result()->type().size(2) < 2)
    return {};

  // Other types are converted around the kernel, or have one of their own.
  const auto program = std::make_shared<const Program>(node);
  const Call& last = program->calls().back();
  const bool is_one_kernel = find_record(last, x.is_quantized() ? "sprat_hidden_scaling" : "sprat_sequence") != nullptr;
  if (!is_one_kernel) return std::nullopt;

  Recurrence recurrence(node, program, lowering);
  for (const Filters& filters : products_of(node)) {
    if (!recurrence.add_product(filters, lowering)) return std::nullopt;
  }
  return recurrence.layer();
}

}  // namespace sprat::c
