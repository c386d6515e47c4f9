// Operators that read or write at places given by tensors.

#include "ops/indexing.h"

#include <algorithm>

#include "compose/positions.h"
#include "formats/pt2/aten/common.h"
#include "ops/dynamic.h"

namespace sprat::pt2 {
namespace {

bool is_mask(const Value* index) {
  return index->type().element == ElementType::Bool || index->type().element == ElementType::U8;
}

// A vector of positions for each axis.
Values nonzero_columns(Builder& b, Value* x) {
  Value* places = b.add(NonZero{}, {at_least_vector(b, x)});
  Values columns;
  for (int64_t axis = 0; axis < places->type().size(1); ++axis) columns.push_back(build::take(b, places, 1, axis));
  return columns;
}

// NumPy's advanced indexing of `x`, with masks turned into positions.
class TensorIndex {
 public:
  TensorIndex(Builder& b, Value* x, const Values& indices) : b_(b), x_(x) {
    int64_t axis = 0;
    for (Value* index : indices) {
      if (index == nullptr) {
        ++axis;
      } else if (!is_mask(index)) {
        add_positions(axis++, index, true);
      } else if (index->rank() == 0) {
        unsupported("with a mask of rank 0");
      } else {
        for (Value* column : nonzero_columns(b, index)) add_positions(axis++, column, false);
      }
    }
    if (axes_.empty()) malformed("it has no index");
    order_ = axes_;
    for (axis = 0; axis < x->rank(); ++axis) {
      if (!contains(axes_, axis)) order_.push_back(axis);
    }
  }

  Value* read() const {
    if (axes_.size() == 1) return build::gather(b_, x_, positions_[0], axes_[0], wraps_);
    Value* picked = b_.add(GatherNd{.wraps = wraps_}, {build::transpose(b_, x_, order_), rows()});
    return build::transpose(b_, picked, result_order(picked->rank()));
  }

  Value* written(Value* updates, ScatterMode mode) const {
    Value* like = read();
    while (updates->rank() > like->rank()) updates = build::squeeze(b_, updates, {0});
    updates = build::transpose(b_, broadcast_like(b_, updates, like), inverse(result_order(like->rank())));
    Value* changed = b_.add(ScatterNd{mode, wraps_}, {build::transpose(b_, x_, order_), rows(), updates});
    return build::transpose(b_, changed, inverse(order_));
  }

 private:
  void add_positions(int64_t axis, Value* positions, bool may_be_negative) {
    if (axis >= x_->rank()) malformed("it has more indices than axes");
    const Dim& size = x_->shape()[axis];
    if (positions->constant() != nullptr) {
      may_be_negative = std::ranges::any_of(positions->constant()->to_ints(), [](int64_t i) { return i < 0; });
      if (may_be_negative && size.is_number()) {
        Value* from_end = build::binary(b_, BinaryKind::Add, positions, static_cast<double>(size.number()));
        positions = build::select(b_, build::binary(b_, BinaryKind::Less, positions, 0.0), from_end, positions);
        may_be_negative = false;
      }
    }
    wraps_ = wraps_ || may_be_negative;
    axes_.push_back(axis);
    positions_.push_back(positions);
  }

  // The positions, broadcast together and stacked along a last axis.
  Value* rows() const {
    Values columns = positions_;
    for (Value*& column : columns) column = build::cast(b_, column, ElementType::I64);
    // Only the shape of this sum is used.
    Value* like = columns[0];
    for (Value* column : std::span(columns).subspan(1)) like = build::add(b_, like, column);
    for (Value*& column : columns) column = broadcast_like(b_, column, like);
    return build::stack(b_, columns, -1);
  }

  // GatherNd puts the axes of the positions first. They belong where the indexed axes were, if those are neighbours.
  Ints result_order(int64_t rank) const {
    Ints order = axis_range(0, rank);
    if (axes_.back() - axes_.front() + 1 != std::ssize(axes_)) return order;
    const int64_t position_axes = rank - (x_->rank() - std::ssize(axes_));
    std::rotate(order.begin(), order.begin() + position_axes, order.begin() + position_axes + axes_.front());
    return order;
  }

