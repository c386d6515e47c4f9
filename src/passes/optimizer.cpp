#include "passes/optimizer.h"

#include <algorithm>

#include "ir/prefetch.h"
#include "passes/layout/io_layout.h"
#include "passes/legalize/legalize.h"
#include "passes/order.h"
#include "passes/trace.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace sprat {
namespace {

// Real models settle in three or four rounds. Where passes keep making work for each other, a round for each step
// would take quadratic time, so their rules then share one worklist.
constexpr int kRoundsApart = 5;
constexpr int kMostLayoutRounds = 20;
constexpr int kMostRounds = 60;

std::vector<Graph*> graphs_and_bodies(Model& model) {
  std::vector<Graph*> all;
  for (const auto& graph : model.graphs) std::ranges::copy(with_bodies(*graph), std::back_inserter(all));
  return all;
}

bool is_legalized_for(const Target& target, Model& model) {
  return std::ranges::all_of(graphs_and_bodies(model), [&](const Graph* graph) {
    return std::ranges::none_of(graph->nodes(), [&](const Node* node) { return has_remedy(*node, target); });
  });
}

bool try_rules(const Pass& pass, Node& node, Rewriter& rewriter, const PassContext& context) {
  try {
    return std::ranges::any_of(pass.rules, [&](const PassRule& rule) { return rule(node, rewriter, context); });
  } catch (const Error& error) {
    throw error.within(node.describe());
  }
}

}  // namespace

Optimizer::Optimizer(PassOptions options, const Target& target, Notes& notes)
    : options_(std::move(options)),
      context_{target, options_, notes},
      passes_(chosen_passes(all_passes(), options_)),
      trace_(std::make_unique<Trace>(options_, notes, count_)) {}

Optimizer::Optimizer(PassOptions options, const Target& target, Notes& notes, std::vector<const Pass*> passes)
    : Optimizer(std::move(options), target, notes) {
  passes_ = std::move(passes);
}

Optimizer::~Optimizer() = default;

void Optimizer::optimize(Model& model) {
  for (Graph* graph : graphs_and_bodies(model)) graph->tidy();
  trace_->forget_model();
  limit_ = options_.stop_after.value_or(INT64_MAX);
  settled_at_.assign(passes_.size(), -1);
  fired_at_.assign(passes_.size(), -1);
  has_work_.assign(passes_.size(), false);
  const bool legalizes = std::ranges::any_of(passes_, [](const Pass* pass) { return answers_to(*pass, "legalize"); });
  keeps_legal_ = legalizes && is_legalized_for(context_.target, model);

  settle({Group::Simplify}, model);
  for (int round = 0;; ++round) {
    const int64_t before = count_.done;
    settle({Group::Simplify, Group::Fuse}, model);
    settle({Group::Legalize}, model);
    keeps_legal_ = legalizes;
    settle({Group::Simplify, Group::Fuse}, model);
    settle({Group::Layout}, model);
    if (count_.done == before) break;
    if (round == kMostRounds) report_cycle(before);
    // Layout can be undone by any other group. Each round leaves a right graph, so the job need not fail for that.
    if (round == kMostLayoutRounds) {
      context_.notes.warn(fmt::format(
          "rewrites go round in a cycle, among the passes {}; only the required ones went on", fired_since(before)));
      limit_ = std::min(limit_, count_.done);
    }
  }
  if (options_.stop_after && count_.done >= *options_.stop_after) {
    context_.notes.note(fmt::format("stopped after {}{}; only the required passes went on",
                                    counted(*options_.stop_after, "rewrite"),
                                    last_in_limit_.empty() ? "" : ", the last by " + last_in_limit_));
  }
}

void Optimizer::settle(std::initializer_list<Group> groups, Model& model) {
  std::vector<size_t> members;
  for (size_t index = 0; index < passes_.size(); ++index) {
    if (std::ranges::find_first_of(groups, passes_[index]->groups) != groups.end()) members.push_back(index);
  }
  for (int round = 1;; ++round) {
    const int64_t before = count_.done;
    if (round > kRoundsApart) run_together(members, model);
    for (size_t place = 0; place < members.size(); ++place) {
      look_ahead(std::span(members).subspan(place), model);
      run_pass(members[place], model);
    }
    if (count_.done == before) return;
    if (round == kMostRounds) report_cycle(before);
  }
}

bool Optimizer::admits(const Pass& pass, const Node& built) const {
  return !keeps_legal_ || is_required(pass) || answers_to(pass, "layout") || !needs_legalizing(built, context_.target);
}

void Optimizer::prepare(const Pass& pass, Rewriter& rewriter) {
  count_.limit = is_required(pass) ? INT64_MAX : limit_;
  rewriter.admit_only([this, &pass](const Node& built) { return admits(pass, built); });
}

