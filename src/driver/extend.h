#pragma once

#include "driver/command.h"
#include "ir/model.h"

namespace sprat {

// Adds to a model that has just been read what the recipe's tables describe. Errors name the recipe.
void extend_model(Model& model, const Arguments& arguments, Notes& notes);

}  // namespace sprat
