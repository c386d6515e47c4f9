#include "driver/firmware.h"

#include <cmath>
#include <filesystem>

#include "driver/bench/board.h"
#include "driver/bench/harness.h"
#include "driver/bench/measure.h"
#include "execute/agreement.h"
#include "execute/executor.h"
#include "formats/c/header.h"
#include "support/error.h"

namespace sprat {
namespace {

constexpr std::string_view kProjectReadme = R"(# {stem}

`{stem}.c` and `{stem}.h` are the model, and all that your own firmware needs. `main.c` shows how to call it: it runs the
samples in `test_vectors.h`, and compares the answers with Sprat's.

On this computer:

    cmake -B build && cmake --build build && ctest --test-dir build -V

On QEMU's {core} board, with the Debian packages {packages}:

    cmake -B build-qemu --toolchain qemu/toolchain.cmake && cmake --build build-qemu && ctest --test-dir build-qemu -V

For a real board, add `{stem}.c` and `main.c` to its own project, define `ON_BOARD`, and supply `board_print`.
)";

constexpr std::string_view kProjectCMake = R"(cmake_minimum_required(VERSION 3.21)
project({m} C)

add_executable(self_test main.c "{stem}.c")
target_compile_options(self_test PRIVATE -std=c99 -O2 -Wall -Wextra)
target_link_libraries(self_test PRIVATE m)
if(CMAKE_CROSSCOMPILING)
  target_sources(self_test PRIVATE qemu/startup.c)
  target_compile_definitions(self_test PRIVATE ON_BOARD)
  target_link_options(self_test PRIVATE -nostartfiles "-T${{PROJECT_SOURCE_DIR}}/qemu/board.ld" -Wl,--gc-sections)
endif()

enable_testing()
add_test(NAME self_test COMMAND self_test)
)";

constexpr std::string_view kProjectToolchain = R"(set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER {})
set(CMAKE_C_FLAGS_INIT "{} {} -ffunction-sections")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CROSSCOMPILING_EMULATOR {} {} -nographic -serial null -monitor none -nic none
                                  -semihosting-config enable=on,target=native -kernel)
)";

constexpr std::string_view kProjectMain = R"(#include <string.h>

#include "{stem}.h"
#include "test_vectors.h"

#ifdef ON_BOARD
void board_print(const char *text);
#else
#include <stdio.h>
static void board_print(const char *text) {{ fputs(text, stdout); }}
#endif

{M}_DEFINE_ARENA(arena);
static uint8_t state[{M}_STATE_BYTES + 1] __attribute__((aligned({M}_ARENA_ALIGN)));
{weight_reader}
/* The error's energy may be this share of the answer's. Integer models are exact; floats add up in another order. */
#define TOLERANCE {tolerance}

#define CHECK_OUTPUT(type, index, bytes, stored)               \
  do {{                                                         \
    const type *got = {m}_output(&model, index);               \
    double signal = 0, noise = 0;                              \
    for (long i = 0; i < (long)((bytes) / sizeof *got); ++i) {{ \
      type value;                                              \
      memcpy(&value, (stored) + i * sizeof value, sizeof value); \
      const double wanted = value, found = got[i];             \
      if (wanted - wanted == 0) signal += wanted * wanted;     \
      if (wanted == wanted && found != wanted) noise += (found - wanted) * (found - wanted); \
    }}                                                          \
    failures += !(noise <= TOLERANCE * signal);                \
  }} while (0)

int main(void) {{
  const {m}_context model = {{arena, {M}_STATE_BYTES ? state : NULL, NULL}};
  int failures = 0;
  {m}_reset(&model);
  for (int sample = 0; sample < TEST_SAMPLES; ++sample) {{
{fill}    failures += {m}_run(&model) != 0;
{check}  }}
  board_print(failures == 0 ? "self-test passed\n" : "self-test FAILED\n");
  return failures != 0;
}}
)";

constexpr std::string_view kProjectWeightReader = R"(
/* Replace this with a read from your external flash. */
int {}_read_weights(void *user, void *to, const void *from, size_t bytes) {{
  (void)user;
  memcpy(to, from, bytes);
  return 0;
}}
)";

