#include "formats/c/source.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <set>

#include "ops/kernel_source.h"
#include "support/error.h"

namespace sprat::c {
namespace {

template <class Real>
std::string real_literal(Real value, std::string_view suffix) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  char digits[32];
  std::string text(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text.append(suffix);
}

template <class T>
void append_element(std::string& text, T value) {
  char digits[24];
  if constexpr (std::is_floating_point_v<T>) {
    text += real_literal(value, sizeof(T) == 4 ? "f" : "");
  } else if constexpr (std::is_unsigned_v<T> && sizeof(T) >= 4) {
    text.append("0x").append(digits, std::to_chars(digits, digits + sizeof digits, value, 16).ptr);
  } else if (sizeof(T) == 8 && value == std::numeric_limits<T>::min()) {
    text += "INT64_MIN";
  } else {
    text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  }
}

template <class T>
void append_elements(std::string& text, const Bytes& bytes) {
  constexpr size_t kLineWidth = 100;
  size_t line_start = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    if (at == 0 || text.size() - line_start > kLineWidth) {
      line_start = text.size();
      text += "\n  ";
    }
    T value;
    std::memcpy(&value, bytes.data() + at, sizeof value);
    append_element(text, value);
    text += ',';
  }
}

void append_elements(std::string& text, const Tensor& tensor) {
  switch (tensor.type().element) {
    case ElementType::F32: return append_elements<float>(text, tensor.bytes());
    case ElementType::F64: return append_elements<double>(text, tensor.bytes());
    case ElementType::I8: return append_elements<int8_t>(text, tensor.bytes());
    case ElementType::I16: return append_elements<int16_t>(text, tensor.bytes());
    case ElementType::I32: return append_elements<int32_t>(text, tensor.bytes());
    case ElementType::I64: return append_elements<int64_t>(text, tensor.bytes());
    case ElementType::U32: return append_elements<uint32_t>(text, tensor.bytes());
    case ElementType::U64: return append_elements<uint64_t>(text, tensor.bytes());
    case ElementType::U8:
    case ElementType::Bool: return append_elements<uint8_t>(text, tensor.bytes());
    default: return append_elements<uint16_t>(text, tensor.bytes());
  }
}

// The runtime's names in C text. Comments hold text from the model, so they do not count.
std::vector<std::string> runtime_names(std::string_view text) {
  std::set<std::string> names;
  for (const std::string_view word : words_of(text)) {
    if (word.starts_with("sprat_") || word.starts_with("SPRAT_")) names.emplace(word);
  }
  return {names.begin(), names.end()};
}

Bytes bytes_of_text(const std::string& text) { return Bytes::copy_of(text.data(), text.size()); }

}  // namespace

std::string float_literal(float value) { return real_literal(value, "f"); }

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    // A question mark could start a trigraph.
    const bool is_plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?';
    literal += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  }
  return literal + '"';
}

std::string comment_text(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string safe(text.substr(0, kLongest));
  for (char& letter : safe) {
    if (letter < ' ' || letter > '~' || letter == '*' || letter == '\\' || letter == '?') letter = '_';
  }
  return safe;
}

std::string_view type_name(ElementType element) {
  switch (element) {
    case ElementType::F32: return "float";
    case ElementType::F64: return "double";
    case ElementType::I8: return "int8_t";
    case ElementType::I16: return "int16_t";
    case ElementType::I32: return "int32_t";
    case ElementType::I64: return "int64_t";
    case ElementType::U32: return "uint32_t";
    case ElementType::U64: return "uint64_t";
    case ElementType::U8:
    case ElementType::Bool: return "uint8_t";
    default: return "uint16_t";
  }
}

std::string indented(std::string_view text) {
  std::string result;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    result.append("  ").append(text.substr(start, end - start)) += '\n';
    start = end + 1;
  }
  return result;
}

