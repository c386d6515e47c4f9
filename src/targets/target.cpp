#include "targets/target.h"

#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

// A format's default comes first.
constexpr Target kTargets[] = {
    {"litert", "LiteRT (TensorFlow Lite) on a CPU", Format::Tflite},
    {"litert-gpu", "LiteRT's GPU delegate", Format::Tflite, Layout::ChannelsLast, false, true},
    {"tflm", "TFLite Micro", Format::Tflite, Layout::ChannelsLast, true},
    {"ethos-u", "Arm Ethos-U NPUs, through Vela", Format::Tflite, Layout::ChannelsLast, true},
    {"circle", "Samsung's ONE runtime and tools", Format::Circle},
    {"onnx", "ONNX Runtime and other ONNX consumers", Format::Onnx, Layout::ChannelsFirst},
    {"portable", "C99 for any processor", Format::C, Layout::ChannelsLast, true},
    {"cortex-m0", "Cortex-M0, M0+ and M23", Format::C, Layout::ChannelsLast, true},
    {"cortex-m4", "Cortex-M4, M7 and M33", Format::C, Layout::ChannelsLast, true},
    {"cortex-m55", "Cortex-M55 and M85", Format::C, Layout::ChannelsLast, true},
    {"rv32", "32-bit RISC-V with multiply", Format::C, Layout::ChannelsLast, true},
};

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& find_target(Format format, std::string_view name) {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) {
    if (target.format != format) continue;
    if (name.empty() || target.name == name) return target;
    names.emplace_back(target.name);
  }
  throw Error(ErrorKind::Usage, fmt::format("'{}' is not a target for .{} files", name, to_string(format)),
              suggestion(name, names));
}

}  // namespace sprat
