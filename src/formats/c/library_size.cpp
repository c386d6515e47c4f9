#include <algorithm>
#include <array>

#include "formats/c/code_size.h"

// Measured by linking each routine alone: newlib 3.3 for Arm, and picolibc 1.8 for RISC-V.

namespace sprat::c {
namespace {

struct LibraryRoutine {
  // The words of C that call for it, and the other routines that it calls.
  std::string_view words;
  std::string_view needs;
  // By Core::library.
  std::array<int16_t, 4> bytes;
};

constexpr LibraryRoutine kLibraryRoutines[] = {
    {"memcpy", "", {144, 308, 236, 32}},
    {"memset", "", {168, 164, 168, 24}},
    {"divide", "", {760, 0, 0, 0}},
    {"int64_t uint64_t", "", {90, 0, 0, 0}},
    {"long_divide", "divide", {850, 890, 940, 2540}},
    {"float_sums", "", {1500, 0, 0, 2000}},
    {"float_order", "", {560, 0, 0, 480}},
    {"float", "float_sums float_order", {1100, 0, 0, 1560}},
    {"float_divide", "float", {660, 0, 0, 1430}},
    {"double", "float divide", {7700, 2500, 30, 9500}},
    {"long_conversion", "double", {400, 400, 680, 1070}},
    {"errno", "float_divide", {1100, 1090, 1090, 300}},
    {"expf", "errno", {720, 660, 720, 740}},
    {"expm1f", "errno", {950, 750, 790, 1060}},
    {"logf", "errno", {880, 640, 660, 1430}},
    {"log1pf", "errno", {930, 690, 720, 1510}},
    {"erff erfcf", "float_divide", {3260, 2540, 3760, 3080}},
    {"sinf cosf", "float_divide", {4900, 4350, 3500, 6100}},
    {"tanf", "float_divide", {4640, 4160, 4040, 6020}},
    {"asinf acosf", "sqrtf", {760, 660, 660, 1100}},
    {"atanf atan2f", "float_divide", {930, 840, 840, 1610}},
    {"sinhf coshf", "expf expm1f", {300, 260, 260, 450}},
    {"tanhf", "expm1f", {210, 200, 200, 300}},
    {"asinhf acoshf atanhf", "logf log1pf sqrtf", {320, 260, 260, 400}},
    {"powf", "errno", {2850, 2420, 1600, 3890}},
    {"fmodf", "errno", {460, 460, 500, 490}},
    {"sqrtf", "errno", {290, 100, 100, 310}},
    {"floorf ceilf truncf roundf", "float", {150, 150, 8, 130}},
    {"rintf", "float", {170, 200, 8, 490}},
    {"fminf fmaxf", "float", {180, 200, 200, 750}},
    {"round fmod", "double", {400, 500, 900, 900}},
    {"pow exp log tanh sqrt", "double errno", {4400, 4200, 8100, 4400}},
};

}  // namespace

int64_t library_size(std::set<std::string_view> words, const Core& core) {
  int64_t bytes = 0;
  for (size_t known = 0; known < words.size();) {
    known = words.size();
    bytes = 0;
    for (const LibraryRoutine& routine : kLibraryRoutines) {
      if (std::ranges::none_of(words_of(routine.words), [&](std::string_view word) { return words.contains(word); }))
        continue;
      bytes += routine.bytes.at(core.library);
      for (const std::string_view word : words_of(routine.needs)) words.insert(word);
    }
  }
  return bytes;
}

}  // namespace sprat::c
