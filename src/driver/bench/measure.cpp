#include "driver/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

#include "driver/bench/board.h"
#include "driver/bench/harness.h"
#include "driver/bench/profile.h"
#include "driver/bench/tools.h"
#include "execute/agreement.h"
#include "execute/executor.h"
#include "execute/noise.h"
#include "support/error.h"

namespace sprat::bench {
namespace {

constexpr size_t kSamples = 3;

void write_inputs(const Workshop& workshop, std::span<const Sample> samples) {
  OutputFile file{workshop.path_of("inputs"), {}};
  for (const Sample& sample : samples) {
    // A byte before each, so that even samples of no bytes can be counted.
    file.pieces.push_back(Bytes::copy_of("+", 1));
    for (const Tensor& input : sample) file.pieces.push_back(input.bytes());
  }
  write_files({file});
}

Ints read_figures(const Workshop& workshop) {
  const Bytes bytes = map_file(workshop.path_of("figures"));
  return Tensor({ElementType::I64, {static_cast<int64_t>(bytes.size() / sizeof(int64_t))}}, bytes).to_ints();
}

// Unlike Noise's own figure, it counts the mean as signal, and takes no number in place of a NaN.
double decibels_between(const Tensor& wanted, const Tensor& found) {
  Noise noise, reversed;
  noise.add(wanted, found);
  reversed.add(found, wanted);
  if (noise.mismatches + reversed.mismatches > 0) return -INFINITY;
  return noise.is_zero() ? INFINITY : 10 * std::log10(noise.wanted_squares / noise.error_squares);
}

double check_answers(const Workshop& workshop, const Graph& graph, std::span<const Sample> samples) {
  const Bytes found = map_file(workshop.path_of("outputs"));
  const double least = least_agreement_db(graph);
  Executor executor(graph, {.fast_kernels = false});
  double worst = INFINITY;
  size_t at = 0;
  for (const Sample& sample : samples) {
    const std::vector<Tensor> outputs = executor.run(sample);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const size_t bytes = outputs[index].bytes().size();
      if (at + bytes > found.size()) throw Error(ErrorKind::CheckFailed, "the generated C wrote too few outputs");
      const double db =
          decibels_between(outputs[index], {outputs[index].type(), Bytes::copy_of(found.data() + at, bytes)});
      if (!(db >= least)) {
        throw Error(ErrorKind::CheckFailed,
                    fmt::format("the generated C gives other answers than `sprat run` for output {}, '{}': {:.1f} dB",
                                index, graph.output_ports()[index].name, db));
      }
      worst = std::min(worst, db);
      at += bytes;
    }
  }
  return worst;
}

void measure_on_host(const Workshop& workshop, const BuildOptions& build, Measurement& result) {
  const CommandLine compiler = {build.compiler, "-std=c99", "-DMODEL_HOOKS"};
  workshop.output_of(compiler + words_in("-O1 -c harness.c"));
  workshop.output_of(compiler + words_in(build.c_flags) + words_in("model.c harness.o -lm -o image"));
  workshop.output_of({"./image"});
  const Ints figures = read_figures(workshop);
  const size_t count = result.layers.size();
  int64_t total = 0;
  for (size_t layer = 0; layer < count; ++layer) {
    int64_t least = INT64_MAX;
    for (size_t at = layer; at < figures.size(); at += count) least = std::min(least, figures[at]);
    result.layer_costs.push_back({.nanoseconds = least});
    total += least;
  }
  result.cost.nanoseconds = total;
}

// Builds and runs one model for an emulated board.
class BoardRun {
 public:
  BoardRun(const Workshop& workshop, const Board& board)
      : workshop_(workshop),
        board_(board),
        gcc_(CommandLine{board.tool("gcc")} + words_in(board.core_flags) + words_in(board.toolchain.gcc_flags)),
        emulator_(words_in(fmt::format("{} {} -kernel image -nographic -serial null -monitor none -nic none "
                                       "-semihosting-config enable=on,target=native",
                                       board.toolchain.emulator, board.machine))) {}

  void build(const BuildOptions& options) const {
    write_file(workshop_.path_of("board.ld"), board_.linker_script());
    const std::string headers = library_headers();
    const CommandLine clang = CommandLine{"clang", "-target", std::string(board_.clang_target), "-isystem", headers};
    workshop_.output_of((options.compiler == "clang" ? clang + words_in(board_.core_flags) : gcc_) +
                        words_in(options.c_flags) + words_in("-std=c99 -ffunction-sections -c model.c"));
    workshop_.output_of(gcc_ + words_in("-O1 -c harness.c"));
    workshop_.output_of(gcc_ + words_in("-nostartfiles -T board.ld -Wl,--gc-sections harness.o model.o -lm -o image"));
  }

