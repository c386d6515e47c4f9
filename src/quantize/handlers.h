#pragma once

#include "ops/linear.h"
#include "quantize/job.h"

// How each operator is quantized under each scheme.

namespace sprat {

class Converter;

struct Handler {
  // An operator ("add"), a family ("binary", or "weighted" for all with weights), or empty for a scheme's default.
  std::string_view operators;
  // Empty for any scheme.
  std::vector<std::string_view> schemes;
  // Added to those of the handlers that come later in the lookup, whose defaults these override.
  std::vector<OptionDeclaration> options;
  // If these are null, the next handler's serve. A node that is not accepted stays as it is.
  bool (*accepts)(const Node&, const Scheme&, const Target&) = nullptr;
  Values (*build)(const Node&, Converter&) = nullptr;
};

const std::vector<Handler>& all_handlers();

// Those that apply, in this order: the operator's own for the scheme, its family's, those two for any scheme, and the
// scheme's default.
std::vector<const Handler*> find_handlers(const Attributes& attributes, const Scheme& scheme,
                                          std::span<const Handler> handlers = all_handlers());

struct DeclaredOption {
  OptionDeclaration declaration;
  // Where it is declared; "all" for a scheme's default.
  std::vector<std::string> operators;
};

// Each name once. Throws Internal if two declarations of a name differ in type.
std::vector<DeclaredOption> declared_options(std::span<const Handler> handlers = all_handlers());
// Throws Usage unless the option exists and the text suits it.
void check_option(std::string_view name, std::string_view text);

// The handlers of one kind of scheme, each in a file of its own.
std::vector<Handler> integer_handlers();
std::vector<Handler> recurrent_handlers();
std::vector<Handler> compact_handlers();
std::vector<Handler> microscale_handlers();
std::vector<std::string_view> schemes_where(bool (*test)(const Scheme&));

// A float layer whose weights and bias are known, and not empty.
bool has_constant_weights(const Node& node);
bool runs_as_integers(const Node& node, const Scheme& scheme, const Target& target);
// Operators that have no such field stay as they are.
Attributes with_dynamic_range(const Attributes& attributes, DynamicRange range);

}  // namespace sprat