// One row of bytes for each sample. C has no empty arrays, so each row has one byte to spare.
std::string vector_table(std::string_view kind, size_t port, const std::vector<Sample>& samples) {
  const size_t size = samples[0][port].bytes().size();
  std::string text =
      fmt::format("\nstatic const unsigned char test_{}{}[TEST_SAMPLES][{} + 1] = {{\n", kind, port, size);
  for (const Sample& sample : samples) {
    text += "  {";
    for (size_t i = 0; i < size; ++i)
      text += fmt::format("{}{},", i % 28 == 27 ? "\n   " : "", sample[port].bytes().data()[i]);
    text += "0},\n";
  }
  return text + "};\n";
}

std::string test_vectors_text(const Graph& graph) {
  const std::vector<Sample> inputs = random_samples(graph, 2);
  if (inputs.empty()) unsupported("the model is too large for test vectors");
  Executor executor(graph);
  std::vector<Sample> outputs;
  for (const Sample& sample : inputs) outputs.push_back(executor.run(sample));
  std::string text = fmt::format("/* Seeded inputs, and Sprat's answers. */\n#define TEST_SAMPLES {}\n", inputs.size());
  for (size_t port = 0; port < inputs[0].size(); ++port) text += vector_table("input", port, inputs);
  for (size_t port = 0; port < outputs[0].size(); ++port) text += vector_table("output", port, outputs);
  return text;
}

std::string self_test_text(const Graph& graph, const c::Names& names, bool reads_weights) {
  std::string fill, check;
  for (size_t i = 0; i < graph.input_ports().size(); ++i) {
    fill += fmt::format("    memcpy({0}_input(&model, {2}), test_input{2}[sample], {1}_INPUT{2}_BYTES);\n",
                        names.prefix, names.macro, i);
  }
  for (size_t i = 0; i < graph.output_ports().size(); ++i) {
    check += fmt::format("    CHECK_OUTPUT({0}_output{2}_t, {2}, {1}_OUTPUT{2}_BYTES, test_output{2}[sample]);\n",
                         names.prefix, names.macro, i);
  }
  return fmt::format(kProjectMain, fmt::arg("stem", names.stem), fmt::arg("m", names.prefix),
                     fmt::arg("M", names.macro),
                     fmt::arg("weight_reader", reads_weights ? fmt::format(kProjectWeightReader, names.prefix) : ""),
                     fmt::arg("tolerance", std::pow(10, -bench::least_agreement_db(graph) / 10)),
                     fmt::arg("fill", fill), fmt::arg("check", check));
}

}  // namespace

std::vector<OutputFile> firmware_project(const std::string& folder, const Graph& graph, const EncodedModel& encoded,
                                         const Target& target) {
  const c::Names names(encoded.files[0].path);
  if (names.stem == "main" || names.stem == "test_vectors")
    usage_error("--project has a file of its own called {}", names.stem);
  const bench::Board* own_board = bench::find_board(target.name);
  const bench::Board& board = own_board != nullptr ? *own_board : *bench::find_board("cortex-m4");
  const bench::Toolchain& tools = board.toolchain;
  const std::string packages =
      fmt::format("{}, {} and {}", tools.compiler_package, tools.library_package, tools.emulator_package);
  const bool reads_weights =
      encoded.files[1].joined().text().find("int " + names.prefix + "_read_weights(") != std::string_view::npos;

  std::vector<OutputFile> files;
  const auto add = [&](std::string_view name, std::string text) {
    files.push_back({fmt::format("{}/{}", folder, name), {Bytes(std::move(text))}});
  };
  add("README.md", fmt::format(kProjectReadme, fmt::arg("stem", names.stem), fmt::arg("core", board.target),
                               fmt::arg("packages", packages)));
  add("CMakeLists.txt", fmt::format(kProjectCMake, fmt::arg("stem", names.stem), fmt::arg("m", names.prefix)));
  add("main.c", self_test_text(graph, names, reads_weights));
  add("test_vectors.h", test_vectors_text(graph));
  add("qemu/toolchain.cmake", fmt::format(kProjectToolchain, board.tool("gcc"), board.core_flags, tools.gcc_flags,
                                          tools.emulator, board.machine));
  add("qemu/board.ld", board.linker_script());
  add("qemu/startup.c", fmt::format("{}\nvoid board_print(const char *text) {{ ask_host(4, (uint32_t)text); }}\n",
                                    bench::startup_text()));
  for (const OutputFile& file : encoded.files) {
    files.push_back(
        {(std::filesystem::path(folder) / std::filesystem::path(file.path).filename()).string(), file.pieces});
  }
  return files;
}

}  // namespace sprat
