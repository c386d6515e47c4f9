#include "ops/kernel_source.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "support/error.h"

namespace sprat {

extern const char kRuntimeText[];

namespace {

// Blanks comments and the insides of strings, keeping every line in its place.
std::string code_only(std::string_view text) {
  std::string code(text);
  for (size_t at = 0; at < text.size(); ++at) {
    size_t end = at;
    if (text.substr(at, 2) == "/*") {
      end = text.find("*/", at) + 2;
    } else if (text.substr(at, 2) == "//") {
      end = text.find('\n', at);
    } else if (text[at] == '"') {
      for (end = at + 1; text.at(end) != '"';) end += text[end] == '\\' ? 2 : 1;
      ++end;
    }
    if (end == at) continue;
    std::replace_if(code.begin() + at, code.begin() + end, [](char letter) { return letter != '\n'; }, ' ');
    // A macro's last line may be nothing but a string.
    if (text[at] == '"') code[at] = '"';
    at = end - 1;
  }
  return code;
}

std::string_view without_margins(std::string_view text) {
  const size_t first = text.find_first_not_of(" \n");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \n") + 1 - first);
}

struct Mention {
  std::string name;
  std::string_view after;
  int braces = 0;
};

std::vector<Mention> mentions_in(std::string_view code) {
  const auto is_in_name = [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_'; };
  std::vector<Mention> mentions;
  int braces = 0;
  for (size_t at = 0; at < code.size();) {
    braces += (code[at] == '{' ? 1 : 0) - (code[at] == '}' ? 1 : 0);
    size_t end = at;
    while (end < code.size() && is_in_name(code[end])) ++end;
    const std::string_view word = code.substr(at, end - at);
    if (word.starts_with("sprat_") || word.starts_with("SPRAT_")) {
      mentions.push_back({std::string(word), without_margins(code.substr(end)), braces});
    }
    at = std::max(end, at + 1);
  }
  return mentions;
}

bool calls_macro(std::string_view code) {
  return code.starts_with("SPRAT_") && mentions_in(code)[0].after.starts_with('(');
}

// The name that a #define, a macro call or a C declaration defines; empty if it has none of ours.
std::string defined_name(std::string_view code) {
  const std::vector<Mention> mentions = mentions_in(code);
  if (code.starts_with("#")) return code.starts_with("#define") && !mentions.empty() ? mentions[0].name : "";
  if (calls_macro(code)) return mentions.at(1).name;
  for (const Mention& mention : mentions) {
    const bool is_declared = mention.after.find_first_of("([=;)") == 0 || mention.after.starts_with("__attribute__");
    if (mention.braces == 0 && is_declared && mention.name[0] == 's') return mention.name;
  }
  return {};
}

bool is_complete(std::string_view code) {
  if (code.starts_with('#')) return !code.ends_with('\\');
  const auto closes = [&](char open, char close) {
    return std::ranges::count(code, open) == std::ranges::count(code, close);
  };
  const bool may_end = code.ends_with('}') || code.ends_with(';') || (code.ends_with(')') && calls_macro(code));
  return may_end && closes('{', '}') && closes('(', ')');
}

class KernelLibrary {
 public:
  explicit KernelLibrary(std::string_view text) : text_(text), code_(code_only(text)) {
    const std::string_view code = code_;
    size_t item_start = 0, statement_start = 0;
    int open_conditions = 0;
    std::vector<std::string> names;
    for (size_t line = 0, end = 0; (end = code.find('\n', line)) != std::string_view::npos; line = end + 1) {
      const std::string_view statement = without_margins(code.substr(statement_start, end - statement_start));
      if (statement.empty() && line == end && open_conditions == 0) item_start = end + 1;
      if (statement.empty() || !is_complete(statement)) continue;
      statement_start = end + 1;
      open_conditions += (statement.starts_with("#if") ? 1 : 0) - (statement.starts_with("#endif") ? 1 : 0);
      if (std::string name = defined_name(statement); !name.empty()) names.push_back(std::move(name));
      if (open_conditions > 0) continue;
      for (const std::string& name : names) {
        const Item item = items_.try_emplace(name, item_start, end + 1 - item_start).first->second;
        if (item.first != item_start) internal_error("the runtime defines {} twice", name);
      }
      names.clear();
      item_start = end + 1;
    }
  }

  std::string source_for(std::span<const std::string> names) const {
    std::string source;
    std::vector<Item> done;
    for (const std::string& name : names) append(name, done, source);
    return source;
  }

 private:
  // An offset and a length, in the text and in the code alike.
  using Item = std::pair<size_t, size_t>;

  // Names that no item defines are the user's switches, or come from the generated code.
  void append(const std::string& name, std::vector<Item>& done, std::string& source) const {
    const auto found = items_.find(name);
    if (found == items_.end() || std::ranges::find(done, found->second) != done.end()) return;
    const auto [offset, length] = done.emplace_back(found->second);
    for (const Mention& mention : mentions_in(std::string_view(code_).substr(offset, length))) {
      append(mention.name, done, source);
    }
    source.append(text_.substr(offset, length)).append("\n");
  }

  std::string_view text_;
  std::string code_;
  std::map<std::string, Item> items_;
};

}  // namespace

std::string kernel_source(std::span<const std::string> names) {
  static const KernelLibrary library(kRuntimeText);
  return library.source_for(names);
}

}  // namespace sprat
