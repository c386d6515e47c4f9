#include <algorithm>

#include "driver/commands/commands.h"
#include "formats/onnx/reader.h"
#include "formats/pt2/reader.h"
#include "ir/operator.h"
#include "ops/registry.h"
#include "passes/optimizer.h"
#include "quantize/handlers.h"
#include "report/table.h"
#include "support/text.h"

namespace sprat {
namespace {

Outcome list_operators() {
  Table table;
  Json list = Json::array();
  for (const Attributes& attributes : all_named_operators()) {
    const Operator& op = attributes.op();
    const bool quantizes = op.scales(attributes).kind != ScaleRule::Kind::FloatOnly;
    table.add({"sprat", std::string(attributes.name()), std::string(op.summary)});
    Json entry = Json::object().set("name", attributes.name()).set("family", op.name).set("summary", op.summary);
    list.push(entry.set("format", "sprat").set("quantizes", quantizes));
  }
  for (const auto& [format, names] :
       {std::pair{"pt2", pt2::translated_operations()}, {"onnx", onnx::known_operators()}}) {
    for (const std::string& name : names) {
      table.add({format, name});
      list.push(Json::object().set("name", name).set("format", format));
    }
  }
  return {table.text(), list};
}

Outcome list_passes() {
  Table table;
  Json list = Json::array();
  for (const Pass* pass : all_passes()) {
    std::vector<std::string> groups;
    for (const Group group : pass->groups) groups.emplace_back(to_string(group));
    table.add({std::string(pass->name), join(groups), std::string(pass->summary)});
    Json entry = Json::object().set("name", pass->name).set("summary", pass->summary).set("groups", groups);
    list.push(entry.set("after", pass->after).set("before", pass->before));
  }
  return {table.text(), list};
}

Outcome list_schemes() {
  Table table;
  Json list = Json::array();
  for (const Scheme& scheme : all_schemes()) {
    std::vector<std::string> handled;
    for (const Handler& handler : all_handlers()) {
      if (std::ranges::count(handler.schemes, scheme.name) > 0)
        handled.emplace_back(handler.operators.empty() ? "all" : handler.operators);
    }
    table.add({std::string(scheme.name), scheme.is_integer() ? "needs calibration" : "", std::string(scheme.summary)});
    Json entry = Json::object().set("name", scheme.name).set("summary", scheme.summary);
    list.push(entry.set("needs_calibration", scheme.is_integer()).set("handlers", handled));
  }
  return {table.text(), list};
}

Outcome list_options() {
  Table table;
  Json list = Json::array();
  table.add({"option", "values", "default", "operators", "meaning"});
  for (const auto& [option, operators] : declared_options()) {
    const std::string name(option.name);
    table.add({option.is_for_layers ? name : "--" + name, option.syntax(), std::string(option.fallback),
               join(operators), std::string(option.help)});
    Json entry = Json::object().set("name", name).set("values", option.syntax()).set("default", option.fallback);
    list.push(entry.set("operators", operators).set("flag", !option.is_for_layers).set("help", option.help));
  }
  return {table.text(), list};
}

Outcome list_targets() {
  Table table;
  Json list = Json::array();
  for (const Target& target : all_targets()) {
    table.add({std::string(target.name), "." + std::string(to_string(target.format)), std::string(target.summary)});
    list.push(
        Json::object().set("name", target.name).set("format", to_string(target.format)).set("summary", target.summary));
  }
  return {table.text(), list};
}

Outcome list_topic(const Arguments& arguments, Notes& /*notes*/) {
  const std::vector<std::pair<std::string, Outcome (*)()>> topics = {
      {"operators", list_operators}, {"passes", list_passes},   {"schemes", list_schemes},
      {"options", list_options},     {"targets", list_targets},
  };
  std::vector<std::string> names;
  for (const auto& [name, list] : topics) names.push_back(name);
  return topics[*arguments.choice("list", names)].second();
}

}  // namespace

Command list_command() {
  return {
      .name = "list",
      .summary = "List the operators, passes, schemes, options or targets",
      .example = "sprat list passes",
      .options = {{"list", "TOPIC", "operators, passes, schemes, options or targets", CommandOption::Kind::Operand}},
      .run = list_topic,
  };
}

}  // namespace sprat
