#pragma once

#include "formats/pt2/call.h"

namespace sprat::pt2 {

// A function that translates some operators. It serves all their overloads, their in-place forms ("add_") and, if it
// gives views, their copying forms ("view_copy").
struct Translation {
  template <class Function>
  Translation(const char* operators, Function function) : names(operators) {
    set(+function);
  }

  bool gives_views() const { return view != nullptr || views != nullptr; }

  // With spaces between them. A name with no dot is ATen's.
  std::string_view names;
  // One of these is set.
  Value* (*value)(Call&) = nullptr;
  // A result that is null, or past the end, must be unused.
  Values (*values)(Call&) = nullptr;
  // Views are of the first argument.
  View (*view)(Call&) = nullptr;
  std::vector<View> (*views)(Call&) = nullptr;
  std::vector<Variable*> (*variables)(Call&) = nullptr;

 private:
  void set(decltype(value) function) { value = function; }
  void set(decltype(values) function) { values = function; }
  void set(decltype(view) function) { view = function; }
  void set(decltype(views) function) { views = function; }
  void set(decltype(variables) function) { variables = function; }
};

using Translations = std::vector<Translation>;

// One for each file in this folder.
Translations activation_translations();
Translations arithmetic_translations();
Translations control_translations();
Translations creation_translations();
Translations indexing_translations();
Translations layer_translations();
Translations matrix_translations();
Translations movement_translations();
Translations quantization_translations();
Translations reduction_translations();
Translations scalar_translations();
Translations slice_translations();
Translations spatial_translations();
Translations view_translations();
// In place of all those, for nodes that take or give complex tensors.
Translations complex_translations();

// By a name such as "aten.add". Null if there is none.
const Translation* find_translation(const std::string& operation);
const Translation* find_complex_translation(const std::string& operation);

// Why an operation has no translation, if there is more to say than that.
std::string_view reason_against(const std::string& operation);

}  // namespace sprat::pt2
