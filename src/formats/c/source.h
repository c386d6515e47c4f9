#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "formats/c/core.h"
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
  Source(const Core& core, bool shares_code) : core_(core), shares_code_(shares_code) {}

  // Each of these returns a name, and gives the same one for the same content.
  // Weights go to the linker section that the user names, if there is one.
  std::string constant(const Tensor& tensor, bool is_weights = false);
  std::string record(std::string_view type, const std::vector<int32_t>& words);
  // A function that the runtime's `macro` defines, of about `code_bytes`.
  std::string kernel(std::string_view macro, const std::string& arguments, int64_t code_bytes);

  std::string unique_name(std::string_view stem);
  void add_function(const std::string& text) { functions_ += "\n" + text; }
  // For C code, in the bytes that it takes as Thumb-2.
  int64_t scaled_code(int64_t bytes) const {
    return static_cast<int64_t>(static_cast<double>(bytes) * core_.code_density);
  }
  void count_code(int64_t bytes) { code_bytes_ += scaled_code(bytes); }
  // For a loop over rows of about that size.
  void count_driver(const std::string& name, int64_t bytes);
  // For a call of a runtime function, whose one copy is judged by its text.
  void count_call(std::string_view name, int64_t arguments);
  // For one that is inlined with constant arguments. Without `bytes`, it is taken to do one element.
  void count_inlined(std::string_view name, std::optional<int64_t> bytes = {});
  void count_library(std::string_view name) { library_names_.emplace(name); }

  // The runtime's definitions that the rest needs, and then the rest.
  std::vector<Bytes> text() const;
  int64_t constant_bytes() const { return constant_bytes_; }
  int64_t code_bytes() const;

 private:
  const Core& core_;
  bool shares_code_;
  std::set<std::string> drivers_;
  std::unordered_multimap<uint64_t, std::pair<Tensor, std::string>> constants_;
  std::map<std::string, std::string> names_by_content_;
  std::map<std::string, int, std::less<>> name_counts_;
  std::set<std::string> called_, inlined_;
  std::set<std::string> library_names_;
  std::string data_;
  std::string functions_;
  int64_t constant_bytes_ = 0;
  int64_t code_bytes_ = 0;
};

}  // namespace sprat::c
