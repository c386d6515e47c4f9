#include "quantize/scales.h"

#include <algorithm>
#include <cmath>

#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "quantize/observers.h"
#include "support/error.h"
#include "support/text.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr Interval kAllReals = {-kInfinity, kInfinity};

ScaleRule scale_rule_of(const Node& node) { return node.op().scales(node.attributes()); }

bool suits_scheme(const Type& type, const Scheme& scheme) {
  return type.element == scheme.activations && type.is_quantized() && type.quantization->per_tensor() &&
         (type.element != ElementType::I16 || type.zero_point() == 0);
}

// The type that the source itself quantizes a value to, if nothing else reads it.
std::optional<Type> declared_storage(const Value& value, const Scheme& scheme) {
  const Node* user = value.only_user();
  if (user == nullptr || !user->is<Quantize>() || !suits_scheme(user->result()->type(), scheme)) return std::nullopt;
  return user->result()->type().with_shape({});
}

// Also finds x * sigmoid(x), which is how targets without SiLU get it.
std::optional<Attributes> only_reader(const Value& value) {
  if (const Node* user = value.only_user()) return user->is<Unary>() ? std::optional(user->attributes()) : std::nullopt;
  for (size_t i = 0; value.uses().size() == 2 && i < 2; ++i) {
    const Node &gate = *value.uses()[i].user, *product = value.uses()[1 - i].user;
    if (gate.op_name() == "sigmoid" && product->op_name() == "mul" && gate.result()->only_user() == product) {
      return Unary{UnaryKind::Silu};
    }
  }
  return std::nullopt;
}

bool is_ranked(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    return use.user->is<Return>() || use.user->is<Softmax>() || use.user->is<ArgReduce>() || use.user->is<TopK>();
  });
}

std::optional<std::span<const float>> input_examples(const Value& value, const Statistics& statistics) {
  const Value* source = &value;
  while (source->producer() != nullptr && source->producer()->traits().moves_data)
    source = source->producer()->input(0);
  return source->is_graph_input() ? std::optional(std::span(statistics[source->id()].examples)) : std::nullopt;
}

std::string describe_value(const Value& value) {
  return value.producer() != nullptr ? value.producer()->describe() : "'" + printable(value.name()) + "'";
}

}  // namespace

const Settings& settings_for(const Value& value, const LayerPlan& layers) {
  static const Settings kNone;
  if (value.producer() != nullptr) return layers[value.producer()->id()].settings;
  for (const Use& use : value.uses()) {
    if (!use.user->is<Return>()) return layers[use.user->id()].settings;
  }
  return kNone;
}

ScalePlan::ScalePlan(const Graph& graph, const LayerPlan& layers, const Statistics& statistics, const QuantizeJob& job,
                     Notes& notes)
    : layers_(&layers), statistics_(&statistics), job_(&job) {
  find_useful_ranges(graph);
  for (const Node* node : graph.nodes()) {
    if (layers[node->id()].scheme->is_integer() && !node->is<Quantize>()) add_node(*node, *layers[node->id()].scheme);
  }
  for (size_t i = 0; i < graph.states().size(); ++i) {
    const auto before = slots_by_value_.find(graph.inputs()[graph.input_ports().size() + i]->id());
    const auto after = slots_by_value_.find(graph.outputs()[graph.output_ports().size() + i]->id());
    if (before == slots_by_value_.end() || after == slots_by_value_.end()) continue;
    const Slot &first = slots_[root_of(before->second)], &second = slots_[root_of(after->second)];
    if (first.scheme->has_activations_of(*second.scheme) && !first.storage && !second.storage)
      tie(before->second, after->second);
  }
  solve();
  for (const Node* node : graph.nodes()) {
    if (node->is<Concat>() && layers[node->id()].scheme->is_integer()) warn_of_lost_parts(*node, notes);
  }
}

