#include <gtest/gtest.h>

#include <cstdlib>

#include "helpers/rewrites.h"
#include "passes/random_graph.h"
#include "support/error.h"

// SPRAT_FIRST_SEED and SPRAT_SEEDS choose other graphs.

namespace sprat {
namespace {

uint64_t setting(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : fallback;
}

using Targets = std::vector<std::string_view>;
const Targets kEveryKind = {"litert", "cortex-m4", "litert-gpu", "onnx", "tflm"};
// TFLite lacks some kernels for uint8 and int16, and legalizing then says that answers may move by a step.
const Targets kWithEveryKernel = {"cortex-m4", "onnx"};

void expect_pipeline_keeps_answers(const RandomGraphOptions& options, const Targets& targets = kEveryKind) {
  const uint64_t first = setting("SPRAT_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("SPRAT_SEEDS", 250); ++seed) {
    const std::string_view target = targets[seed % targets.size()];
    SCOPED_TRACE(fmt::format("seed {} for {}", seed, target));
    const Model model = random_graph(seed, options);
    try {
      optimized("", model, target);
    } catch (const Error& error) {
      ADD_FAILURE() << error.what() << "\n" << to_text(model);
    }
  }
}

TEST(RandomGraphs, Float) { expect_pipeline_keeps_answers({}); }
TEST(RandomGraphs, Int8) { expect_pipeline_keeps_answers({.element = ElementType::I8}); }
TEST(RandomGraphs, Uint8) { expect_pipeline_keeps_answers({.element = ElementType::U8}, kWithEveryKernel); }
TEST(RandomGraphs, Int16) { expect_pipeline_keeps_answers({.element = ElementType::I16}, kWithEveryKernel); }
TEST(RandomGraphs, OpenBatch) { expect_pipeline_keeps_answers({.open_sizes = 1}); }
TEST(RandomGraphs, OpenImage) { expect_pipeline_keeps_answers({.open_sizes = 3, .steps = 8}); }

}  // namespace
}  // namespace sprat
