#pragma once

#include "ir/model.h"

namespace sprat {

// Metadata means something only to the source's format, except for Sprat's own records.
inline bool is_kept_in(Format format, const Metadata& entry, const Model& model) {
  return model.source == format || entry.name.starts_with("sprat.");
}

}  // namespace sprat