size_t ScalePlan::slot_of(const Value& value, const Scheme& scheme) {
  for (auto [entry, end] = slots_by_value_.equal_range(value.id()); entry != end; ++entry) {
    if (slots_[entry->second].scheme->has_activations_of(scheme)) return entry->second;
  }
  Slot slot = {&value, &scheme, slots_.size()};
  if (const Node* source = value.producer_if<Dequantize>(); source && suits_scheme(source->input(0)->type(), scheme)) {
    slot.storage = source->input(0)->type().with_shape({});
  }
  for (const Use& use : value.uses()) {
    const bool is_inside = !use.user->is<Return>() && !use.user->is<Quantize>();
    slot.is_read = slot.is_read || !is_inside || !(*layers_)[use.user->id()].scheme->has_activations_of(scheme);
  }
  slots_by_value_.emplace(value.id(), slots_.size());
  slots_.push_back(std::move(slot));
  return slots_.size() - 1;
}

size_t ScalePlan::root_of(size_t slot) const {
  while (slots_[slot].parent != slot) slot = slots_[slot].parent;
  return slot;
}

void ScalePlan::tie(size_t first, size_t second) {
  const auto [root, other] = std::minmax({root_of(first), root_of(second)});
  if (!slots_[root].storage) slots_[root].storage = slots_[other].storage;
  slots_[other].parent = slots_[first].parent = slots_[second].parent = root;
}

bool ScalePlan::may_share(const Node& node, const Value& input, size_t slot) const {
  constexpr float kMostWidening = 4;
  const std::optional<Type>& fixed = slots_[root_of(slot)].storage;
  const Interval wanted = seen_range(*node.result());
  if (!fixed) {
    const bool is_widened = wanted.joined({}).width() > kMostWidening * seen_range(input).joined({}).width();
    return !(is_widened && input.uses().size() > 1 && input.producer() != nullptr && node.is<Concat>());
  }
  if (node.is<Pad>() && node.as<Pad>().value == 0) return true;
  const auto is_alike = [&](const Value* other) {
    if (!is_real(other)) return true;
    const auto found = slots_by_value_.find(other->id());
    const std::optional<Type>& storage =
        found == slots_by_value_.end() ? std::nullopt : slots_[root_of(found->second)].storage;
    return storage && same_storage(*storage, *fixed);
  };
  if (node.is<Pad>())
    return interval_of(*fixed).joined(wanted).width() <= interval_of(*fixed).width() + 2 * fixed->scale();
  return std::ranges::all_of(node.inputs(), is_alike);
}

// The hidden state stays within -1..1, unless it starts outside.
void ScalePlan::add_recurrent_node(const Node& node, const Scheme& scheme) {
  const Value& first_hidden = *node.input(1);
  const Interval range = seen_range(first_hidden).joined({-1, 1});
  const Type hidden = range.magnitude() > 1 ? activation_storage(scheme, range) : fixed_storage(scheme, range);
  for (const size_t result : {0, 1}) slots_[slot_of(*node.result(result), scheme)].storage = hidden;
  slots_[slot_of(*node.input(0), scheme)].is_read = true;
  if (constant_behind(&first_hidden) != nullptr) return;
  const size_t slot = slot_of(first_hidden, scheme);
  slots_[slot].is_read = true;
  if (root_of(slot) == slot && !slots_[slot].storage && first_hidden.only_user() != nullptr)
    slots_[slot].storage = hidden;
}

