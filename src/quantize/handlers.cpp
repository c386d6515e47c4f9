#include "quantize/handlers.h"

#include <algorithm>

#include "ir/operator.h"
#include "quantize/front_handlers.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {

std::vector<std::string_view> schemes_where(bool (*test)(const Scheme&)) {
  std::vector<std::string_view> names;
  for (const Scheme& scheme : all_schemes()) {
    if (test(scheme)) names.push_back(scheme.name);
  }
  return names;
}

const std::vector<Handler>& all_handlers() {
  static const std::vector<Handler> handlers = [] {
    std::vector<Handler> all = integer_handlers();
    for (Handler& handler : recurrent_handlers()) all.push_back(std::move(handler));
    for (Handler& handler : front_handlers()) all.push_back(std::move(handler));
    for (Handler& handler : compact_handlers()) all.push_back(std::move(handler));
    for (Handler& handler : microscale_handlers()) all.push_back(std::move(handler));
    return all;
  }();
  return handlers;
}

std::vector<const Handler*> find_handlers(const Attributes& attributes, const Scheme& scheme,
                                          std::span<const Handler> handlers) {
  const Operator& op = attributes.op();
  const std::string_view own = attributes.name(), family = op.traits(attributes).has_weights ? "weighted" : op.name;
  std::vector<const Handler*> found;
  const auto look_up = [&](std::string_view operators, bool any_scheme) {
    for (const Handler& handler : handlers) {
      const bool suits = any_scheme ? handler.schemes.empty() : std::ranges::count(handler.schemes, scheme.name) > 0;
      if (suits && handler.operators == operators && std::ranges::count(found, &handler) == 0)
        found.push_back(&handler);
    }
  };
  for (const bool any_scheme : {false, true}) {
    look_up(own, any_scheme);
    look_up(family, any_scheme);
  }
  look_up("", false);
  return found;
}

std::vector<DeclaredOption> declared_options(std::span<const Handler> handlers) {
  std::vector<DeclaredOption> options;
  for (const Handler& handler : handlers) {
    for (const OptionDeclaration& option : handler.options) {
      auto known =
          std::ranges::find(options, option.name, [](const DeclaredOption& one) { return one.declaration.name; });
      if (known == options.end()) known = options.insert(known, {option, {}});
      if (known->declaration.kind != option.kind)
        internal_error("the option {} is declared with two types", option.name);
      const std::string owner(handler.operators.empty() ? "all" : handler.operators);
      if (std::ranges::count(known->operators, owner) == 0) known->operators.push_back(owner);
    }
  }
  return options;
}

void check_option(std::string_view name, std::string_view text) {
  std::vector<std::string> names;
  for (const DeclaredOption& option : declared_options()) {
    if (option.declaration.name == name) return option.declaration.check(text);
    names.emplace_back(option.declaration.name);
  }
  throw Error(ErrorKind::Usage, fmt::format("'{}' is not an option of the quantizer", printable(name)),
              suggestion(name, names));
}

}  // namespace sprat
