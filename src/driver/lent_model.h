#pragma once

#include <optional>

#include "compose/read_options.h"

namespace sprat {

// While this lives, load_model gives the model for that path, so every command can take one that no file holds.
class LentModel {
 public:
  // The path must be unlike that of any other.
  LentModel(std::string path, Model model);
  LentModel(const LentModel&) = delete;
  LentModel& operator=(const LentModel&) = delete;
  ~LentModel();

 private:
  std::string path_;
};

// A copy of the model that is lent for the path, if there is one, with its inputs as the options change them.
std::optional<Model> borrow_model(const std::string& path, const ReadOptions& options, Notes& notes);

}  // namespace sprat
