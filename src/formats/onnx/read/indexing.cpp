#include "ops/indexing.h"

#include <algorithm>

#include "compose/positions.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/build.h"
#include "ops/dynamic.h"

namespace sprat::onnx {
namespace {

bool may_be_negative(const Value* indices) {
  const auto passes_on = [](const Node* node) {
    return node != nullptr && node->traits().moves_data && std::min(node->inputs().size(), node->op().data_inputs) == 1;
  };
  while (passes_on(indices->producer())) indices = indices->producer()->input(0);
  if (const Node* node = indices->producer()) {
    return !node->is<NonZero>() && !node->is<ArgReduce>() && !(node->is<TopK>() && indices->result_index() == 1);
  }
  return indices->constant() == nullptr ||
         std::ranges::any_of(indices->constant()->to_ints(), [](int64_t index) { return index < 0; });
}

Value* read_gather(Call& c) {
  Value* x = c.data();
  return build::gather(c.b, x, c.input(1), c.axis(x->rank(), 0), may_be_negative(c.input(1)));
}

Value* read_gather_elements(Call& c) {
  Value* x = c.data();
  return c.b.add(GatherElements{c.axis(x->rank(), 0), may_be_negative(c.input(1))}, {x, c.input(1)});
}

Value* read_gather_nd(Call& c) {
  return c.b.add(GatherNd{c.integer("batch_dims", 0), may_be_negative(c.input(1))}, {c.data(), c.input(1)});
}

ScatterMode scatter_mode(Call& c) {
  return c.choice<ScatterMode>("reduction", {{"none", ScatterMode::Replace},
                                             {"add", ScatterMode::Add},
                                             {"mul", ScatterMode::Mul},
                                             {"max", ScatterMode::Max},
                                             {"min", ScatterMode::Min}});
}

Value* read_scatter_elements(Call& c) {
  return c.b.add(ScatterElements{c.axis(c.input(0)->rank(), 0), scatter_mode(c), may_be_negative(c.input(1))},
                 c.inputs());
}

Value* read_scatter_nd(Call& c) { return c.b.add(ScatterNd{scatter_mode(c), may_be_negative(c.input(1))}, c.inputs()); }

// A vector that lies along one axis of a value of that rank.
Value* laid_along(Builder& b, Value* vector, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = product(vector->shape());
  return build::reshape(b, build::cast(b, vector, ElementType::I64), shape);
}

Value* read_tensor_scatter(Call& c) {
  Value* cache = c.input(0);
  Value* update = c.input(1);
  const int64_t rank = cache->rank();
  const int64_t axis = c.axis(rank, -2);
  if (update->rank() != rank) malformed("the update and the cache differ in rank");
  Value* places = laid_along(c.b, build::iota(c.b, update->shape()[axis]), axis, rank);
  if (c.has_input(2)) places = build::add(c.b, places, laid_along(c.b, c.input(2), 0, rank));
  if (c.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    places = build::binary(c.b, BinaryKind::FloorMod, places, build::dims(c.b, {cache->shape()[axis]}));
  }
  return c.b.add(ScatterElements{axis}, {cache, build::broadcast(c.b, places, update->shape()), update});
}

Value* read_reverse_sequence(Call& c) {
  Value* x = c.input(0);
  const int64_t time = normalize_axis(c.integer("time_axis", 0), x->rank());
  const int64_t batch = normalize_axis(c.integer("batch_axis", 1), x->rank());
  Value* steps = laid_along(c.b, build::iota(c.b, x->shape()[time]), time, x->rank());
  Value* lengths = laid_along(c.b, c.input(1), batch, x->rank());
  Value* mirrored = build::sub(c.b, build::binary(c.b, BinaryKind::Sub, lengths, 1.0), steps);
  Value* places = build::select(c.b, build::binary(c.b, BinaryKind::Less, steps, lengths), mirrored, steps);
  return c.b.add(GatherElements{time}, {x, build::broadcast(c.b, places, x->shape())});
}

Value* read_one_hot(Call& c) {
  const Dim depth = is_float(c.input(1)->type().element)
                        ? Dim(static_cast<int64_t>(std::clamp<double>(c.number(1), 0, kMaxElements)))
                        : c.dim(1);
  Value* indices = build::cast(c.b, c.input(0), ElementType::I64);
  if (c.opset() >= 11 && may_be_negative(indices)) {
    Value* wrapped = build::add(c.b, indices, build::dims(c.b, {depth}, ElementType::I64, true));
    indices = build::select(c.b, build::binary(c.b, BinaryKind::Less, indices, 0.0), wrapped, indices);
  }
  return build::select(c.b, build::one_hot(c.b, indices, depth, c.integer("axis", -1)),
                       build::take(c.b, c.input(2), 0, 1), build::take(c.b, c.input(2), 0, 0));
}

Value* read_trilu(Call& c) {
  Value* diagonal = build::reshape(c.b, c.has_input(1) ? c.input(1) : build::ints(c.b, {0}), {});
  if (c.input(0)->rank() < 2) malformed("its input must have at least two axes");
  return build::keep_band(c.b, c.input(0), c.flag("upper", true) ? build::Band::Upper : build::Band::Lower, diagonal);
}

Value* read_non_zero(Call& c) { return build::transpose(c.b, c.b.add(NonZero{}, {c.input(0)}), {1, 0}); }

Value* read_compress(Call& c) {
  Value* x = c.has("axis") ? c.data() : build::reshape(c.b, c.data(), {-1});
  return build::gather(c.b, x, build::squeeze(c.b, c.b.add(NonZero{}, {c.input(1)}), {1}), c.axis(x->rank(), 0));
}

}  // namespace

Readers indexing_readers() {
  return {
      {"Gather", read_gather},
      {"GatherElements", read_gather_elements},
      {"GatherND", read_gather_nd},
      {"Scatter", read_scatter_elements},
      {"ScatterElements", read_scatter_elements},
      {"ScatterND", read_scatter_nd},
      {"TensorScatter", read_tensor_scatter},
      {"ReverseSequence", read_reverse_sequence},
      {"OneHot", read_one_hot},
      {"Trilu", read_trilu},
      {"NonZero", read_non_zero},
      {"Compress", read_compress},
  };
}

}  // namespace sprat::onnx
