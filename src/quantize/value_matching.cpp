#include "quantize/value_matching.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "execute/fast/loops.h"
#include "execute/fast/strided.h"
#include "execute/noise.h"
#include "execute/runnable.h"
#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/movement.h"
#include "support/error.h"

namespace sprat {
namespace {

// A few of a tensor's elements in one order, centred and of length 1. Equalization changes the sizes of channels, so
// the signs and zeros are counted along with the values.
struct Fingerprint {
  const Value* value;
  Shape shape;
  Ints order;
  std::vector<float> numbers;
};

std::vector<float> fingerprint_numbers(const std::vector<float>& reals) {
  constexpr int64_t kMostElements = 2048;
  const int64_t count = std::min(kMostElements, std::ssize(reals));
  std::vector<float> numbers(2 * count);
  SplitMix random(1);
  for (int64_t i = 0; i < count; ++i) {
    const float real = reals[count < std::ssize(reals) ? random.below(std::ssize(reals)) : i];
    numbers[i] = std::isfinite(real) ? real : 0;
    numbers[count + i] = real > 0 ? 1.0F : real < 0 ? -1.0F : 0.0F;
  }
  double squares = 0;
  for (const std::span<float> half : {std::span(numbers).first(count), std::span(numbers).last(count)}) {
    double mean = 0, spread = 0;
    for (const float number : half) mean += number / static_cast<double>(count);
    for (const float number : half) spread += (number - mean) * (number - mean);
    const double weight = spread > 0 ? (half.data() == numbers.data() ? 1 : 0.4) / std::sqrt(spread) : 0;
    for (float& number : half) number = static_cast<float>((number - mean) * weight);
    squares += weight * weight * spread;
  }
  for (float& number : numbers) number /= static_cast<float>(squares > 0 ? std::sqrt(squares) : 1);
  return numbers;
}

std::vector<Ints> orders_to_try(const Shape& shape) {
  const auto rank = static_cast<int64_t>(shape.size());
  if (rank != 3 && rank != 4) return {{}};
  return rank == 3 ? std::vector<Ints>{{}, {0, 2, 1}}
                   : std::vector<Ints>{{}, to_channels_last(4), to_channels_first(4)};
}

// By the number of elements.
std::multimap<int64_t, Fingerprint> fingerprints_of(const Graph& graph, const Sample& sample, bool in_every_order) {
  std::multimap<int64_t, Fingerprint> all;
  Executor(graph, kAroundOpaque).run(sample, [&](const Value& value, const Tensor& tensor) {
    const bool holds_reals = is_float(tensor.type().element) || tensor.type().is_quantized() || value.is_graph_output();
    if (!holds_reals || tensor.element_count() == 0) return;
    const Shape& shape = tensor.type().shape;
    for (const Ints& order : in_every_order ? orders_to_try(shape) : std::vector<Ints>{{}}) {
      all.emplace(tensor.element_count(), Fingerprint{&value, order.empty() ? shape : permuted(shape, order), order,
                                                      fingerprint_numbers(reals_in_order(tensor, order))});
    }
  });
  return all;
}

double likeness(const Fingerprint& a, const Fingerprint& b) {
  constexpr double kSameName = 0.02, kSameKind = 0.002;
  const Node *first = a.value->producer(), *second = b.value->producer();
  const bool has_same_name = !a.value->name().empty() && a.value->name() == b.value->name();
  const bool has_same_operator = first != nullptr && second != nullptr && first->op_name() == second->op_name();
  return loops().dot(a.numbers.data(), b.numbers.data(), std::ssize(a.numbers)) + (has_same_name ? kSameName : 0) +
         (has_same_operator ? kSameKind : 0) + (a.shape == b.shape ? kSameKind : 0);
}

size_t place_among(const std::vector<Port>& ports, const Port& port, size_t place) {
  const auto is_alike = [&](const Port& other) { return other.name == port.name || other.signature_name == port.name; };
  return !port.name.empty() && std::ranges::count_if(ports, is_alike) == 1
             ? std::ranges::find_if(ports, is_alike) - ports.begin()
             : place;
}

// Conversions and moves of constants or inputs only repeat what another row says.
bool is_worth_a_row(const Value& value) {
  const Node* node = value.producer();
  return node != nullptr && !node->is<Dequantize>() && !node->is<Pad>() &&
         (!node->traits().moves_data || node->inputs().size() > 1);
}

}  // namespace

std::vector<float> reals_in_order(const Tensor& reference, const Ints& order) {
  std::vector<float> reals = reference.to_reals();
  if (order.empty() || reals.empty()) return reals;
  std::vector<float> moved(reals.size());
  StridedCopy::transposing(reference.type().with_element(ElementType::F32), order).run(reals.data(), moved.data());
  return moved;
}

Pair channels_and_run(const Shape& shape, Layout layout) {
  if (shape.size() == 4 && layout == Layout::ChannelsFirst)
    return {shape[1].number(), shape[2].number() * shape[3].number()};
  return {shape.empty() ? 1 : shape.back().number(), 1};
}

Sample sample_for_candidate(const Graph& reference, const Graph& candidate, const Sample& sample) {
  if (sample.size() != candidate.input_ports().size()) {
    usage_error("the models take {} and {} inputs", sample.size(), candidate.input_ports().size());
  }
  Sample moved;
  for (size_t i = 0; i < sample.size(); ++i) {
    const Tensor& given = sample[place_among(reference.input_ports(), candidate.input_ports()[i], i)];
    const Shape &wanted = candidate.inputs()[i]->shape(), &shape = given.type().shape;
    const std::vector<Ints> orders = orders_to_try(shape);
    const auto order = std::ranges::find_if(orders, [&](const Ints& one) {
      return std::ranges::equal(one.empty() ? shape : permuted(shape, one), wanted, may_be_equal);
    });
    moved.push_back(order == orders.end() || order->empty()
                        ? given
                        : Tensor::of(permuted(shape, *order), reals_in_order(given, *order)));
  }
  return stored_for(candidate, std::move(moved));
}

std::vector<ValueMatch> match_values(const Graph& reference, const Graph& candidate, const Sample& sample) {
  constexpr double kLeastLikeness = 0.5;
  if (reference.output_ports().size() != candidate.output_ports().size()) {
    usage_error("the models have {} and {} outputs", reference.output_ports().size(), candidate.output_ports().size());
  }
  const auto known = fingerprints_of(reference, sample, true);
  std::vector<ValueMatch> matches;
  for (const auto& [count, print] :
       fingerprints_of(candidate, sample_for_candidate(reference, candidate, sample), false)) {
    const auto find_best = [&, &own = print, size = count](const Value* only, int64_t output) {
      ValueMatch best = {nullptr, own.value, {}, output};
      double most = only != nullptr ? -HUGE_VAL : kLeastLikeness;
      for (auto [other, end] = known.equal_range(size); other != end; ++other) {
        const Fingerprint& tried = other->second;
        if (only != nullptr && (tried.value != only || (!tried.order.empty() && tried.shape != own.shape))) continue;
        const bool has_same_name =
            !own.value->name().empty() && own.value->name() == tried.value->name() && tried.shape == own.shape;
        const double like = std::max(likeness(tried, own), has_same_name ? kLeastLikeness * 1.01 : -1);
        if (like > most) best = {tried.value, own.value, tried.order, output};
        most = std::max(most, like);
      }
      return best;
    };
    for (size_t i = 0; i < candidate.output_ports().size(); ++i) {
      if (candidate.outputs()[i] != print.value) continue;
      const Value* twin = reference.outputs()[place_among(reference.output_ports(), candidate.output_ports()[i], i)];
      matches.push_back(find_best(twin, static_cast<int64_t>(i)));
      if (matches.back().reference == nullptr && twin->constant() == nullptr && !behind_opaque(reference)[twin->id()]) {
        usage_error("the models' outputs differ in size: {} and {}", to_string(twin->shape()), to_string(print.shape));
      }
    }
    if (is_worth_a_row(*print.value)) matches.push_back(find_best(nullptr, -1));
  }
  std::erase_if(matches, [](const ValueMatch& match) { return match.reference == nullptr; });
  std::ranges::stable_sort(matches, {}, [](const ValueMatch& match) { return match.candidate->id(); });
  return matches;
}

}  // namespace sprat
