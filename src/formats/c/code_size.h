#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/c/core.h"

// How much flash GCC makes of the generated code at -O2. The figures are in sizes/, which scripts/measure_code_sizes.py
// writes: those of the generic kernels, of the pieces of tuned code, and of the libraries that they call.

namespace sprat::c {

// Code of some kind, whose size is a constant and so much for each of its features.
struct Piece {
  std::string kind;
  std::vector<std::pair<std::string_view, int64_t>> features = {};
};

// The copies that GCC makes of the body of a loop with SPRAT_UNROLL: if it holds other loops, and if it does not.
inline int64_t unrolled_outer(int64_t rounds) { return rounds <= 5 ? rounds : 1; }
inline int64_t unrolled(int64_t rounds) { return rounds <= 8 ? unrolled_outer(rounds) : 4 + rounds % 4; }
// The same for a loop that goes four at a time, and then does the rest.
inline int64_t in_fours(int64_t rounds) { return (rounds >= 4 ? 4 : 0) + rounds % 4; }

class CodeSize {
 public:
  explicit CodeSize(const Core& core) : core_(core) {}

  // These go towards the function that is being written.
  void add(const Piece& piece);
  void add_bytes(int64_t bytes) { open_[std::string(kBytes)] += bytes; }
  // They take flash once, however many call them.
  void add_routine(std::string_view name) { routines_.emplace(name); }
  void end_function(const std::string& name);
  // To some other function than that.
  void add_function(const std::string& name, const Piece& piece);
  // For what is in no function of its own.
  void add_to_rest(const Piece& piece);

  // As near as can be told: it is too low as often as too high.
  int64_t bytes() const;
  // A C comment that says what each function was taken to hold.
  std::string notes() const;

 private:
  // How many times each row of the tables counts.
  using Tally = std::map<std::string, int64_t>;
  static constexpr std::string_view kBytes = "bytes";

  static void add_to(Tally& tally, const Piece& piece);
  std::map<std::string, Tally> all_functions() const;

  const Core& core_;
  Tally open_;
  std::map<std::string, Tally> functions_;
  std::set<std::string> routines_;
};

// What makes an estimate of code an upper bound, and keeps the whole flash within 10% or 1 KB.
int64_t code_margin(int64_t code, int64_t constants);

// The names and numbers in C text, outside comments.
std::vector<std::string_view> words_of(std::string_view text);

}  // namespace sprat::c
