#include "ops/indexing.h"

#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/moved_scales.h"
#include "runtime/generic/indexing.h"

namespace sprat {
namespace {

Shape sizes_between(const Type& type, int64_t first, int64_t end) {
  return {type.shape.begin() + first, type.shape.begin() + end};
}

int64_t count_between(const Type& type, int64_t first, int64_t end) {
  return product(sizes_between(type, first, end)).number();
}

Shape followed_by(Shape head, const Shape& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

void expect_batch_axes(int64_t count, int64_t most, const Type& data, const Type& indices) {
  if (count < 0 || count > most) malformed("there cannot be {} batch axes here", count);
  for (int64_t axis = 0; axis < count; ++axis) expect_size(indices.shape[axis], data.shape[axis], "a batch axis");
}

Type infer_gather(const Gather& gather, const Operands& in) {
  const Type &data = in[0], &indices = in[1];
  expect_axis(gather.axis, data);
  expect_indices(indices);
  expect_batch_axes(gather.batch_axes, std::min(gather.axis, indices.rank()), data, indices);
  const Shape picked = sizes_between(indices, gather.batch_axes, indices.rank());
  const Shape shape = followed_by(followed_by(sizes_between(data, 0, gather.axis), picked),
                                  sizes_between(data, gather.axis + 1, data.rank()));
  const int64_t scaled = has_many_scales(data) ? data.quantization->axis : -1;
  if (scaled == gather.axis) expect_one_scale(data);
  return type_keeping_axis(data, shape, scaled, scaled < gather.axis ? scaled : scaled + std::ssize(picked) - 1);
}

// The elements that `indices` pick along one axis.
Type picked_elements(const Type& data, const Type& indices, int64_t axis) {
  expect_axis(axis, data);
  expect_indices(indices);
  expect_rank(indices, data.rank(), "the indices");
  expect_one_scale(data);
  for (int64_t other = 0; other < data.rank(); ++other) {
    const Dim &size = indices.shape[other], &limit = data.shape[other];
    if (other != axis && size.is_number() && limit.is_number() && size.number() > limit.number()) {
      malformed("indices of shape {} reach outside data of shape {}", to_string(indices.shape), to_string(data.shape));
    }
  }
  return data.with_shape(indices.shape);
}

// The blocks that the rows of `indices` pick.
Type picked_blocks(const Type& data, const Type& indices, int64_t batch_axes) {
  expect_indices(indices);
  expect_one_scale(data);
  if (indices.rank() == 0) malformed("the indices need at least one axis");
  expect_batch_axes(batch_axes, std::min(data.rank(), indices.rank() - 1), data, indices);
  const int64_t end = batch_axes + indices.shape.back().number();
  if (end > data.rank()) malformed("the indices pick along {} axes, but the data has {}", end, data.rank());
  return data.with_shape(
      followed_by(sizes_between(indices, 0, indices.rank() - 1), sizes_between(data, end, data.rank())));
}

bool is_arithmetic(ScatterMode mode) { return mode == ScatterMode::Add || mode == ScatterMode::Mul; }

Type scattered(const Type& data, const Type& updates, const Type& picked, ScatterMode mode) {
  expect_same_storage_to_mix(data, updates);
  expect_shape(updates, picked.shape, "the updates");
  if (data.is_quantized() && is_arithmetic(mode)) unsupported("quantized updates cannot be added or multiplied");
  return data;
}

template <class Scatter>
ScaleRule scatter_scales(const Scatter& scatter) {
  return is_arithmetic(scatter.mode) ? ScaleRule{} : kSameScale;
}

Type infer_update_slice(const UpdateSlice& /*update*/, const Operands& in) {
  const Type &data = in[0], &update = in[1];
  expect_one_scale(data);
  expect_same_storage_to_mix(data, update);
  expect_rank(update, data.rank(), "the update");
  expect_indices(in[2]);
  expect_shape(in[2], {data.rank()}, "the starts");
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const Dim room = data.shape[axis] - update.shape[axis];
    if (room.is_number() && room.number() < 0) {
      malformed("an update of shape {} does not fit in {}", to_string(update.shape), to_string(data.shape));
    }
  }
  return data;
}

// Where the rows of the indices point, in the data's axes `first` to `end`.
Slot locate_rows(Program& program, int64_t rows, int64_t first, int64_t end, bool wraps) {
  const Slot indices = program.input(1);
  const Ints sizes = to_ints(sizes_between(program.input(0).type, first, end));
  const auto index_bytes = static_cast<int32_t>(size_of(indices.type.element));
  const Type type = {ElementType::I32, {rows}};
  if (const std::optional<Tensor> known = program.constant_in(indices)) {
    Tensor places = Tensor::zeros(type);
    const std::vector<int32_t> narrow(sizes.begin(), sizes.end());
    // Bad indices are left to fail at run time, as they may be in a branch that never runs.
    if (sprat_locate_rows(known->bytes().data(), places.mutable_values<int32_t>().data(), index_bytes, wraps ? 1 : 0,
                          static_cast<int32_t>(rows), static_cast<int32_t>(end - first), narrow.data()) == 0) {
      return program.constant(std::move(places));
    }
  }
  Slot places = program.scratch(type);
  program.call(SPRAT_KERNEL(sprat_locate_rows),
               {indices, places, index_bytes, wraps, rows, end - first, program.table(sizes)});
  return places;
}

Slot locate_elements(Program& program, int64_t axis, bool wraps) {
  const Slot indices = program.input(1);
  const Type& type = indices.type;
  Slot places = program.scratch(type.with_element(ElementType::I32));
  program.call(SPRAT_KERNEL(sprat_locate_elements),
               {indices, places, size_of(type.element), wraps, type.element_count(), type.rank(), axis,
                program.table(type.sizes()), program.table(program.input(0).type.sizes())});
  return places;
}

// The places run over the data's axes `first` to `end`.
void gather_places(Program& program, const Slot& places, int64_t batch_axes, int64_t first, int64_t end) {
  const Slot data = program.input(0);
  const Type& type = data.type;
  if (program.output().type.element_count() == 0) return;
  const int64_t batches = count_between(type, 0, batch_axes);
  program.call(
      SPRAT_KERNEL(sprat_gather_blocks),
      {data, places, program.output(), batches, count_between(type, batch_axes, first), count_between(type, first, end),
       places.type.element_count() / batches, count_between(type, end, type.rank()), size_of(type.element)});
}

void lower_gather(const Gather& gather, Program& program) {
  const int64_t count = program.input(1).type.element_count();
  const Slot places = locate_rows(program, count, gather.axis, gather.axis + 1, gather.wraps);
  gather_places(program, places, gather.batch_axes, gather.axis, gather.axis + 1);
}

void lower_gather_elements(const GatherElements& gather, Program& program) {
  gather_places(program, locate_elements(program, gather.axis, gather.wraps), 0, 0, program.input(0).type.rank());
}

void lower_gather_nd(const GatherNd& gather, Program& program) {
  const Type indices = program.input(1).type;
  const int64_t first = gather.batch_axes, end = first + indices.shape.back().number();
  const Slot places = locate_rows(program, count_between(indices, 0, indices.rank() - 1), first, end, gather.wraps);
  gather_places(program, places, first, first, end);
}

// The type in which elements are combined, and its kernel.
std::pair<ElementType, Kernel> combining_kernel(ElementType element, ScatterMode mode) {
  if (element == ElementType::F64) return {element, SPRAT_KERNEL(sprat_scatter_f64)};
  if (is_float(element)) return {ElementType::F32, SPRAT_KERNEL(sprat_scatter_f32)};
  if (highest_of(element) <= INT32_MAX) return {ElementType::I32, SPRAT_KERNEL(sprat_scatter_i32)};
  if (element == ElementType::U64 && !is_arithmetic(mode)) unsupported("u64 updates cannot be compared");
  return {ElementType::I64, SPRAT_KERNEL(sprat_scatter_i64)};
}

void scatter_places(Program& program, const Slot& places, ScatterMode mode) {
  const Slot updates = program.input(2), result = program.output();
  const ElementType element = result.type.element;
  const int64_t count = places.type.element_count(), block = updates.type.element_count() / std::max<int64_t>(count, 1);
  if (mode == ScatterMode::Replace || block == 0) {
    copy_elements(program, program.input(0), result);
    if (block == 0) return;
    program.call(SPRAT_KERNEL(sprat_scatter_blocks), {updates, places, result, count, block, size_of(element)});
    return;
  }
  const auto [wide, kernel] = combining_kernel(element, mode);
  if (wide == element) {
    copy_elements(program, program.input(0), result);
    program.call(kernel, {updates, places, result, count, block, static_cast<int>(mode)});
    return;
  }
  const Slot combined = program.scratch(result.type.with_element(wide));
  program.apply_into({combined}, Cast{wide}, {program.input(0)});
  program.call(kernel, {program.apply(Cast{wide}, {updates}), places, combined, count, block, static_cast<int>(mode)});
  program.apply_into({result}, Cast{element}, {combined});
}

void lower_scatter_nd(const ScatterNd& scatter, Program& program) {
  const Type indices = program.input(1).type;
  const int64_t rows = count_between(indices, 0, indices.rank() - 1);
  scatter_places(program, locate_rows(program, rows, 0, indices.shape.back().number(), scatter.wraps), scatter.mode);
}

void lower_update_slice(const UpdateSlice& /*update*/, Program& program) {
  const Slot update = program.input(1), starts = program.input(2), result = program.output();
  copy_elements(program, program.input(0), result);
  if (update.type.element_count() == 0) return;
  const int64_t rank = update.type.rank(), width = rank == 0 ? 1 : update.type.size(rank - 1);
  program.call(SPRAT_KERNEL(sprat_update_slice),
               {update, starts, result, size_of(starts.type.element), update.type.element_count() / width, width, rank,
                program.table(update.type.sizes()), program.table(result.type.sizes()), size_of(result.type.element)});
}

}  // namespace

std::span<const std::string_view> enum_names(ScatterMode /*mode*/) {
  static constexpr std::array<std::string_view, 5> kNames = {"replace", "add", "mul", "max", "min"};
  return kNames;
}

const Operator Gather::kOperator = define<Gather>({
    .name = "gather",
    .summary = "Picks entries of one axis by index.",
    .min_inputs = 2,
    .data_inputs = 1,
    .infer = infer_gather,
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = lower_gather,
});

const Operator GatherElements::kOperator = define<GatherElements>({
    .name = "gather_elements",
    .summary = "Picks each element along one axis by an index of its own.",
    .min_inputs = 2,
    .data_inputs = 1,
    .infer = [](const GatherElements& gather,
                const Operands& in) { return picked_elements(in[0], in[1], gather.axis); },
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = lower_gather_elements,
});

const Operator GatherNd::kOperator = define<GatherNd>({
    .name = "gather_nd",
    .summary = "Picks blocks by indices into several axes.",
    .min_inputs = 2,
    .data_inputs = 1,
    .infer = [](const GatherNd& gather, const Operands& in) { return picked_blocks(in[0], in[1], gather.batch_axes); },
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = lower_gather_nd,
});

const Operator ScatterElements::kOperator = define<ScatterElements>({
    .name = "scatter_elements",
    .summary = "Replaces or combines elements, each placed along one axis by an index of its own.",
    .min_inputs = 3,
    .infer =
        [](const ScatterElements& scatter, const Operands& in) {
          return scattered(in[0], in[2], picked_elements(in[0], in[1], scatter.axis), scatter.mode);
        },
    .scales = scatter_scales<ScatterElements>,
    .lower =
        [](const ScatterElements& scatter, Program& program) {
          scatter_places(program, locate_elements(program, scatter.axis, scatter.wraps), scatter.mode);
        },
});

const Operator ScatterNd::kOperator = define<ScatterNd>({
    .name = "scatter_nd",
    .summary = "Replaces or combines blocks, placed by indices into several axes.",
    .min_inputs = 3,
    .infer = [](const ScatterNd& scatter,
                const Operands& in) { return scattered(in[0], in[2], picked_blocks(in[0], in[1], 0), scatter.mode); },
    .scales = scatter_scales<ScatterNd>,
    .lower = lower_scatter_nd,
});

const Operator UpdateSlice::kOperator = define<UpdateSlice>({
    .name = "update_slice",
    .summary = "Replaces a block whose place is known at run time.",
    .min_inputs = 3,
    .data_inputs = 2,
    .infer = infer_update_slice,
    .traits = kMovesData,
    .scales = kSameScale,
    .lower = lower_update_slice,
});

}  // namespace sprat
