#include "ir/rewriter.h"

#include <gtest/gtest.h>

#include "helpers/graphs.h"
#include "ir/verifier.h"
#include "ops/elementwise.h"

namespace sprat {
namespace {

bool is_named(const Node* node, std::string_view name) { return node != nullptr && node->op_name() == name; }

bool cancel_negations(Node& node, Rewriter& rewriter) {
  if (!is_named(&node, "neg") || !is_named(node.input(0)->producer(), "neg")) return false;
  rewriter.replace(node, node.input(0)->producer()->input(0));
  return true;
}

bool negation_to_magnitude(Node& node, Rewriter& rewriter) {
  if (!is_named(&node, "neg")) return false;
  rewriter.replace(node, Unary{UnaryKind::Abs}, node.inputs());
  return true;
}

std::string operators_after(const Rewriter::Rule& rule, std::string_view text, RewriteCount count = {}) {
  const auto graph = graph_from(text);
  Rewriter(*graph, count).apply(rule);
  verify(*graph);
  return operators_of(*graph);
}

TEST(Rewriter, RunsToAFixedPointAndErasesWhatDied) {
  EXPECT_EQ(operators_after(cancel_negations, "graph(%x: f32[2]) { return exp(neg(neg(neg(neg(%x))))) }"), "exp");
}

TEST(Rewriter, AskingChangesNothing) {
  const auto graph = graph_from("graph(%x: f32[2]) { %unused = sin(%x) return exp(neg(%x)) }");
  const std::vector<Node*> nodes = graph->nodes();
  RewriteCount count;
  Rewriter rewriter(*graph, count);
  const auto erase = [](Node& node, Rewriter& editor) { return editor.erase_if_dead(node); };
  EXPECT_TRUE(rewriter.would_match(*nodes[0], erase));
  EXPECT_FALSE(rewriter.would_match(*nodes[1], erase));
  EXPECT_TRUE(rewriter.would_match(*nodes[1], negation_to_magnitude));
  EXPECT_FALSE(rewriter.would_match(*nodes[2], negation_to_magnitude));
  rewriter.admit_only([](const Node& built) { return built.op_name() != "abs"; });
  EXPECT_FALSE(rewriter.would_match(*nodes[1], negation_to_magnitude));
  EXPECT_EQ(graph->nodes(), nodes);
  EXPECT_EQ(count.done, 0);
}

TEST(Rewriter, KeepsProducersThatOthersUse) {
  EXPECT_EQ(operators_after(cancel_negations, "graph(%x: f32[2]) { %a = neg(%x) return neg(%a), %a }"), "neg");
}

TEST(Rewriter, ReplacementsInheritNameOriginAndScale) {
  const auto graph = graph_from("graph(%x: i8[2]<0.5:0>) { %y = neg(%x) : i8<0.25:3> return %y }");
  graph->nodes()[0]->set_origin(std::make_shared<Origin>(Origin{.location = "model.py:7"}));
  RewriteCount count;
  Rewriter(*graph, count).apply(negation_to_magnitude);
  const Value* result = graph->outputs()[0];
  EXPECT_EQ(result->producer()->op_name(), "abs");
  EXPECT_EQ(result->name(), "y");
  EXPECT_EQ(result->type().to_string(), "i8[2]<0.25:3>");
  EXPECT_EQ(result->producer()->origin().location, "model.py:7");
  EXPECT_EQ(count.done, 1);
}

TEST(Rewriter, StopsAtTheLimit) {
  EXPECT_EQ(operators_after(negation_to_magnitude, "graph(%x: f32[2]) { return neg(neg(neg(%x))) }", {.limit = 2}),
            "abs abs neg");
}

TEST(Rewriter, ErasesWhatARuleBuiltInVain) {
  const auto hesitate = [](Node& node, Rewriter& rewriter) {
    rewriter.add(Unary{UnaryKind::Exp}, {rewriter.add(Unary{UnaryKind::Sin}, node.inputs())});
    return false;
  };
  EXPECT_EQ(operators_after(hesitate, "graph(%x: f32[2]) { return neg(%x) }"), "neg");
}

TEST(Rewriter, GivesUpARewriteThatIsNotAdmitted) {
  const auto graph = graph_from("graph(%x: f32[2]) { return neg(%x) }");
  RewriteCount count;
  Rewriter rewriter(*graph, count);
  rewriter.admit_only([](const Node& node) { return !is_named(&node, "abs"); });
  rewriter.apply(negation_to_magnitude);
  EXPECT_EQ(operators_of(*graph), "neg");
  EXPECT_EQ(count.done, 0);
}

TEST(Rewriter, ReportsRewritesThatNeverEnd) {
  const auto rebuild = [](Node& node, Rewriter& rewriter) {
    rewriter.replace(node, node.attributes(), node.inputs());
    return true;
  };
  EXPECT_THROW(operators_after(rebuild, "graph(%x: f32[2]) { return neg(%x) }"), EndlessRewrites);
}

TEST(Rewriter, RefusesAReplacementOfAnotherType) {
  const auto bypass = [](Node& node, Rewriter& rewriter) {
    rewriter.replace(node, node.input(0));
    return true;
  };
  EXPECT_THROW(operators_after(bypass, "graph(%x: f32[2,3]) { return reshape(%x) {shape = [3,2]} }"), Error);
}

}  // namespace
}  // namespace sprat
