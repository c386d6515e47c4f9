#pragma once

#include "ir/attributes.h"

// Operators along axes. Results keep the input's rank: a reader that must drop axes adds a Reshape.

namespace sprat {

enum class ReduceKind : uint8_t { Sum, Mean, Product, Max, Min, Any, All };
std::span<const std::string_view> enum_names(ReduceKind);

// Axes are sorted and distinct.
struct Reduce {
  ReduceKind kind = ReduceKind::Sum;
  Ints axes;
  SPRAT_OPERATOR(kind, axes)
};

enum class ArgKind : uint8_t { Max, Min };
std::span<const std::string_view> enum_names(ArgKind);

// The index of the first extreme element.
struct ArgReduce {
  ArgKind kind = ArgKind::Max;
  int64_t axis = 0;
  ElementType index_type = ElementType::I64;
  SPRAT_OPERATOR(kind, axis, index_type)
};

struct CumSum {
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
  SPRAT_OPERATOR(axis, exclusive, reverse)
};

// Gives (values, indices), best first; of equal elements the earlier comes first.
struct TopK {
  int64_t axis = 0;
  int64_t count = 1;
  bool largest = true;
  ElementType index_type = ElementType::I64;
  SPRAT_OPERATOR(axis, count, largest, index_type)
};

// Of beta * x.
struct Softmax {
  int64_t axis = 0;
  float beta = 1;
  bool logarithm = false;
  SPRAT_OPERATOR(axis, beta, logarithm)
};

enum class NormKind : uint8_t {
  Standardize,  // (x - mean) / sqrt(variance + epsilon): layer, instance and group norm
  Rms,          // x / sqrt(mean(x^2) + epsilon)
  L2,           // x / max(sqrt(sum(x^2)), epsilon)
};
std::span<const std::string_view> enum_names(NormKind);

// Over sorted, distinct axes. A learned scale and shift are a Mul and an Add after it. It has a decomposition.
struct Normalize {
  NormKind kind = NormKind::Standardize;
  Ints axes;
  float epsilon = 0;
  SPRAT_OPERATOR(kind, axes, epsilon)
};

}  // namespace sprat
