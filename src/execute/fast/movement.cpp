#include "ops/movement.h"

#include <algorithm>
#include <cstring>

#include "execute/buffers.h"
#include "execute/fast/routine.h"
#include "execute/fast/strided.h"
#include "ir/axes.h"
#include "ops/moved_scales.h"
#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {
namespace {

StridedWalk walk_into_dense(const Ints& sizes, const Ints& source_strides) {
  const Ints strides = strides_of(sizes);
  std::vector<StridedWalk::Axis> axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    axes.push_back({sizes[axis], {source_strides[axis], strides[axis]}});
  return StridedWalk(axes);
}

Routine copy_routine(StridedCopy copy, int64_t first_byte) {
  return [copy = std::move(copy), first_byte](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    copy.run(inputs[0]->bytes().data() + first_byte, results[0].mutable_data());
  };
}

Routine slice_routine(const Slice& slice, const Type& input, const Type& result) {
  Ints strides = strides_of(input.sizes());
  int64_t first = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    first += slice.starts[axis].number() * strides[axis];
    strides[axis] *= result.size(axis) > 1 ? slice.steps[axis] : 1;
  }
  return copy_routine({result.sizes(), strides, size_of(input.element)}, first * size_of(input.element));
}

Routine concat_routine(const Concat& concat, const Type& result) {
  const int64_t rows = product(std::span(result.shape).first(concat.axis)).number(), width = result.byte_size() / rows;
  return [rows, width](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    parallel_ranges(rows, 4 * kElementsPerTask / width, [&](int64_t first, int64_t end) {
      auto* to = mutable_data_of<uint8_t>(results[0]);
      for (const Tensor* input : inputs) {
        const size_t bytes = input->bytes().size() / rows;
        const uint8_t* from = input->bytes().data();
        for (int64_t row = first; row < end; ++row) std::memcpy(to + row * width, from + row * bytes, bytes);
        to += bytes;
      }
    });
  };
}

// A row runs from the last padded axis on, so it is one copy between two margins.
Routine pad_routine(const Pad& pad, const Type& input, const Type& result) {
  constexpr int64_t kLongestRow = 1 << 20;
  int64_t axis = input.rank() - 1;
  while (axis > 0 && input.size(axis) == result.size(axis)) --axis;
  if (axis < 0 || pad.mode != PadMode::Constant || has_many_scales(result)) return {};
  const int64_t rows = product(std::span(result.shape).first(axis)).number(), width = result.byte_size() / rows;
  if (width > kLongestRow) return {};
  const int64_t step = width / result.size(axis), left = pad.before[axis] * step, inside = input.size(axis) * step;
  const Tensor margin = Tensor::filled(result.with_shape({result.element_count() / rows}), pad.value);
  const auto source_of = [axis, before = pad.before, from = input.sizes(), to = result.sizes()](int64_t row) {
    int64_t source = 0;
    for (int64_t outer = axis - 1, stride = 1; outer >= 0; row /= to[outer], stride *= from[outer--]) {
      const int64_t place = row % to[outer] - before[outer];
      if (place < 0 || place >= from[outer]) return int64_t{-1};
      source += place * stride;
    }
    return source;
  };
  return [=](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    const uint8_t *from = inputs[0]->bytes().data(), *fill = margin.bytes().data();
    auto* const all = mutable_data_of<uint8_t>(results[0]);
    parallel_ranges(rows, 4 * kElementsPerTask / width, [&](int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        uint8_t* to = all + row * width;
        if (const int64_t source = source_of(row); source >= 0)
          to = std::copy_n(from + source * inside, inside, std::copy_n(fill, left, to));
        std::copy_n(fill, all + (row + 1) * width - to, to);
      }
    });
  };
}

}  // namespace

StridedWalk::StridedWalk(std::span<const Axis> axes) {
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!axes_.empty() && axes_.back().strides == Pair{axis.size * axis.strides[0], axis.size * axis.strides[1]}) {
      axes_.back() = {axes_.back().size * axis.size, axis.strides};
    } else {
      axes_.push_back(axis);
    }
  }
}

StridedWalk StridedWalk::broadcasting(const Ints& result, const Ints& a, const Ints& b) {
  std::vector<Axis> axes(result.size());
  for (size_t axis = 0; axis < result.size(); ++axis) axes[axis].size = result[axis];
  for (const size_t side : {0, 1}) {
    const Ints& sizes = side == 0 ? a : b;
    const Ints strides = strides_of(sizes);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] != 1) axes[result.size() - sizes.size() + axis].strides[side] = strides[axis];
    }
  }
  return StridedWalk(axes);
}

