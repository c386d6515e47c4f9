#include <algorithm>
#include <filesystem>
#include <set>

#include "data/npy.h"
#include "driver/commands/commands.h"
#include "driver/facts.h"
#include "driver/source.h"
#include "execute/executor.h"
#include "report/table.h"
#include "stream/replay.h"
#include "stream/sequences.h"
#include "support/text.h"

namespace sprat {
namespace {

using NamedTensors = std::vector<NamedTensor>;

// Arrays and files need distinct names, which outputs and samples need not have.
std::string unused_name(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}_{}", wanted, copy);
  return name;
}

NamedTensors under_output_names(const Graph& graph, const std::vector<Tensor>& outputs) {
  NamedTensors named;
  std::set<std::string> taken;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = graph.output_ports()[i].name;
    named.push_back({unused_name(name.empty() ? fmt::format("output_{}", i) : name, taken), outputs[i]});
  }
  return named;
}

NamedTensors stacked_samples(const std::vector<NamedTensors>& samples) {
  NamedTensors stacks;
  for (size_t i = 0; i < samples.at(0).size(); ++i) {
    const Type& first = samples[0][i].tensor.type();
    Type type = first.with_element(first.element);
    type.shape.insert(type.shape.begin(), std::ssize(samples));
    auto* next =
        static_cast<uint8_t*>(stacks.emplace_back(samples[0][i].name, Tensor::zeros(type)).tensor.mutable_data());
    for (const NamedTensors& sample : samples) {
      const Tensor& tensor = sample[i].tensor;
      if (tensor.type().shape != first.shape) {
        throw Error(ErrorKind::Usage,
                    fmt::format("the shape of the output '{}' differs between samples", sample[i].name),
                    "give -o a folder, to get one file for each sample");
      }
      next = std::copy_n(tensor.bytes().data(), tensor.bytes().size(), next);
    }
  }
  return stacks;
}

void write_each_sample(const std::string& folder, const Samples& samples, const std::vector<NamedTensors>& results) {
  std::vector<OutputFile> files;
  std::set<std::string> taken;
  for (size_t i = 0; i < results.size(); ++i) {
    files.push_back(write_npz(fmt::format("{}/{}.npz", folder, unused_name(samples.name(i), taken)), results[i]));
  }
  make_folder(folder);
  write_files(files);
}

// Each sequence is fed from the streamed graph's start.
std::vector<Tensor> run_sequence(const Graph& streamed, const stream::Timing& timing,
                                 const std::vector<Tensor>& inputs) {
  const size_t leader = timing.leading_input();
  const int64_t length = std::max(timing.window(), inputs[leader].type().size(timing.inputs[leader].axis));
  const std::shared_ptr<Graph> replay = stream::replayed(streamed, timing, length);
  return Executor(*replay).run(stream::with_length(inputs, streamed, timing, length));
}

Outcome run_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model"), output = arguments.text("output");
  std::error_code ignored;
  const bool to_folder =
      extension_of(output).empty() || output.ends_with('/') || std::filesystem::is_directory(output, ignored);
  if (!to_folder && extension_of(output) != ".npz") usage_error("{}: run writes a .npz file or a folder", output);

  const Model model = load_source(path, arguments, read_options_from(arguments), notes);
  const Graph& graph = model.main();
  const std::string data = arguments.text("input");
  const std::optional<stream::Timing> timing = stream::recorded_timing(model);
  std::unique_ptr<Samples> samples = timing ? stream::open_sequences(data, graph, *timing, &notes) : nullptr;
  const bool has_sequences = samples != nullptr;
  if (!has_sequences) {
    samples = graph.input_ports().empty() ? samples_of({{}})
                                          : stream::open_steps(data, graph, {}, image_options_from(arguments), &notes);
  }
  if (samples->size() == 0) usage_error("{}: there are no samples", data);
  const auto executor = about_file(path, [&] { return std::make_unique<Executor>(graph); });
  std::vector<NamedTensors> results;
  for (size_t i = 0; i < samples->size(); ++i) {
    const std::vector<Tensor> inputs = samples->at(i);
    const std::string place = fmt::format("{}: sample {}", path, samples->name(i));
    if (samples->starts_sequence(i)) executor->reset_state();
    const auto run = [&] { return has_sequences ? run_sequence(graph, *timing, inputs) : executor->run(inputs); };
    results.push_back(under_output_names(graph, about_file(place, run)));
    notes.progress("running", std::ssize(results), std::ssize(*samples));
  }
  if (to_folder) {
    write_each_sample(output, *samples, results);
  } else {
    write_files({write_npz(output, stacked_samples(results))});
  }

  Table table("", "  ");
  Json outputs = Json::array();
  for (const auto& [name, tensor] : results[0]) {
    table.add({name, short_type_text(tensor.type())});
    outputs.push(with_type_members(Json::object().set("name", name), tensor.type()));
  }
  return {fmt::format("wrote {} to {}\n{}", counted(std::ssize(results), "sample"), printable(output), table.text()),
          Json::object().set("path", output).set("samples", results.size()).set("outputs", outputs)};
}

}  // namespace

Command run_command() {
  const CommandOptions own = {
      kModelOperand,
      {.name = "input",
       .placeholder = "DATA",
       .help = "A .npy or .npz file, or a folder of .npy, image or .wav files",
       .is_required = true},
      {.name = "output",
       .placeholder = "OUT",
       .help = "A .npz file, or a folder to get one file for each sample",
       .is_required = true,
       .letter = 'o'},
  };
  return {
      .name = "run",
      .summary = "Run a model on samples, and save its outputs",
      .example = "sprat run model.tflite --input samples.npz -o outputs.npz",
      .options = own + source_options() + image_options(),
      .run = run_model,
  };
}

}  // namespace sprat
