// Ties through the operators that make channels, or sum over them.

#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/queries.h"
#include "ops/recurrent.h"
#include "passes/fuse/layer.h"
#include "prune/dependencies.h"
#include "quantize/layer_plan.h"

namespace sprat {
namespace {

class LayerTies {
 public:
  LayerTies(const Node& node, Dependencies& found) : node_(node), found_(found), map_(found.map) {}

  void tie_weighted() {
    const int64_t axis = channel_axis(node_), groups = groups_of(node_), last = node_.input(1)->rank() - 1;
    if (groups > 1 && !is_constant(1)) return;
    const Channels rows = map_.follow(node_, 1, 0), read = map_.follow(node_, 0, axis);
    const bool is_depthwise = groups > 1 && node_.input(1)->shape()[last] == 1;
    if (is_depthwise) {
      tie_copies(rows, read, node_.input(1)->type().size(0) / groups, true, map_);
    } else if (groups > 1) {
      if (rows.empty()) map_.pin(read);
      found_.equal_runs.push_back({rows, groups});
      found_.equal_runs.push_back({read, groups});
    } else {
      tie_input(read, 1, last);
    }
    if (!is_depthwise) add_reading(0, axis, {1}, groups);
    add_filters(rows, {.weights = 1, .bias = 2, .is_depthwise = is_depthwise});
    map_.give(*node_.result(), axis, rows);
    for (int64_t other = 0; node_.is<FullyConnected>() && other < axis; ++other) pass(0, other, other);
  }

  void tie_matmul(const MatMul& product) {
    const int64_t rank = node_.result()->rank(), a = node_.input(0)->rank() - 2, b = node_.input(1)->rank() - 2;
    const int64_t summed_a = product.transpose_a ? a : a + 1, summed_b = product.transpose_b ? b + 1 : b;
    for (int64_t axis = 0; axis < rank - 2; ++axis) tie_broadcast_axis(node_, axis, map_);
    tie_input(map_.follow(node_, 0, summed_a), 1, summed_b);
    add_reading(0, summed_a, {});
    add_reading(1, summed_b, {});
    pass(0, product.transpose_a ? a + 1 : a, rank - 2);
    const int64_t columns = product.transpose_b ? b : b + 1;
    pass(1, columns, rank - 1);
    if (is_constant(1)) found_.filters.push_back({.node = &node_, .weights = 1, .axis = columns});
  }

  void tie_lstm() {
    const Channels units = tie_units({Lstm::kHidden, Lstm::kCell}), read = map_.follow(node_, Lstm::kX, 2);
    std::vector<size_t> input_weights;
    for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
      tie_input(read, input_weights.emplace_back(Lstm::kInputWeights + gate), 1);
      tie_input(units, Lstm::kRecurrentWeights + gate, 1);
      add_filters(units, {.weights = Lstm::kInputWeights + gate, .bias = Lstm::kBias + gate});
      add_filters(units, {.weights = Lstm::kRecurrentWeights + gate});
    }
    add_reading(Lstm::kX, 2, input_weights);
  }

  void tie_gru() {
    constexpr int64_t kGates = 3;
    const Channels units = tie_units({Gru::kHidden}), rows = map_.follow(node_, Gru::kInputWeights, 0);
    tie_copies(rows, units, kGates, false, map_);
    tie_input(map_.follow(node_, Gru::kX, 2), Gru::kInputWeights, 1);
    tie_input(units, Gru::kRecurrentWeights, 1);
    add_filters(rows, {.weights = Gru::kInputWeights, .bias = Gru::kInputBias});
    add_filters(rows, {.weights = Gru::kRecurrentWeights, .bias = Gru::kRecurrentBias});
    add_reading(Gru::kX, 2, {Gru::kInputWeights});
  }

  void tie_svdf(int64_t rank) {
    enum Input : uint8_t { kX, kFeatureWeights, kTimeWeights, kBias, kMemory };
    const Channels units = map_.fresh(node_.result()->shape()[1]), rows = map_.follow(node_, kFeatureWeights, 0),
                   memory = map_.follow(node_, kMemory, 1);
    tie_copies(rows, units, rank, true, map_);
    tie_copies(memory, rows, node_.input(kTimeWeights)->type().size(1), true, map_);
    tie_input(map_.follow(node_, kX, 1), kFeatureWeights, 1);
    tie_input(rows, kTimeWeights, 0);
    tie_input(units, kBias, 0);
    add_filters(rows, {.weights = kFeatureWeights});
    add_reading(kX, 1, {kFeatureWeights});
    map_.give(*node_.result(0), 1, units);
    map_.give(*node_.result(1), 1, memory);
  }

  // Looking up the rows of a table is a layer whose filters are the table's columns.
  bool tie_embedding(const Gather& gather) {
    if (!is_constant(0) || node_.input(0)->rank() != 2 || gather.axis != 0 || gather.batch_axes != 0) return false;
    pass(0, 1, node_.result()->rank() - 1);
    if (const Type& table = node_.input(0)->type(); is_float(table.element) || table.is_quantized())
      found_.filters.push_back({.node = &node_, .weights = 0, .axis = 1});
    return true;
  }

 private:
  bool is_constant(size_t input) const { return constant_behind(node_.input(input)) != nullptr; }

  void tie_input(const Channels& channels, size_t input, int64_t axis) {
    if (node_.input(input) != nullptr) map_.tie(channels, map_.follow(node_, input, axis));
  }

  void pass(size_t input, int64_t axis, int64_t result_axis) {
    map_.give(*node_.result(), result_axis, map_.follow(node_, input, axis));
  }

  // A recurrent layer's units are the last axis of its states and of all its results.
  Channels tie_units(std::initializer_list<size_t> states) {
    const Channels units = map_.fresh(node_.result()->shape().back());
    for (const size_t state : states) tie_input(units, state, 1);
    for (const Value* result : node_.results()) map_.give(*result, result->rank() - 1, units);
    return units;
  }

  void add_filters(const Channels& rows, Filters filters) {
    filters.node = &node_;
    tie_input(rows, filters.weights, 0);
    if (filters.bias) tie_input(rows, *filters.bias, 0);
    if (is_constant(filters.weights)) found_.filters.push_back(filters);
  }

  void add_reading(size_t input, int64_t axis, std::vector<size_t> weights, int64_t groups = 1) {
    std::erase_if(weights, [&](size_t index) { return !is_constant(index) || node_.input(index)->shape()[0] == 0; });
    if (!is_constant(input)) found_.readings.push_back({&node_, input, axis, std::move(weights), groups});
  }

  const Node& node_;
  Dependencies& found_;
  ChannelMap& map_;
};

}  // namespace

bool tie_layer(const Node& node, Dependencies& found) {
  LayerTies ties(node, found);
  if (node.is<Conv>() || node.is<TransposedConv>() || node.is<FullyConnected>()) {
    ties.tie_weighted();
  } else if (const auto* product = node.get_if<MatMul>()) {
    ties.tie_matmul(*product);
  } else if (node.is<Lstm>()) {
    ties.tie_lstm();
  } else if (node.is<Gru>()) {
    ties.tie_gru();
  } else if (const auto* svdf = node.get_if<Svdf>()) {
    ties.tie_svdf(svdf->rank);
  } else {
    return node.is<Gather>() && ties.tie_embedding(node.as<Gather>());
  }
  return true;
}

}  // namespace sprat
