#pragma once

#include "ir/builder.h"

namespace sprat {

// Runs one operator, other than If, While and Opaque. An absent input is null. `results` gives the element types and
// quantization, and may be empty to infer them; sizes always come from the inputs. Throws Unsupported if there is no
// kernel for the types.
std::vector<Tensor> evaluate(const Attributes& attributes, std::span<const Tensor* const> inputs,
                             std::span<const Type> results = {});
// For working on constants: compute(Transpose{order}, {weights}).
Tensor compute(const Attributes& attributes, const std::vector<Tensor>& inputs);

// The elements of an integer value, as numbers or symbolic sizes, if it is a constant or DimValues.
std::optional<Shape> known_dims(const Value& value);

// The results as constants or DimValues, added with `builder`, if they can be known when compiling and are worth it.
// It declines when constants would grow much: large broadcasts, and compact weights that would be widened.
// It never folds Dequantize of a constant with more than one element: passes decide what becomes of those.
std::optional<Values> try_fold(Builder& builder, const Attributes& attributes, const Values& inputs,
                               std::span<const Type> results);

// The builder for readers: it folds as it goes, so that shape arithmetic ends in known_dims().
class FoldingBuilder : public Builder {
 public:
  using Builder::Builder;

 protected:
  Values create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies) override;
};

}  // namespace sprat
