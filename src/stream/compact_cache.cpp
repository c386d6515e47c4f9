#include "stream/compact_cache.h"

#include <algorithm>
#include <limits>

#include "ops/build.h"
#include "ops/in_place.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace sprat::stream {
namespace {

constexpr double kLargestStored = 127;

// The last axis that the node writes from end to end, at one place.
int64_t row_axis(const Node& writer, const Type& update) {
  const Type& cache = writer.result()->type();
  if (writer.is<ScatterNd>() && writer.input(1)->shape().back().number() < cache.rank()) return cache.rank() - 1;
  for (int64_t axis = cache.rank(); writer.is<UpdateSlice>() && axis-- > 0;) {
    if (cache.size(axis) > 1 && update.shape[axis] == cache.shape[axis]) return axis;
  }
  unsupported("{} does not write whole rows", writer.describe());
}

}  // namespace

void store_as_int8(Graph& graph, size_t state) {
  Node* writer = writer_in_place(graph, state);
  const std::vector<float> start = graph.states()[state].initial.to_reals();
  if (writer == nullptr || writer->result()->type().element != ElementType::F32) {
    unsupported("it is not a float32 cache, into which new items are written before it is read");
  }
  if (std::ranges::count(start, 0.0F) != std::ssize(start)) unsupported("it does not start as zeros");
  Value* cache = writer->input(0);
  const size_t update_at = writer->is<UpdateSlice>() ? 1 : 2;
  Value* update = writer->input(update_at);
  const int64_t axis = row_axis(*writer, update->type());

  Builder b(graph);
  b.insert_before(writer);
  b.set_origin(writer->shared_origin());
  Value* peak = build::reduce(b, ReduceKind::Max, build::unary(b, UnaryKind::Abs, update), {axis - cache->rank()});
  Value* scale = build::binary(b, BinaryKind::Maximum, build::binary(b, BinaryKind::Mul, peak, 1 / kLargestStored),
                               std::numeric_limits<float>::min());
  Value* stored = build::cast(b, build::unary(b, UnaryKind::Round, build::div(b, update, scale)), ElementType::I8);

  Type scales = cache->type();
  scales.shape[axis] = 1;
  cache->set_type(cache->type().with_element(ElementType::I8));
  graph.set_state_initial(state, Tensor::zeros(cache->type()));
  const auto written = [&](Value* into, Value* items) {
    Values operands = writer->inputs();
    operands[0] = into;
    operands[update_at] = items;
    return b.add(writer->attributes(), operands);
  };
  Value* next = written(cache, stored);
  Value* next_scales = written(graph.add_state({graph.states()[state].name + "_scales", Tensor::zeros(scales)}), scale);
  graph.replace_all_uses(*writer->result(), *build::mul(b, build::cast(b, next, ElementType::F32), next_scales));
  graph.set_next_state(state, next);
  graph.set_next_state(graph.states().size() - 1, next_scales);
  graph.erase(*writer);
  graph.tidy();
}

}  // namespace sprat::stream
