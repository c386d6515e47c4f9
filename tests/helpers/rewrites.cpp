#include "helpers/rewrites.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "ir/verifier.h"
#include "passes/optimizer.h"
#include "passes/order.h"
#include "support/text.h"

namespace sprat {
namespace {

// A line for each node, numbered as a walk from the outputs meets them.
class Outline {
 public:
  explicit Outline(const Graph& graph) {
    for (const Value* input : graph.inputs()) name_next(input);
    const std::string outputs = spell(graph.outputs());
    text += fmt::format("return {}\n{} nodes\n", outputs, graph.node_count());
  }

  std::string text;

 private:
  std::string name_next(const Value* value) {
    const std::string name = fmt::format("%{}", names_.size());
    names_[value] = name;
    return fmt::format("{}: {}", name, value->type().to_string());
  }

  std::string spell(const Values& values) {
    std::vector<std::string> parts;
    for (const Value* value : values) {
      if (value != nullptr && value->producer() != nullptr && !names_.contains(value)) add(*value->producer());
      parts.push_back(value == nullptr               ? "_"
                      : value->constant() != nullptr ? value->type().to_string()
                                                     : names_[value]);
    }
    while (!parts.empty() && parts.back() == "_") parts.pop_back();
    return join(parts);
  }

  void add(const Node& node) {
    const std::string inputs = spell(node.inputs());
    std::vector<std::string> results;
    for (const Value* result : node.results()) results.push_back(name_next(result));
    text += fmt::format("{} = {}({}) {}\n", join(results), node.op_name(), inputs, fields_to_text(node.attributes()));
    for (const auto& body : node.bodies()) text += fmt::format("{{\n{}}}\n", Outline(*body).text);
  }

  std::map<const Value*, std::string> names_;
};

int64_t count_rewrites(std::string_view passes, Model& model, const Target& target) {
  std::vector<std::string> names;
  std::istringstream list{std::string(passes)};
  for (std::string name; std::getline(list, name, ',');) names.push_back(name);

  // PassOptions::only would let the required passes run too.
  std::vector<const Pass*> chosen = all_passes();
  std::erase_if(chosen, [&](const Pass* pass) {
    const auto names_it = [&](const std::string& name) { return answers_to(*pass, name); };
    return !names.empty() && std::ranges::none_of(names, names_it);
  });
  Notes notes;
  Optimizer optimizer({.only = names}, target, notes, chosen);
  optimizer.optimize(model);
  return optimizer.rewrites();
}

}  // namespace

const Target& target_named(std::string_view name) {
  const auto found = std::ranges::find(all_targets(), name, &Target::name);
  if (found == all_targets().end()) internal_error("there is no target '{}'", name);
  return *found;
}

Model optimized(std::string_view passes, const Model& before, std::string_view target) {
  Model model = before.clone();
  count_rewrites(passes, model, target_named(target));
  verify(model);
  expect_same_answers(before.main(), model.main());

  Model again = model.clone();
  EXPECT_EQ(count_rewrites(passes, again, target_named(target)), 0) << "a second run changed\n"
                                                                    << to_text(model) << "into\n"
                                                                    << to_text(again);
  return model;
}

Model optimized(std::string_view passes, std::string_view before, std::string_view target) {
  return optimized(passes, model_from(before), target);
}

void expect_rewrite(std::string_view passes, std::string_view before, std::string_view after, std::string_view target) {
  EXPECT_EQ(Outline(optimized(passes, before, target).main()).text, Outline(*graph_from(after)).text) << before;
}

void expect_operators(std::string_view passes, std::string_view before, std::string_view operators,
                      std::string_view target) {
  const Model model = optimized(passes, before, target);
  EXPECT_EQ(operators_of(model.main()), operators) << before << "\nbecame\n" << to_text(model);
}

void expect_unchanged(std::string_view passes, std::string_view graph, std::string_view target) {
  EXPECT_EQ(to_text(optimized(passes, graph, target)), to_text(model_from(graph)));
}

}  // namespace sprat
