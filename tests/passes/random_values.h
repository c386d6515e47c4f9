#pragma once

#include <random>

#include "ir/builder.h"

namespace sprat {

// Quantizes the type, whose elements are I8, U8 or I16, to about the range that these give to int8.
Type like_int8(const Type& type, float scale, int64_t zero_point);

// The choices behind a random graph. They are the same with every standard library.
class RandomValues {
 public:
  RandomValues(uint64_t seed, Builder& builder) : engine_(seed), builder_(builder) {}

  int64_t below(int64_t end) { return end > 0 ? static_cast<int64_t>(engine_() % static_cast<uint64_t>(end)) : 0; }
  bool one_in(int64_t count) { return below(count) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }
  Ints order(int64_t count);
  Activation range();

  // The storage for a result that may have a scale of its own; often that of `like`.
  Type storage(const Type& like);
  // Equal requests often give the same value, or an equal one.
  Value* constant(const Type& type);
  // Some rows or columns may be zeros.
  Value* weights(const Value* x, const Shape& shape);
  Value* bias(const Value* x, const Value* weights);

 private:
  std::vector<float> reals(int64_t count);

  std::mt19937_64 engine_;
  Builder& builder_;
  Values constants_;
};

}  // namespace sprat
