#include "stream/memory.h"

#include <algorithm>

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/indexing.h"
#include "support/checked_math.h"

namespace sprat::stream {
namespace {

// What a ring costs in each run and for each item that is read, in bytes that could be moved along instead.
constexpr int64_t kRingBytes = 96;
constexpr int64_t kRingBytesForItem = 16;

Tensor history_of(const Flow& flow, Shape shape) {
  const Type type = flow.chunk->type().with_shape(std::move(shape));
  type.validate();
  if (type.is_quantized() && !type.quantization->per_tensor()) unsupported("its items have several scales");
  return Tensor::filled(type, flow.fill.value_or(0));
}

}  // namespace

std::pair<size_t, Value*> Memory::add_state(std::string_view role, Tensor initial) {
  const size_t index = b_.graph().states().size();
  return {index, b_.graph().add_state({fmt::format("stream_{}_{}", role, index), std::move(initial)})};
}

Value* Memory::span(const Flow& flow, int64_t first, int64_t size) {
  if (first >= 0) return build::slice(b_, flow.chunk, flow.axis, first, size);
  if (Value* items = from_ring(flow, axis_range(first, first + size))) return items;
  Shape shape = flow.chunk->shape();
  shape[flow.axis] = -first;
  const auto [state, history] = add_state("history", history_of(flow, shape));
  Value* joined = build::concat(b_, {history, flow.chunk}, flow.axis);
  b_.graph().set_next_state(state, build::slice(b_, joined, flow.axis, flow.count(), -first));
  return build::slice(b_, joined, flow.axis, 0, size);
}

Value* Memory::from_ring(const Flow& flow, const Ints& places) {
  const int64_t count = flow.count(), read = std::ssize(places), unread = -places.front() - read;
  const int64_t item_bytes = flow.chunk->type().byte_size() / count;
  if (!uses_rings_ || unread * item_bytes < kRingBytes + kRingBytesForItem * read) return nullptr;

  Ints order = axis_range(0, flow.chunk->rank());
  std::rotate(order.begin(), order.begin() + flow.axis, order.begin() + flow.axis + 1);
  Value* items = build::transpose(b_, flow.chunk, order);
  Shape shape = items->shape();
  Value* rows = build::reshape(b_, items, {count, -1});
  // A whole number of runs fits, so that a run's items never wrap round.
  const int64_t capacity = round_up(count - places.front(), count);
  const auto [ring_state, ring] = add_state("ring", history_of(flow, {capacity, rows->shape()[1]}));

  // The row and column to write at, then the rows to read.
  Ints cursors = {0, 0}, advances(read + 2, count);
  advances[1] = 0;
  for (const int64_t place : places) cursors.push_back((place + capacity) % capacity);
  const auto [cursor_state, cursor] = add_state("cursor", Tensor::from_ints({ElementType::I32, {read + 2}}, cursors));
  Value* advanced = build::add(b_, cursor, build::ints(b_, advances, ElementType::I32));
  b_.graph().set_next_state(cursor_state,
                            build::binary(b_, BinaryKind::Remainder, advanced, static_cast<double>(capacity)));

  Value* written = b_.add(UpdateSlice{}, {ring, rows, build::slice(b_, cursor, 0, 0, 2)});
  b_.graph().set_next_state(ring_state, written);
  shape[0] = read;
  Value* picked = build::gather(b_, written, build::slice(b_, cursor, 0, 2, read), 0);
  return build::transpose(b_, build::reshape(b_, picked, shape), inverse(order));
}

Flow Memory::delayed(const Flow& flow, int64_t lag) {
  return {span(flow, flow.lag - lag, flow.count()), flow.axis, lag, flow.fill};
}

Flow Memory::filled(Flow flow, double fill) {
  if (flow.fill == fill) return flow;
  if (flow.lag < 0) flow = delayed(flow, 0);
  flow.fill = fill;
  if (flow.lag == 0) return flow;
  // Earlier layers have answered to what came before the start, and their answer is not the fill.
  Ints first_runs;
  for (int64_t item = 0; item < flow.count(); ++item) first_runs.push_back(ceil_divide(flow.lag - item, flow.count()));
  Shape shape(flow.chunk->rank(), 1);
  shape[flow.axis] = flow.count();
  flow.chunk = build::select(b_, has_reached(first_runs, shape), flow.chunk, build::scalar(b_, flow.chunk, fill));
  return flow;
}

std::pair<size_t, Value*> Memory::carried(std::string_view role, Value* start, const Type& type, int64_t first_run) {
  if (!same_storage(start->type(), type)) unsupported("its state starts with another scale than it goes on with");
  const Tensor zeros = Tensor::filled(type, 0);
  const auto [state, value] = add_state(role, zeros);
  if (first_run == 0 && start->constant() != nullptr && *start->constant() == zeros) return {state, value};
  return {state, build::select(b_, has_reached({first_run + 1}, {1}), value, start)};
}

Value* Memory::has_reached(const Ints& runs, Shape shape) {
  if (counter_.second == nullptr) counter_ = add_state("runs", Tensor::zeros({ElementType::I32, {1}}));
  last_counted_ = std::max(last_counted_, std::ranges::max(runs));
  Value* wanted = b_.constant(Tensor::from_ints({ElementType::I32, std::move(shape)}, runs));
  return build::binary(b_, BinaryKind::GreaterEqual, counter_.second, wanted);
}

// The count stops once nothing depends on it, so it never overflows.
void Memory::finish() {
  if (counter_.second == nullptr) return;
  Value* next = build::binary(b_, BinaryKind::Add, counter_.second, 1);
  b_.graph().set_next_state(counter_.first,
                            build::binary(b_, BinaryKind::Minimum, next, static_cast<double>(last_counted_)));
}

}  // namespace sprat::stream
