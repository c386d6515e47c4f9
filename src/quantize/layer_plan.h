#pragma once

#include "quantize/handlers.h"

namespace sprat {

// What is to become of one node.
struct LayerChoice {
  const Scheme* scheme = &float_scheme();
  Settings settings;
  // Null if it stays as it is.
  Values (*build)(const Node&, Converter&) = nullptr;
  // It computes in float though it was asked for integers, since it has no such kernel on the target.
  bool is_refused = false;
};

// Indexed by Node::id.
using LayerPlan = std::vector<LayerChoice>;

// Nodes that only move data follow their neighbours, unless an override names them.
LayerPlan plan_layers(const Graph& graph, const QuantizeJob& job);

// The job for a node's bodies, whose layers take on what the overrides say of that node.
QuantizeJob job_inside(const Node& node, const QuantizeJob& job);

bool selects(const LayerOverride& layers, const Node& node);

// A plain f32 value.
bool is_real(const Value* value);

// The tensor that a value is, or that it is dequantized or cast from; else null.
const Tensor* constant_behind(const Value* value);

}  // namespace sprat