void Optimizer::note_fired(size_t index, int64_t before) {
  fired_at_[index] = count_.done;
  auto tally = std::ranges::find(tallies_, passes_[index], &Tally::pass);
  if (tally == tallies_.end()) tally = tallies_.insert(tally, {passes_[index]});
  // A rule that has just matched is not yet counted.
  tally->rewrites += std::max<int64_t>(count_.done - before, 1);
  if (options_.stop_after && before < *options_.stop_after) last_in_limit_ = passes_[index]->name;
}

// Most passes find nothing, and a walk for each would fetch a large graph from memory again and again. So one walk asks
// them all, and settles those that come before the first with work to do.
void Optimizer::look_ahead(std::span<const size_t> coming, Model& model) {
  std::vector<size_t> idle;
  for (const size_t index : coming) {
    if (has_work_[index]) break;
    if (settled_at_[index] != count_.done && passes_[index]->run == nullptr) idle.push_back(index);
  }
  if (idle.empty() || idle.front() != coming.front()) return;
  check_interrupt();
  Notes unheard;
  const PassContext context = {context_.target, options_, unheard};
  const Pass* asked = nullptr;
  const Rewriter::Rule rule = [&](Node& node, Rewriter& rewriter) {
    return try_rules(*asked, node, rewriter, context);
  };
  for (Graph* graph : graphs_and_bodies(model)) {
    Rewriter rewriter(*graph, count_);
    rewriter.admit_only([&](const Node& node) { return admits(*asked, node); });
    const std::vector<Node*> nodes = graph->nodes();
    for (size_t place = 0; place < nodes.size() && !idle.empty(); ++place) {
      prefetch_after(nodes, place);
      const auto busy = std::ranges::find_if(idle, [&](size_t index) {
        asked = passes_[index];
        return rewriter.would_match(*nodes[place], rule);
      });
      if (busy != idle.end()) has_work_[*busy] = true;
      idle.erase(busy, idle.end());
    }
  }
  for (const size_t index : idle) settled_at_[index] = count_.done;
}

void Optimizer::run_pass(size_t index, Model& model) {
  has_work_[index] = false;
  if (settled_at_[index] == count_.done) return;
  check_interrupt();
  const Pass& pass = *passes_[index];
  const int64_t before = count_.done;
  trace_->watch_pass(pass.name, model, [&] {
    for (Graph* graph : graphs_and_bodies(model)) {
      Rewriter rewriter(*graph, count_);
      prepare(pass, rewriter);
      if (count_.is_spent()) return;
      if (!pass.rules.empty())
        rewriter.apply([&](Node& node, Rewriter&) { return try_rules(pass, node, rewriter, context_); });
      if (pass.run == nullptr) continue;
      const int64_t before_run = count_.done;
      pass.run(rewriter, context_);
      if (count_.done > before_run) graph->tidy();
    }
  });
  if (count_.done > before) note_fired(index, before);
  // Rules run until they match nowhere, but a whole-graph pass may find more in what it left.
  if (count_.done == before || pass.run == nullptr) settled_at_[index] = count_.done;
}

void Optimizer::run_together(const std::vector<size_t>& indices, Model& model) {
  const auto try_all = [&](Node& node, Rewriter& rewriter) {
    for (const size_t index : indices) {
      if (!try_rules(*passes_[index], node, rewriter, context_)) continue;
      note_fired(index, count_.done);
      return true;
    }
    return false;
  };
  trace_->watch_pass("together", model, [&] {
    for (Graph* graph : graphs_and_bodies(model)) {
      Rewriter rewriter(*graph, count_);
      prepare(*passes_[indices.front()], rewriter);
      try {
        rewriter.apply(try_all);
      } catch (const EndlessRewrites& cycle) {
        constexpr int64_t kLongestCycle = 200;
        report_cycle(count_.done - kLongestCycle, cycle.what());
      }
    }
  });
}

std::string Optimizer::fired_since(int64_t count) const {
  std::vector<std::string> names;
  for (size_t index = 0; index < passes_.size(); ++index) {
    if (fired_at_[index] > count) names.emplace_back(passes_[index]->name);
  }
  return join(names);
}

void Optimizer::report_cycle(int64_t since, const std::string& what) const {
  throw Error(ErrorKind::Internal, fmt::format("{}, among the passes {}", what, fired_since(since)),
              "leave one of them out with --skip-pass");
}

void Optimizer::change_io_layout(Model& model) {
  if (!options_.io_layout) return;
  bool has_changed = false;
  stage("io-layout", model, [&] {
    for (const auto& graph : model.graphs) {
      has_changed |= move_input_channels(*graph, model.source, *options_.io_layout);
      has_changed |= move_output_channels(*graph, model.source, *options_.io_layout);
    }
  });
  if (!has_changed)
    context_.notes.note("--io-layout changed nothing: no input or output is an image in the other layout");
}

void Optimizer::stage(std::string_view name, Model& model, const std::function<void()>& step) {
  trace_->watch_stage(name, model, step);
}

}  // namespace sprat
