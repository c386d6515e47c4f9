#pragma once

#include "ir/model.h"
#include "quantize/recipe.h"
#include "support/notes.h"

namespace sprat {

// Applies one [[state]] table of a recipe. docs/streaming.md describes it.
void declare_states(Model& model, const RecipeTable& table, Notes& notes);

}  // namespace sprat
