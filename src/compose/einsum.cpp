#include "compose/einsum.h"

#include <algorithm>
#include <cctype>

#include "compose/taps.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::build {
namespace {

// A value with a label for each axis: a letter, or for the axes of an ellipsis -1, -2, ... from its end.
struct Labelled {
  Value* value = nullptr;
  Ints labels;

  int64_t axis_of(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }
  Shape sizes_of(const Ints& some) const {
    Shape sizes;
    for (const int64_t label : some) sizes.push_back(value->shape()[axis_of(label)]);
    return sizes;
  }
};

template <class T>
std::vector<T> chained(std::vector<T> first, const std::vector<T>& second, const std::vector<T>& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

Ints parse_labels(std::string_view term, int64_t ellipsis_axes) {
  Ints labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == term.find("...")) {
      labels = chained(labels, axis_range(-ellipsis_axes, 0));
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      malformed("'{}' is not a term of an einsum equation", printable(term));
    }
  }
  return labels;
}

Value* in_label_order(Builder& b, const Labelled& x, const Ints& labels) {
  Ints order;
  for (const int64_t label : labels) order.push_back(x.axis_of(label));
  return transpose(b, x.value, order);
}

Labelled take_diagonals(Builder& b, Labelled x) {
  for (int64_t second = 0; second < std::ssize(x.labels); ++second) {
    const int64_t first = x.axis_of(x.labels[second]);
    if (first == second) continue;
    const int64_t size = x.value->type().size(first);
    if (size != x.value->type().size(second)) malformed("a diagonal needs equal sizes");
    expect_small_table(size);

    Ints others = axis_range(0, x.value->rank());
    std::erase_if(others, [&](int64_t axis) { return axis == first || axis == second; });
    Value* flat = reshape(b, transpose(b, x.value, chained(others, {first, second})),
                          chained(permuted(x.value->shape(), others), {size * size}));
    Ints diagonal = axis_range(0, size);
    for (int64_t& index : diagonal) index *= size + 1;
    return take_diagonals(b, {gather(b, flat, ints(b, diagonal, ElementType::I32), -1),
                              chained(permuted(x.labels, others), {x.labels[first]})});
  }
  return x;
}

Labelled sum_all_but(Builder& b, const Labelled& x, const Ints& needed) {
  Ints axes;
  Ints kept;
  for (const int64_t label : x.labels) {
    if (contains(needed, label)) {
      kept.push_back(label);
    } else {
      axes.push_back(x.axis_of(label));
    }
  }
  return axes.empty() ? x : Labelled{reduce(b, ReduceKind::Sum, x.value, axes, false), kept};
}

// The product of two operands, summed over the labels that are not needed later.
Labelled contract(Builder& b, Labelled x, Labelled y, const Ints& needed) {
  Ints lasting = needed;
  for (const int64_t label : x.labels) {
    // An axis that is broadcast and then summed is summed on its own.
    if (contains(y.labels, label) && (x.sizes_of({label})[0] == 1) == (y.sizes_of({label})[0] == 1)) {
      lasting.push_back(label);
    }
  }
  x = sum_all_but(b, x, lasting);
  y = sum_all_but(b, y, lasting);

  Ints batch;
  Ints rows;
  Ints summed;
  for (const int64_t label : x.labels) {
    (!contains(y.labels, label) ? rows : contains(needed, label) ? batch : summed).push_back(label);
  }
  Ints columns = y.labels;
  std::erase_if(columns, [&](int64_t label) { return contains(x.labels, label); });

  const auto as_matrices = [&](const Labelled& z, const Ints& first, const Ints& second) {
    return reshape(b, in_label_order(b, z, chained(batch, first, second)),
                   chained(z.sizes_of(batch), {product(z.sizes_of(first)), product(z.sizes_of(second))}));
  };
  Value* left = as_matrices(x, rows, summed);
  Value* right = as_matrices(y, summed, columns);
  Value* result = summed.empty() ? mul(b, left, right) : matmul(b, left, right);
  const Shape batch_sizes(result->shape().begin(), result->shape().end() - 2);
  return {reshape(b, result, chained(batch_sizes, x.sizes_of(rows), y.sizes_of(columns))),
          chained(batch, rows, columns)};
}

// Without "->": the ellipsis, then the letters that appear once, in order.
Ints implied_labels(const Ints& all, int64_t ellipsis_axes) {
  Ints once = all;
  std::erase_if(once, [&](int64_t label) { return label < 0 || std::ranges::count(all, label) > 1; });
  std::ranges::sort(once);
  return chained(axis_range(-ellipsis_axes, 0), once);
}

}  // namespace

Value* einsum(Builder& b, std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::vector<std::string> terms = split_at(text.substr(0, arrow), ',');
  if (terms.empty()) terms.emplace_back();
  if (terms.size() != operands.size()) malformed("'{}' is not for {} operands", printable(text), operands.size());

  std::vector<Labelled> inputs;
  Ints all;
  int64_t ellipsis_axes = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t spare = std::max<int64_t>(operands[i]->rank() - std::ssize(parse_labels(terms[i], 0)), 0);
    const Ints labels = parse_labels(terms[i], spare);
    if (std::ssize(labels) != operands[i]->rank()) {
      malformed("'{}' does not suit {}", terms[i], operands[i]->type().to_string());
    }
    ellipsis_axes = std::max(ellipsis_axes, spare);
    all = chained(all, labels);
    inputs.push_back(take_diagonals(b, {operands[i], labels}));
  }
  const Ints wanted = arrow == std::string::npos ? implied_labels(all, ellipsis_axes)
                                                 : parse_labels(text.substr(arrow + 2), ellipsis_axes);
  for (const int64_t label : wanted) {
    if (!contains(all, label) || std::ranges::count(wanted, label) > 1) {
      malformed("the output of '{}' repeats a letter or has a new one", text);
    }
  }

  Labelled result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    Ints needed = wanted;
    for (size_t later = i + 1; later < inputs.size(); ++later) needed = chained(needed, inputs[later].labels);
    result = contract(b, result, inputs[i], needed);
  }
  return in_label_order(b, sum_all_but(b, result, wanted), wanted);
}

}  // namespace sprat::build