  Builder& b_;
  Value* x_;
  Ints axes_;
  Values positions_;
  Ints order_;  // indexed axes first
  bool wraps_ = false;
};

Value* index_put(Call& c) {
  const Values indices = c.optional_tensors("indices");
  const bool accumulates = c.flag("accumulate");
  Value* updates = c.operand("values");
  // x[mask] = number needs no positions, whose count would depend on the data.
  const auto is_present = [](const Value* index) { return index != nullptr; };
  const auto only = std::ranges::find_if(indices, is_present);
  if (std::ranges::count_if(indices, is_present) == 1 && is_mask(*only) && product(updates->shape()) == Dim(1)) {
    const int64_t later_axes = c.self()->rank() - (only - indices.begin()) - (*only)->rank();
    if (later_axes < 0) malformed("it has more indices than axes");
    Value* mask = build::unsqueeze(c.b, build::cast(c.b, *only, ElementType::Bool), axis_range(-later_axes, 0));
    Value* number = build::reshape(c.b, updates, {});
    return build::select(c.b, mask, accumulates ? build::add(c.b, c.self(), number) : number, c.self());
  }
  return TensorIndex(c.b, c.self(), indices).written(updates, accumulates ? ScatterMode::Add : ScatterMode::Replace);
}

Value* put_along_axis(Call& c, Value* updates, ScatterMode mode) {
  Values indices(c.axis("dim", c.self()->rank()) + 1);
  indices.back() = at_least_vector(c.b, c.tensor("index"));
  Value* changed = TensorIndex(c.b, at_least_vector(c.b, c.self()), indices).written(updates, mode);
  return scalar_if(c.b, c.self(), changed);
}

// The start of `x`, with the sizes of `index` on every axis but `except`.
Value* cropped_to(Builder& b, Value* x, const Value* index, int64_t except) {
  if (x->rank() != index->rank()) malformed("the index has rank {}, not {}", index->rank(), x->rank());
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = index->shape()[axis];
    if (axis != except && !size.is_unknown() && size != x->shape()[axis]) x = build::slice(b, x, axis, 0, size);
  }
  return x;
}

Value* gather_elements(Call& c) {
  c.ignore({"sparse_grad"});
  const int64_t axis = c.axis("dim", c.self()->rank());
  Value* index = at_least_vector(c.b, c.tensor("index"));
  Value* picked = c.b.add(GatherElements{axis}, {cropped_to(c.b, at_least_vector(c.b, c.self()), index, axis), index});
  return scalar_if(c.b, c.tensor("index"), picked);
}

Value* select_along_axis(Call& c) {
  Value* x = at_least_vector(c.b, c.self());
  return scalar_if(c.b, c.self(), build::gather(c.b, x, at_least_vector(c.b, c.tensor("index")), c.integer("dim")));
}

Value* take_along_axis(Call& c) {
  Value* x = c.self();
  Value* index = c.tensor("indices");
  if (!c.has("dim")) return build::gather(c.b, flattened(c.b, x), flattened(c.b, index), 0, true);
  const int64_t axis = normalize_axis(c.integer("dim"), x->rank());
  Shape shape = c.result_type().shape;
  index = build::broadcast(c.b, index, shape);
  shape.at(axis) = x->shape()[axis];
  return c.b.add(GatherElements{axis, true}, {build::broadcast(c.b, x, shape), index});
}

ScatterMode scatter_mode_named(const std::string& name) {
  if (name.empty()) return ScatterMode::Replace;
  if (name == "add" || name == "sum" || name == "mean") return ScatterMode::Add;
  if (name == "multiply" || name == "prod") return ScatterMode::Mul;
  if (name == "amax") return ScatterMode::Max;
  if (name == "amin") return ScatterMode::Min;
  unsupported("with the reduction '{}'", name);
}

Value* scatter_elements(Call& c, const std::string& reduction) {
  const int64_t axis = c.axis("dim", c.self()->rank());
  const ScatterMode mode = scatter_mode_named(reduction);
  Value* data = at_least_vector(c.b, c.self());
  Value* index = at_least_vector(c.b, c.tensor("index"));
  const auto scatter = [&](Value* x, Value* updates, ScatterMode how) {
    return c.b.add(ScatterElements{axis, how}, {x, index, broadcast_like(c.b, updates, index)});
  };
  const auto number = [&](double real) { return build::scalar(c.b, c.self(), real); };
  Value* updates =
      c.has("src") ? cropped_to(c.b, at_least_vector(c.b, c.operand("src")), index, -1) : c.operand("value");

  // Without its own elements, a place starts from what changes nothing or, for extremes, from one of its updates.
  const bool includes_self = c.flag("include_self", true);
  const auto start = [&](Value* x) {
    Value* neutral = mode == ScatterMode::Add ? number(0) : mode == ScatterMode::Mul ? number(1) : updates;
    return includes_self ? x : scatter(x, neutral, ScatterMode::Replace);
  };
  Value* result = scatter(start(data), updates, mode);
  if (reduction == "mean") {
    Value* counts = scatter(start(broadcast_like(c.b, number(1), data)), number(1), ScatterMode::Add);
    result = build::binary(c.b, is_float(c.result_element()) ? BinaryKind::Div : BinaryKind::FloorDiv, result, counts);
  }
  return scalar_if(c.b, c.self(), result);
}

// The k-th true place takes the k-th element of the source.
Value* masked_scatter(Call& c) {
  Value* mask = c.operand("mask", ElementType::Bool);
  Value* like = build::select(c.b, mask, c.self(), c.self());
  mask = broadcast_like(c.b, mask, like);
  Value* flags = build::cast(c.b, flattened(c.b, mask), ElementType::I32);
  Value* places = build::mul(c.b, c.b.add(CumSum{.exclusive = true}, {flags}), flags);
  Value* spread = build::gather(c.b, flattened(c.b, c.tensor("source")), places, 0);
  return build::select(c.b, mask, reshape_like(c.b, spread, like), c.self());
}

Value* masked_select(Call& c) {
  Value* like = build::select(c.b, c.tensor("mask"), c.self(), c.self());
  const auto flat = [&](Value* x) { return flattened(c.b, broadcast_like(c.b, x, like)); };
  return TensorIndex(c.b, flat(c.self()), {flat(c.tensor("mask"))}).read();
}

Values where(Call& c) {
  if (!c.has(1)) return nonzero_columns(c.b, c.self());
  return {build::select(c.b, c.operand(0, ElementType::Bool), c.operand(1), c.operand(2))};
}

Value* embedding(Call& c) {
  c.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});
  return build::gather(c.b, c.tensor("weight"), c.tensor("indices"), 0);
}

