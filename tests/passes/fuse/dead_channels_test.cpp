#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

// The number of channels that the first layer still computes.
int64_t first_width(const std::string& text) {
  return optimized("remove-dead-channels", text).main().nodes()[0]->input(1)->type().size(0);
}

// Four channels, of which the second is constant at `bias`.
std::string with_zero_filter(const std::string& bias, const std::string& rest) {
  return R"(graph(%x: f32[n,4,4,1]) {
    %a = conv(%x, f32[4,1,1,1] {1, 0, -2, 3}, f32[4] {0.1, )" +
         bias + ", 0.3, 0.4}) {activation = [0,6]}\n" + rest + " }";
}

constexpr const char* kPaddedDepthwise = R"(
    %b = conv(%a, f32[4,3,3,1] random(1, 0.1, 1), f32[4] {0.5}) {groups = 4, pad_before = [1,1], pad_after = [1,1]}
    return conv(%b, f32[2,1,1,4] random(2)))";

TEST(RemoveDeadChannels, AConstantChannelGoesIntoTheNextBias) {
  expect_rewrite("remove-dead-channels", with_zero_filter("2", "return conv(tanh(%a), f32[2,3,3,4] random(1))"), R"(
    graph(%x: f32[n,4,4,1]) {
      return conv(tanh(conv(%x, f32[3,1,1,1] {0}, f32[3] {0}) {activation = [0,6]}), f32[2,3,3,3] {0}, f32[2] {0})
    })");
}

TEST(RemoveDeadChannels, AtAPaddedBorderOnlyZeroStaysConstant) {
  const char* const padded = "return conv(%a, f32[2,3,3,4] random(1)) {pad_before = [1,1]}";
  EXPECT_EQ(first_width(with_zero_filter("-1", padded)), 3);
  EXPECT_EQ(first_width(with_zero_filter("2", padded)), 4);
  EXPECT_EQ(first_width(with_zero_filter("-1", kPaddedDepthwise)), 3);
  EXPECT_EQ(first_width(with_zero_filter("2", kPaddedDepthwise)), 4);
}

TEST(RemoveDeadChannels, AnUnreadChannelIsNotComputed) {
  EXPECT_EQ(first_width(R"(
    graph(%x: f32[1,4,4,2]) {
      %a = conv(conv(%x, f32[4,1,1,2] random(1)), f32[4,3,3,1] random(2)) {groups = 4, pad_after = [2,2]}
      %b = reshape(mean(mul(%a, f32[4] random(3))) {axes = [1,2]}) {shape = [1,4]}
      return fully_connected(%b, f32[2,4] {1, 0, 2, 0, 3, 0, 0, 0})
    })"),
            2);
}

TEST(RemoveDeadChannels, IntegersStayExact) {
  for (const std::string bias : {", i32[2]<0.0005:0> {7, -300}", ""}) {
    const std::string text = R"(
      graph(%x: i8[1,4,4,1]<0.1:-5>) {
        %a = conv(%x, i8[4,1,1,1]<0.01:0> {50, 0, -20, 0}, i32[4]<0.001:0> {5, 777, -9, -4000}) : i8<0.05:-70>
        return conv(%a, i8[2,2,2,4]<0.01:0> random(1))" +
                             bias + ") : i8<0.2:11> }";
    EXPECT_EQ(first_width(text), 2);
  }
}

TEST(RemoveDeadChannels, KeepsChannelsThatOthersSee) {
  for (const char* rest :
       {"return conv(%a, f32[2,1,1,4] random(1)), %a", "return conv(softmax(%a) {axis = 3}, f32[2,1,1,4] random(1))",
        "return conv(add(%a, %x), f32[2,1,1,4] random(1))", "return conv(%a, f32[2,1,1,2] random(1)) {groups = 2}",
        "return conv(add(%a, f32[4,1] random(2)), f32[2,1,1,4] random(1))"}) {
    expect_unchanged("remove-dead-channels", with_zero_filter("2", rest));
  }
}

}  // namespace
}  // namespace sprat
