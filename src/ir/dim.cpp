#include "ir/dim.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>

#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {

struct DimExpression {
  std::vector<DimTerm> terms;  // highest degree first; empty for unknown
  std::string text;
};

namespace {

// Past this, an expression is no use to anybody, and the size becomes unknown.
constexpr size_t kLongestExpression = 2000;

const DimExpression* unknown_expression() {
  static const DimExpression unknown = {{}, "?"};
  return &unknown;
}

std::string operand_text(const Dim& dim) {
  return dim.is_number() || !dim.symbol_name().empty() ? dim.to_string() : "(" + dim.to_string() + ")";
}

std::string factor_text(const DimFactor& factor) {
  if (!factor.symbol.empty()) return factor.symbol;
  return operand_text(factor.numerator) + "//" + operand_text(factor.denominator);
}

bool factor_before(const DimFactor& a, const DimFactor& b) { return factor_text(a) < factor_text(b); }

// A monomial order, as long division needs.
bool term_before(const DimTerm& a, const DimTerm& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, factor_before);
}

std::string sum_text(const std::vector<DimTerm>& terms) {
  std::string text;
  for (const DimTerm& term : terms) {
    std::vector<std::string> parts;
    if (term.factors.empty() || term.coefficient != 1) parts.push_back(std::to_string(term.coefficient));
    const bool stands_alone = parts.size() + term.factors.size() == 1;
    for (const DimFactor& factor : term.factors) {
      parts.push_back(factor.symbol.empty() && !stands_alone ? "(" + factor_text(factor) + ")" : factor_text(factor));
    }
    text += (text.empty() || term.coefficient < 0 ? "" : "+") + join(parts, "*");
  }
  return text;
}

const DimExpression* intern(DimExpression expression) {
  static std::mutex mutex;
  static std::multimap<std::string, DimExpression> known;
  const std::lock_guard lock(mutex);
  // A symbol may be spelled like an expression, so the text alone does not decide.
  const auto same_term = [](const DimTerm& a, const DimTerm& b) {
    return a.coefficient == b.coefficient && a.factors == b.factors;
  };
  for (auto [entry, end] = known.equal_range(expression.text); entry != end; ++entry) {
    if (std::ranges::equal(entry->second.terms, expression.terms, same_term)) return &entry->second;
  }
  std::string key = expression.text;
  return &known.emplace(std::move(key), std::move(expression))->second;
}

