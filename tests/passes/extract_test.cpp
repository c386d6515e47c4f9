#include "passes/extract.h"

#include <gtest/gtest.h>

#include "helpers/graphs.h"
#include "ir/verifier.h"
#include "support/error.h"

namespace sprat {
namespace {

using Names = std::vector<std::string>;

std::string extracted(const Names& from, const Names& to) {
  const auto graph = graph_from(R"(
    graph(%x: f32[2], %y: f32[2], state %h = f32[2] {0}) {
      %a = sin(%x)
      %b = cos(%a)
      %c = add(%b, %y)
      %d = mul(%c, %h)
      %e = neg(%a)
      return %d, %e
    })");
  graph->nodes()[0]->set_origin(std::make_shared<Origin>(Origin{.module = "stem.0"}));
  graph->nodes()[1]->set_origin(std::make_shared<Origin>(Origin{.module = "stem.1"}));
  const auto part = extract_subgraph(*graph, from, to);
  verify(*part);
  std::string outline;
  for (const Value* input : part->inputs()) outline += input->name() + " ";
  outline += "-> " + operators_of(*part) + " ->";
  for (const Port& port : part->output_ports()) outline += " " + port.name;
  return outline;
}

TEST(Extract, KeepsOnlyWhatTheOutputsNeed) {
  EXPECT_EQ(extracted({}, {"b", "a"}), "x -> sin cos -> b a");
  EXPECT_EQ(extracted({"a"}, {"c"}), "y a -> cos add -> c");
  EXPECT_EQ(extracted({"a", "y"}, {"c"}), "a y -> cos add -> c");
}

TEST(Extract, AStateBringsWhatUpdatesIt) { EXPECT_EQ(extracted({"c"}, {}), "x c h -> sin mul neg -> d"); }

TEST(Extract, AModuleStandsForItsLastValue) { EXPECT_EQ(extracted({}, {"stem"}), "x -> sin cos -> stem"); }

TEST(Extract, RefusesNamesThatMakeNoCut) {
  EXPECT_THROW(extracted({}, {"ste"}), Error);
  EXPECT_THROW(extracted({}, {""}), Error);
  EXPECT_THROW(extracted({"c"}, {"b"}), Error);
  EXPECT_THROW(extracted({"a", "a"}, {}), Error);
}

}  // namespace
}  // namespace sprat
