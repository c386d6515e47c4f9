#include "ir/fields.h"

#include <fmt/core.h>

#include "support/text.h"

namespace sprat {
namespace {

std::string quoted_field(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    quoted += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
  }
  return quoted + '"';
}

struct FieldPrinter {
  template <class Number>
  std::string operator()(Number* number) const {
    return fmt::format("{}", *number);
  }
  std::string operator()(std::string* text) const { return quoted_field(*text); }
  std::string operator()(Ints* numbers) const { return "[" + join(*numbers) + "]"; }
  std::string operator()(Pair* numbers) const { return "[" + join(*numbers) + "]"; }
  std::string operator()(Dim* dim) const { return dim->to_string(); }
  std::string operator()(Shape* shape) const { return to_string(*shape); }
  std::string operator()(Activation* range) const { return fmt::format("[{},{}]", range->low, range->high); }
  std::string operator()(Layout* layout) const {
    return std::string(enum_names(*layout)[static_cast<size_t>(*layout)]);
  }
  std::string operator()(EnumField field) const { return std::string(field.names[*field.value]); }
  std::string operator()(std::vector<Type>* types) const {
    std::vector<std::string> parts;
    for (const Type& type : *types) parts.push_back(type.to_string());
    return "[" + join(parts) + "]";
  }
};

}  // namespace

std::span<const std::string_view> enum_names(Layout /*layout*/) {
  static constexpr std::string_view kNames[] = {"nhwc", "nchw"};
  return kNames;
}

std::string_view FieldList::next_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(names.size(), names.find_first_not_of(", ", name.size())));
  return name;
}

std::string to_string(const Field& field) { return std::visit(FieldPrinter{}, field.pointer); }

}  // namespace sprat
