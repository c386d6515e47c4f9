// The extension behind the Python package. Arrays cross over as .npy bytes, so it needs no NumPy to build.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "api/job.h"
#include "cli/program.h"
#include "data/advice.h"
#include "data/npy.h"
#include "description.h"
#include "driver/commands/commands.h"
#include "driver/lent_model.h"
#include "driver/source.h"
#include "execute/executor.h"
#include "trainable.h"

namespace nb = nanobind;

namespace sprat {
namespace {

// Paths need not be UTF-8, so words arrive as bytes.
using Words = std::vector<nb::bytes>;
using Keywords = std::vector<std::pair<std::string, nb::bytes>>;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::vector<std::string> texts_of(const Words& words) {
  std::vector<std::string> texts;
  for (const nb::bytes& word : words) texts.push_back(text_of(word));
  return texts;
}

api::Options options_of(const Keywords& keywords) {
  api::Options options;
  for (const auto& [name, value] : keywords) options.emplace(name, text_of(value));
  return options;
}

// Releases the GIL for the work, and takes it back only to pass on notes and to look for Ctrl-C.
void without_gil(const std::function<void(const api::Hooks&)>& work) {
  const nb::module_ errors = nb::module_::import_("sprat._errors");
  const api::Hooks hooks = {
      .on_note =
          [&](bool is_warning, const std::string& text) {
            const nb::gil_scoped_acquire gil;
            errors.attr("show_note")(is_warning, text);
          },
      .should_stop =
          [] {
            const nb::gil_scoped_acquire gil;
            return PyErr_CheckSignals() != 0;
          },
  };
  try {
    const nb::gil_scoped_release released;
    work(hooks);
  } catch (const api::Error& error) {
    // After an interrupt, the signal handler's exception is still pending.
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    errors.attr("raise_error")(static_cast<int>(error.kind()), error.what());
  }
}

std::string run_named_command(const std::string& command, const Words& operands, const Keywords& keywords) {
  const std::vector<std::string> texts = texts_of(operands);
  const api::Options options = options_of(keywords);
  std::string json;
  without_gil([&](const api::Hooks& hooks) { json = api::run_command(command, texts, options, hooks).json; });
  return json;
}

int run_words(const Words& words) {
  const std::vector<std::string> texts = texts_of(words);
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return run_program(static_cast<int>(pointers.size()), pointers.data());
}

class LoadedModel {
 public:
  LoadedModel(const nb::bytes& path, const Keywords& keywords) : path_(text_of(path)) {
    const api::Options options = options_of(keywords);
    without_gil([&](const api::Hooks& hooks) {
      api::run_job(hooks, [&](Notes& notes) {
        const Command load = {.name = "load", .options = source_options()};
        const Arguments arguments = api::checked_arguments(load, {}, options);
        model_ = load_source(path_, arguments, read_options_from(arguments), notes);
      });
    });
  }

  Words run(const Words& arrays) {
    std::vector<std::string> files = texts_of(arrays);
    std::vector<Bytes> results;
    with_executor([&](Executor& executor, Notes& notes) {
      const auto ports = model_.main().public_inputs();
      if (files.size() != ports.size()) usage_error("the model takes {} inputs, not {}", ports.size(), files.size());
      std::vector<Tensor> inputs;
      for (size_t i = 0; i < files.size(); ++i) {
        const Tensor given = read_npy(Bytes(std::move(files[i])));
        inputs.push_back(as_input(given, *ports[i]));
        if (!has_run_) advise_on_scale(given, DataKind::Array, *ports[i], notes);
      }
      has_run_ = true;
      for (const Tensor& output : executor.run(inputs)) results.push_back(write_npy({}, output).joined());
    });
    Words outputs;
    for (const Bytes& result : results) outputs.emplace_back(result.data(), result.size());
    return outputs;
  }

  void reset() {
    with_executor([](Executor& executor, Notes&) { executor.reset_state(); });
  }

 private:
  // It is made on first use, so that a model which cannot run can still be inspected.
  void with_executor(const std::function<void(Executor&, Notes&)>& work) {
    without_gil([&](const api::Hooks& hooks) {
      const std::lock_guard lock(mutex_);
      api::run_job(hooks, [&](Notes& notes) {
        about_file(path_, [&] { work(executor_ ? *executor_ : executor_.emplace(model_.main()), notes); });
      });
    });
  }

  std::string path_;
  Model model_;
  std::mutex mutex_;
  std::optional<Executor> executor_;
  bool has_run_ = false;
};

void as_job(const std::function<void(Notes&)>& work) {
  without_gil([&](const api::Hooks& hooks) { api::run_job(hooks, work); });
}

// What a module of sprat.torch is made from, or has become. It never changes.
class TrainedModel {
 public:
  // Stored elements, with their scales or their sizes.
  using Changes = std::map<size_t, std::pair<nb::bytes, std::vector<float>>>;
  using Stacks = std::vector<std::pair<nb::bytes, Ints>>;

  explicit TrainedModel(Model model) : model_(std::move(model)), values_(values_of(model_.main())) {}

  static TrainedModel read(const nb::bytes& path, const Keywords& keywords) {
    const std::vector<std::string> operands = {text_of(path)};
    const api::Options options = options_of(keywords);
    Model model;
    as_job([&](Notes& notes) {
      model = model_to_train(api::checked_arguments(to_module_command(), operands, options), notes);
    });
    return TrainedModel(std::move(model));
  }

  nb::tuple describe(const std::vector<std::string>& known) const { return describe_graph(model_.main(), known); }

  size_t value_count() const { return values_.size(); }

  TrainedModel changed(const Changes& changes) const {
    std::map<size_t, LearnedValue> learned;
    for (const auto& [place, change] : changes) learned[place] = {Bytes(text_of(change.first)), change.second};
    Model model;
    as_job([&](Notes&) { model = with_learned_values(model_, learned); });
    return TrainedModel(std::move(model));
  }

  Stacks run_producer(size_t value, const Stacks& operands, int64_t count, const DimBindings& bindings) const {
    std::vector<TensorStack> stacks;
    for (const auto& [stored, sizes] : operands) stacks.push_back({Bytes(text_of(stored)), sizes});
    as_job([&](Notes&) { stacks = run_node(*values_.at(value)->producer(), stacks, count, bindings); });
    Stacks results;
    for (const auto& [stored, sizes] : stacks) results.emplace_back(nb::bytes(stored.data(), stored.size()), sizes);
    return results;
  }

  LentModel* lend(const nb::bytes& path) const { return new LentModel(text_of(path), model_); }

 private:
  Model model_;
  Values values_;
};

}  // namespace
}  // namespace sprat

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  module.def("run_command", sprat::run_named_command);
  module.def("run_program", sprat::run_words);
  nb::class_<sprat::LoadedModel>(module, "LoadedModel")
      .def(nb::init<const nb::bytes&, const sprat::Keywords&>())
      .def("run", &sprat::LoadedModel::run)
      .def("reset", &sprat::LoadedModel::reset);
  const nb::class_<sprat::LentModel> loan(module, "Loan");
  nb::class_<sprat::TrainedModel>(module, "TrainedModel")
      .def_static("read", &sprat::TrainedModel::read)
      .def("describe", &sprat::TrainedModel::describe)
      .def("value_count", &sprat::TrainedModel::value_count)
      .def("changed", &sprat::TrainedModel::changed)
      .def("run_producer", &sprat::TrainedModel::run_producer)
      .def("lend", &sprat::TrainedModel::lend, nb::rv_policy::take_ownership);
}