  void measure_memory(Measurement& result) const {
    run({}, [](std::string_view) {});
    result.stack = std::ranges::max(read_figures(workshop_));
    result.ram = result.declared.arena + result.declared.state + *result.stack;
    result.flash = stored_bytes("image") - stored_bytes("harness.o");
  }

  void measure_work(Measurement& result) const {
    const bool has_cycles = board_.has_cycle_model;
    const std::string listing = has_cycles ? workshop_.output_of({board_.tool("objdump"), "-d", "image"}) : "";
    Profile profile(result.layers, parse_listing(listing));
    run(words_in(Profile::kTraceOptions), [&](std::string_view line) { profile.read_line(line); });

    const auto cost_of = [&](const Work& work) {
      return Cost{work.instructions, has_cycles ? std::optional(work.cycles) : std::nullopt};
    };
    Work total;
    for (const Work& work : profile.work()) {
      total = {total.instructions + work.instructions, total.cycles + work.cycles};
      if (result.layer_costs.size() < result.layers.size()) result.layer_costs.push_back(cost_of(work));
    }
    result.cost = cost_of(total);
  }

 private:
  // Clang borrows GCC's C library.
  std::string library_headers() const {
    write_file(workshop_.path_of("probe.c"), "#include <math.h>\n");
    std::string folder;
    const bool works = workshop_.stream(gcc_ + words_in("-M probe.c"), [&](std::string_view line) {
      for (const std::string& word : words_in(line)) {
        if (folder.empty() && word.ends_with("/math.h")) folder = folder_of(word);
      }
    });
    if (works) return folder;
    throw Error(ErrorKind::Usage, fmt::format("{} has no C library", gcc_[0]),
                fmt::format("on Debian or Ubuntu: sudo apt install {}", board_.toolchain.library_package));
  }

  int64_t stored_bytes(const std::string& file) const {
    const std::string table = workshop_.output_of({board_.tool("size"), file});
    int64_t text = 0;
    int64_t data = 0;
    std::istringstream(table.substr(table.find('\n'))) >> text >> data;
    return text + data;
  }

  void run(const CommandLine& options, const std::function<void(std::string_view)>& on_line) const {
    if (workshop_.stream(emulator_ + options, on_line)) return;
    throw Error(ErrorKind::CheckFailed, fmt::format("the generated C failed on the emulated {}", board_.target));
  }

  const Workshop& workshop_;
  const Board& board_;
  CommandLine gcc_, emulator_;
};

}  // namespace

double least_agreement_db(const Graph& graph) {
  bool has_float_work = false;
  bool has_quantization = false;
  for (const Graph* part : with_bodies(graph)) {
    for (const Node* node : part->nodes()) {
      const bool gives_floats = is_float(node->result()->type().element);
      has_float_work |= gives_floats && node->input(0) != nullptr && is_float(node->input(0)->type().element);
      for (const Value* input : node->inputs()) has_quantization |= input != nullptr && input->type().is_quantized();
    }
  }
  return !has_float_work ? INFINITY : has_quantization ? 20 : 60;
}

Measurement measure(const Graph& graph, COptions options, const BuildOptions& build) {
  if (build.compiler != "gcc" && build.compiler != "clang") usage_error("the compiler must be gcc or clang");
  const Board* board = find_board(options.target);
  if (board == nullptr || build.compiler == "clang") require_tool(build.compiler, build.compiler);
  if (board != nullptr) {
    require_tool(board->tool("gcc"), board->toolchain.compiler_package);
    require_tool(std::string(board->toolchain.emulator), board->toolchain.emulator_package);
  }

  const Workshop workshop;
  options.path = workshop.path_of("model.c");
  const CModel model = write_c(graph, options);
  write_files(model.files);
  write_file(workshop.path_of("harness.c"), harness_text(graph, board != nullptr));
  const std::vector<Sample> samples = random_samples(graph, kSamples);
  write_inputs(workshop, samples);

  Measurement result{.layers = model.layers, .declared = model.footprint, .samples = std::ssize(samples)};
  if (board == nullptr) {
    measure_on_host(workshop, build, result);
    result.signal_to_noise_db = check_answers(workshop, graph, samples);
    return result;
  }
  const BoardRun run(workshop, *board);
  run.build(build);
  run.measure_memory(result);
  result.signal_to_noise_db = check_answers(workshop, graph, samples);
  write_inputs(workshop, std::span(samples).first(1));
  run.measure_work(result);
  return result;
}

}  // namespace sprat::bench
