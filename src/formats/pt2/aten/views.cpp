// Operators whose results share memory with their input, and that keep every element: reshapes, permutations and
// conversions that turn out to change nothing.

#include <algorithm>

#include "formats/pt2/aten/common.h"
#include "ops/dynamic.h"

namespace sprat::pt2 {
namespace {

View identity_view() {
  return {[](Builder&, Value* x) { return x; }, [](Builder&, Value*, Value* viewed) { return viewed; }};
}

View copied_unless(bool is_view, View view) {
  view.is_copy = !is_view;
  return view;
}

// reshape and flatten copy where the strides allow no view.
View view_if_possible(Call& c, View view) {
  return copied_unless(c.layout(0).can_be_viewed_as(c.result_layout().sizes), std::move(view));
}

View rearranging_view(std::function<Value*(Builder&, Value*)> read) {
  return {std::move(read), [](Builder& b, Value* base, Value* viewed) { return reshape_like(b, viewed, base); }};
}

View reshape_to_argument(Call& c) {
  if (c.argument(1).kind != ExportedArgument::Kind::List) unsupported("as another element type");
  c.ignore({"stride"});
  const Shape shape = c.shape(1);
  if (!any_unknown(shape)) return view_if_possible(c, reshaping_view(shape));
  const auto read = [sizes = c.size_vector(1), recorded = c.result_type().shape](Builder& b, Value* x) {
    return b.add(DynamicReshape{recorded}, {x, sizes});
  };
  return view_if_possible(c, rearranging_view(read));
}

View reshape_as_other(Call& c) {
  const auto read = [other = c.tensor("other")](Builder& b, Value* x) { return reshape_like(b, x, other); };
  return view_if_possible(c, rearranging_view(read));
}

View flatten_axes(Call& c) {
  Shape shape = at_least_vector(c.b, c.self())->shape();
  const auto first = shape.begin() + c.axis("start_dim", std::ssize(shape), 0);
  const auto last = shape.begin() + c.axis("end_dim", std::ssize(shape), -1);
  if (first > last) malformed("the first axis to flatten comes after the last");
  *first = product(std::span(first, last + 1));
  shape.erase(first + 1, last + 1);
  return view_if_possible(c, reshaping_view(shape));
}

View unflatten_axis(Call& c) {
  Shape shape = c.self()->shape();
  const Shape sizes = c.shape("sizes");
  const auto place = shape.erase(shape.begin() + normalize_axis(c.integer("dim"), std::ssize(shape)));
  shape.insert(place, sizes.begin(), sizes.end());
  return reshaping_view(shape);
}

View squeeze_axes(Call& c) {
  const int64_t rank = c.self()->rank();
  const Ints asked = c.has("dim") ? c.ints("dim") : axis_range(0, rank);
  // An open size stays, even where --input-shape has made it 1: the nodes that follow count on the rank.
  Shape example = to_shape(c.layout(0).sizes);
  if (std::ssize(example) != rank) example = c.self()->shape();
  Ints axes = rank > 0 ? normalize_axes(asked, rank) : Ints{};
  std::erase_if(axes, [&](int64_t axis) { return example[axis] != 1; });
  return rearranging_view([axes](Builder& b, Value* x) { return build::squeeze(b, x, axes); });
}

View unsqueeze_axis(Call& c) {
  return rearranging_view([axis = c.integer("dim")](Builder& b, Value* x) { return build::unsqueeze(b, x, {axis}); });
}

View swapping_view(Call& c, int64_t first, int64_t second) {
  const int64_t rank = c.self()->rank();
  Ints order = axis_range(0, rank);
  if (rank > 1) std::swap(order[normalize_axis(first, rank)], order[normalize_axis(second, rank)]);
  return permuting_view(order);
}

View reverse_axes(Call& c) {
  Ints order = axis_range(0, c.self()->rank());
  std::ranges::reverse(order);
  return permuting_view(order);
}

View move_axes(Call& c) {
  const int64_t rank = c.self()->rank();
  const Ints sources = c.ints("source");
  const Ints destinations = c.ints("destination");
  if (sources.size() != destinations.size()) malformed("sources and destinations differ in number");
  if (rank == 0) return identity_view();
  const Ints moved = normalize_axes(sources, rank);
  Ints order(rank, -1);
  for (size_t i = 0; i < sources.size(); ++i)
    order[normalize_axis(destinations[i], rank)] = sources[i] + (sources[i] < 0 ? rank : 0);
  int64_t next = 0;
  for (int64_t& axis : order) {
    while (contains(moved, next)) ++next;
    if (axis < 0) axis = next++;
  }
  return permuting_view(order);
}

View expanding_view(const Shape& shape) {
  return {[shape](Builder& b, Value* x) { return build::broadcast(b, x, shape); }};
}

View expand_to_argument(Call& c) {
  c.ignore({"implicit"});
  Shape shape = c.shape("size");
  const int64_t new_axes = std::ssize(shape) - c.self()->rank();
  if (new_axes < 0) malformed("it expands to a lower rank");
  Values sizes = c.optional_tensors("size");
  for (int64_t axis = new_axes; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != Dim(-1)) continue;
    shape[axis] = c.self()->shape()[axis - new_axes];
    sizes[axis] = size_value(c.b, c.self(), axis - new_axes);
  }
  if (!any_unknown(shape)) return expanding_view(shape);
  return {[shape, vector = build::stack(c.b, sizes, 0)](Builder& b, Value* x) {
    return b.add(DynamicBroadcast{shape}, {x, vector});
  }};
}

View expand_as_other(Call& c) {
  return {[other = c.tensor("other")](Builder& b, Value* x) { return broadcast_like(b, x, other); }};
}

std::vector<View> broadcast_together(Call& c) {
  const Values tensors = c.tensors(0);
  Shape shape;
  for (const Value* tensor : tensors) shape = broadcast_shapes(shape, tensor->shape());
  std::vector<View> views(tensors.size(), expanding_view(shape));
  for (size_t i = 0; i < views.size(); ++i) views[i].source = i;
  return views;
}

std::vector<View> mesh_grid(Call& c) {
  const Values lines = c.tensors(0);
  Ints axes = axis_range(0, std::ssize(lines));
  if (c.text("indexing", "ij") == "xy" && axes.size() > 1) std::swap(axes[0], axes[1]);
  Shape shape(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) shape[axes[i]] = product(lines[i]->shape());
  std::vector<View> views;
  for (size_t i = 0; i < lines.size(); ++i) {
    Shape along(lines.size(), Dim(1));
    along[axes[i]] = shape[axes[i]];
    const auto read = [=](Builder& b, Value* x) { return build::broadcast(b, build::reshape(b, x, along), shape); };
    views.push_back({.read = read, .source = i});
  }
  return views;
}

// `to` and `contiguous` return the tensor itself if it is already as asked.
View conversion(Call& c) {
  c.ignore({"other"});
  const ElementType element = c.result_element();
  const MemoryLayout from = c.layout(0);
  const bool is_same = !c.flag("copy") && element == c.self()->type().element && from.has_order_of(c.result_layout());
  if (is_same) return identity_view();
  return {.read = [element](Builder& b, Value* x) { return build::cast(b, x, element); }, .is_copy = true};
}

View dropout(Call& c) {
  const bool drops = c.real("p") != 0;
  if (c.flag("train") && drops) refuse_training_mode();
  return identity_view();
}

Values dropout_with_mask(Call& c) {
  dropout(c);
  return {c.self(), c.is_result_used(1) ? build::filled(c.b, c.result_type(1), 1) : nullptr};
}

View same_tensor(Call& c) {
  c.ignore({"requires_grad"});
  return identity_view();
}

}  // namespace

