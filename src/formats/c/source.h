#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "formats/c/code_size.h"
#include "ir/tensor.h"

namespace sprat::c {

// Literals that any C99 compiler reads back exactly.
std::string float_literal(float value);
std::string string_literal(std::string_view text);
// Text from a model, made harmless inside /* */.
std::string comment_text(std::string_view text);
std::string_view type_name(ElementType element);
// Each line of `text`, moved right by two spaces.
std::string indented(std::string_view text);

// Whether it counts as weights, where no layer says so.
inline bool is_large(const Tensor& constant) { return constant.bytes().size() > 1024; }

// The private part of a .c file: its constants and functions, and an estimate of the flash that they take.
class Source {
 public:
  // With `shares_code`, layers call one copy of each loop over rows; otherwise each has its own.
  Source(const Core& core, bool shares_code) : core_(core), shares_code_(shares_code), code_(core) {}

  // Each of these returns a name, and gives the same one for the same content.
  // Weights go to the linker section that the user names, if there is one.
  std::string constant(const Tensor& tensor, bool is_weights = false);
  std::string record(std::string_view type, const std::vector<int32_t>& words);
  // A function that the runtime's `macro` defines.
  std::string kernel(std::string_view macro, const std::string& arguments, const Piece& piece);

  std::string unique_name(std::string_view stem);
  void add_function(const std::string& text) { functions_ += "\n" + text; }

  // All of these count towards the function that is being written, until end_function.
  void count(const Piece& piece) { code_.add(piece); }
  // For code that has no piece: the bytes that it takes as Thumb-2.
  void count_code(int64_t bytes);
  // For a loop over rows.
  void count_driver(const Piece& piece);
  // For a call of a kernel through SPRAT_ONE_COPY.
  void count_call(std::string_view name, int64_t arguments);
  // For a generic kernel or a routine of the C library that it calls.
  void count_library(std::string_view name) { code_.add_routine(name); }
  void end_function(const std::string& name);
  // For code that is in no layer's function.
  void count_outside(const Piece& piece) { code_.add_to_rest(piece); }
  // For constants that the compiler folds away.
  void discount_constants(int64_t bytes) { constant_bytes_ -= bytes; }

  // The runtime's definitions that the rest needs, and then the rest.
  std::vector<Bytes> text() const;
  int64_t constant_bytes() const { return constant_bytes_; }
  // From above.
  int64_t code_bytes() const;

 private:
  CodeSize with_drivers() const;

  const Core& core_;
  bool shares_code_;
  CodeSize code_;
  // If they are shared, the loops over rows as each layer's function would have had them.
  std::vector<std::pair<std::string, Piece>> drivers_;
  std::unordered_multimap<uint64_t, std::pair<Tensor, std::string>> constants_;
  std::map<std::string, std::string> names_by_content_;
  std::map<std::string, int, std::less<>> name_counts_;
  std::string data_;
  std::string functions_;
  int64_t constant_bytes_ = 0;
};

}  // namespace sprat::c
