#include "passes/order.h"

#include <algorithm>

#include "support/text.h"

namespace sprat {
namespace {

bool lists(const std::vector<std::string_view>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool must_precede(const Pass& earlier, const Pass& later) {
  return earlier.position < later.position || lists(earlier.before, later.name) || lists(later.after, earlier.name);
}

void expect_known_neighbours(const Pass& pass, const std::vector<const Pass*>& passes) {
  for (const auto* names : {&pass.after, &pass.before}) {
    for (const std::string_view name : *names) {
      if (std::ranges::find(passes, name, &Pass::name) == passes.end()) {
        internal_error("the pass {} is ordered against '{}', which does not exist", pass.name, name);
      }
    }
  }
}

// Each of the passes waits for another, so following them must lead round.
[[noreturn]] void report_order_cycle(const std::vector<const Pass*>& waiting) {
  std::vector<const Pass*> path = {waiting.front()};
  while (std::ranges::count(path, path.back()) < 2) {
    path.push_back(*std::ranges::find_if(waiting, [&](const Pass* pass) { return must_precede(*pass, *path.back()); }));
  }
  std::vector<std::string> names;
  for (auto pass = std::ranges::find(path, path.back()); pass != path.end(); ++pass) names.emplace_back((*pass)->name);
  internal_error("the order of passes has a cycle: {}", join(names, " after "));
}

}  // namespace

std::string_view to_string(Group group) {
  constexpr std::string_view kNames[] = {"simplify", "fuse", "legalize", "layout"};
  return kNames[static_cast<size_t>(group)];
}

std::vector<const Pass*> in_running_order(const std::vector<const Pass*>& passes) {
  for (const Pass* pass : passes) expect_known_neighbours(*pass, passes);
  std::vector<const Pass*> waiting = passes;
  std::vector<const Pass*> sorted;
  while (!waiting.empty()) {
    const auto ready = std::ranges::find_if(waiting, [&](const Pass* pass) {
      return std::ranges::none_of(waiting, [&](const Pass* other) { return must_precede(*other, *pass); });
    });
    if (ready == waiting.end()) report_order_cycle(waiting);
    sorted.push_back(*ready);
    waiting.erase(ready);
  }
  return sorted;
}

bool answers_to(const Pass& pass, std::string_view name) {
  return pass.name == name || std::ranges::any_of(pass.groups, [&](Group group) { return to_string(group) == name; });
}

bool is_required(const Pass& pass) { return pass.is_required || std::ranges::count(pass.groups, Group::Legalize) > 0; }

std::vector<const Pass*> chosen_passes(const std::vector<const Pass*>& passes, const PassOptions& options) {
  std::vector<std::string> known;
  for (const Group group : {Group::Simplify, Group::Fuse, Group::Legalize, Group::Layout}) {
    known.emplace_back(to_string(group));
  }
  for (const Pass* pass : passes) known.emplace_back(pass->name);
  for (const auto* names : {&options.only, &options.skip}) {
    for (const std::string& name : *names) {
      if (std::ranges::count(known, name) > 0) continue;
      const std::string hint = suggestion(name, known);
      throw Error(ErrorKind::Usage, fmt::format("'{}' is not a pass or a group of passes", printable(name)),
                  hint.empty() ? "`sprat list passes` shows them all" : hint);
    }
  }

  std::vector<const Pass*> chosen;
  for (const Pass* pass : passes) {
    const auto names_it = [&](const std::string& name) { return answers_to(*pass, name); };
    const bool is_wanted = options.only.empty() || is_required(*pass) || std::ranges::any_of(options.only, names_it);
    if (is_wanted && std::ranges::none_of(options.skip, names_it)) chosen.push_back(pass);
  }
  return chosen;
}

}  // namespace sprat