View reshaping_view(Shape shape) {
  return rearranging_view([shape = std::move(shape)](Builder& b, Value* x) { return build::reshape(b, x, shape); });
}

View permuting_view(const Ints& order) {
  Ints forward = order;
  for (int64_t& axis : forward) axis = normalize_axis(axis, std::ssize(order));
  if (!is_permutation(forward)) malformed("an axis is repeated");
  return {[forward](Builder& b, Value* x) { return build::transpose(b, x, forward); },
          [forward](Builder& b, Value*, Value* viewed) { return build::transpose(b, viewed, inverse(forward)); }};
}

Translations view_translations() {
  return {
      {"alias detach lift_fresh positive resolve_conj resolve_neg requires_grad_", same_tensor},
      {"to type_as contiguous", conversion},
      {"clone _to_copy prims.convert_element_type", [](Call& c) { return c.operand(0); }},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout},
      {"native_dropout", dropout_with_mask},
      {"view reshape _unsafe_view _reshape_alias", reshape_to_argument},
      {"view_as reshape_as", reshape_as_other},
      {"flatten ravel", flatten_axes},
      {"unflatten", unflatten_axis},
      {"squeeze", squeeze_axes},
      {"unsqueeze", unsqueeze_axis},
      {"atleast_1d atleast_2d atleast_3d", [](Call& c) { return reshaping_view(c.result_type().shape); }},
      {"permute", [](Call& c) { return permuting_view(c.ints("dims")); }},
      {"transpose swapaxes swapdims", [](Call& c) { return swapping_view(c, c.integer(1), c.integer(2)); }},
      {"mT", [](Call& c) { return swapping_view(c, -2, -1); }},
      {"t numpy_T", reverse_axes},
      {"movedim moveaxis", move_axes},
      {"expand broadcast_to", expand_to_argument},
      {"expand_as", expand_as_other},
      {"broadcast_tensors", broadcast_together},
      {"meshgrid", mesh_grid},
  };
}

}  // namespace sprat::pt2
