#include <numeric>

#include "execute/buffers.h"
#include "execute/fast/loops.h"
#include "execute/fast/routine.h"
#include "execute/fast/strided.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {
namespace {

template <class From, class To, class Loop>
Routine mapping(Loop loop) {
  return [loop = std::move(loop)](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    parallel_ranges(results[0].element_count(), kElementsPerTask, [&](int64_t first, int64_t end) {
      loop(data_of<From>(*inputs[0]) + first, mutable_data_of<To>(results[0]) + first, end - first);
    });
  };
}

// Calls loop(a, a_step, b, b_step, to, count) for each run along the last axis, after broadcasting.
template <class T, class Loop>
Routine pairing(const Operation& operation, Loop loop) {
  StridedWalk outer =
      StridedWalk::broadcasting(operation.result().sizes(), operation.input(0).sizes(), operation.input(1).sizes());
  const StridedWalk::Axis inner = outer.take_last();
  return [outer, inner, loop = std::move(loop)](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    const T *a = data_of<T>(*inputs[0]), *b = data_of<T>(*inputs[1]);
    T* to = mutable_data_of<T>(results[0]);
    parallel_ranges(outer.count() * inner.size, kElementsPerTask, [&](int64_t first, int64_t end) {
      for (int64_t row = first / inner.size, skip = first % inner.size; first < end; ++row, skip = 0) {
        const Pair at = outer.offsets(row);
        const int64_t count = std::min(inner.size - skip, end - first);
        loop(a + at[0] + skip * inner.strides[0], inner.strides[0], b + at[1] + skip * inner.strides[1],
             inner.strides[1], to + first, count);
        first += count;
      }
    });
  };
}

Routine float_elementwise(const Operation& operation) {
  const Attributes& attributes = operation.attributes;
  if (const auto* clamp = attributes.get_if<Clamp>()) {
    return mapping<float, float>([range = clamp->range](auto... run) { loops().clamp(range, run...); });
  }
  if (const auto* unary = attributes.get_if<Unary>(); unary != nullptr && has_loop(unary->kind)) {
    return mapping<float, float>([kind = *unary](auto... run) { loops().unary(kind, run...); });
  }
  const auto* binary = attributes.get_if<Binary>();
  if (binary == nullptr || !has_loop(binary->kind)) return {};
  return pairing<float>(operation, [kind = *binary, loop = loops().binary](
                                       const float* a, int64_t a_step, const float* b, int64_t b_step, float* to,
                                       int64_t count) { loop({kind, a, a_step, b, b_step}, to, count); });
}

bool is_quantized_byte(const Type& type) {
  return size_of(type.element) == 1 && type.is_quantized() && type.quantization->per_tensor();
}

// What the generic kernel gives for every byte, or every pair of them.
Tensor tabulated(const Operation& operation) {
  std::vector<uint8_t> every_byte(256);
  std::iota(every_byte.begin(), every_byte.end(), 0);
  const bool has_two = operation.inputs.size() == 2;
  const Bytes bytes = Bytes::copy_of(every_byte.data(), every_byte.size());
  const Tensor a(operation.input(0).with_shape({256, 1}), bytes);
  const Tensor b(operation.input(has_two ? 1 : 0).with_shape({1, 256}), bytes);
  const Tensor* inputs[] = {&a, &b};
  const Program::Source sources[] = {{&a.type(), nullptr}, {&b.type(), nullptr}};
  Tensor table = Tensor::zeros(operation.result().with_shape({256, has_two ? 256 : 1}));
  const size_t count = operation.inputs.size();
  generic_routine({operation.attributes, {sources, count}, {&table.type(), 1}})({inputs, count}, {&table, 1});
  return table;
}

template <class To>
Routine looking_up(const Tensor& table) {
  return mapping<uint8_t, To>([table](const uint8_t* from, To* to, int64_t count) {
    const To* entries = data_of<To>(table);
    for (int64_t i = 0; i < count; ++i) to[i] = entries[from[i]];
  });
}

Routine byte_elementwise(const Operation& operation) {
  constexpr int64_t kWorthTwoSidedTable = 1 << 13;
  const Type& result = operation.result();
  if (operation.inputs.size() == 1 && result.element == ElementType::F32)
    return looking_up<float>(tabulated(operation));
  if (!is_quantized_byte(result)) return {};
  if (operation.inputs.size() == 1) return looking_up<uint8_t>(tabulated(operation));
  if (!operation.attributes.is<Binary>() || !is_quantized_byte(operation.input(1)) ||
      result.element_count() < kWorthTwoSidedTable) {
    return {};
  }
  return pairing<uint8_t>(operation, [table = tabulated(operation)](const uint8_t* a, int64_t a_step, const uint8_t* b,
                                                                    int64_t b_step, uint8_t* to, int64_t count) {
    const auto* entries = data_of<uint8_t>(table);
    for (int64_t i = 0; i < count; ++i) to[i] = entries[a[i * a_step] << 8 | b[i * b_step]];
  });
}

}  // namespace

Routine elementwise_routine(const Operation& operation) {
  if (!operation.attributes.op().traits(operation.attributes).elementwise) return {};
  if (operation.is_float()) return float_elementwise(operation);
  const auto* quantize = operation.attributes.get_if<Quantize>();
  if (quantize && !quantize->ties_to_even && operation.input().element == ElementType::F32 &&
      is_quantized_byte(operation.result())) {
    return mapping<float, uint8_t>([type = operation.result()](const float* from, uint8_t* to, int64_t count) {
      loops().quantize_to_bytes(from, type.scale(), type.zero_point(), {type.lowest(), type.highest()}, to, count);
    });
  }
  return is_quantized_byte(operation.input()) ? byte_elementwise(operation) : Routine();
}

}  // namespace sprat
