#pragma once

#include <optional>

#include "execute/agreement.h"
#include "support/notes.h"

namespace sprat {

inline constexpr size_t kCheckSamples = 3;

// Running a model takes several times its weights in memory, where converting it takes next to none.
bool has_too_many_weights_to_check(const Model& model);

// Runs both models on a few seeded samples, signature by signature, and returns the lowest signal to noise in dB.
// Throws CheckFailed, blaming `step`, if the answers differ by more than rounding. If nothing could be run, it warns
// and returns nothing.
std::optional<double> expect_same_answers(const Model& reference, const Model& candidate, std::string_view step,
                                          Notes& notes, size_t most_samples = kCheckSamples);

}  // namespace sprat
