#include "passes/line_diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace sprat {
namespace {

using Lines = std::vector<std::string_view>;
using LinePair = std::pair<size_t, size_t>;

struct MarkedLine {
  char mark;
  std::string_view text;
  // How many lines of each side come before it.
  LinePair place;
};

Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

std::vector<LinePair> unique_matches(const Lines& before, const Lines& after) {
  struct Occurrences {
    int before = 0;
    int after = 0;
    size_t place_after = 0;
  };
  std::unordered_map<std::string_view, Occurrences> seen;
  for (const std::string_view line : before) ++seen[line].before;
  for (size_t i = 0; i < after.size(); ++i) {
    ++seen[after[i]].after;
    seen[after[i]].place_after = i;
  }
  std::vector<LinePair> matches;
  for (size_t i = 0; i < before.size(); ++i) {
    const Occurrences& line = seen[before[i]];
    if (line.before == 1 && line.after == 1) matches.emplace_back(i, line.place_after);
  }
  return matches;
}

// The most matches that do not cross, by patience sorting.
std::vector<LinePair> longest_run(const std::vector<LinePair>& matches) {
  std::vector<size_t> tops;
  std::vector<size_t> previous(matches.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    const auto pile =
        std::ranges::partition_point(tops, [&](size_t top) { return matches[top].second < matches[i].second; });
    if (pile != tops.begin()) previous[i] = *(pile - 1);
    if (pile == tops.end()) {
      tops.push_back(i);
    } else {
      *pile = i;
    }
  }
  std::vector<LinePair> run(tops.size());
  for (size_t i = run.size(), match = tops.empty() ? 0 : tops.back(); i-- > 0; match = previous[match]) {
    run[i] = matches[match];
  }
  return run;
}

std::vector<MarkedLine> mark_lines(const Lines& before, const Lines& after) {
  std::vector<LinePair> anchors = longest_run(unique_matches(before, after));
  anchors.emplace_back(before.size(), after.size());
  std::vector<MarkedLine> marked;
  size_t i = 0;
  size_t j = 0;
  for (const auto& [end_i, end_j] : anchors) {
    for (; i < end_i && j < end_j && before[i] == after[j]; ++i, ++j) marked.push_back({' ', before[i], {i, j}});
    size_t tail = 0;
    while (i + tail < end_i && j + tail < end_j && before[end_i - tail - 1] == after[end_j - tail - 1]) ++tail;
    for (; i + tail < end_i; ++i) marked.push_back({'-', before[i], {i, j}});
    for (; j + tail < end_j; ++j) marked.push_back({'+', after[j], {i, j}});
    for (; i <= end_i && i < before.size(); ++i, ++j) marked.push_back({' ', before[i], {i, j}});
  }
  return marked;
}

std::string hunk_text(const std::vector<MarkedLine>& marked, size_t first, size_t end) {
  std::string body;
  LinePair counts;
  for (size_t i = first; i < end; ++i) {
    body += fmt::format("{}{}\n", marked[i].mark, marked[i].text);
    counts.first += marked[i].mark != '+' ? 1 : 0;
    counts.second += marked[i].mark != '-' ? 1 : 0;
  }
  const LinePair& place = marked[first].place;
  return fmt::format("@@ -{},{} +{},{} @@\n{}", place.first + 1, counts.first, place.second + 1, counts.second, body);
}

}  // namespace

std::string unified_diff(std::string_view before, std::string_view after) {
  if (before == after) return {};
  constexpr size_t kContext = 2;
  const std::vector<MarkedLine> marked = mark_lines(lines_of(before), lines_of(after));
  std::string text = "--- before\n+++ after\n";
  for (size_t first = 0; first < marked.size(); ++first) {
    if (marked[first].mark == ' ') continue;
    size_t last = first;
    for (size_t i = first; i < marked.size() && i <= last + 2 * kContext + 1; ++i) {
      if (marked[i].mark != ' ') last = i;
    }
    text += hunk_text(marked, first - std::min(first, kContext), std::min(marked.size(), last + kContext + 1));
    first = last;
  }
  return text;
}

}  // namespace sprat
