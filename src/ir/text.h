#pragma once

#include <functional>
#include <optional>

#include "ir/model.h"

// The text form, for traces and tests:
//
//   graph(%x: f32[1,8,8,3], %n: i8[batch,4]<0.5:-3>) {
//     %w = f32[4,3,3,3] random(1)                       // seeded; random(seed, low, high) sets the real range
//     %a = conv(%x, %w, f32[4] {1, 2, 3, 4}) {stride = [2,2], activation = [0,6]}
//     %b, %c = split(%a) {axis = 3, sizes = [1,3]}
//     %d = add(%n, i8[]<0.5:0> {7}) : i8<0.25:0>        // a result's storage; its shape may be left out
//     return relu(%b), %d
//   }
//
// Calls and constants may stand wherever a value does, and `_` is an absent input. Listed elements are stored values,
// and a single one fills the tensor. Fields that have their default are left out. `relu` and `relu6` are clamps.
// Bodies follow their node as `graph(...) {...}`. Among the inputs, `state %h = f32[4] {0}` declares a state, whose
// next value is returned after the outputs. `return %a as "scores"` names an output.

namespace sprat {

struct PrintOptions {
  // Larger constants appear as a hash, `f32[8,64] #9f3a...`, which does not parse back.
  int64_t most_elements = 16;
};

std::string to_text(const Graph& graph, const PrintOptions& options = {});
std::string to_text(const Model& model, const PrintOptions& options = {});
// "{stride = [2,2]}", or nothing if every field has its default.
std::string fields_to_text(const Attributes& attributes);

// Gives an operator's default attributes: find_operator in ops/registry.h.
using OperatorLookup = std::function<std::optional<Attributes>(std::string_view)>;

// These throw Malformed, naming the line.
std::shared_ptr<Graph> parse_graph(std::string_view text, const OperatorLookup& lookup);
Type parse_type(std::string_view text);
// "f32[2] {1, 2}"
Tensor parse_tensor(std::string_view text);

}  // namespace sprat
