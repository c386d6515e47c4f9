#include "ir/declared_storage.h"

#include "support/error.h"

namespace sprat {

Type with_declared_storage(const Attributes& attributes, const Type& inferred, const Type& declared) {
  const bool fits = inferred.is_quantized() ? declared.is_quantized() : inferred.element == declared.element;
  if (!fits) {
    malformed("{} gives {}{} here, not {}", attributes.name(), inferred.is_quantized() ? "quantized " : "",
              to_string(inferred.element), to_string(declared.element));
  }
  Type type = inferred.with_storage_of(declared);
  type.validate();
  return type;
}

}  // namespace sprat