// Sums or averages each bag by a matrix that says which lookups belong to it.
Values embedding_bags(Call& c) {
  c.ignore({"scale_grad_by_freq", "sparse"});
  const int64_t mode = c.integer("mode", 0);
  if (mode != 0 && mode != 1) unsupported("in max mode");
  Value* indices = c.operand("indices", ElementType::I64);
  Value* offsets = c.operand("offsets", ElementType::I64);
  const Dim lookups = product(indices->shape());
  if (!c.flag("include_last_offset")) offsets = build::concat(c.b, {offsets, build::dims(c.b, {lookups})}, 0);
  const auto bound = [&](BinaryKind kind, int64_t first) {
    Value* edges = build::slice(c.b, offsets, 0, first, product(offsets->shape()) - 1);
    return build::binary(c.b, kind, build::iota(c.b, lookups), build::unsqueeze(c.b, edges, {1}));
  };
  Value* belongs = build::binary(c.b, BinaryKind::And, bound(BinaryKind::GreaterEqual, 0), bound(BinaryKind::Less, 1));
  if (const int64_t padding = c.integer("padding_idx", -1); padding >= 0) {
    Value* counts = build::binary(c.b, BinaryKind::NotEqual, indices, static_cast<double>(padding));
    belongs = build::binary(c.b, BinaryKind::And, belongs, counts);
  }
  Value* shares = build::cast(c.b, belongs, c.result_element());
  if (c.has("per_sample_weights")) shares = build::mul(c.b, shares, c.tensor("per_sample_weights"));
  if (mode == 1) {
    shares = build::div(c.b, shares, build::clamp(c.b, build::reduce(c.b, ReduceKind::Sum, shares, {1}), 1, kInfinity));
  }
  return {build::matmul(c.b, shares, build::gather(c.b, c.tensor("weight"), indices, 0))};
}

