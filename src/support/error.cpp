#include "support/error.h"

namespace sprat {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

}  // namespace sprat
