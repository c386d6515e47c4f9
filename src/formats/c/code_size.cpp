#include "formats/c/code_size.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <sstream>

#include "support/error.h"

namespace sprat {
extern const char kCodeSizesText[];
}

namespace sprat::c {
namespace {

constexpr std::string_view kRest = "rest";

// A line of the tables: a name, its bytes on each core, and the routines that it calls. "name@02" is called only on
// cores 0 and 2.
struct SizeRow {
  std::array<double, 4> bytes = {};
  std::array<std::vector<std::string>, 4> calls;
};

std::map<std::string, SizeRow> read_size_rows() {
  std::map<std::string, SizeRow> rows;
  std::istringstream lines(kCodeSizesText);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    fields.imbue(std::locale::classic());
    std::string name;
    if (!(fields >> name) || name.starts_with('#')) continue;
    SizeRow& row = rows[name];
    for (double& bytes : row.bytes) fields >> bytes;
    for (std::string call; fields >> call;) {
      const size_t at = call.find('@');
      for (const char core : at == std::string::npos ? "0123" : call.substr(at + 1)) {
        row.calls.at(core - '0').push_back(call.substr(0, at));
      }
    }
  }
  return rows;
}

// What has not been measured yet is taken to be of middling size.
const SizeRow& size_row(const std::string& name) {
  static const std::map<std::string, SizeRow> rows = read_size_rows();
  static const SizeRow unknown = {{400, 400, 400, 400}};
  const auto found = rows.find(name);
  return found != rows.end() ? found->second : unknown;
}

}  // namespace

void CodeSize::add_to(Tally& tally, const Piece& piece) {
  ++tally[piece.kind];
  for (const auto& [feature, count] : piece.features) tally[fmt::format("{}.{}", piece.kind, feature)] += count;
}

void CodeSize::add(const Piece& piece) { add_to(open_, piece); }
void CodeSize::add_function(const std::string& name, const Piece& piece) { add_to(functions_[name], piece); }
void CodeSize::add_to_rest(const Piece& piece) { add_function(std::string(kRest), piece); }

void CodeSize::end_function(const std::string& name) {
  for (const auto& [row, count] : open_) functions_[name][row] += count;
  open_.clear();
}

std::map<std::string, CodeSize::Tally> CodeSize::all_functions() const {
  CodeSize finished = *this;
  finished.end_function(std::string(kRest));
  return std::move(finished.functions_);
}

int64_t CodeSize::bytes() const {
  double total = 0;
  std::vector<std::string> wanted(routines_.begin(), routines_.end());
  const auto count_row = [&](const std::string& name, int64_t count) {
    const SizeRow& row = size_row(name);
    total += row.bytes.at(core_.sizes) * static_cast<double>(count);
    wanted.insert(wanted.end(), row.calls.at(core_.sizes).begin(), row.calls.at(core_.sizes).end());
  };
  for (const auto& [function, tally] : all_functions()) {
    for (const auto& [name, count] : tally) {
      if (name == kBytes) {
        total += static_cast<double>(count);
      } else if (count != 0) {
        count_row(name, count);
      }
    }
  }
  for (std::set<std::string> linked; !wanted.empty();) {
    const auto [name, is_new] = linked.insert(wanted.back());
    wanted.pop_back();
    if (is_new) count_row(*name, 1);
  }
  return std::llround(total);
}

std::string CodeSize::notes() const {
  std::string text = "\n/* Sizes\n";
  for (const auto& [function, tally] : all_functions()) {
    text += function;
    for (const auto& [name, count] : tally) text += fmt::format(" {}={}", name, count);
    text += '\n';
  }
  text += "routines";
  for (const std::string& name : routines_) text += fmt::format(" {}=1", name);
  return text + "\n*/\n";
}

int64_t code_margin(int64_t code, int64_t constants) {
  constexpr int64_t kLeast = 520;
  return std::max(kLeast, std::min((code + constants) / 20, kLeast + code / 8));
}

std::vector<std::string_view> words_of(std::string_view text) {
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::vector<std::string_view> words;
  for (size_t at = 0; at < text.size();) {
    size_t end = at + 1;
    if (text.substr(at).starts_with("/*")) {
      end = std::min(text.find("*/", at + 2), text.size()) + 2;
    } else if (text.substr(at).starts_with("//")) {
      end = std::min(text.find('\n', at), text.size());
    } else if (is_letter(text[at])) {
      while (end < text.size() && is_letter(text[end])) ++end;
      words.push_back(text.substr(at, end - at));
    }
    at = end;
  }
  return words;
}

}  // namespace sprat::c
