#include "ops/movement.h"

#include <gtest/gtest.h>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace sprat {
namespace {

// The stored values count up, and each scale is different.
Tensor counting_with_scales(const Shape& shape, int64_t axis, int64_t scales, int64_t block_size = 0) {
  Quantization parameters = {.zero_points = axis_range(0, scales), .axis = axis, .block_size = block_size};
  for (int64_t i = 1; i <= scales; ++i) parameters.scales.push_back(static_cast<float>(i) / 4);
  const Type type = Type{ElementType::I8, shape}.with_quantization(ElementType::I8, parameters);
  return Tensor::from_ints(type, axis_range(0, type.element_count()));
}

void expect_scales_follow(const Attributes& move, std::vector<Tensor> inputs) {
  const Tensor moved = compute(move, inputs);
  moved.type().validate();
  for (Tensor& input : inputs) {
    if (input.type().is_quantized()) input = Tensor::of(input.type().shape, input.to_reals());
  }
  EXPECT_EQ(moved.to_reals(), compute(move, inputs).to_reals()) << move.name();
}

std::string inferred_shape(const Attributes& attributes, const Shape& input) {
  const Type type = {ElementType::F32, input};
  return to_string(infer_types(attributes, {{&type}}).back().shape);
}

TEST(MovedScales, FollowTheirAxis) {
  const Tensor x = counting_with_scales({2, 3, 4}, 1, 3);
  expect_scales_follow(Transpose{{1, 2, 0}}, {x});
  expect_scales_follow(Reshape{{2, 1, 3, 2, 2}}, {x});
  expect_scales_follow(Reshape{{6, 4}}, {x});
  expect_scales_follow(Reshape{{2, 6, 2}}, {x});
  expect_scales_follow(Slice{{1, 2, 0}, {1, 2, 2}, {1, -2, 3}}, {x});
  expect_scales_follow(Concat{1}, {x, counting_with_scales({2, 2, 4}, 1, 2)});
  expect_scales_follow(Concat{2}, {x, x});
  expect_scales_follow(Gather{0}, {x, Tensor::of<int32_t>({2, 1}, {1, 0})});
}

TEST(MovedScales, FollowTheirBlocks) {
  const Tensor x = counting_with_scales({3, 5}, 1, 9, 2);
  expect_scales_follow(Transpose{{1, 0}}, {x});
  expect_scales_follow(Reshape{{3, 1, 5}}, {x});
  expect_scales_follow(Slice{{2, 2}, {2, 3}, {-1, 1}}, {x});
}

TEST(MovedScales, AreRefusedWhereTheyCannotFollow) {
  const Tensor x = counting_with_scales({2, 4}, 1, 4);
  EXPECT_THROW(compute(Reshape{{4, 2}}, {x}), Error);
  EXPECT_THROW(compute(Pad{{0, 1}, {0, 0}}, {x}), Error);
  EXPECT_THROW(compute(Gather{1}, {x, Tensor::of<int32_t>({0})}), Error);
  EXPECT_THROW(compute(Slice{{0, 1}, {2, 2}, {1, 1}}, {counting_with_scales({2, 4}, 1, 4, 2)}), Error);
}

TEST(Movement, SizesStaySymbolic) {
  const Dim n = Dim::symbol("n"), rest = Dim::unknown();
  EXPECT_EQ(inferred_shape(Reshape{{rest, 2}}, {n, 6}), "[3*n,2]");
  EXPECT_EQ(inferred_shape(Slice{{1}, {rest}, {2}}, {n}), "[n//2]");
  EXPECT_EQ(inferred_shape(Slice{{n - 1}, {rest}, {-1}}, {n}), "[n]");
  EXPECT_EQ(inferred_shape(Split{0, {2, rest}}, {n}), "[n-2]");
  EXPECT_EQ(inferred_shape(Pad{{1}, {2}}, {n}), "[n+3]");
}

TEST(Pad, MirrorsAsOftenAsItMust) {
  const auto padded = [](PadMode mode) { return compute(Pad{{4}, {2}, mode}, {Tensor::of(Ints{1, 2, 3})}).to_ints(); };
  EXPECT_EQ(padded(PadMode::Reflect), (Ints{1, 2, 3, 2, 1, 2, 3, 2, 1}));
  EXPECT_EQ(padded(PadMode::Symmetric), (Ints{3, 3, 2, 1, 1, 2, 3, 3, 2}));
  EXPECT_EQ(padded(PadMode::Wrap), (Ints{3, 1, 2, 3, 1, 2, 3, 1, 2}));
}

TEST(UpdateSlice, ClampsItsStartsSoThatTheBlockFits) {
  const Tensor data = Tensor::of({2, 3}, Ints(6)), update = Tensor::of({1, 2}, Ints{1, 2});
  EXPECT_EQ(compute(UpdateSlice{}, {data, update, Tensor::of(Ints{-5, 9})}).to_ints(), (Ints{0, 1, 2, 0, 0, 0}));
}

}  // namespace
}  // namespace sprat
