#pragma once

#include "ir/model.h"
#include "quantize/recipe.h"
#include "support/notes.h"

// A recipe's [sound], [picture] and [detection], which docs/ describes under those names.

namespace sprat {

void apply_sound_table(Model& model, const RecipeTable& table, Notes& notes);
void apply_picture_table(Model& model, const RecipeTable& table, Notes& notes);
void apply_detection_table(Model& model, const RecipeTable& table, Notes& notes);

// Whether the recipe's camera gives blue first, so that image files must too. Nothing if it has no [picture].
std::optional<bool> has_bgr_camera(const Recipe& recipe);

}  // namespace sprat
