#include "ir/rewriter.h"

#include <algorithm>

#include "ir/operator.h"
#include "ir/prefetch.h"

namespace sprat {
namespace {

struct RewriteDeclined {};
struct RewriteWouldEdit {};

// A value with more users is shared too widely for one use less to matter, and visiting them all each time would
// take quadratic time. The next sweep finds what that misses.
constexpr size_t kMostUsersRevisited = 8;

void expect_replaceable(const Value& from, const Value& to) {
  if (same_storage(from.type(), to.type()) && std::ranges::equal(from.shape(), to.shape(), may_be_equal)) return;
  internal_error("a rewrite put {} in place of '{}', which is {}", to.type().to_string(), from.name(),
                 from.type().to_string());
}

// The source may have declared sizes that inference cannot find.
void inherit_known_sizes(const Value& from, Value& to) {
  if (!any_unknown(to.shape())) return;
  Shape shape = to.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_unknown()) shape[axis] = from.shape()[axis];
  }
  to.set_type(to.type().with_shape(std::move(shape)));
}

}  // namespace

EndlessRewrites::EndlessRewrites(const Node& node)
    : Error(ErrorKind::Internal, fmt::format("rewrites go round in a cycle at {}", node.describe())) {}

void Rewriter::apply(const Rule& rule) {
  const size_t most_generations = 1000 + 4 * graph().node_count();
  size_t sweeps = 0;
  last_generation_ = most_generations;
  while (sweep(rule)) {
    graph().tidy();
    if (++sweeps > most_generations) throw EndlessRewrites(*graph().return_node().next());
  }
}

bool Rewriter::sweep(const Rule& rule) {
  const int64_t before = count_->done;
  worklist_ = graph().nodes();
  is_waiting_.assign(graph().node_limit(), true);
  generations_.assign(graph().node_limit(), 0);

  Node* node = nullptr;
  const std::function<bool()> edit = [&] { return rule(*node, *this); };
  for (size_t place = 0; place < worklist_.size() && !count_->is_spent(); ++place) {
    prefetch_after(worklist_, place);
    node = worklist_[place];
    is_waiting_[node->id()] = false;
    if (!node->is_erased() && rewrite(*node, edit)) count_generation(*node);
  }
  return count_->done > before;
}

void Rewriter::count_generation(const Node& node) {
  generations_.resize(graph().node_limit());
  const size_t generation = ++generations_[node.id()];
  if (generation > last_generation_) throw EndlessRewrites(node);
  for (const Node* built : built_) generations_[built->id()] = generation;
}

bool Rewriter::rewrite(Node& node, const std::function<bool()>& edit) {
  if (count_->is_spent()) return false;
  begin_rewrite(node);
  bool matched = false;
  try {
    matched = edit();
  } catch (const RewriteDeclined&) {
    matched = false;
  }
  if (!matched && !has_edited_) {
    // Nothing has changed, so nothing needs another visit.
    erase_built();
    return false;
  }
  maybe_dead_.insert(maybe_dead_.end(), built_.begin(), built_.end());
  erase_leftovers();
  for (Node* built : built_) revisit(built);
  revisit(&node);
  ++count_->done;
  return true;
}

bool Rewriter::would_match(Node& node, const Rule& rule) {
  begin_rewrite(node);
  is_only_asking_ = true;
  bool matches = true;
  try {
    matches = rule(node, *this);
  } catch (const RewriteDeclined&) {
    matches = false;
  } catch (const RewriteWouldEdit&) {
    matches = true;
  } catch (const Error&) {
    // It is for a real run to fail, since other rewrites may come first.
    matches = true;
  }
  is_only_asking_ = false;
  erase_built();
  return matches;
}

void Rewriter::begin_rewrite(Node& node) {
  move_to(node);
  built_.clear();
  first_new_value_ = graph().value_limit();
  has_edited_ = false;
}

void Rewriter::erase_built() {
  for (; !built_.empty(); built_.pop_back()) graph().erase(*built_.back());
}

void Rewriter::move_to(Node& node) {
  insert_before(&node == &graph().return_node() ? nullptr : &node);
  set_origin(node.shared_origin());
}