void ScalePlan::add_node(const Node& node, const Scheme& scheme) {
  if (node.is<Lstm>() || node.is<Gru>()) return add_recurrent_node(node, scheme);
  const ScaleRule rule = scale_rule_of(node);
  std::vector<size_t> results;
  for (const Value* result : node.results()) {
    if (!is_real(result)) continue;
    results.push_back(slot_of(*result, scheme));
    if (rule.kind == ScaleRule::Kind::Fixed)
      slots_[results.back()].storage = fixed_storage(scheme, {rule.low, rule.high});
    if (rule.kind == ScaleRule::Kind::Same) tie(results.front(), results.back());
  }
  const bool shares = rule.kind == ScaleRule::Kind::Same && !results.empty();
  std::vector<size_t> operands;
  for (const Value* input : node.inputs()) {
    if (!is_real(input)) continue;
    if (constant_behind(input) == nullptr) {
      operands.push_back(slot_of(*input, scheme));
    } else if (shares && std::ranges::any_of(node.inputs(), [](const Value* other) {
                 return other && is_integer(other->type().element);
               })) {
      // Other samples will pick other rows of a table.
      slots_[results[0]].required = slots_[results[0]].required.joined(seen_range(*input));
    }
  }
  std::vector<size_t> sharing;
  for (const size_t slot : operands) {
    const bool is_shared = shares && may_share(node, *slots_[slot].value, slot);
    if (is_shared) sharing.push_back(slot);
    slots_[slot].is_read = slots_[slot].is_read || !is_shared || !node.traits().keeps_order;
  }
  for (const size_t slot : sharing) tie(slot, results[0]);
}

Interval ScalePlan::seen_range(const Value& value) const {
  Interval range;
  if (const Tensor* constant = constant_behind(&value)) {
    for (const float real : constant->to_reals()) range = range.joined({real, real});
  } else if (value.id() < statistics_->size()) {
    range = (*statistics_)[value.id()].extremes();
  }
  const Interval useful = useful_range(value);
  return {std::clamp(range.low, useful.low, useful.high), std::clamp(range.high, useful.low, useful.high)};
}

Interval ScalePlan::useful_to(const Use& use) const {
  const Node& user = *use.user;
  if (user.is<Return>()) return kAllReals;
  if (const auto* clamp = user.get_if<Clamp>()) return {clamp->range.low, clamp->range.high};
  if (const auto* softmax = user.get_if<Softmax>(); softmax && !softmax->logarithm && softmax->beta > 0) {
    // This far below its row's maximum, a score has no weight.
    constexpr float kReach = 16;
    const float peak = (*statistics_)[user.input(0)->id()].lowest_peak;
    return std::isfinite(peak) ? Interval{peak - kReach / softmax->beta, kInfinity} : kAllReals;
  }
  if ((user.traits().keeps_order || user.is<Select>()) && user.results().size() == 1 && is_real(user.result()))
    return useful_[user.result()->id()];
  if (user.op_name() == "add" && is_real(user.result())) {
    // An attention mask need be no lower than what hides the highest score.
    const Value& other = *user.input(1 - use.index);
    float highest = (*statistics_)[other.id()].extremes().high;
    if (const Tensor* constant = constant_behind(&other)) {
      for (const float real : constant->to_reals()) highest = std::max(highest, real);
    }
    return {std::min(useful_[user.result()->id()].low - 2 * std::max(highest, 0.0F), 0.0F), kInfinity};
  }
  return kAllReals;
}

Interval ScalePlan::useful_range(const Value& value) const {
  if (value.uses().empty()) return kAllReals;
  Interval useful = {kInfinity, -kInfinity};
  for (const Use& use : value.uses()) useful = useful.joined(useful_to(use));
  return useful.low <= useful.high ? useful : kAllReals;
}

void ScalePlan::find_useful_ranges(const Graph& graph) {
  useful_.assign(graph.value_limit(), kAllReals);
  const std::vector<Node*> nodes = graph.nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Value* result : (*node)->results()) {
      if (is_real(result)) useful_[result->id()] = useful_range(*result);
    }
  }
}