std::optional<DimTerm> divide_term(DimTerm term, const DimTerm& divisor) {
  const int64_t quotient = floor_divide(term.coefficient, divisor.coefficient);
  if (checked_multiply(quotient, divisor.coefficient) != term.coefficient) return std::nullopt;
  term.coefficient = quotient;
  for (const DimFactor& factor : divisor.factors) {
    const auto found = std::ranges::find(term.factors, factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

}  // namespace

Dim Dim::symbol(std::string_view name) { return name.empty() ? unknown() : sum_of({{1, {{std::string(name)}}}}); }

Dim Dim::unknown() {
  Dim dim;
  dim.expression_ = unknown_expression();
  return dim;
}

bool Dim::is_unknown() const { return expression_ == unknown_expression(); }

int64_t Dim::refuse_open() const {
  throw Error(ErrorKind::Unsupported,
              is_unknown() ? "a size is not known until run time, but a fixed one is needed"
                           : fmt::format("the size '{}' is open, but a fixed one is needed", to_string()),
              "fix the inputs' sizes with --input-shape, as in --input-shape NAME=1x3x224x224");
}

std::string_view Dim::symbol_name() const {
  if (is_number() || expression_->terms.size() != 1) return {};
  const DimTerm& term = expression_->terms[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].symbol : std::string_view();
}

std::vector<DimTerm> Dim::terms() const {
  if (!is_number()) return expression_->terms;
  return number_ == 0 ? std::vector<DimTerm>{} : std::vector<DimTerm>{{number_, {}}};
}

std::string Dim::to_string() const { return is_number() ? std::to_string(number_) : expression_->text; }

Dim Dim::sum_of(std::vector<DimTerm> terms) {
  for (DimTerm& term : terms) std::ranges::stable_sort(term.factors, factor_before);
  std::ranges::stable_sort(terms, term_before);
  std::vector<DimTerm> merged;
  for (DimTerm& term : terms) {
    if (!merged.empty() && merged.back().factors == term.factors) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const DimTerm& term) { return term.coefficient == 0; });
  if (merged.empty()) return 0;
  if (merged[0].factors.empty()) return merged[0].coefficient;

  std::string text = sum_text(merged);
  if (text.size() > kLongestExpression) return unknown();
  Dim dim;
  dim.expression_ = intern({std::move(merged), std::move(text)});
  return dim;
}

Dim Dim::substitute(const DimBindings& bindings) const {
  if (is_number() || is_unknown()) return *this;
  const auto value_of = [&](const DimFactor& factor) {
    if (factor.symbol.empty()) {
      return floor_divide(factor.numerator.substitute(bindings), factor.denominator.substitute(bindings));
    }
    const auto bound = std::ranges::find(bindings, factor.symbol, &DimBindings::value_type::first);
    return bound != bindings.end() ? Dim(bound->second) : symbol(factor.symbol);
  };
  Dim sum = 0;
  for (const DimTerm& term : expression_->terms) {
    Dim value = term.coefficient;
    for (const DimFactor& factor : term.factors) value = value * value_of(factor);
    sum = sum + value;
  }
  return sum;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_add(a.number_, b.number_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  std::vector<DimTerm> terms = a.terms();
  for (DimTerm& term : b.terms()) terms.push_back(std::move(term));
  return Dim::sum_of(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_multiply(a.number_, b.number_);
  if (a == 0 || b == 0) return 0;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  std::vector<DimTerm> terms;
  for (const DimTerm& left : a.terms()) {
    for (DimTerm& right : b.terms()) {
      right.coefficient = checked_multiply(left.coefficient, right.coefficient);
      right.factors.insert(right.factors.end(), left.factors.begin(), left.factors.end());
      terms.push_back(std::move(right));
    }
  }
  return Dim::sum_of(std::move(terms));
}

Dim floor_divide(const Dim& a, const Dim& b) {
  if (b == 0) malformed("a size is divided by zero");
  if (a.is_number() && b.is_number()) return floor_divide(a.number_, b.number_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const auto quotient_factor = [](const Dim& over, const Dim& under) {
    return Dim::sum_of({{1, {{"", over, under}}}});
  };

  if (!b.is_number()) {
    Dim quotient = 0;
    Dim rest = a;
    while (rest != 0) {
      const auto term = rest.is_unknown() ? std::nullopt : divide_term(rest.terms()[0], b.terms()[0]);
      if (!term) return quotient_factor(a, b);
      quotient = quotient + Dim::sum_of({*term});
      rest = rest - Dim::sum_of({*term}) * b;
    }
    return quotient;
  }
  if (b.number_ < 0) return floor_divide(a * -1, b * -1);

  // Whole multiples of the divisor come out of the floor.
  std::vector<DimTerm> whole = a.terms();
  for (DimTerm& term : whole) term.coefficient = floor_divide(term.coefficient, b.number_);
  const Dim quotient = Dim::sum_of(std::move(whole));
  const Dim rest = a - quotient * b;
  if (rest.is_number()) return quotient;
  if (rest.is_unknown()) return rest;

  int64_t common = b.number_;
  for (const DimTerm& term : rest.terms()) {
    if (!term.factors.empty()) common = std::gcd(common, term.coefficient);
    // (x // p + y) // q  ==  (x + p * y) // (p * q)
    if (term.coefficient == 1 && term.factors.size() == 1 && term.factors[0].symbol.empty()) {
      const DimFactor& inner = term.factors[0];
      if (!inner.denominator.is_number()) continue;
      const Dim others = rest - Dim::sum_of({term});
      return quotient + floor_divide(inner.numerator + inner.denominator * others, inner.denominator * b);
    }
  }
  if (common > 1) return quotient + floor_divide(floor_divide(rest, common), b.number_ / common);
  return quotient + quotient_factor(rest, b);
}

Shape to_shape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

Ints to_ints(std::span<const Dim> shape) {
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim& dim : shape) sizes.push_back(dim.number());
  return sizes;
}

bool all_numbers(std::span<const Dim> shape) { return std::ranges::all_of(shape, &Dim::is_number); }

bool any_unknown(std::span<const Dim> shape) { return std::ranges::any_of(shape, &Dim::is_unknown); }

Dim product(std::span<const Dim> shape) {
  Dim result = 1;
  for (const Dim& dim : shape) result = result * dim;
  return result;
}

int64_t product(std::span<const int64_t> sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) result = checked_multiply(result, size);
  return result;
}

std::string to_string(std::span<const Dim> shape) {
  std::vector<std::string> parts;
  for (const Dim& dim : shape) parts.push_back(dim.to_string());
  return "[" + join(parts, ",") + "]";
}

}  // namespace sprat