std::string Source::unique_name(std::string_view stem) {
  return fmt::format("{}_{}", stem, name_counts_[std::string(stem)]++);
}

std::string Source::constant(const Tensor& tensor, bool is_weights) {
  const Tensor plain = tensor.reinterpreted({tensor.type().element, {Dim(tensor.element_count())}});
  const uint64_t hash = plain.hash() * 2 + (is_weights ? 1 : 0);
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry) {
    if (entry->second.first == plain) return entry->second.second;
  }
  std::string name = unique_name("data");
  const std::string_view section = is_weights ? " IN_WEIGHTS_SECTION" : "";
  data_ += fmt::format("\nstatic const {} {}[]{} = {{", type_name(plain.type().element), name, section);
  append_elements(data_, plain);
  data_ += plain.element_count() == 0 ? "0};\n" : "\n};\n";
  constant_bytes_ +=
      static_cast<int64_t>(plain.bytes().size() + 3) / 4 * 4 + (size_of(plain.type().element) == 8 ? 4 : 0);
  constants_.emplace(hash, std::pair(plain, name));
  return name;
}

std::string Source::record(std::string_view type, const std::vector<int32_t>& words) {
  std::string values;
  for (const int32_t word : words) values += fmt::format("{}{}", values.empty() ? "" : ", ", word);
  std::string& name = names_by_content_[fmt::format("{} {}", type, values)];
  if (name.empty()) {
    name = unique_name("record");
    add_function(fmt::format("static const union {{ int32_t words[{}]; {} value; }} {} = {{{{{}}}}};\n", words.size(),
                             type, name, values));
    constant_bytes_ += 4 * std::ssize(words);
  }
  return name;
}

std::string Source::kernel(std::string_view macro, const std::string& arguments, const Piece& piece) {
  std::string& name = names_by_content_[fmt::format("{} {}", macro, arguments)];
  if (name.empty()) {
    name = unique_name("kernel");
    add_function(fmt::format("{}({}, {})\n", macro, name, arguments));
    code_.add_function(name, piece);
  }
  return name;
}

void Source::count_code(int64_t bytes) {
  code_.add_bytes(std::llround(static_cast<double>(bytes) * core_.code_density));
}

void Source::count_call(std::string_view name, int64_t arguments) {
  count_library(name);
  count({"call", {{"arguments", arguments}}});
}

void Source::count_driver(const Piece& piece) {
  if (shares_code_) {
    drivers_.emplace_back("", piece);
  } else {
    count(piece);
  }
}

void Source::end_function(const std::string& name) {
  code_.end_function(name);
  for (auto use = drivers_.rbegin(); use != drivers_.rend() && use->first.empty(); ++use) use->first = name;
}

// A loop with one caller gets its shapes folded in, even if code is shared.
CodeSize Source::with_drivers() const {
  std::map<std::string, int> uses;
  for (const auto& [function, piece] : drivers_) ++uses[piece.kind];
  CodeSize code = code_;
  for (const auto& [function, piece] : drivers_) {
    const bool is_shared = uses[piece.kind] > 1;
    code.add_function(function, is_shared ? Piece{"calls_" + piece.kind} : piece);
    if (is_shared) code.add_to_rest({"describes_" + piece.kind});
  }
  for (const auto& [kind, count] : uses) {
    if (count > 1) code.add_function("shared_" + kind, {"shared_" + kind});
  }
  return code;
}

int64_t Source::code_bytes() const {
  const int64_t code = with_drivers().bytes();
  return code + code_margin(code, constant_bytes_);
}

std::vector<Bytes> Source::text() const {
  // scripts/measure_code_sizes.py asks for these.
  const std::string notes = std::getenv("SPRAT_SIZE_NOTES") != nullptr ? with_drivers().notes() : "";
  return {bytes_of_text(kernel_source(runtime_names(functions_))), bytes_of_text(data_),
          bytes_of_text(functions_ + notes)};
}

}  // namespace sprat::c