Interval ScalePlan::needed_range(const Slot& slot) const {
  const Value& value = *slot.value;
  if (const std::optional<Type> declared = declared_storage(value, *slot.scheme)) return interval_of(*declared);
  const ValueStatistics& seen = (*statistics_)[value.id()];
  // Where a mask hides a score in only some samples, the spread of its extremes is the mask's.
  constexpr float kDeepestScore = 1000;
  const bool is_masked = seen.extremes().low < useful_range(value).low - kDeepestScore;
  const RangeQuestion question = {seen,
                                  channel_ranges(value, seen, is_masked ? 0 : job_->tuning.widening),
                                  useful_range(value),
                                  only_reader(value),
                                  is_ranked(value),
                                  input_examples(value, *statistics_)};
  const Interval range = choose_range(question, *slot.scheme, settings_for(value, *layers_), *job_);
  // Inputs may lie on a grid, peaks decide a ranking, and an observer that was asked for is obeyed.
  const auto share = job_->tuning.range_shares.find(value.id());
  const bool is_nudged = share != job_->tuning.range_shares.end() && !question.input_examples &&
                         !question.keeps_peaks && settings_for(value, *layers_).text("observer") == "auto";
  if (std::isfinite(range.width()))
    return is_nudged ? Interval{range.low * share->second, range.high * share->second} : range;
  throw Error(ErrorKind::Usage, describe_value(value) + " gives an infinite value in calibration",
              "give that layer a range in a recipe, or leave it in float");
}

void ScalePlan::solve() {
  struct Group {
    Interval needed;
    std::optional<Interval> given;
    std::vector<std::optional<Type>> readers;
  };
  std::vector<Group> groups(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    const std::optional<Interval> given = settings_for(*slots_[i].value, *layers_).interval("range");
    std::optional<Interval>& all = groups[root_of(i)].given;
    if (given && slots_[i].value->producer() != nullptr) all = given->joined(all.value_or(*given));
  }
  std::vector<Interval> needed(slots_.size());
  parallel_for(slots_.size(), [&](size_t i) {
    if (slots_[i].is_read && !slots_[root_of(i)].storage && !groups[root_of(i)].given)
      needed[i] = needed_range(slots_[i]);
  });
  for (size_t i = 0; i < slots_.size(); ++i) {
    Group& group = groups[root_of(i)];
    group.needed = group.needed.joined(needed[i]).joined(slots_[i].required);
    if (slots_[i].is_read) group.readers.push_back(declared_storage(*slots_[i].value, *slots_[i].scheme));
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (root_of(i) != i || slots_[i].storage) continue;
    const auto& [range, given, readers] = groups[i];
    const bool is_declared = !given && readers.size() == 1 && readers[0];
    slots_[i].storage = is_declared ? *readers[0] : activation_storage(*slots_[i].scheme, given.value_or(range));
  }
}

Type ScalePlan::storage_of(const Value& value, const Scheme& scheme) const {
  for (auto [entry, end] = slots_by_value_.equal_range(value.id()); entry != end; ++entry) {
    if (slots_[entry->second].scheme->has_activations_of(scheme)) return *slots_[root_of(entry->second)].storage;
  }
  const Tensor* constant = constant_behind(&value);
  if (constant != nullptr && suits_scheme(constant->type(), scheme)) return constant->type().with_shape({});
  const Interval range = seen_range(value);
  if (!std::isfinite(range.width())) unsupported("the constant {} has infinite values", describe_value(value));
  return activation_storage(scheme, range);
}

void ScalePlan::warn_of_lost_parts(const Node& node, Notes& notes) const {
  constexpr float kFewestSteps = 8;
  const float step = storage_of(*node.result(), *(*layers_)[node.id()].scheme).scale();
  for (const Value* input : node.inputs()) {
    const Interval part = seen_range(*input), all = seen_range(*node.result());
    if (constant_behind(input) != nullptr || part.width() == 0 || part.width() >= kFewestSteps * step) continue;
    return notes.warn(fmt::format(
        "{} puts values of {:.3g} to {:.3g} under one scale with values of {:.3g} to {:.3g}, which all but erases the "
        "first; make them separate outputs, or give that layer scheme = \"float\" in a recipe",
        node.describe(), part.low, part.high, all.low, all.high));
  }
}

}  // namespace sprat