void Rewriter::replace(Node& node, const Values& results) {
  if (results.size() != node.results().size()) {
    internal_error("a rewrite gave {} results for {}", results.size(), node.describe());
  }
  begin_edit();
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] != nullptr) replace_uses(*node.result(i), *results[i]);
  }
  // The replacement has taken over any effects.
  const auto is_unused = [](const Value* result) { return result->uses().empty(); };
  if (node.traits().has_effects && std::ranges::all_of(node.results(), is_unused)) {
    const Values inputs = node.inputs();
    move_to(*node.next());
    graph().erase(node);
    for (const Value* input : inputs) lost_use(input);
  }
  maybe_dead_.push_back(&node);
}

void Rewriter::replace(Node& node, Attributes attributes, Values inputs) {
  std::vector<Type> storages;
  for (const Value* result : node.results()) storages.push_back(result->type());
  replace(node, add_many_as(storages, std::move(attributes), std::move(inputs)));
}

void Rewriter::replace_uses(Value& from, Value& to) {
  if (&from == &to) return;
  expect_replaceable(from, to);
  begin_edit();
  if (to.id() >= first_new_value_) {
    if (!from.name().empty()) to.set_name(from.name());
    inherit_known_sizes(from, to);
  }
  revisit_users(from);
  revisit(to.producer());
  graph().replace_all_uses(from, to);
  if (from.producer() != nullptr) maybe_dead_.push_back(from.producer());
}

void Rewriter::set_input(Node& node, size_t index, Value* value) {
  begin_edit();
  const Value* old = node.input(index);
  node.set_input(index, value);
  revisit(&node);
  lost_use(old);
}

bool Rewriter::erase_if_dead(Node& node) {
  const auto is_unused = [](const Value* result) { return result->uses().empty(); };
  if (node.is_erased() || !std::ranges::all_of(node.results(), is_unused) || node.traits().has_effects) return false;
  if (is_only_asking_) throw RewriteWouldEdit{};
  const Values inputs = node.inputs();
  graph().erase(node);
  has_edited_ = true;
  for (const Value* input : inputs) lost_use(input);
  return true;
}

Values Rewriter::create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies) {
  Values made = Builder::create(std::move(attributes), std::move(inputs), std::move(results), std::move(bodies));
  if (!made.empty()) built_.push_back(made[0]->producer());
  return made;
}

void Rewriter::begin_edit() {
  if (!has_edited_ && admits_) {
    for (const Node* node : built_) {
      if (!admits_(*node)) throw RewriteDeclined{};
    }
  }
  if (is_only_asking_) throw RewriteWouldEdit{};
  has_edited_ = true;
}

// Erasing waits for the end of the rewrite, so that a rule can go on reading what it has replaced.
void Rewriter::erase_leftovers() {
  const std::vector<Node*> latest_first(maybe_dead_.rbegin(), maybe_dead_.rend());
  maybe_dead_.clear();
  for (size_t place = 0; Node * leftover : latest_first) {
    prefetch_after(latest_first, place++);
    erase_if_dead(*leftover);
    while (!maybe_dead_.empty()) {
      Node* producer = maybe_dead_.back();
      maybe_dead_.pop_back();
      erase_if_dead(*producer);
    }
  }
}

void Rewriter::revisit(Node* node) {
  if (node == nullptr || node->is_erased() || node == &graph().return_node()) return;
  if (node->id() >= is_waiting_.size()) is_waiting_.resize(graph().node_limit());
  if (is_waiting_[node->id()]) return;
  is_waiting_[node->id()] = true;
  worklist_.push_back(node);
}

void Rewriter::revisit_users(const Value& value) {
  for (const Use& use : value.uses()) revisit(use.user);
}

void Rewriter::lost_use(const Value* value) {
  if (value == nullptr) return;
  if (value->uses().size() <= kMostUsersRevisited) revisit_users(*value);
  if (value->producer() == nullptr) return;
  revisit(value->producer());
  maybe_dead_.push_back(value->producer());
}

}  // namespace sprat
