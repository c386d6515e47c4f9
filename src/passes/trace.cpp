#include "passes/trace.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <set>

#include "execute/agreement.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/line_diff.h"
#include "support/file.h"
#include "support/text.h"

namespace sprat {
namespace {

struct TracedConstant {
  std::string name;
  const Tensor* tensor;
};

// By content, so that a constant which was only renamed or shared is no change.
using ConstantsByContent = std::map<std::pair<uint64_t, std::string>, TracedConstant>;

// A constant without a name goes by its place, so that new weights for a layer count as a change.
ConstantsByContent constants_of(const Model& model) {
  ConstantsByContent constants;
  for (const auto& top : model.graphs) {
    for (const Graph* graph : with_bodies(std::as_const(*top))) {
      std::set<const Value*> seen;
      std::vector<Node*> users = graph->nodes();
      users.push_back(&graph->return_node());
      for (const Node* user : users) {
        for (size_t index = 0; index < user->inputs().size(); ++index) {
          const Value* input = user->input(index);
          if (input == nullptr || input->constant() == nullptr || !seen.insert(input).second) continue;
          const std::string place = user->results().empty() ? "return" : user->name();
          const std::string name = input->name().empty() ? fmt::format("{}:{}", place, index) : input->name();
          constants.try_emplace({input->constant()->hash(), input->type().to_string()}, printable(name),
                                input->constant());
        }
      }
    }
  }
  return constants;
}

std::multimap<std::string, const Tensor*> only_in(const ConstantsByContent& these, const ConstantsByContent& others) {
  std::multimap<std::string, const Tensor*> by_name;
  for (const auto& [content, constant] : these) {
    if (!others.contains(content)) by_name.emplace(constant.name, constant.tensor);
  }
  return by_name;
}

std::string size_text(const Tensor& tensor) {
  return fmt::format("{}, {} bytes", tensor.type().with_element(tensor.type().element).to_string(),
                     with_commas(static_cast<int64_t>(tensor.bytes().size())));
}

std::string total_bytes(const ConstantsByContent& constants) {
  int64_t bytes = 0;
  for (const auto& entry : constants) bytes += static_cast<int64_t>(entry.second.tensor->bytes().size());
  return with_commas(bytes);
}

std::string constant_changes(const Model& before, const Model& after) {
  const ConstantsByContent old_constants = constants_of(before);
  const ConstantsByContent new_constants = constants_of(after);
  std::multimap<std::string, const Tensor*> added = only_in(new_constants, old_constants);
  std::string text =
      fmt::format("# constants: {} -> {} bytes\n", total_bytes(old_constants), total_bytes(new_constants));
  for (const auto& [name, tensor] : only_in(old_constants, new_constants)) {
    const auto successor = added.find(name);
    if (successor == added.end()) {
      text += fmt::format("#   removed {}: {}\n", name, size_text(*tensor));
    } else {
      text += fmt::format("#   changed {}: {} -> {}\n", name, size_text(*tensor), size_text(*successor->second));
      added.erase(successor);
    }
  }
  for (const auto& [name, tensor] : added) text += fmt::format("#   added {}: {}\n", name, size_text(*tensor));
  return text;
}

int64_t nodes_in(const Model& model) {
  int64_t count = 0;
  for (const auto& top : model.graphs) {
    for (const Graph* graph : with_bodies(std::as_const(*top))) count += static_cast<int64_t>(graph->node_count());
  }
  return count;
}

// Files of an earlier trace would be taken for steps of this one. They begin with the step that their name gives.
void prepare_folder(const std::string& folder) {
  make_folder(folder);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string stem = entry.path().stem();
    const size_t dash = stem.find_first_not_of("0123456789");
    if (entry.path().extension() != ".diff" || dash == std::string::npos || !entry.is_regular_file(ignored)) continue;
    const std::string heading = fmt::format("# {}\n# ", stem.substr(dash + 1));
    if (map_file(entry.path()).text().starts_with(heading)) std::filesystem::remove(entry.path(), ignored);
  }
}

}  // namespace

Trace::Trace(const PassOptions& options, Notes& notes, const RewriteCount& count)
    : options_(options), notes_(notes), count_(count) {}

Trace::~Trace() = default;

void Trace::watch_pass(std::string_view name, Model& model, const std::function<void()>& step) {
  if (!before_ && (options_.check_passes || !options_.trace_folder.empty())) before_ = model.clone();
  const int64_t first = count_.done;
  try {
    run_and_write(name, model, step, true);
  } catch (const Error& error) {
    throw error.within(fmt::format("pass {}", name));
  }
  if (count_.done == first) return;
  if (options_.check_passes) check(name, model, first + 1);
  forget_model();
}

void Trace::watch_stage(std::string_view name, Model& model, const std::function<void()>& step) {
  if (!options_.trace_folder.empty()) before_ = model.clone();
  run_and_write(name, model, step, false);
  forget_model();
}

void Trace::run_and_write(std::string_view name, Model& model, const std::function<void()>& step,
                          bool counts_rewrites) {
  if (options_.trace_folder.empty()) return step();
  if (!std::exchange(has_folder_, true)) prepare_folder(options_.trace_folder);
  const int64_t first = count_.done;
  const auto start = std::chrono::steady_clock::now();
  const auto write = [&](const char* failure) {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (failure == nullptr && counts_rewrites && count_.done == first) return;
    const std::string diff = unified_diff(to_text(*before_), to_text(model));
    if (failure == nullptr && !counts_rewrites && diff.empty()) return;

    std::string text = fmt::format("# {}\n", name);
    if (failure != nullptr) text += fmt::format("# failed: {}\n", printable(failure));
    text += fmt::format("# time: {:.2f} ms\n", time.count());
    if (count_.done > first) text += fmt::format("# rewrites: {} to {}\n", first + 1, count_.done);
    text += fmt::format("# nodes: {} -> {}\n", nodes_in(*before_), nodes_in(model));
    write_file(fmt::format("{}/{:03}-{}.diff", options_.trace_folder, ++files_, name),
               text + constant_changes(*before_, model) + diff);
  };
  try {
    step();
  } catch (const std::exception& error) {
    write(error.what());
    throw;
  }
  write(nullptr);
}

void Trace::check(std::string_view name, const Model& model, int64_t first_rewrite) {
  const std::string hint =
      fmt::format("find which of rewrites {} to {} it was with --stop-after, or leave it out with --skip-pass",
                  first_rewrite, count_.done);
  try {
    verify(model);
  } catch (const Error& error) {
    throw Error(ErrorKind::CheckFailed, fmt::format("pass {} left an invalid graph: {}", name, error.what()), hint);
  }
  for (size_t i = 0; i < model.graphs.size(); ++i) {
    const Graph& reference = *before_->graphs[i];
    Agreement agreement;
    try {
      agreement = compare_graphs(reference, *model.graphs[i], random_samples(reference, 2));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.within(fmt::format("checking pass {}", name));
      notes_.warn(fmt::format("--check-passes could not run the model: {}", error.what()));
      continue;
    }
    if (agreement.same_answers) continue;
    throw Error(ErrorKind::CheckFailed,
                fmt::format("pass {} changed the answers: output '{}' is {:.1f} dB from what it was", name,
                            printable(agreement.worst_output), agreement.signal_to_noise_db),
                hint);
  }
}

}  // namespace sprat
