// Views of a part of a tensor, and the *_scatter operators, which write through one into a copy.

#include <algorithm>

#include "compose/positions.h"
#include "formats/pt2/aten/common.h"
#include "ops/dynamic.h"
#include "ops/indexing.h"
#include "support/checked_math.h"

namespace sprat::pt2 {
namespace {

Value* with_range_replaced(Builder& b, Value* base, int64_t axis, const Dim& start, Value* part) {
  const Dim end = start + part->shape()[axis];
  const Dim rest = base->shape()[axis] - end;
  if (rest.is_unknown()) unsupported("writing to a part of an axis whose size depends on the data");
  Values parts = {part};
  if (start != Dim(0)) parts.insert(parts.begin(), build::slice(b, base, axis, 0, start));
  if (rest != Dim(0)) parts.push_back(build::slice(b, base, axis, end, rest));
  return build::concat(b, parts, axis);
}

View range_view(int64_t axis, const Dim& start, const Dim& size, int64_t step = 1) {
  View view = {[=](Builder& b, Value* x) { return build::slice(b, x, axis, start, size, step); }};
  if (step == 1) {
    view.write = [=](Builder& b, Value* base, Value* part) { return with_range_replaced(b, base, axis, start, part); };
  }
  return view;
}

// A vector for all the axes, with `position` on one of them.
Value* position_vector(Builder& b, int64_t rank, int64_t axis, Value* position, int64_t others) {
  Values items(rank, build::dims(b, {others}, ElementType::I64, true));
  items[axis] = build::reshape(b, build::cast(b, position, ElementType::I64), {});
  return build::stack(b, items, 0);
}

Value* counted_from_front(Builder& b, Value* position, Value* x, int64_t axis) {
  Value* is_negative = build::binary(b, BinaryKind::Less, position, 0.0);
  return build::select(b, is_negative, build::add(b, position, size_value(b, x, axis)), position);
}

Value* with_block_at(Builder& b, Value* base, int64_t axis, Value* position, Value* part) {
  Value* starts = position_vector(b, base->rank(), axis, counted_from_front(b, position, base, axis), 0);
  return b.add(UpdateSlice{}, {base, part, starts});
}

// For bounds that are known only at run time.
View run_time_range_view(Call& c, int64_t axis, Value* start, Value* end, int64_t step, const Dim& size) {
  const int64_t rank = c.self()->rank();
  DynamicSlice slice = {Ints(rank, 1), c.self()->shape()};
  slice.steps[axis] = step;
  slice.shape[axis] = size;
  Value* starts = position_vector(c.b, rank, axis, start, 0);
  Value* ends = position_vector(c.b, rank, axis, end, INT32_MAX);
  View view = {[=](Builder& b, Value* x) { return b.add(slice, {x, starts, ends}); }};
  if (step == 1) view.write = [=](Builder& b, Value* x, Value* part) { return with_block_at(b, x, axis, start, part); };
  return view;
}

// Whether the size is negative, as it was for the example inputs.
bool is_negative_size(Call& c, const Dim& size) {
  const std::optional<int64_t> example = c.scope().session.symbols.example_of(size);
  return example && *example < 0;
}

// Python's meaning of a bound on an axis of that size.
Dim clamped_bound(Call& c, Dim bound, const Dim& size) {
  if (bound.is_number() && bound.number() >= INT32_MAX) return size;
  if (bound.is_number() && bound.number() <= -INT32_MAX) return 0;
  if (is_negative_size(c, bound)) bound = bound + size;
  if (is_negative_size(c, bound)) return 0;
  return is_negative_size(c, size - bound) ? size : bound;
}

// `recorded` is the size of the part. Where that is unknown, such as min(n, 5), PyTorch has made no promise about which
// side of the end the bounds fall on.
View python_range_view(Call& c, int64_t axis, const Dim& recorded) {
  const Dim& whole = c.self()->shape()[axis];
  const int64_t step = c.integer("step", 1);
  if (step < 1) malformed("a slice has the step {}", step);
  const Dim start = clamped_bound(c, c.dim("start", 0), whole);
  const Dim end = clamped_bound(c, c.dim("end", INT64_MAX), whole);
  if (c.dim("end", INT64_MAX) == Dim(INT64_MAX) && c.dim("start", 0) == Dim(0) && step == 1) {
    return range_view(axis, 0, whole);
  }
  const Dim size = is_negative_size(c, end - start) ? 0 : floor_divide(end - start + (step - 1), step);
  const bool is_fixed = whole.is_number() && c.dim("start", 0).is_number() && c.dim("end", 0).is_number();
  if (is_fixed || (!size.is_unknown() && !start.is_unknown() && !recorded.is_unknown())) {
    return range_view(axis, start, size, step);
  }
  const auto bound = [&](const char* name, int64_t fallback) {
    const Dim given = c.dim(name, fallback);
    if (!given.is_number()) return c.tensor(name);
    return build::dims(c.b, {std::clamp<int64_t>(given.number(), -INT32_MAX, INT32_MAX)}, ElementType::I64, true);
  };
  return run_time_range_view(c, axis, bound("start", 0), bound("end", INT32_MAX), step, recorded);
}

int64_t sliced_axis(Call& c) { return normalize_axis(c.integer("dim", 0), c.self()->rank()); }

Dim size_on(const Shape& shape, int64_t axis) { return shape[normalize_axis(axis, std::ssize(shape))]; }

View slice_view(Call& c) {
  return python_range_view(c, sliced_axis(c), size_on(c.result_type().shape, sliced_axis(c)));
}

View narrow_view(Call& c) {
  const int64_t axis = sliced_axis(c);
  const Dim start = c.dim("start");
  const Dim length = c.dim("length");
  const Dim first = is_negative_size(c, start) ? start + c.self()->shape()[axis] : start;
  if (!first.is_unknown() && !length.is_unknown()) return range_view(axis, first, length);
  Value* from = counted_from_front(c.b, c.operand("start", ElementType::I64), c.self(), axis);
  return run_time_range_view(c, axis, from, build::add(c.b, from, c.tensor("length")), 1, length);
}

View element_view(int64_t axis, const Dim& index) {
  return {[=](Builder& b, Value* x) { return build::take(b, x, axis, index); },
          [=](Builder& b, Value* base, Value* part) {
            return with_range_replaced(b, base, axis, index, build::unsqueeze(b, part, {axis}));
          }};
}

View select_view(Call& c) {
  const int64_t axis = sliced_axis(c);
  const Dim given = c.dim("index");
  const Dim index = is_negative_size(c, given) ? given + c.self()->shape()[axis] : given;
  if (!index.is_unknown()) return element_view(axis, index);
  Value* position = c.tensor("index");
  return {[=](Builder& b, Value* x) { return build::gather(b, x, position, axis, true); },
          [=](Builder& b, Value* base, Value* part) {
            return with_block_at(b, base, axis, position, build::unsqueeze(b, part, {axis}));
          }};
}

// All the ways to split differ only in the sizes, which are recorded.
std::vector<View> split_views(Call& c) {
  c.ignore({1});
  const int64_t axis = sliced_axis(c);
  Shape sizes;
  for (size_t i = 0; i < c.result_count(); ++i) sizes.push_back(size_on(c.result_type(i).shape, axis));
  if (any_unknown(sizes)) unsupported("the sizes of its parts are not known when compiling");
  Dim total = 0;
  for (const Dim& size : sizes) total = total + size;
  if (!may_be_equal(total, c.self()->shape()[axis])) unsupported("its parts overlap");
  const Values parts = build::split(c.b, c.self(), axis, sizes);

  std::vector<View> views;
  Dim start = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    View& view = views.emplace_back(range_view(axis, start, sizes[i]));
    // One Split serves them all, until the tensor is written to.
    view.read = [whole = c.self(), part = parts.at(i), read = view.read](Builder& b, Value* x) {
      return x == whole ? part : read(b, x);
    };
    start = start + sizes[i];
  }
  return views;
}

std::vector<View> unbound_views(Call& c) {
  std::vector<View> views;
  const int64_t axis = sliced_axis(c);
  for (int64_t i = 0; i < static_cast<int64_t>(c.result_count()); ++i) views.push_back(element_view(axis, i));
  return views;
}

View window_view(Call& c) {
  if (c.self()->rank() == 0) unsupported("on a scalar");
  const int64_t axis = normalize_axis(c.integer("dimension"), c.self()->rank());
  return {[axis, size = c.integer("size"), step = c.integer("step")](Builder& b, Value* x) {
    Value* windows = sliding_windows(b, x, axis, size, step);
    return build::transpose(b, windows, order_moving(windows->rank(), axis + 1, -1));
  }};
}

View diagonal_argument_view(Call& c) {
  return diagonal_view(c.self()->type(), c.integer("offset", 0), c.integer("dim1", 0), c.integer("dim2", 1));
}

// as_strided counts in memory, so the input's axes are first put in the order that they had there.
View strided_view(Call& c) {
  const MemoryLayout input = c.layout(0);
  const Shape shape = c.shape("size");
  const Shape strides = c.shape("stride");
  const Dim offset = c.dim("storage_offset", input.offset) - input.offset;
  if (shape.size() != strides.size()) malformed("sizes and strides differ in number");
  const auto examples_of = [&](Shape sizes) {
    for (Dim& size : sizes) size = c.scope().session.symbols.example_of(size).value_or(0);
    return to_ints(sizes);
  };
  if (offset == Dim(0) && input.has_order_of({examples_of(shape), examples_of(strides)})) return reshaping_view(shape);

  Ints order = axis_range(0, std::ssize(input.sizes));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return input.strides[axis]; });
  const MemoryLayout wanted = {to_ints(shape), to_ints(strides), offset.number()};
  const bool is_dense = MemoryLayout{permuted(input.sizes, order), permuted(input.strides, order)}.is_contiguous();
  if (!is_dense || wanted.offset < 0 || checked_add(wanted.offset, wanted.reach()) > c.self()->type().element_count()) {
    unsupported("it reads memory that is not its input's");
  }
  Value* places = build::dims(c.b, {offset}, ElementType::I32, true);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Value* steps = build::binary(c.b, BinaryKind::Mul, build::iota(c.b, shape[axis], ElementType::I32),
                                 static_cast<double>(wanted.strides[axis]));
    places = build::add(c.b, build::unsqueeze(c.b, places, {-1}), steps);
  }
  return {
      [=](Builder& b, Value* x) { return build::gather(b, flattened(b, build::transpose(b, x, order)), places, 0); }};
}

