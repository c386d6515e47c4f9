#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sprat {

class Dim;
struct DimTerm;
struct DimExpression;
using DimBindings = std::vector<std::pair<std::string, int64_t>>;

// The size of an axis: a number, a polynomial in named sizes and their floor quotients, or unknown until run time.
// Arithmetic keeps one canonical form, so == proves two sizes equal, except that unknown == unknown.
class Dim {
 public:
  Dim(int64_t number = 0) : number_(number) {}  // NOLINT(google-explicit-constructor)
  static Dim symbol(std::string_view name);
  static Dim unknown();

  bool is_number() const { return expression_ == nullptr; }
  bool is_unknown() const;
  // Throws Unsupported, with a hint to fix the shape, if the size is open.
  int64_t number() const { return is_number() ? number_ : refuse_open(); }
  // The name if this is a lone symbol, else empty.
  std::string_view symbol_name() const;
  // The sum that this is, for writers that compute sizes at run time. Not for unknown.
  std::vector<DimTerm> terms() const;

  // Symbols that have no binding stay.
  Dim substitute(const DimBindings& bindings) const;
  // "3", "?", "batch", "2*n+1", "(h+1)//2"
  std::string to_string() const;

  friend bool operator==(const Dim&, const Dim&) = default;
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_divide(const Dim& a, const Dim& b);

 private:
  static Dim sum_of(std::vector<DimTerm> terms);
  [[noreturn]] int64_t refuse_open() const;

  int64_t number_ = 0;
  const DimExpression* expression_ = nullptr;  // interned
};

// A symbol or, if `symbol` is empty, floor(numerator / denominator).
struct DimFactor {
  std::string symbol;
  Dim numerator;
  Dim denominator;
  friend bool operator==(const DimFactor&, const DimFactor&) = default;
};

struct DimTerm {
  int64_t coefficient = 1;
  std::vector<DimFactor> factors;
};

// False only for two different numbers.
inline bool may_be_equal(const Dim& a, const Dim& b) { return a == b || !a.is_number() || !b.is_number(); }

using Shape = std::vector<Dim>;
using Ints = std::vector<int64_t>;

Shape to_shape(std::span<const int64_t> sizes);
// Throws as Dim::number does.
Ints to_ints(std::span<const Dim> shape);
bool all_numbers(std::span<const Dim> shape);
bool any_unknown(std::span<const Dim> shape);
Dim product(std::span<const Dim> shape);
int64_t product(std::span<const int64_t> sizes);
// "[1,3,h,w]"
std::string to_string(std::span<const Dim> shape);

}  // namespace sprat
