#include <gtest/gtest.h>

#include <filesystem>
#include <map>

#include "fuzz/harness.h"
#include "support/file.h"

namespace sprat {
namespace {

// Each file in regressions/ is named TARGET-what-it-holds.
TEST(Fuzz, InputsThatOnceFailedAreReadOrRefused) {
  const std::map<std::string, int (*)(const uint8_t*, size_t)> targets = {
      {"pt2", sprat_fuzz_pt2},         {"onnx", sprat_fuzz_onnx}, {"tflite", sprat_fuzz_tflite},
      {"samples", sprat_fuzz_samples}, {"text", sprat_fuzz_text},
  };
  fuzz::tries_every_target = true;
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/fuzz/regressions")) {
    const std::string name = entry.path().filename();
    const Bytes file = map_file(entry.path());
    // On the heap, where AddressSanitizer sees a read past the end.
    const std::vector<uint8_t> input(file.data(), file.data() + file.size());
    EXPECT_NO_THROW(targets.at(name.substr(0, name.find('-')))(input.data(), input.size())) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace sprat
