#include "ops/deferred_results.h"

#include <algorithm>
#include <memory>

#include "ir/axes.h"
#include "ir/strided_view.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/program.h"
#include "support/streamed.h"

namespace sprat {
namespace {

// Each input is one value, or has the result's elements.
class ElementwiseResult : public Bytes::Source {
 public:
  ElementwiseResult(Attributes attributes, std::span<const Tensor* const> inputs, ElementType result)
      : attributes_(std::move(attributes)), result_(result) {
    for (const Tensor* input : inputs) inputs_.push_back(*input);
  }

  void make(size_t first, size_t count, uint8_t* out) const override {
    std::vector<Tensor> parts;
    for (const Tensor& input : inputs_) {
      const bool is_single = input.element_count() == 1;
      const ElementType element = input.type().element;
      Tensor& part = parts.emplace_back(Tensor::zeros({element, {is_single ? 1 : static_cast<int64_t>(count)}}));
      input.bytes().read(is_single ? 0 : first * size_of(element), part.bytes().size(), part.mutable_data());
    }
    std::vector<Program::Source> sources;
    std::vector<const void*> data;
    for (const Tensor& part : parts) {
      sources.push_back({&part.type()});
      data.push_back(part.bytes().data());
    }
    const Program program(attributes_, sources, std::vector{Type{result_, {static_cast<int64_t>(count)}}});
    const Bytes scratch = Bytes::allocate(program.scratch_bytes());
    program.run(data, std::vector<void*>{out}, const_cast<uint8_t*>(scratch.data()));
  }

 private:
  Attributes attributes_;
  std::vector<Tensor> inputs_;
  ElementType result_;
};

// These have kernels, and cannot fail.
bool is_plain_float_arithmetic(const Attributes& attributes, std::span<const Tensor* const> inputs,
                               const Type& result) {
  const auto* binary = attributes.get_if<Binary>();
  const bool is_arithmetic = binary != nullptr && binary->kind <= BinaryKind::Div && result.element == ElementType::F32;
  const auto lines_up = [&](const Tensor* input) {
    const int64_t count = input->element_count();
    return is_float(input->type().element) && (count == 1 || count == result.element_count());
  };
  return (is_arithmetic || attributes.is<Cast>()) && is_float(result.element) && std::ranges::all_of(inputs, lines_up);
}

// One for each result, or none.
std::vector<StridedView> views_of_input(const Attributes& attributes, const Type& input,
                                        std::span<const Type> results) {
  const Ints strides = strides_of(input.sizes());
  if (const auto* transpose = attributes.get_if<Transpose>()) {
    return {{results[0].sizes(), permuted(strides, transpose->order)}};
  }
  std::vector<StridedView> views;
  if (const auto* slice = attributes.get_if<Slice>(); slice != nullptr && std::ranges::min(slice->steps) > 0) {
    StridedView& view = views.emplace_back(StridedView{results[0].sizes(), strides});
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      view.offset += slice->starts[axis].number() * strides[axis];
      if (view.sizes[axis] > 1) view.strides[axis] *= slice->steps[axis];
    }
  } else if (const auto* split = attributes.get_if<Split>()) {
    int64_t offset = 0;
    for (const Type& part : results) {
      views.push_back({part.sizes(), strides, offset});
      offset += part.size(split->axis) * strides[split->axis];
    }
  }
  return views;
}

}  // namespace

std::optional<std::vector<Tensor>> deferred_results(const Attributes& attributes, std::span<const Tensor* const> inputs,
                                                    std::span<const Type> results) {
  const auto is_large = [](const Tensor* input) { return input && input->bytes().size() >= kLeastDeferredBytes; };
  if (std::ranges::none_of(inputs, is_large) || results.empty() || !results[0].is_static()) return std::nullopt;
  const size_t width = size_of(results[0].element);
  if (is_plain_float_arithmetic(attributes, inputs, results[0])) {
    const auto source = std::make_shared<ElementwiseResult>(attributes, inputs, results[0].element);
    return std::vector{Tensor(results[0], Bytes::deferred(results[0].element_count(), width, source))};
  }
  std::vector<Tensor> tensors;
  for (const StridedView& view : views_of_input(attributes, inputs[0]->type(), results)) {
    tensors.emplace_back(results[tensors.size()], viewed_bytes(inputs[0]->bytes(), width, view));
  }
  return tensors.empty() ? std::nullopt : std::optional(std::move(tensors));
}

}  // namespace sprat
