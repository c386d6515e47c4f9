#include <algorithm>

#include "execute/agreement.h"
#include "execute/noise.h"
#include "execute/runnable.h"
#include "support/error.h"

namespace sprat {
namespace {

struct InputGuess {
  int64_t batch = 1;
  int64_t other_size = 1;
  // Of plain integers, which are often indices or lengths.
  int64_t low = 0;
  int64_t high = 0;
};

void bind_every_symbol(const Dim& size, int64_t value, DimBindings& bindings) {
  if (size.is_number() || size.is_unknown()) return;
  for (const DimTerm& term : size.terms()) {
    for (const DimFactor& factor : term.factors) {
      if (factor.symbol.empty()) {
        bind_every_symbol(factor.numerator, value, bindings);
      } else if (!Dim::symbol(factor.symbol).substitute(bindings).is_number()) {
        bindings.emplace_back(factor.symbol, value);
      }
    }
  }
}

Sample guessed_sample(const Graph& graph, const InputGuess& guess, SplitMix& random) {
  constexpr int64_t kMostElements = 1 << 27;
  DimBindings bindings;
  Sample sample;
  for (const Value* input : graph.public_inputs()) {
    Type type = input->type();
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      const int64_t size = axis == 0 && type.rank() > 1 ? guess.batch : guess.other_size;
      bind_every_symbol(type.shape[axis], size, bindings);
      type.shape[axis] = type.shape[axis].is_unknown() ? size : type.shape[axis].substitute(bindings);
    }
    type.validate();
    if (type.element_count() > kMostElements) unsupported("the input {} is too large to try", type.to_string());
    const bool is_signal = type.is_quantized() || (size_of(type.element) == 1 && guess.high > 1);
    const int64_t low = is_float(type.element) ? 0 : is_signal ? std::max<int64_t>(type.lowest(), -32768) : guess.low;
    const int64_t high = is_float(type.element) ? 0 : is_signal ? std::min<int64_t>(type.highest(), 65535) : guess.high;
    sample.push_back(random_tensor(type, low, high, random));
  }
  return sample;
}

std::vector<InputGuess> guesses_for(const Graph& graph) {
  bool has_open_sizes = false, has_integers = false;
  for (const Value* input : graph.public_inputs()) {
    has_open_sizes = has_open_sizes || !input->type().is_static();
    has_integers = has_integers || (!is_float(input->type().element) && !input->type().is_quantized());
  }
  const Pair sizes[] = {{2, 32}, {1, 32}, {1, 64}, {2, 5}, {1, 256}, {1, 224}, {1, 512}, {1, 1}};
  const Pair ranges[] = {{0, 9}, {0, 1}, {1, 1}, {0, 0}};
  std::vector<InputGuess> guesses;
  for (const Pair& size : std::span(sizes).first(has_open_sizes ? std::size(sizes) : 1)) {
    for (const Pair& range : std::span(ranges).first(has_integers ? std::size(ranges) : 1)) {
      guesses.push_back({size[0], size[1], range[0], range[1]});
    }
  }
  return guesses;
}

}  // namespace

std::vector<Sample> random_samples(const Graph& graph, size_t count, uint64_t seed) {
  if (is_too_large_to_try(graph)) return {};
  const std::vector<InputGuess> guesses = guesses_for(graph);
  std::vector<Sample> first_made;
  for (const InputGuess& guess : guesses) {
    try {
      SplitMix random(seed);
      std::vector<Sample> samples(count);
      for (Sample& sample : samples) sample = guessed_sample(graph, guess, random);
      if (guesses.size() == 1) return samples;
      if (first_made.empty()) first_made = samples;
      const std::shared_ptr<Graph> part = runnable_part(graph);
      Executor executor(*part, kTrialRun);
      for (size_t i = 0; i < std::min<size_t>(count, 2); ++i) executor.run(samples[i]);
      return samples;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
    }
  }
  return first_made;
}

}  // namespace sprat
