// Normalization, attention and recurrent layers.

#include "compose/attention.h"
#include "compose/norms.h"
#include "compose/recurrent_layers.h"
#include "formats/pt2/aten/common.h"
#include "ops/linear.h"

namespace sprat::pt2 {
namespace {

build::Affine affine_of(Call& c) {
  const auto part = [&](const char* name) { return c.has(name) ? c.operand(name) : nullptr; };
  return {part("weight"), part("bias")};
}

double epsilon_of(Call& c) { return c.real("eps", 1e-5); }

Value* norm_by_running_statistics(Call& c) {
  c.ignore({"momentum"});
  return build::batch_norm(c.b, c.self(), c.tensor("running_mean"), c.tensor("running_var"),
                           {c.optional_tensor("weight"), c.optional_tensor("bias")}, epsilon_of(c));
}

// A layer that keeps no running statistics uses its input's, even after eval().
void expect_no_running_statistics(Call& c) {
  c.ignore({"momentum"});
  if (c.has("running_mean")) refuse_training_mode();
}

Value* batch_normalization(Call& c) {
  if (!c.flag("training")) return norm_by_running_statistics(c);
  expect_no_running_statistics(c);
  Value* x = c.self();
  Ints axes = axis_range(0, x->rank());
  std::erase(axes, 1);
  const auto per_channel = [&](Value* kept) { return build::squeeze(c.b, kept, axes); };
  return build::batch_norm(c.b, x, per_channel(build::reduce(c.b, ReduceKind::Mean, x, axes)),
                           per_channel(build::variance(c.b, x, axes)), affine_of(c), epsilon_of(c));
}

Value* instance_normalization(Call& c) {
  if (!c.flag("use_input_stats")) return norm_by_running_statistics(c);
  expect_no_running_statistics(c);
  return build::instance_norm(c.b, c.self(), affine_of(c), epsilon_of(c));
}

Value* group_normalization(Call& c) {
  c.ignore({"N", "C", "HxW"});
  return build::group_norm(c.b, c.self(), c.integer(c.has("group") ? "group" : "num_groups"), affine_of(c),
                           epsilon_of(c));
}

int64_t first_normalized_axis(Call& c) { return -std::ssize(c.shape("normalized_shape")); }

Value* layer_normalization(Call& c) {
  return build::layer_norm(c.b, c.self(), first_normalized_axis(c), affine_of(c), epsilon_of(c));
}

Value* rms_normalization(Call& c) {
  const double epsilon = c.real("eps", c.result_element() == ElementType::F64 ? 0x1p-52 : 0x1p-23);
  return build::rms_norm(c.b, c.self(), first_normalized_axis(c), affine_of(c).scale, epsilon);
}

Value* weight_normalization(Call& c) {
  Value* direction = c.tensor("v");
  Ints axes = axis_range(0, direction->rank());
  if (c.integer("dim", 0) != -1) std::erase(axes, c.axis("dim", direction->rank(), 0));
  return build::mul(c.b, direction, build::div(c.b, c.tensor("g"), vector_norm(c.b, direction, 2, axes)));
}

Value* dot_product_attention(Call& c) {
  c.ignore({"enable_gqa"});
  if (c.real("dropout_p", 0) != 0) refuse_training_mode();
  build::AttentionOptions options = {.mask = c.optional_tensor("attn_mask"), .causal = c.flag("is_causal")};
  if (c.has("scale")) options.scale = c.real("scale");
  return build::attention(c.b, c.tensor("query"), c.tensor("key"), c.tensor("value"), options);
}

using Directions = std::span<const build::RecurrentDirection>;
using RecurrentLayer = build::RecurrentResults (*)(Builder&, Value*, Directions);

build::RecurrentResults torch_lstm(Builder& b, Value* x, Directions directions) {
  return build::lstm_layer(b, x, directions, "ifco");
}

build::RecurrentResults torch_gru(Builder& b, Value* x, Directions directions) {
  return build::gru_layer(b, x, directions, "rzn", true);
}

Value* elman_tanh(Builder& b, Value* x) { return build::unary(b, UnaryKind::Tanh, x); }
Value* elman_relu(Builder& b, Value* x) { return build::clamp(b, x, 0, kInfinity); }

template <Value* (*Activate)(Builder&, Value*)>
build::RecurrentResults torch_elman(Builder& b, Value* x, Directions directions) {
  return build::elman_layer(b, x, directions, Activate);
}

// The parameters and first states list every layer's directions in turn.
std::vector<build::RecurrentDirection> stacked_directions(Call& c, int64_t ways) {
  const Values parameters = c.tensors("params");
  const Values states = c.tensors("hx");
  const int64_t each = c.flag("has_biases") ? 4 : 2;
  const int64_t layers = c.integer("num_layers");
  if (std::ssize(parameters) / (each * ways) != layers || std::ssize(parameters) != layers * each * ways ||
      states[0]->shape() != states.back()->shape()) {
    unsupported("with projections");
  }
  std::vector<build::RecurrentDirection> directions;
  for (int64_t i = 0; i < layers * ways; ++i) {
    const std::span own = std::span(parameters).subspan(i * each, each);
    directions.push_back({
        .input_weights = own[0],
        .recurrent_weights = own[1],
        .input_bias = each == 4 ? own[2] : nullptr,
        .recurrent_bias = each == 4 ? own[3] : nullptr,
        .hidden = build::take(c.b, states[0], 0, i),
        .cell = states.size() > 1 ? build::take(c.b, states[1], 0, i) : nullptr,
        .reverse = i % ways == 1,
    });
  }
  return directions;
}

template <RecurrentLayer Layer>
Values recurrent_stack(Call& c) {
  if (c.has("batch_sizes")) unsupported("on a packed sequence");
  const bool drops = c.real("dropout") != 0;
  if (c.flag("train") && drops) refuse_training_mode();
  const auto batch_first = [&](Value* x) { return c.flag("batch_first") ? x : build::swap_axes(c.b, x, 0, 1); };
  const size_t ways = c.flag("bidirectional") ? 2 : 1;
  const std::vector<build::RecurrentDirection> directions = stacked_directions(c, static_cast<int64_t>(ways));

  Value* x = batch_first(c.self());
  Values hidden;
  Values cells;
  for (size_t first = 0; first < directions.size(); first += ways) {
    const build::RecurrentResults layer = Layer(c.b, x, std::span(directions).subspan(first, ways));
    x = build::concat(c.b, layer.sequences, 2);
    hidden.insert(hidden.end(), layer.hidden.begin(), layer.hidden.end());
    cells.insert(cells.end(), layer.cells.begin(), layer.cells.end());
  }
  if (c.result_type(1).rank() == 4) c.scope().session.has_misrecorded_shapes = true;
  return {batch_first(x), build::stack(c.b, hidden, 0), cells.empty() ? nullptr : build::stack(c.b, cells, 0)};
}

template <RecurrentLayer Layer>
Values recurrent_cell(Call& c) {
  const Values states = c.tensors("hx");
  const build::RecurrentDirection direction = {
      c.tensor("w_ih"),          c.tensor("w_hh"), c.optional_tensor("b_ih"),
      c.optional_tensor("b_hh"), states[0],        states.size() > 1 ? states[1] : nullptr};
  const build::RecurrentResults step = Layer(c.b, build::unsqueeze(c.b, c.self(), {1}), {&direction, 1});
  return {step.hidden[0], step.cells.empty() ? nullptr : step.cells[0]};
}

template <Value* (*Activate)(Builder&, Value*)>
Value* elman_cell(Call& c) {
  const auto term = [&](Key x, Key weights, Key bias) {
    return c.b.add(FullyConnected{}, {c.tensor(x), c.tensor(weights), c.optional_tensor(bias)});
  };
  Value* fed = term(0, "w_ih", "b_ih");
  return Activate(c.b, build::add(c.b, fed, term("hx", "w_hh", "b_hh")));
}

}  // namespace

Translations layer_translations() {
  return {
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
       "_native_batch_norm_legit_functional _batch_norm_no_update",
       batch_normalization},
      {"instance_norm", instance_normalization},
      {"group_norm native_group_norm", group_normalization},
      {"layer_norm native_layer_norm", layer_normalization},
      {"rms_norm _fused_rms_norm", rms_normalization},
      {"_weight_norm _weight_norm_interface", weight_normalization},
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", dot_product_attention},
      {"lstm", recurrent_stack<torch_lstm>},
      {"gru", recurrent_stack<torch_gru>},
      {"rnn_tanh", recurrent_stack<torch_elman<elman_tanh>>},
      {"rnn_relu", recurrent_stack<torch_elman<elman_relu>>},
      {"lstm_cell", recurrent_cell<torch_lstm>},
      {"gru_cell", recurrent_cell<torch_gru>},
      {"rnn_tanh_cell", elman_cell<elman_tanh>},
      {"rnn_relu_cell", elman_cell<elman_relu>},
  };
}

}  // namespace sprat::pt2
