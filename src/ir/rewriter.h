#pragma once

#include <functional>

#include "ir/builder.h"
#include "support/error.h"

namespace sprat {

// Counts rewrites across graphs and passes, and stops them at a limit.
struct RewriteCount {
  int64_t done = 0;
  int64_t limit = INT64_MAX;

  bool is_spent() const { return done >= limit; }
};

// Thrown when rewrites keep rewriting each other's results.
struct EndlessRewrites : Error {
  explicit EndlessRewrites(const Node& node);
};

// A Builder that also edits. It keeps names, origins and result types, erases what an edit left dead, and brings the
// neighbours of each edit back to the rule, so that the time is linear in the graph.
class Rewriter : public Builder {
 public:
  // Matches first, then builds, then replaces, and returns whether it did. New nodes go before the node and take its
  // origin. What it built and did not use is erased.
  using Rule = std::function<bool(Node&, Rewriter&)>;
  using NodeTest = std::function<bool(const Node&)>;

  Rewriter(Graph& graph, RewriteCount& count) : Builder(graph), count_(&count) {}

  // Applies the rule until it matches nowhere or the count is spent, then tidies the graph.
  void apply(const Rule& rule);
  // One rewrite that is not found by a rule: runs `edit` at `node` as a rule is run, unless the count is spent.
  // Node and value ids stay as they are.
  bool rewrite(Node& node, const std::function<bool()>& edit);
  // Whether the rule would change the graph at this node. It is stopped at its first edit, and what it built is erased.
  bool would_match(Node& node, const Rule& rule);
  // From now on a rewrite is given up if, before its first edit, it has built a node that fails the test.
  void admit_only(NodeTest test) { admits_ = std::move(test); }

  // New nodes go before `node` and take its origin.
  void move_to(Node& node);

  // The new values must have the old ones' types; those just built also take their names. A null stands for a result
  // that has no uses.
  void replace(Node& node, const Values& results);
  void replace(Node& node, Value* result) { replace(node, Values{result}); }
  // By one new node, whose results get the old ones' element types and quantization.
  void replace(Node& node, Attributes attributes, Values inputs);
  void replace_uses(Value& from, Value& to);
  void set_input(Node& node, size_t index, Value* value);
  // Erases a node whose results have no uses, unless it has effects, and likewise its producers.
  bool erase_if_dead(Node& node);

 protected:
  Values create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies) override;

 private:
  bool sweep(const Rule& rule);
  void count_generation(const Node& node);
  void begin_rewrite(Node& node);
  void begin_edit();
  void erase_built();
  void erase_leftovers();
  void revisit(Node* node);
  void revisit_users(const Value& value);
  void lost_use(const Value* value);

  RewriteCount* count_;
  NodeTest admits_;
  std::vector<Node*> worklist_;
  // These two go by node id. A generation says how many rewrites in a row led to the node.
  std::vector<bool> is_waiting_;
  std::vector<size_t> generations_;
  size_t last_generation_ = 0;
  // Of the rewrite under way.
  std::vector<Node*> built_;
  std::vector<Node*> maybe_dead_;
  size_t first_new_value_ = 0;
  bool has_edited_ = false;
  bool is_only_asking_ = false;
};

}  // namespace sprat