StridedWalk StridedWalk::over_matrices(const Ints& result, const Ints& a, const Ints& b) {
  const auto leading = [](const Ints& sizes) { return Ints(sizes.begin(), sizes.end() - 2); };
  return broadcasting(leading(result), leading(a), leading(b));
}

int64_t StridedWalk::count() const {
  int64_t count = 1;
  for (const Axis& axis : axes_) count *= axis.size;
  return count;
}

StridedWalk::Axis StridedWalk::take(size_t axis) {
  if (axis >= axes_.size()) return {1, {1, 1}};
  const Axis taken = axes_[axis];
  axes_.erase(axes_.begin() + static_cast<int64_t>(axis));
  return taken;
}

StridedCopy StridedCopy::transposing(const Type& input, const Ints& order) {
  const Ints sizes = input.sizes();
  return {permuted(sizes, order), permuted(strides_of(sizes), order), size_of(input.element)};
}

// The inner loops take the axes along which each side is dense, so that a block of both stays in the cache.
StridedCopy::StridedCopy(const Ints& sizes, const Ints& source_strides, size_t element_bytes)
    : outer_(walk_into_dense(sizes, source_strides)), columns_(outer_.take_last()), element_bytes_(element_bytes) {
  const auto& axes = outer_.axes();
  const auto dense = std::find_if(axes.begin(), axes.end(), [](const auto& axis) { return axis.strides[0] == 1; });
  rows_ = dense != axes.end() ? outer_.take(dense - axes.begin()) : outer_.take_last();
  if (columns_.size < 4 && columns_.size < rows_.size) std::swap(rows_, columns_);
}

template <class T>
void StridedCopy::copy(const T* from, T* to) const {
  constexpr int64_t kBlock = 64;
  const StridedWalk::Axis rows = rows_, columns = columns_;
  const int64_t blocks = ceil_divide(rows.size, kBlock), block_size = std::min(kBlock, rows.size) * columns.size;
  const bool is_dense = columns.strides == Pair{1, 1};
  parallel_ranges(outer_.count() * blocks, kElementsPerTask / block_size, [=, this](int64_t first, int64_t end) {
    for (int64_t task = first; task < end; ++task) {
      const Pair at = outer_.offsets(task / blocks);
      const int64_t top = task % blocks * kBlock, bottom = std::min(top + kBlock, rows.size);
      for (int64_t left = 0, width = is_dense ? columns.size : 16; left < columns.size; left += width) {
        const int64_t count = std::min(width, columns.size - left);
        for (int64_t row = top; row < bottom; ++row) {
          const T* source = from + at[0] + row * rows.strides[0] + left * columns.strides[0];
          T* target = to + at[1] + row * rows.strides[1] + left * columns.strides[1];
          if (is_dense) std::memcpy(target, source, count * sizeof(T));
          for (int64_t i = 0; !is_dense && i < count; ++i)
            target[i * columns.strides[1]] = source[i * columns.strides[0]];
        }
      }
    }
  });
}

void StridedCopy::run(const void* from, void* to) const {
  switch (element_bytes_) {
    case 1: return copy(static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to));
    case 2: return copy(static_cast<const uint16_t*>(from), static_cast<uint16_t*>(to));
    case 4: return copy(static_cast<const uint32_t*>(from), static_cast<uint32_t*>(to));
    default: return copy(static_cast<const uint64_t*>(from), static_cast<uint64_t*>(to));
  }
}

Routine movement_routine(const Operation& operation) {
  const Attributes& attributes = operation.attributes;
  if (const auto* transpose = attributes.get_if<Transpose>()) {
    return copy_routine(StridedCopy::transposing(operation.input(), transpose->order), 0);
  }
  if (const auto* slice = attributes.get_if<Slice>())
    return slice_routine(*slice, operation.input(), operation.result());
  if (const auto* pad = attributes.get_if<Pad>()) return pad_routine(*pad, operation.input(), operation.result());
  const auto* concat = attributes.get_if<Concat>();
  return concat != nullptr && !concat->rescales ? concat_routine(*concat, operation.result()) : Routine();
}

}  // namespace sprat