Value* scattered_through(Call& c, const View& view) {
  return view.written(c.b, c.self(), broadcast_like(c.b, c.operand("src"), view.read(c.b, c.self())));
}

Value* slice_scatter(Call& c) {
  const int64_t axis = sliced_axis(c);
  return scattered_through(c, python_range_view(c, axis, size_on(c.tensor("src")->shape(), axis)));
}

}  // namespace

View diagonal_view(const Type& type, int64_t offset, int64_t first_axis, int64_t second_axis) {
  const Ints pair = {normalize_axis(first_axis, type.rank()), normalize_axis(second_axis, type.rank())};
  if (pair[0] == pair[1]) malformed("a diagonal needs two different axes");
  Ints order = axis_range(0, type.rank());
  std::erase_if(order, [&](int64_t axis) { return contains(pair, axis); });
  Shape flat = permuted(type.shape, order);
  order.insert(order.end(), pair.begin(), pair.end());

  const int64_t rows = type.size(pair[0]);
  const int64_t columns = type.size(pair[1]);
  offset = std::clamp(offset, -rows, columns);
  const int64_t count = std::min(rows + std::min<int64_t>(offset, 0), columns - std::max<int64_t>(offset, 0));
  const int64_t start = count == 0 ? 0 : offset < 0 ? -offset * columns : offset;
  flat.emplace_back(rows * columns);
  return {[=](Builder& b, Value* x) {
    return build::slice(b, build::reshape(b, build::transpose(b, x, order), flat), -1, start, count, columns + 1);
  }};
}

Translations slice_translations() {
  return {
      {"slice", slice_view},
      {"narrow", narrow_view},
      {"select", select_view},
      {"split split_with_sizes unsafe_split unsafe_split_with_sizes chunk unsafe_chunk tensor_split", split_views},
      {"unbind", unbound_views},
      {"unfold", window_view},
      {"diagonal", diagonal_argument_view},
      {"linalg_diagonal",
       [](Call& c) {
         return diagonal_view(c.self()->type(), c.integer("offset", 0), c.integer("dim1", -2), c.integer("dim2", -1));
       }},
      {"as_strided", strided_view},
      {"slice_scatter", slice_scatter},
      {"select_scatter", [](Call& c) { return scattered_through(c, select_view(c)); }},
      {"diagonal_scatter", [](Call& c) { return scattered_through(c, diagonal_argument_view(c)); }},
      {"as_strided_scatter", [](Call& c) { return scattered_through(c, strided_view(c)); }},
  };
}

}  // namespace sprat::pt2