Value* one_hot_rows(Call& c) {
  const Dim depth = c.dim("num_classes", -1);
  if (depth == Dim(-1)) unsupported("without num_classes");
  return build::cast(c.b, build::one_hot(c.b, c.self(), depth), c.result_element());
}

// How many of the sorted `edges` come before each value.
Value* bucket_numbers(Call& c, const char* edges_name) {
  c.ignore({"out_int32"});
  const bool says_right = c.text("side") == "right";
  const bool takes_right = c.flag("right") || says_right;
  const ElementType element = c.common_element("self", edges_name);
  Value* edges = c.operand(edges_name, element);
  if (edges->rank() > 1) edges = build::unsqueeze(c.b, edges, {-2});
  Value* values = build::unsqueeze(c.b, c.operand("self", element), {-1});
  Value* is_before = build::binary(c.b, takes_right ? BinaryKind::LessEqual : BinaryKind::Less, edges, values);
  return build::reduce(c.b, ReduceKind::Sum, build::cast(c.b, is_before, c.result_element()), {-1}, false);
}

Value* membership(Call& c) {
  c.ignore({"assume_unique"});
  const ElementType element = c.common_element(0, 1);
  Value* matches = build::binary(c.b, BinaryKind::Equal, build::unsqueeze(c.b, c.operand(0, element), {-1}),
                                 flattened(c.b, c.operand(1, element)));
  Value* found = build::reduce(c.b, ReduceKind::Any, matches, {-1}, false);
  return c.flag("invert") ? build::unary(c.b, UnaryKind::Not, found) : found;
}

}  // namespace

Translations indexing_translations() {
  using Mode = ScatterMode;
  return {
      {"index _unsafe_index", [](Call& c) { return TensorIndex(c.b, c.self(), c.optional_tensors("indices")).read(); }},
      {"index_put _unsafe_index_put", index_put},
      {"index_select", select_along_axis},
      {"index_add", [](Call& c) { return put_along_axis(c, scaled_by(c, "alpha", c.operand("source")), Mode::Add); }},
      {"index_copy", [](Call& c) { return put_along_axis(c, c.operand("source"), Mode::Replace); }},
      {"index_fill", [](Call& c) { return put_along_axis(c, c.operand("value"), Mode::Replace); }},
      {"gather", gather_elements},
      {"take", [](Call& c) { return build::gather(c.b, flattened(c.b, c.self()), c.tensor("index"), 0, true); }},
      {"take_along_dim", take_along_axis},
      {"scatter scatter_reduce", [](Call& c) { return scatter_elements(c, c.text("reduce")); }},
      {"scatter_add", [](Call& c) { return scatter_elements(c, "add"); }},
      {"where", where},
      {"masked_fill",
       [](Call& c) { return build::select(c.b, c.operand("mask", ElementType::Bool), c.operand("value"), c.self()); }},
      {"masked_scatter", masked_scatter},
      {"masked_select", masked_select},
      {"nonzero argwhere", [](Call& c) { return c.b.add(NonZero{}, {c.self()}); }},
      {"nonzero_numpy", [](Call& c) { return nonzero_columns(c.b, c.self()); }},
      {"embedding", embedding},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bags},
      {"one_hot", one_hot_rows},
      {"bucketize", [](Call& c) { return bucket_numbers(c, "boundaries"); }},
      {"searchsorted", [](Call& c) { return bucket_numbers(c, "sorted_sequence"); }},
      {"isin", membership},
  };
}

}  // namespace sprat::pt2
