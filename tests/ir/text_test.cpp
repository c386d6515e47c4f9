#include <gtest/gtest.h>

#include "helpers/graphs.h"
#include "support/error.h"

namespace sprat {
namespace {

// The message with which the text is refused.
std::string refusal_of(std::string_view text, ErrorKind kind = ErrorKind::Malformed) {
  try {
    graph_from(text);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  return "accepted";
}

TEST(Text, PrintsEachNodeWithItsFieldsAndType) {
  const auto graph = graph_from(R"(
    graph(%x: f32[n,4]) {
      %w = f32[2,4] {1}  // a comment
      %y = fully_connected(%x, %w) {activation = [0,6]}
      return %y as "scores"
    })");
  EXPECT_EQ(to_text(*graph), R"(graph(%x: f32[n,4]) {
  %w = f32[2,4] {1, 1, 1, 1, 1, 1, 1, 1}
  %y = fully_connected(%x, %w) {activation = [0,6]} : f32[n,2]
  return %y as "scores"
}
)");
}

TEST(Text, WhatIsPrintedParsesBack) {
  for (const char* text : {
           R"(graph(%x: f32[1,8,8,3]) {
                %a = conv(%x, f32[4,3,3,3] random(1)) {stride = [2,2], pad_after = [1,1]}
                %b, %c = split(%a) {axis = 3, sizes = [1,3]}
                return relu(%b), %c })",
           R"(graph(%x: i8[2,3]<0.1:-3>) {
                return fully_connected(%x, i8[2,3]<axis 0, 0.5:0, 0.25:0> random(2)) : i8<0.3:1> })",
           R"(graph(%x: f32[2*n,3]) { return reshape(%x) {shape = [n,6]} })",
           R"(graph(%x: f32[3]) { return add(%x, f32[3] {-inf, 1e-30, 0.1}), f16[] {0.5}, bool[0] {} })",
           R"(graph "step"(%"odd name:0": f32[4], state %h = f32[4] {0}) {
                %next = add(%"odd name:0", %h)
                return %next as "y", %next })",
           R"(graph(%c: bool[], %x: f32[2]) {
                return if(%c, %x) graph(%a: f32[2]) { return neg(%a) } graph(%a: f32[2]) { return %a } })",
       }) {
    const auto graph = graph_from(text);
    const std::string printed = to_text(*graph, {.most_elements = 1000});
    const auto parsed = graph_from(printed);
    EXPECT_EQ(operators_of(*parsed), operators_of(*graph));
    EXPECT_EQ(to_text(*parsed, {.most_elements = 1000}), printed);
    expect_same_answers(*graph, *parsed);
  }
}

TEST(Text, LargeConstantsAreToldApartByAHash) {
  const auto with_seed = [](int seed) {
    return to_text(*graph_from(fmt::format("graph(%x: f32[64]) {{ return add(%x, f32[64] random({})) }}", seed)));
  };
  EXPECT_NE(with_seed(1).find("f32[64] #"), std::string::npos);
  EXPECT_EQ(with_seed(1), with_seed(1));
  EXPECT_NE(with_seed(1), with_seed(2));
}

TEST(Text, DeepNestingIsRefused) {
  std::string text = "graph(%x: f32[2]) { return ";
  for (int level = 0; level < 100'000; ++level) text += "neg(";
  EXPECT_NE(refusal_of(text, ErrorKind::Unsupported).find("nests deeper"), std::string::npos);
}

TEST(Text, MistakesAreRefusedWithTheirLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"return %y }", "%y is not defined"},
      {"%x = neg(%x) return %x }", "%x is defined twice"},
      {"return frobnicate(%x) }", "'frobnicate' is not an operator"},
      {"return softmax(%x) {axes = 0} }", "no field 'axes'"},
      {"return split(%x) {sizes = [1,1]} }", "needs a name for each"},
      {"return _ }", "cannot be absent"},
      {"return %x } }", "more text"},
      {"return add(%x, f32[2] {1, 2, 3}) }", "line 2"},
      {"return add(%x, f32[3] {1}) }", "broadcast"},
      {"return neg(%x", "line 2"},
  };
  for (const auto& [body, message] : cases) {
    const std::string refusal = refusal_of(std::string("graph(%x: f32[2]) {\n") + body);
    EXPECT_NE(refusal.find("line 2"), std::string::npos) << refusal;
    EXPECT_NE(refusal.find(message), std::string::npos) << refusal;
  }
}

}  // namespace
}  // namespace sprat
